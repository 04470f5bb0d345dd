"""From collected passes to values: each pass gives its own events, and the formulas join them."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpasim.counters.blocks import Block
from gpasim.counters.plan import Plan
from gpasim.errors import GpaError, Status
from gpasim.gpa.apis.driver import Driver
from gpasim.gpa.measured_results import MeasuredResults, with_measured
from gpasim.gpa.results import Columns, Results
from gpasim.gpa.session.counting import count_passes
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.samples import Reading, Readings, Timing
from gpasim.gpu.work import Work, measured_in

_BATCH: Final = 200
"""How many samples are worked out together. The events of one can take 30 kB."""

_Collected: TypeAlias = tuple[tuple[int, ...], Readings]
"""For each part in a pass, the id of its sample, and what it has read."""


class _Wiring(NamedTuple):
    columns: Columns
    starts: list[int]
    """Where each pass begins among the events of all passes, and where the last one ends."""
    rows: list[NDArray[np.intp]]
    """For each counter, where its inputs are among the events of all passes."""
    order: list[int]
    """The passes, in the order in which the counters first read them."""


@functools.lru_cache(maxsize=128)
def _wiring(plan: Plan) -> _Wiring:
    starts = list(accumulate((len(one_pass.events) for one_pass in plan), initial=0))
    sources = [plan.sources(counter) for counter in plan.counters]
    rows = [np.array([starts[index] + at for index, at in found], np.intp) for found in sources]
    order = list(dict.fromkeys(index for found in sources for index, _ in found))
    return _Wiring(Columns(plan.counters), starts, rows, order)


def why_unreadable(plan: Plan, passes: Sequence[PassImpl], sample_id: int) -> GpaError | None:
    """Return the error that the real library gives if a pass lacks this sample's result."""
    for index in _wiring(plan).order:
        one_pass = passes[index]
        if one_pass.range is not None and sample_id < len(one_pass.range):
            continue
        sample = one_pass.samples.get(sample_id)
        if sample is None:
            return GpaError(
                Status.INVALID_PARAMETER,
                f"{one_pass} has no sample {sample_id}. Use the same ids in every pass.",
            )
        if sample.secondary:
            return GpaError(Status.FAILED, f"{sample} is on a secondary list and was not copied.")
        if sample.copied_early:
            return GpaError(
                Status.FAILED,
                f"{sample} was copied before its secondary list had run, so it holds nothing. "
                "Call commands.execute(secondary) first, and copy_samples after it.",
            )
        if sample.late:
            return GpaError(
                Status.FAILED,
                f"{sample} was added after a poll had collected the pass, so it was never read. "
                "Poll a pass only when all its lists are recorded.",
            )
    return None


def read_out(
    plan: Plan, passes: Sequence[PassImpl], driver: Driver, blocks: Mapping[str, Block]
) -> Results:
    """Return the values of all samples that have a result, worked out together."""
    ids = [
        sample_id
        for sample_id, sample in passes[0].samples.items()
        if not sample.secondary and why_unreadable(plan, passes, sample_id) is None
    ]
    wiring = _wiring(plan)
    values = np.empty((len(ids) + (len(ids) != 1), len(plan.counters)))
    for batch, events in _batches(plan, passes, ids, driver, blocks):
        for column, counter in enumerate(plan.counters):
            inputs = events[wiring.rows[column]]
            values[batch, column] = counter.compute(inputs, driver.timestamp_hz)
    covered = [passes[0].samples[sample_id].work() for sample_id in ids]
    parts = wiring.columns, ids, values[: len(ids)], values[-1], list(map(_label, covered))
    if any(piece.measured for work in covered for piece in work):
        return with_measured(MeasuredResults(*parts), list(map(measured_in, covered)))
    return Results(*parts)


def _label(work: Sequence[Work]) -> str:
    names = list(dict.fromkeys([piece.name for piece in work if piece.name]))
    return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else "".join(names)


def _batches(
    plan: Plan,
    passes: Sequence[PassImpl],
    ids: Sequence[int],
    driver: Driver,
    blocks: Mapping[str, Block],
) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """Yield the events of all passes, with a column for each of some samples, and which those are.

    Unless there is just one sample, a batch has one column more, which the next batch takes the
    place of. In the last it is the total.
    """
    stamps = {}
    alike: dict[_Collected, list[int]] = {}  # most passes see the same
    for one_pass in passes:
        collected = one_pass.part_ids(), one_pass.collected or ()
        if one_pass.timing:
            stamps[one_pass.index] = _timestamps(
                one_pass, _by_sample(collected, ids), driver, blocks
            )
        else:
            alike.setdefault(collected, []).append(one_pass.index)
    seen = [(_by_sample(collected, ids), indices) for collected, indices in alike.items()]

    starts = _wiring(plan).starts
    total, room = np.zeros(starts[-1]), np.zeros((starts[-1], min(len(ids), _BATCH) + 1))
    for first in range(0, len(ids) or 1, _BATCH):
        size = min(len(ids) - first, _BATCH)
        events = room[:, : size + (len(ids) != 1)]
        events[:, -1] = 0
        for windows, indices in seen:
            some = windows[first : first + size]
            for index, counts in count_passes(driver.device.model, plan, tuple(indices), some):
                events[starts[index] : starts[index + 1], :size] = counts
            del counts  # before the next are made
        events[:, -1] = total = total + events.sum(axis=1)
        batch = slice(first, first + size + 1)
        for index, rows in stamps.items():
            events[starts[index] : starts[index + 1]] = rows[:, batch]
        yield batch, events


def _by_sample(collected: _Collected, ids: Sequence[int]) -> tuple[tuple[Any, ...], ...]:
    """Return for each id what the parts of its sample have read."""
    found: defaultdict[int, list[Reading]] = defaultdict(list)
    for sample_id, reading in zip(*collected, strict=False):  # parts can be added too late
        if reading is not None:
            found[sample_id].append(reading)
    return tuple([tuple(found[sample_id]) for sample_id in ids])


def _timestamps(
    one_pass: PassImpl,
    samples: Sequence[Sequence[Timing]],
    driver: Driver,
    blocks: Mapping[str, Block],
) -> NDArray[np.float64]:
    """Return a column for each sample, and unless there is just one, a column for the total."""
    stamp = driver.timestamp
    # The real library adds up whatever the parts of a sample read, their timestamps too.
    starts = [sum([stamp(reading.start) for reading in readings]) for readings in samples]
    ends = [sum([stamp(reading.end) for reading in readings]) for readings in samples]
    durations = [end - start for start, end in zip(starts, ends, strict=True)]
    if len(samples) != 1:
        durations.append(sum(durations))
        starts.append(min(starts, default=0))
        ends.append(max(ends, default=0))
    # Work does not overlap within a queue, so bottom-to-bottom and top-to-bottom read the same.
    rows = {"DURATION": durations, "START": starts, "END": ends}
    names = (blocks[event.block].events[event.id] for event in one_pass.events)
    return np.array([rows[name.rpartition("_")[2]] for name in names], np.float64)
