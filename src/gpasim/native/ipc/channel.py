"""The socket of a thread that takes no turns, but does what the simulator asks at any moment."""

from __future__ import annotations

import select
import socket
from collections.abc import Callable
from typing import Final

_LOOK_AFTER: Final = 20  # milliseconds
_CHUNK: Final = 1 << 20


class Channel:
    """Raises `ConnectionError` once it is closed, or its process has gone."""

    def __init__(self, accepted: socket.socket, may_answer: Callable[[float], bool]) -> None:
        """`may_answer` is asked, with the real seconds so far, while an answer takes long."""
        self._socket = accepted
        self._may_answer = may_answer
        self._poller = select.poll()
        self._poller.register(accepted, select.POLLIN)

    def send(self, data: bytes) -> None:
        """Send an order."""
        if self._socket.fileno() < 0:
            raise ConnectionResetError
        self._socket.sendall(data, socket.MSG_NOSIGNAL)

    def receive(self, size: int) -> bytes:
        """Wait for so many bytes. Nothing in the simulation moves meanwhile."""
        data, looks = bytearray(), 0
        while len(data) < size:
            if not self._poller.poll(_LOOK_AFTER):
                if self._may_answer((looks := looks + 1) * _LOOK_AFTER / 1000):
                    continue
            elif fresh := self._socket.recv(min(size - len(data), _CHUNK)):
                data += fresh
                continue
            self.close()
            raise ConnectionResetError
        return bytes(data)

    def close(self) -> None:
        """Hang up, at which the thread ends."""
        self._socket.close()
