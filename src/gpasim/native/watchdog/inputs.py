"""The files that the simulator reads whenever it waits for a native program."""

from __future__ import annotations

import select
from collections.abc import Callable


class Inputs:
    """Their handlers run at moments that the machine picks, and must not touch the simulation."""

    def __init__(self) -> None:
        self._events = select.epoll()
        self._handlers: dict[int, Callable[[], object]] = {}

    def fileno(self) -> int:
        """Return a file that can be read when any of them can."""
        return self._events.fileno()

    def watch(self, file: int, handler: Callable[[], object]) -> None:
        """Call `handler` whenever `file` can be read."""
        self._handlers[file] = handler
        self._events.register(file, select.EPOLLIN)

    def ignore(self, file: int) -> None:
        """Undo `watch`, if that has been called."""
        if self._handlers.pop(file, None) is not None:
            self._events.unregister(file)

    def handle(self, timeout: float) -> None:
        """Call the handlers of the files that can be read, or come to be within `timeout`."""
        for file, _ in self._events.poll(timeout):
            if file in self._handlers:
                self._handlers[file]()

    def close(self) -> None:
        """Forget them all."""
        self._events.close()
        self._handlers.clear()
