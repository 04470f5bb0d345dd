"""Adds the quantities of work up into whole numbers for each window."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpasim._numbering import numbered
from gpasim.gpu.model.activity import Activity
from gpasim.gpu.model.ceilings import WHILE_BUSY, Ceiling
from gpasim.gpu.model.exposure import Exposure

# Halves are common, as when half of an odd count ran. Rounding just off the half makes the
# result the same whichever side float error puts them.
_ROUND = 0.501
_TINY = 1e-9


def rounded(values: NDArray[np.float64], series: bool) -> NDArray[np.float64]:
    """Round each value. In a series, what one loses to rounding goes to the next."""
    below = np.floor(values)
    if not series:
        return below + np.floor(values - below + _ROUND)
    # Only the fractions are carried, since a running sum of large counts would lose digits.
    return below + np.diff(np.floor(np.cumsum(values - below) + _ROUND), prepend=0.0)


class Quantities(dict[str, Any], abc.ABC):
    """Maps each quantity to its whole, bounded value. Only those asked for are worked out.

    The rules are written once here. A subclass supplies the arithmetic: on floats for a single
    window, where numpy's overhead would be most of the cost, and on arrays for many.
    """

    def __init__(self, ceilings: dict[str, Ceiling], cycles: Any, busy: Any) -> None:
        self._ceilings = ceilings
        self["cycle_time"] = cycles = self.whole(cycles)
        self["busy_time"] = self._least(self.whole(busy), cycles)

    def __missing__(self, name: str) -> Any:
        total = self._total(name)
        ceiling = WHILE_BUSY if name.endswith("_time") else self._ceilings.get(name)
        if ceiling is None:
            value = self.whole(total)
        elif name.endswith(".level"):
            # A level is a reading and not a sum: the average of the waves in flight while busy.
            average = total / (self["busy_time"] + _TINY)
            value = self._least(-self._floor(_TINY - average), ceiling.units)
        else:
            most = ceiling.units * self[ceiling.time]
            if ceiling.waves:
                most = most * sum([self[waves] for waves in ceiling.waves])
            if ceiling.pool is None:
                value = self.whole(self._least(total, most))
            else:
                value = self.whole(
                    total * self._least(most / (self._total(ceiling.pool) + _TINY), 1)
                )
        self[name] = value
        return value

    @abc.abstractmethod
    def whole(self, value: Any) -> Any:
        """Round. A value that is at most some whole number stays so."""

    @abc.abstractmethod
    def _total(self, name: str) -> Any:
        """Return a quantity before rounding and ceilings. No entry takes away from it."""

    @abc.abstractmethod
    def _least(self, first: Any, second: Any) -> Any: ...

    @abc.abstractmethod
    def _floor(self, value: Any) -> Any: ...


class OneWindow(Quantities):
    """The tally of a single window, as Python numbers."""

    def __init__(
        self,
        ceilings: dict[str, Ceiling],
        exposure: Exposure,
        activities: Sequence[Activity],
    ) -> None:
        fractions, cycles = map(float, exposure.fraction), map(float, exposure.work_cycles)
        self._entries = list(zip(activities, fractions, cycles, strict=True))
        super().__init__(ceilings, exposure.cycles[0], exposure.busy_cycles[0])

    def whole(self, value: float) -> int:
        below = math.floor(value)
        return below + math.floor(value - below + _ROUND)

    def _total(self, name: str) -> float:
        total = 0.0
        for activity, fraction, cycles in self._entries:
            part = activity.amounts.get(name, 0) * fraction + activity.rates.get(name, 0) * cycles
            if part > 0:
                total += part
        return total

    def _least(self, first: float, second: float) -> float:
        return first if first < second else second

    def _floor(self, value: float) -> int:
        return math.floor(value)


class Windows(Quantities):
    """The tally of any number of windows, as arrays. A series carries its rounding along."""

    def __init__(
        self,
        ceilings: dict[str, Ceiling],
        exposure: Exposure,
        activities: Sequence[Activity],
        which: NDArray[np.int64],
        series: bool,
    ) -> None:
        """`activities` are the distinct ones, and `which` indexes them for each entry."""
        self._amounts = _by_name([activity.amounts for activity in activities])
        self._rates = _by_name([activity.rates for activity in activities])
        self._which = which
        self._series = series
        self._windows = len(exposure.cycles)
        self._window = np.asarray(exposure.window, dtype=np.intp)
        self._fraction = np.asarray(exposure.fraction, dtype=np.float64)
        self._work_cycles = np.asarray(exposure.work_cycles, dtype=np.float64)
        cycles = np.asarray(exposure.cycles, dtype=np.float64)
        super().__init__(ceilings, cycles, np.asarray(exposure.busy_cycles, np.float64))

    def whole(self, value: NDArray[np.float64]) -> NDArray[np.float64]:
        return rounded(value, self._series)

    def _total(self, name: str) -> NDArray[np.float64]:
        if name not in self._amounts and name not in self._rates:
            return np.zeros(self._windows)
        entries = np.zeros(len(self._which))
        for table, extent in (self._amounts, self._fraction), (self._rates, self._work_cycles):
            if name in table:
                entries += table[name][self._which] * extent
        return np.bincount(self._window, np.maximum(entries, 0.0), self._windows).astype(np.float64)

    def _least(self, first: Any, second: Any) -> Any:
        return np.minimum(first, second)

    def _floor(self, value: Any) -> Any:
        return np.floor(value)


def _by_name(tables: list[dict[str, float]]) -> dict[str, NDArray[np.float64]]:
    """Return for each name that occurs its value in every table, with 0 where it is missing."""
    names, rows = numbered(chain.from_iterable(tables))
    columns = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    values = np.zeros((len(names), len(tables)))
    values[rows, columns] = np.fromiter(chain.from_iterable(map(dict.values, tables)), np.float64)
    return dict(zip(names, values, strict=True))
