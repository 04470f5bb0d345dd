"""Keeps pending timers in the order of their deadlines, and lets go of cancelled ones."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush
from typing import Final

from gpasim.compat.handles import TimerHandle

_SWEEP_FROM: Final = 512


def live(timers: list[TimerHandle]) -> list[TimerHandle]:
    """Return those that have not been cancelled."""
    if len(timers) == 1 and timers[0].callback is not None:  # as is usual
        return timers
    return [timer for timer in timers if timer.callback is not None]


class Timers:
    """A heap of keys, which compares only integers, and what is filed under each.

    A key is twice a deadline in ticks, plus one for a timer that goes last at that instant.
    """

    __slots__ = ("_keys", "_sweep_at", "_timers")

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._timers: dict[int, list[TimerHandle]] = {}
        """Those of each key, in the order in which they were set."""
        self._sweep_at = _SWEEP_FROM

    def set_timer(self, timer: TimerHandle, key: int) -> None:
        """Set a timer that is new or has fired, for a key that has not passed."""
        timer.key = key
        if (tie := self._timers.get(key)) is not None:
            while tie and tie[-1].callback is None:
                tie.pop()
            tie.append(timer)
            return
        self._timers[key] = [timer]
        heappush(self._keys, key)
        if len(self._keys) > self._sweep_at:
            self._sweep()

    def next_key(self) -> int | None:
        """Return the key of the first timer that will fire."""
        while self._keys:
            if live(self._timers[self._keys[0]]):
                return self._keys[0]
            del self._timers[heappop(self._keys)]
        return None

    def pending_timers(self) -> Iterator[TimerHandle]:
        """Yield every timer that will fire."""
        for tie in self._timers.values():
            yield from live(tie)

    def _sweep(self) -> None:
        self._timers = {key: tie for key, tie in self._timers.items() if live(tie)}
        self._keys = sorted(self._timers)
        self._sweep_at = max(4 * len(self._keys), _SWEEP_FROM)

    def _drop_timers(self) -> None:
        self._keys.clear()
        self._timers.clear()
