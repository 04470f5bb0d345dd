"""Waits in simulated time for the pipes, socket pairs and semaphores that a run has made.

They stay the system's own, and what one thread writes is there at once for the next. So it is
enough to look at them whenever something has run. One that a child process gets is left alone,
like any that is older than the run, because its other end is on the wall clock.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Final

from gpasim.compat.handles import TimerHandle
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.instruments import without
from gpasim.kernel.subjects import Actor, Subject
from gpasim.kernel.threads.clocks import ticks_of
from gpasim.kernel.threads.threads import Threads

_PIPE: Final = Subject("pipe", "a pipe")
_LOOKER: Final = Actor("timer", "the pipes")
_MOST_IDLE_LOOKS: Final = 8
"""At one instant. Something else can also keep asking to go last, and one has to give way."""


def identity_of(file: Any) -> Hashable:
    """Return what all descriptors of one pipe or socket share, or None for what is no open file."""
    try:
        status = os.fstat(file if isinstance(file, int) else file.fileno())
    except (AttributeError, OSError, OverflowError, TypeError, ValueError):
        return None
    return status.st_dev, status.st_ino


class Pipes:
    """Those of one simulation, and the threads that wait for them."""

    def __init__(self, threads: Threads) -> None:
        self._threads, self._kernel = threads, threads.kernel
        self._own: set[Hashable] = set()
        self._waits: list[Callable[[], object]] = []
        """Each tells whether a wait is over."""
        self._timer: TimerHandle | None = None
        self._due = self._idle_looks = 0

    def add(self, things: Iterable[Hashable]) -> None:
        """Take note that the run has made these."""
        self._own.update(things)

    def share(self, things: Iterable[Hashable] | None = None) -> None:
        """Take note that another process gets these, or with None, all that there are."""
        self._own = set() if things is None else self._own - set(things)
        self._wake()

    def wait(
        self,
        things: list[Hashable],
        is_ready: Callable[[], object],
        text: str,
        timeout: float | None,
    ) -> bool | None:
        """Block until `is_ready()`, or return False after `timeout`. None: really wait instead."""
        threads, kernel = self._threads, self._kernel

        def is_over() -> object:
            return not self._own.issuperset(things) or is_ready()

        if not things or not threads.alive or (timeout is not None and timeout <= 0):
            return None
        end = None if timeout is None else kernel.ticks + ticks_of(timeout, threads)
        while not is_over():
            if end is not None and kernel.ticks >= end:
                return False
            self._block(is_over, text, None if end is None else end - kernel.ticks)
        return self._own.issuperset(things) or None

    def _block(self, is_over: Callable[[], object], text: str, ticks: int | None) -> None:
        instruments = self._kernel.instruments
        if not self._waits:
            instruments.settled += (self._settled,)
        self._waits.append(is_over)
        try:
            self._threads.wait_on(is_over, _PIPE, lambda: Reason(text), ticks)
        finally:
            self._waits.remove(is_over)
            if not self._waits:
                instruments.settled = without(instruments.settled, self._settled)
                self._look_at(None)

    def _wake(self) -> None:
        for is_over in self._waits:
            if is_over():
                self._threads.wake(is_over)

    def _settled(self) -> None:
        self._idle_looks = 0
        self._wake()
        self._look_at(self._kernel.ticks)

    def _look_at(self, ticks: int | None) -> None:
        if self._timer is not None and ticks != self._due:
            self._timer.cancel()
            self._timer = None
        if self._timer is None and ticks is not None:
            self._due = ticks
            self._timer = self._kernel.call_at_tick(ticks, self._look, _LOOKER, last=True)

    def _look(self) -> None:
        """Look before time passes, for a task or a callback can write as well."""
        kernel, self._timer = self._kernel, None
        self._wake()
        key = 2 * kernel.ticks if kernel.ready else kernel.next_key()
        if key is not None and self._waits:
            self._idle_looks = self._idle_looks + 1 if key >> 1 == kernel.ticks else 0
            if self._idle_looks < _MOST_IDLE_LOOKS:
                self._look_at(key >> 1)
