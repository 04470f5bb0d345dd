"""The states of one subject, with running totals, so that no question reads them all again."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from itertools import pairwise
from typing import Any


class History:
    """Each state that a subject has entered, with the time in ticks, oldest first."""

    def __init__(self, rows: list[tuple[int, Any]]) -> None:
        self.rows = rows
        """Grows from outside. `catch_up` adds what is new to the totals."""
        self.first_entered: dict[Enum, int] = {}
        self._spent: dict[Enum, int] = {}
        self._left: dict[Enum, int] = {}
        self._counted = 0

    def catch_up(self) -> None:
        for at in range(self._counted, len(self.rows)):
            ticks, state = self.rows[at]
            self.first_entered.setdefault(state, ticks)
            if at:
                since, before = self.rows[at - 1]
                self._spent[before] = self._spent.get(before, 0) + ticks - since
                self._left[before] = ticks
        self._counted = len(self.rows)

    def spent(self, states: tuple[Enum, ...], now: int) -> int:
        """Return the ticks in `states`, all visits together."""
        since, present = self.rows[-1]
        past = sum(self._spent.get(state, 0) for state in states)
        return past + now - since if present in states else past

    def extent(self, states: tuple[Enum, ...], now: int) -> tuple[int, int] | None:
        """Return when it was first and last in one of `states`, if it ever was."""
        visited = [state for state in states if state in self.first_entered]
        if not visited:
            return None
        last = now if self.rows[-1][1] in states else max(self._left[each] for each in visited)
        return min(self.first_entered[each] for each in visited), last

    def spans(self, states: tuple[Enum, ...], now: int) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each visit to one of `states`."""
        for (start, state), (end, _) in pairwise([*self.rows, (now, None)]):
            if state in states:
                yield start, end
