"""Keeps pending timers in the order of their deadlines, and lets go of cancelled ones."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import ClassVar, Final

from gpasim.compat.handles import TimerHandle

_SWEEP_FROM: Final = 512
_CROWD: Final = 2048


class Tie(list[TimerHandle]):
    """Timers with one deadline, in the order in which they were set."""

    __slots__ = ()

    callback: ClassVar[None] = None
    """As for a cancelled timer, so that one test sends both off the hot path."""


def live(filed: TimerHandle | Tie) -> list[TimerHandle]:
    """Return the timers that have not been cancelled, out of what is filed for one deadline."""
    timers = filed if isinstance(filed, Tie) else [filed]
    return [timer for timer in timers if timer.callback is not None]


class Timers:
    """A heap of keys, which compares only integers, and what is filed under each.

    A key is twice a deadline in ticks, plus one for a timer that goes last at that instant.

    A heap that outgrows the processor's caches is slow. So while there is a crowd of timers, only
    the nearest are on it, and the others wait in a `Calendar`.
    """

    __slots__ = ("_calendar", "_keys", "_room", "_sweep_at", "_timers")

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._timers: dict[int, TimerHandle | Tie] = {}
        self._calendar: Calendar | None = None
        self._sweep_at = self._room = _SWEEP_FROM
        """While the heap is smaller than `_room`, a timer with a new key can simply be pushed."""

    def set_timer(self, timer: TimerHandle, key: int) -> None:
        """Set a timer that is new or has fired, for a key that has not passed."""
        timer.key = key
        if len(self._keys) < self._room and self._timers.setdefault(key, timer) is timer:
            heappush(self._keys, key)
        else:
            self._file_with_care(timer)

    def next_key(self) -> int | None:
        """Return the key of the first timer that will fire."""
        while self._keys or self._turn_page():
            if self._keys:
                if live(self._timers[self._keys[0]]):
                    return self._keys[0]
                del self._timers[heappop(self._keys)]
        return None

    def pending_timers(self) -> Iterator[TimerHandle]:
        """Yield every timer that will fire."""
        for filed in self._timers.values():
            yield from live(filed)
        if self._calendar is not None:
            yield from self._calendar

    def _file_with_care(self, timer: TimerHandle) -> None:
        if self._calendar is None or not self._calendar.takes(timer):
            self._put_on_heap(timer)
            if len(self._keys) > self._sweep_at:
                self._sweep()

    def _put_on_heap(self, timer: TimerHandle) -> None:
        filed = self._timers.setdefault(timer.key, timer)
        if filed is timer:
            heappush(self._keys, timer.key)
            return
        tie = self._timers[timer.key] = filed if isinstance(filed, Tie) else Tie((filed,))
        while tie and tie[-1].cancelled():
            tie.pop()
        tie.append(timer)

    def _sweep(self) -> None:
        timers, keys = self._timers, self._keys
        for key in [
            key for key, filed in timers.items() if filed.callback is None and not live(filed)
        ]:
            del timers[key]
        if self._calendar is None and len(timers) > _CROWD:
            self._calendar = Calendar([timer for filed in timers.values() for timer in live(filed)])
            timers.clear()
        keys[:] = timers
        heapify(keys)
        self._sweep_at = max(4 * len(keys), _SWEEP_FROM)
        self._room = self._sweep_at if self._calendar is None else 0

    def _turn_page(self) -> bool:
        """Put the calendar's next timers on the heap. False: there is no calendar."""
        if (calendar := self._calendar) is None:
            return False
        due = calendar.next_page()
        if calendar.size < _CROWD // 2:  # the crowd has gone
            while calendar.size:
                due += calendar.next_page()
            self._calendar, self._room = None, self._sweep_at
        for timer in due:
            if timer.callback is not None:
                self._put_on_heap(timer)
        return True

    def _drop_timers(self) -> None:
        self._keys.clear()
        self._timers.clear()
        self._calendar = None


class Calendar:
    """Timers on pages that each cover an equal span of time. A page is in the order of filing."""

    def __init__(self, timers: list[TimerHandle]) -> None:
        keys = sorted(timer.key for timer in timers)
        middle_half = keys[3 * len(keys) // 4] - keys[len(keys) // 4]
        self._shift = (middle_half // 256).bit_length()
        self._turned = -1
        self._pages: dict[int, list[TimerHandle]] = {}
        self._numbers: list[int] = []
        self._sweep_at = 4 * len(timers)
        self.size = 0
        for timer in timers:
            self.takes(timer)

    def __iter__(self) -> Iterator[TimerHandle]:
        for page in self._pages.values():
            yield from live(Tie(page))

    def takes(self, timer: TimerHandle) -> bool:
        """File `timer`, unless its page has been turned."""
        number = timer.key >> self._shift
        if number <= self._turned:
            return False
        page = self._pages.get(number)
        if page is None:
            page = self._pages[number] = []
            heappush(self._numbers, number)
        page.append(timer)
        self.size += 1
        if self.size > self._sweep_at:
            self._sweep()
        return True

    def next_page(self) -> list[TimerHandle]:
        """Take out the earliest page."""
        self._turned = heappop(self._numbers)
        page = self._pages.pop(self._turned)
        self.size -= len(page)
        return page

    def _sweep(self) -> None:
        kept = ((n, live(Tie(page))) for n, page in self._pages.items())
        self._pages = {number: page for number, page in kept if page}
        self._numbers = sorted(self._pages)
        self.size = sum(map(len, self._pages.values()))
        self._sweep_at = 4 * max(self.size, _CROWD)
