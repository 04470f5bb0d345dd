"""Counts hardware events over windows of time, from the work that ran in them."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpasim._numbering import numbered
from gpasim.counters.blocks import Event
from gpasim.counters.cards import Card
from gpasim.gpu.model.ceilings import ceilings_of
from gpasim.gpu.model.cost import cost_model
from gpasim.gpu.model.exposure import Exposure
from gpasim.gpu.model.meanings import Term
from gpasim.gpu.model.quantities import OneWindow, Quantities, Windows, rounded
from gpasim.gpu.model.wiring import wire

_FEW_ENTRIES = 32  # up to here, a loop over one window's entries is faster than numpy
_PINS = operator.attrgetter("pins")


def count_events(
    card: Card, events: tuple[Event, ...], exposure: Exposure, *, series: bool = False
) -> NDArray[np.float64]:
    """Return the count of each event in each window, with shape (events, windows).

    Counts are whole and never negative, and none depends on which other events are asked for.
    An event whose meaning is unknown reads 0 unless work pins it, and so does an instance that the
    card lacks. With `series`, the windows are consecutive intervals and rounding is carried from
    each to the next, so that a count summed over them is that of one window over the same work.
    """
    counts = _counter(card, events, series).count(exposure)
    if any(map(_PINS, exposure.costs)):
        _apply_pins(card, events, exposure, series, counts)
    return counts


class _Counter:
    """Counts one list of events on one card, as modelled."""

    def __init__(self, card: Card, events: tuple[Event, ...], series: bool) -> None:
        self._size = len(events)
        self._series = series
        self._wires = wire(card, events)
        self._ceilings = ceilings_of(cost_model(card).machine, series)

    def count(self, exposure: Exposure) -> NDArray[np.float64]:
        if len(exposure.cycles) == 1 and len(exposure.costs) <= _FEW_ENTRIES:
            return self._count_one(exposure)
        return self._count_many(exposure)

    def _count_one(self, exposure: Exposure) -> NDArray[np.float64]:
        activities = [cost.activity for cost in exposure.costs]
        tally = OneWindow(self._ceilings, exposure, activities)
        counts = [0] * self._size
        for times, totals, places, rows, leads in self._wires:
            time = _sum(tally, times)
            for row in rows:
                counts[row] = time
            for quantity, weight in totals:
                if total := weight * tally[quantity]:
                    for row, lead in zip(rows, leads, strict=False):
                        counts[row] += (total + lead) // places
        return np.array(counts, np.float64).reshape(self._size, 1)

    def _count_many(self, exposure: Exposure) -> NDArray[np.float64]:
        costs, which = numbered(exposure.costs)
        activities, of_cost = numbered([cost.activity for cost in costs])
        tally = Windows(self._ceilings, exposure, activities, of_cost[which], self._series)
        counts = np.zeros((self._size, len(exposure.cycles)))
        for times, totals, places, rows, leads in self._wires:
            lead = np.array(leads, np.float64)[:, np.newaxis]
            dealt = np.zeros((len(rows), len(exposure.cycles)))
            for quantity, weight in totals:
                total = weight * tally[quantity]
                if total.any():
                    # A series deals on from where the last interval stopped.
                    share = (np.cumsum(total) if self._series else total) + lead
                    share /= places
                    dealt += np.floor(share, out=share)
            if self._series:
                dealt[:, 1:] = np.diff(dealt)
            counts[rows] = dealt + _sum(tally, times) if times else dealt
        return counts


@functools.lru_cache(maxsize=512)
def _counter(card: Card, events: tuple[Event, ...], series: bool) -> _Counter:
    return _Counter(card, events, series)


def _sum(tally: Quantities, terms: tuple[Term, ...]) -> Any:
    total = 0
    for quantity, weight in terms:
        total = total + weight * tally[quantity]
    return total


def _apply_pins(
    card: Card,
    events: tuple[Event, ...],
    exposure: Exposure,
    series: bool,
    counts: NDArray[np.float64],
) -> None:
    """Recount each pinned event without the work that pins it, and add the pinned counts."""
    costs, which = numbered(exposure.costs)
    pinning = [index for index, cost in enumerate(costs) if cost.pins]
    rows_by_pinners: dict[tuple[int, ...], list[int]] = {}
    for row, event in enumerate(events):
        if pinners := tuple(index for index in pinning if event in costs[index].pins):
            rows_by_pinners.setdefault(pinners, []).append(row)

    for pinners, rows in rows_by_pinners.items():
        others = exposure.without(np.isin(which, pinners))
        counts[rows] = _counter(card, tuple(events[row] for row in rows), series).count(others)
        for row in rows:
            pins = np.array([cost.pins.get(events[row], 0) for cost in costs], np.float64)
            counts[row] += rounded(exposure.by_window(pins[which] * exposure.fraction), series)
