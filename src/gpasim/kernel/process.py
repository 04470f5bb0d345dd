"""The two settings of the whole process that are changed while any simulation runs."""

from __future__ import annotations

import asyncio
import functools
import gc
import threading
from typing import Final

from gpasim.errors import UsageError
from gpasim.kernel.outside import THREAD_ADVICE, Sealed

_YOUNG_OBJECTS: Final = 100_000


class _Settings:
    """A `with` block, safe to enter from several threads, that puts both back when all have left.

    `Thread.start` refuses inside a simulation. A loop hears of a thread only when the thread calls
    back, and by then the clock may have run past a timeout, so refusing at the start is the one
    way to give the same answer every time.

    The cycle collector runs less often. A run keeps most of what it makes, for its timeline and
    its samples, and at the usual rate, looking through all that takes up to half of its time.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._real_start = threading.Thread.start
        self._thresholds = gc.get_threshold()

        @functools.wraps(self._real_start)
        def start(thread: threading.Thread) -> None:
            simulating = isinstance(asyncio._get_running_loop(), Sealed)
            if simulating and not getattr(thread, "is_pydev_daemon_thread", False):  # a debugger
                raise UsageError(f"A thread cannot be started in a simulation. {THREAD_ADVICE}")
            self._real_start(thread)

        self._guarded_start = start

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._thresholds = gc.get_threshold()
                if 0 < self._thresholds[0] < _YOUNG_OBJECTS:  # 0 is off
                    gc.set_threshold(_YOUNG_OBJECTS)
                if threading.Thread.start is not self._guarded_start:
                    self._real_start = threading.Thread.start
                    threading.Thread.start = self._guarded_start  # type: ignore[method-assign,assignment]

    def __exit__(self, *exc_info: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                gc.set_threshold(*self._thresholds)
                if threading.Thread.start is self._guarded_start:
                    threading.Thread.start = self._real_start  # type: ignore[method-assign]


simulation_settings = _Settings()
