"""What follows from the work in samples, whenever it ran. Equal sessions count it only once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpasim.counters.plan import Plan
from gpasim.gpa.session.meters import Readings
from gpasim.gpa.session.wiring import wiring_of
from gpasim.gpu.execution.probe import Probe, Window, exposure_of
from gpasim.gpu.model.cost import CostModel
from gpasim.gpu.model.events import count_events
from gpasim.gpu.model.memo import Memo

Collected: TypeAlias = tuple[tuple[int, ...], Readings]
"""For each part in a pass, the id of its sample, and unless it came too late, what it has read."""

Seen: TypeAlias = tuple[tuple[tuple[int, ...], Collected], ...]
"""Groups of counter passes by their indices, each with what all of them collected."""


class Counted(NamedTuple):
    """Unless there is just one sample, both tables end with the total. Do not write to them."""

    values: NDArray[np.float64]
    """A row for each sample and a column for each counter. Timed counters are left at 0."""
    events: NDArray[np.float64]
    """The `timed_rows` of the wiring, with a column for each sample. Timestamps are left at 0."""


_BATCH: Final = 400
"""How many samples are worked out together. The events of one can take 30 kB."""

_NUMBERS_IN_A_PIECE: Final = 150  # that many take the memory of a piece of work with its cost
_NUMBERS_IN_A_READING: Final = 20
_COUNTED: Final[Memo[Counted]] = Memo()


def count_session(
    model: CostModel, plan: Plan, seen: Seen, ids: tuple[int, ...], timestamp_hz: int
) -> Counted:
    """Return all of a session's results that does not depend on its timestamps."""
    key = model, plan, seen, ids, timestamp_hz
    if (known := _COUNTED.get(key)) is not None:
        return known
    wiring, size = wiring_of(plan), len(ids) + (len(ids) != 1)
    values, kept = np.zeros((size, len(plan.counters))), np.zeros((len(wiring.timed_rows), size))
    for batch, events in _batches(model, plan, seen, ids):
        kept[:, batch] = events[wiring.timed_rows]
        for column, rows in wiring.untimed.items():
            values[batch, column] = plan.counters[column].compute(events[rows], timestamp_hz)
    counted = Counted(values, kept)
    readings: list[Any] = [reading for _, (_, some) in seen for reading in some if reading]
    if any(isinstance(reading, Probe) for reading in readings):
        return counted  # a probe belongs to one run, and would keep all of it alive
    pieces = sum(program.length for program in {program for program, _, _ in readings})
    numbers = values.size + kept.size + _NUMBERS_IN_A_READING * len(readings)
    return _COUNTED.keep(key, counted, 1 + pieces + numbers // _NUMBERS_IN_A_PIECE)


def _batches(
    model: CostModel, plan: Plan, seen: Seen, ids: tuple[int, ...]
) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """Yield the events of all passes, with a column for each of some samples, and which those are.

    Unless there is just one sample, a batch has one column more, which the next batch takes the
    place of. In the last it is the total.
    """
    wiring, samples = wiring_of(plan), len(ids)
    groups = [
        (
            tuple(chain.from_iterable(plan[index].events for index in passes)),
            np.concatenate([wiring.rows_of_pass[index] for index in passes]),
            _windows(collected, ids),
        )
        for passes, collected in seen
    ]
    total, room = np.zeros(wiring.size), np.zeros((wiring.size, min(samples, _BATCH) + 1))
    for first in range(0, samples or 1, _BATCH):
        size = min(samples - first, _BATCH)
        table = room[:, : size + (samples != 1)]
        table[:, -1] = 0
        for events, rows, windows in groups:
            exposure = exposure_of(windows[first : first + size], model.clocks.engine_hz)
            table[rows, :size] = count_events(model.card, events, exposure)
        table[:, -1] = total = total + table.sum(axis=1)
        yield slice(first, first + size + 1), table


def _windows(collected: Collected, ids: tuple[int, ...]) -> list[Window]:
    """Return for each id what the parts of its sample have read."""
    found: defaultdict[int, list[Any]] = defaultdict(list)
    for sample_id, reading in zip(*collected, strict=False):
        if reading is not None:
            found[sample_id].append(reading)
    return [found[sample_id] for sample_id in ids]
