"""What all waiting in real time has in common.

That time is a `Stopwatch`'s, so a program that waits for a processor loses none of it.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from time import monotonic
from typing import Final, Protocol

from gpasim.kernel.limits import Stuck
from gpasim.kernel.stopwatch import Stopwatch
from gpasim.native.process.process import Process
from gpasim.world.world import World

# In real seconds.
SOONEST_LOOK, _LATEST_LOOK = 0.001, 0.05
LONGEST_GAP: Final = 0.25
"""The longest wait for a thread's answer, and between two looks at the limits on real time."""


class Running(Protocol):
    """What waiting needs to know of a program."""

    stuck_after: float
    processes: dict[int, Process]
    """Those that have actors."""

    def has_news(self) -> bool:
        """Tell whether `take_news` has anything to do."""

    def take_news(self) -> None:
        """Act on the threads that have called in or been woken from outside, or on its end."""

    def is_running(self) -> bool:
        """Tell whether any of its processes is running, or sleeps in real time."""


class Idleness:
    """Counts the real time for which something has been idle."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self.seconds, self._last = 0.0, now()

    def count(self, is_idle: bool) -> float:
        now = self._now()
        self.seconds = self.seconds + now - self._last if is_idle else 0.0
        self._last = now
        return self.seconds


class Programs:
    """The native programs of one simulation, in the order of their launch."""

    def __init__(self, world: World) -> None:
        self.all: list[Running] = []
        self.now = Stopwatch(lambda: [os.getpid(), *(each.pid for each in self.processes())]).read
        self._kernel = world.kernel
        self._announced = monotonic()

    def processes(self) -> list[Process]:
        """Return those that have actors."""
        return [process for program in self.all for process in program.processes.values()]

    def are_stopping(self) -> bool:
        """Tell whether the run has been told to stop. Limits on real time get a look first."""
        if monotonic() > self._announced + LONGEST_GAP:
            self._announced = monotonic()
            for stepped in self._kernel.instruments.stepped:
                with contextlib.suppress(Stuck):  # that is for the clock's own steps to find
                    stepped()
        return self._kernel.stopping


def pause_after(waited: float) -> float:
    """Return the time until the next look."""
    return min(max(waited / 8, SOONEST_LOOK), _LATEST_LOOK)
