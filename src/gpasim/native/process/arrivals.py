"""The sockets that a program's threads open, until it is clear what each is for."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable
from functools import partial

from gpasim.native.ipc.wire import HELLO, Connection, Greeting, Hello
from gpasim.native.process import procfs
from gpasim.native.watchdog.inputs import Inputs


class Arrivals:
    """It hears them whenever the simulator waits, and so must not touch the simulation."""

    def __init__(
        self, inputs: Inputs, listener: socket.socket, on_crash: Callable[[Connection], None]
    ) -> None:
        self.joining: list[Connection] = []
        """Threads that have run free so far."""
        self.woken: list[int] = []
        """The ids of the actors that free threads have woken."""
        self._inputs, self._listener, self._on_crash = inputs, listener, on_crash
        self._unnamed: dict[int, socket.socket] = {}
        """Sockets on which the hello has not arrived."""
        self._expected: dict[tuple[int, int], Connection] = {}

    def listen(self) -> None:
        """Start to accept."""
        self._inputs.watch(self._listener.fileno(), self._accept)

    def stop_listening(self) -> None:
        """Undo `listen`."""
        for file in [self._listener.fileno(), *self._unnamed]:
            self._inputs.ignore(file)

    def hang_up(self) -> None:
        """Close the sockets that nobody has taken."""
        for connection in [*self.joining, *self._expected.values()]:
            connection.socket.close()
        for unnamed in self._unnamed.values():
            unnamed.close()

    def take(self, pid: int, number: int) -> Connection:
        """Wait for the socket of a new thread or a channel, which an actor has announced."""
        while (pid, number) not in self._expected:
            if not procfs.has_not_ended(pid):
                raise ConnectionResetError
            self._inputs.handle(0.05)
        return self._expected.pop((pid, number))

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            accepted = self._listener.accept()[0]
            accepted.setblocking(True)
            self._unnamed[accepted.fileno()] = accepted
            self._inputs.watch(accepted.fileno(), partial(self._greet, accepted))

    def _greet(self, accepted: socket.socket) -> None:
        self._inputs.ignore(accepted.fileno())
        del self._unnamed[accepted.fileno()]
        if len(said := accepted.recv(HELLO.size, socket.MSG_WAITALL)) < HELLO.size:
            accepted.close()
            return
        connection = Connection(accepted, hello := Hello(*HELLO.unpack(said)))
        if hello.greeting == Greeting.ADOPT:
            self.joining.append(connection)
        elif hello.greeting in (Greeting.START, Greeting.SERVE):
            self._expected[hello.pid, hello.number] = connection
        else:
            with accepted, contextlib.suppress(ConnectionError):
                if hello.greeting == Greeting.WAKE:
                    self.woken.append(hello.number)
                else:
                    self._on_crash(connection)
