"""From collected passes to values: each pass gives its own events, and the formulas join them."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpasim.counters.blocks import Block
from gpasim.counters.plan import Plan
from gpasim.errors import GpaError, Status
from gpasim.gpa.apis.driver import Driver
from gpasim.gpa.results import Columns, Results
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.samples import Reading, SampleImpl
from gpasim.gpu.execution.probe import exposure_of
from gpasim.gpu.model.events import count_events


class _Wiring(NamedTuple):
    columns: Columns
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
    return _Wiring(Columns(plan.counters), rows, order)


def why_unreadable(plan: Plan, passes: Sequence[PassImpl], sample_id: int) -> GpaError | None:
    """Return the error that the real library gives if a pass lacks this sample's result."""
    for index in _wiring(plan).order:
        one_pass = passes[index]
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
        if sample_id not in (one_pass.collected or ()):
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
    rows = []
    for one_pass in passes:
        readings = [(one_pass.collected or {}).get(key, ()) for key in ids]
        if one_pass.timing:
            rows.append(_timestamps(one_pass, readings, driver, blocks))
        else:
            rows.append(_counts(one_pass, readings, driver))
    events = np.concatenate(rows) if len(rows) > 1 else rows[0]
    wiring = _wiring(plan)
    values = np.empty((events.shape[1], len(plan.counters)))
    for column, counter in enumerate(plan.counters):
        values[:, column] = counter.compute(events[wiring.rows[column]], driver.timestamp_hz)
    labels = [_label(passes[0].samples[sample_id]) for sample_id in ids]
    return Results(wiring.columns, ids, values[: len(ids)], values[-1], labels)


def _label(sample: SampleImpl) -> str:
    names = list(dict.fromkeys([work.name for work in sample.work() if work.name]))
    return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else "".join(names)


def _counts(
    one_pass: PassImpl, samples: Sequence[Sequence[Reading]], driver: Driver
) -> NDArray[np.float64]:
    """Return a column for each sample, and unless there is just one, a column for the total."""
    exposure = exposure_of([r.probe for r in readings if r.probe] for readings in samples)
    counts = count_events(driver.device.card, one_pass.events, exposure)
    return counts if len(samples) == 1 else np.column_stack([counts, counts.sum(axis=1)])


def _timestamps(
    one_pass: PassImpl,
    samples: Sequence[Sequence[Reading]],
    driver: Driver,
    blocks: Mapping[str, Block],
) -> NDArray[np.float64]:
    """Return columns as `_counts` does."""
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
