"""Lets time pass for a thread that spins, as it would on a real machine.

Code takes no simulated time, so a loop that polls a flag or a clock would never end. Once a thread
has been busy for far longer than ordinary work keeps it, each further call takes a microsecond.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Final

from gpasim.kernel.scheduler import OWN_CODE
from gpasim.kernel.threads.callers import Caller, caller_of, is_called_back
from gpasim.kernel.threads.policy import PYTHON_POLLS, PYTHON_WORKS
from gpasim.kernel.threads.thread import SimThread, here
from gpasim.kernel.threads.threads import Threads

_FREE_POLLS: Final = 10_000
_FREE_CALLS: Final = 200_000
_BATCH: Final = 100


class _Stretch:
    """What a thread has done since it last waited for some time, of its own accord."""

    __slots__ = ("calls", "paused", "polls", "since")

    def __init__(self, since: object) -> None:
        self.since = since
        self.calls = self.polls = self.paused = 0


class Spins:
    """Counts the calls of each thread."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._stretches: dict[SimThread, _Stretch] = {}
        self._announcing = False
        threads.kernel.instruments.polled += (self._polled,)
        threads.ended += (self._forget,)

    def count(self, users: FrameType, *, poll: bool) -> None:
        """Count a call of the current thread's, and hold the thread up if it spins."""
        stretch = self._stretch()
        stretch.calls += 1
        stretch.polls += poll
        polling = stretch.polls > _FREE_POLLS
        is_due = not stretch.calls % _BATCH and (polling or stretch.calls > _FREE_CALLS)
        if is_due and not OWN_CODE.get() and not is_called_back(users):
            self._pause(stretch, polling)

    def announce_look(self) -> None:
        """Announce a task's look at a thread or a job. It is not counted again here."""
        threads = self._threads
        if threads.current is threads.main:
            self._announcing = True
            try:
                threads.kernel.announce_poll()
            finally:
                self._announcing = False

    def _pause(self, stretch: _Stretch, polling: bool) -> None:
        threads = self._threads
        kernel, me = threads.kernel, threads.current
        if stretch.calls > kernel.limits.spins and kernel.failure is None:
            headline = f"{kernel.tasks.current()} has made {stretch.calls:,} calls and never waits"
            me.frame = sys._getframe()
            kernel.fail(kernel.hang(headline, "spins"))
        ticks = (PYTHON_POLLS if polling else PYTHON_WORKS).after(stretch.paused)
        stretch.paused += ticks
        threads.sleep(ticks, "spins", punctual=True)
        stretch.since = self._last_wait()

    def _stretch(self) -> _Stretch:
        me, since = self._threads.current, self._last_wait()
        if (stretch := self._stretches.get(me)) is None or stretch.since != since:
            stretch = self._stretches[me] = _Stretch(since)
        return stretch

    def _last_wait(self) -> object:
        me = self._threads.current
        return me.waits if me.real else (me.waits, self._threads.kernel.iteration())

    def _polled(self) -> None:
        if not self._announcing:
            self._stretch().polls += bool(self._threads.alive)

    def _forget(self, thread: SimThread) -> None:
        self._stretches.pop(thread, None)


def switch_point(threads: Threads, users: FrameType, *, poll: bool = False) -> None:
    """Take note of a call from the user's frame, at which the thread can lose its turn."""
    if poll or threads.alive:
        spins = threads.component(Spins)
        if poll:
            spins.announce_look()
        spins.count(users, poll=poll)
        threads.may_lose_turn(users)


def announced(real: Callable[[Any], object]) -> Callable[[Any], object]:
    def look(thing: Any) -> object:
        threads = here.threads
        if threads is not None and threads.alive and caller_of(sys._getframe(1)) is Caller.USER:
            threads.component(Spins).announce_look()
        return real(thing)

    return look
