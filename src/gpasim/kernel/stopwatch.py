"""Real time as a machine with nothing else to do would have it, so that no verdict depends on load.

Computing counts by processor time, being blocked by the wall clock, and waiting for a processor
not at all. Whoever is blocked may be waiting for another thread or a child process, so while any
of those can run, it is their processor time that counts.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable
from time import monotonic, process_time
from typing import Final, NamedTuple, TypeAlias

RESOLUTION: Final = 0.01
"""Of processor time, in seconds."""

_LONGEST_GAP: Final = 0.5
"""A longer one between two readings means that this process was suspended."""
_SHORTEST_GAP: Final = 0.001

_Processes: TypeAlias = Callable[[], Iterable[int]]


class Usage(NamedTuple):
    """Of one thread."""

    is_running: bool
    """Whether it has a processor, or waits only for one or for a disk."""
    seconds: float


def _this_process() -> list[int]:
    return [os.getpid()]


class Stopwatch:
    """Watches this process, or those that `processes` gives, and all their descendants.

    It must be read a few times a second. The thread that reads it is left out.
    """

    def __init__(self, processes: _Processes = _this_process) -> None:
        self.seconds = 0.0
        self.is_blocked = False
        """Whether nothing could run at the last reading."""
        self._processes = processes
        self._read_at, self._own = monotonic(), process_time()
        self._used: dict[int, float] = {}

    def read(self, thread: int | None = None) -> float:
        """Return the seconds so far. While `thread`, a native id, can run, it alone counts."""
        now, own = monotonic(), process_time()
        if (gap := now - self._read_at) < _SHORTEST_GAP:
            return self.seconds
        usages = self._look(thread)
        computed = [
            usage.seconds - self._used.get(each, 0.0 if self._used else usage.seconds)
            for each, usage in usages.items()
            if usage.is_running
        ]
        if not usages and own - self._own > gap / 100:  # a system that tells nothing of threads
            computed = [own - self._own]
        self.is_blocked = not computed
        self.seconds += min(max(computed), gap + RESOLUTION) if computed else min(gap, _LONGEST_GAP)
        self._used.update({each: usage.seconds for each, usage in usages.items()})
        self._read_at, self._own = now, own
        return self.seconds

    def _look(self, thread: int | None) -> dict[int, Usage]:
        if thread is not None and (usage := usage_of(thread)) is not None and usage.is_running:
            return {thread: usage}
        usages = {each: usage_of(each) for each in threads_below(self._processes())}
        if (me := threading.get_native_id()) in usages:
            usages[me] = Usage(False, 0.0)
        return {each: usage for each, usage in usages.items() if usage is not None}


def within_seconds(
    seconds: float, wait: Callable[[float], object], processes: _Processes = _this_process
) -> bool:
    """Call `wait(timeout)` until it gives something true, or for `seconds` on a stopwatch."""
    stopwatch = Stopwatch(processes)
    while not wait(min(seconds, 5 * RESOLUTION)):
        if stopwatch.read() >= seconds:
            return False
    return True


def usage_of(thread: int) -> Usage | None:
    """Return what Linux tells of a thread of any process, unless that has gone."""
    if not (fields := _read(f"/proc/{thread}/task/{thread}/stat").rpartition(b")")[2].split()):
        return None
    ticks = int(fields[11]) + int(fields[12])
    return Usage(fields[0] in (b"R", b"D"), ticks / os.sysconf("SC_CLK_TCK"))


def threads_below(processes: Iterable[int]) -> list[int]:
    """Return the threads of `processes` and of their descendants."""
    left, threads = list(processes), dict[int, None]()
    while left:
        if (process := left.pop()) not in threads:
            with contextlib.suppress(OSError):
                for thread in map(int, os.listdir(f"/proc/{process}/task")):  # noqa: PTH208
                    threads[thread] = None
                    left += map(int, _read(f"/proc/{process}/task/{thread}/children").split())
    return list(threads)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (a Path costs more than this)
            return file.read()
    except OSError:
        return b""
