"""A map from ranges of bytes to values."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Final, Generic, TypeVar

T = TypeVar("T")

_START: Final = itemgetter(0)
_STOP: Final = itemgetter(1)


class RangeMap(Generic[T]):
    """Holds, for each byte, the value that was put there last. No range may be empty."""

    __slots__ = ("_ranges", "newest")

    def __init__(self, start: int, stop: int, value: T) -> None:
        self._ranges = [(start, stop, value)]
        self.newest = value

    def within(self, start: int, stop: int) -> list[T]:
        """Return the values of the bytes from `start` up to `stop`."""
        low, high = self._overlap(start, stop)
        return [value for _, _, value in self._ranges[low:high]]

    def put(self, start: int, stop: int, value: T) -> None:
        """Give `value` to the bytes from `start` up to `stop`."""
        ranges, fresh = self._ranges, [(start, stop, value)]
        low, high = self._overlap(start, stop)
        if low < high:
            first, last = ranges[low], ranges[high - 1]
            if first[0] < start:
                fresh.insert(0, (first[0], start, first[2]))
            if last[1] > stop:
                fresh.append((stop, last[1], last[2]))
        ranges[low:high] = fresh
        self.newest = value

    def _overlap(self, start: int, stop: int) -> tuple[int, int]:
        low = bisect_right(self._ranges, start, key=_STOP)
        return low, bisect_left(self._ranges, stop, low, key=_START)
