"""Fills the buffers of a thread trace. Only the tokens that fit are ever made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from gpasim.counters.cards import Card
from gpasim.gpu.capture.ragged import unrolled
from gpasim.gpu.capture.tokens import LAYOUT, ThreadTraceResult, Tokens
from gpasim.gpu.capture.trains import Selection, Shape, Trains, Window
from gpasim.kernel.units import TICKS_PER_SECOND

MOST_BYTES: Final = 256 * 2**20
"""The most that one trace holds, however large its buffers are: the tokens take real memory."""

_HALVINGS: Final = 64


def trace_of(
    card: Card,
    windows: Sequence[Window],
    selection: Selection,
    sizes: Sequence[int],
    *,
    wraps: bool = False,
) -> ThreadTraceResult:
    """Return what ran in `windows`, as buffers of these `sizes` hold it, one for each engine."""
    shape = Shape.of(card)
    trains = Trains(shape, selection, windows)
    engines, lost = [], []
    for engine, size in enumerate(sizes):
        room = min(size, MOST_BYTES // len(sizes)) // LAYOUT.itemsize
        tokens, written = _fill(trains, shape, engine, room, wraps)
        engines.append(tokens)
        lost.append(written - len(tokens))
    return ThreadTraceResult(engines, list(trains.labels), lost, wraps)


def _fill(trains: Trains, shape: Shape, engine: int, room: int, wraps: bool) -> tuple[Tokens, int]:
    """Return the tokens that one engine's buffer ends up with, and how many were written."""
    table = trains.table
    stride = table["period"] * shape.engines
    skipped = (engine + shape.engines * table["place"] - table["first"]) % stride
    counts = np.maximum(-((table["first"] + skipped - table["stop"]) // stride), 0)
    times, gaps = table["time"] + skipped * table["gap"], stride * table["gap"]
    written = sum(counts.tolist())
    if written <= room:
        taken = counts
    elif wraps:  # the latest tokens are the earliest ones with time running backwards
        lasts = times + (counts - 1) * gaps
        taken = _earliest(-lasts[::-1], gaps[::-1], counts[::-1], room)[::-1]
    else:
        taken = _earliest(times, gaps, counts, room)

    rows, step = unrolled(taken)
    if wraps:
        step += (counts - taken)[rows]
    ticks = times[rows] + step * gaps[rows]
    order = np.argsort(ticks, kind="stable")
    order = order[max(len(order) - room, 0) :] if wraps else order[:room]
    rows, step = rows[order], step[order]

    tokens = np.empty(len(order), LAYOUT)
    tokens["time"] = (ticks[order] + trains.start) / TICKS_PER_SECOND
    for field in ("token", "stage", "work", "value"):
        tokens[field] = table[field][rows]
    first_waves = np.where(table["stage"] == b"", 0, table["first"] + skipped)
    tokens["wave"] = wave = first_waves[rows] + step * stride[rows]
    place, tokens["shader_array"] = np.divmod(wave // shape.engines, shape.arrays)
    place, tokens["compute_unit"] = np.divmod(place, shape.units)
    tokens["simd"] = place % shape.simds
    return tokens, written


def _earliest(
    times: NDArray[np.float64], gaps: NDArray[np.float64], counts: NDArray[np.int64], room: int
) -> NDArray[np.int64]:
    """Return how many tokens to take from the front of each train, to hold the `room` earliest."""
    counts = np.minimum(counts, room)
    at_once = gaps == 0  # the trains of work that takes no time
    gaps = np.where(at_once, 1.0, gaps)

    def until(moment: float) -> NDArray[np.int64]:
        due: NDArray[np.float64] = np.clip(np.floor((moment - times) / gaps) + 1, 0, counts)
        return np.where(at_once & (due > 0), counts, due.astype(np.int64))

    early, late = times.min() - 1, (times + counts * gaps).max() + 1
    too_few, enough = np.zeros_like(counts), counts
    for _ in range(_HALVINGS):
        if enough.sum() - too_few.sum() <= 1:
            break
        middle = (early + late) / 2
        if (due := until(middle)).sum() < room:
            early, too_few = middle, due
        else:
            late, enough = middle, due
    # What is left are tokens of one instant, of which earlier trains write theirs first.
    tied = enough - too_few
    left = room - too_few.sum() - (np.cumsum(tied) - tied)
    taken: NDArray[np.int64] = too_few + np.clip(left, 0, tied)
    # One more of each, so that the sort, and not float error here, decides what is last.
    return np.minimum(taken + 1, counts)
