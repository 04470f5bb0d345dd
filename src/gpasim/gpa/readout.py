"""From collected passes to values: each pass gives its own events, and the formulas join them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpasim.counters.plan import Plan
from gpasim.errors import GpaError, Status
from gpasim.gpa.drivers import ApiDevice
from gpasim.gpa.passes import SessionPass
from gpasim.gpa.results import Columns, Results
from gpasim.gpa.samples import Reading, Sample
from gpasim.gpu.model.events import count_events
from gpasim.gpu.probe import exposure_of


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


def why_unreadable(plan: Plan, passes: Sequence[SessionPass], sample_id: int) -> GpaError | None:
    """Return the error that the real library gives if a pass lacks this sample's result."""
    for index in _wiring(plan).order:
        one_pass = passes[index]
        sample = one_pass._samples.get(sample_id)
        if sample is None:
            return GpaError(
                Status.INVALID_PARAMETER,
                f"{one_pass} has no sample {sample_id}. Use the same ids in every pass.",
            )
        if sample._secondary:
            return GpaError(Status.FAILED, f"{sample} is on a secondary list and was not copied.")
        if sample._copied_early:
            return GpaError(
                Status.FAILED,
                f"{sample} was copied before its secondary list had run, so it holds nothing. "
                "Call commands.execute(secondary) first, and copy_samples after it.",
            )
        if sample_id not in (one_pass._collected or ()):
            return GpaError(
                Status.FAILED,
                f"{sample} was added after a poll had collected the pass, so it was never read. "
                "Poll a pass only when all its lists are recorded.",
            )
    return None


def read_out(plan: Plan, passes: Sequence[SessionPass], device: ApiDevice) -> Results:
    """Return the values of all samples that have a result, worked out together."""
    ids = [
        sample_id
        for sample_id, sample in passes[0]._samples.items()
        if not sample._secondary and why_unreadable(plan, passes, sample_id) is None
    ]
    blocks = []
    for one_pass in passes:
        readings = [(one_pass._collected or {}).get(key, ()) for key in ids]
        read = _timestamps if one_pass._timing else _counts
        blocks.append(read(one_pass, readings, device))
    events = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
    wiring = _wiring(plan)
    values = np.empty((events.shape[1], len(plan.counters)))
    for column, counter in enumerate(plan.counters):
        values[:, column] = counter.compute(events[wiring.rows[column]], device._timestamp_hz)
    labels = [_label(passes[0]._samples[sample_id]) for sample_id in ids]
    return Results(wiring.columns, ids, values[: len(ids)], values[-1], labels)


def _label(sample: Sample) -> str:
    names = list(dict.fromkeys([work.name for work in sample._work() if work.name]))
    return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else "".join(names)


def _counts(
    one_pass: SessionPass, samples: Sequence[Sequence[Reading]], device: ApiDevice
) -> NDArray[np.float64]:
    """Return a column for each sample, and unless there is just one, a column for the total."""
    exposure = exposure_of([r.probe for r in readings if r.probe] for readings in samples)
    counts = count_events(device.gpu.card, one_pass._events, exposure)
    return counts if len(samples) == 1 else np.column_stack([counts, counts.sum(axis=1)])


def _timestamps(
    one_pass: SessionPass, samples: Sequence[Sequence[Reading]], device: ApiDevice
) -> NDArray[np.float64]:
    """Return columns as `_counts` does."""
    stamp = device._timestamp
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
    blocks = one_pass._session.counters.blocks
    names = (blocks[event.block].events[event.id] for event in one_pass._events)
    return np.array([rows[name.rpartition("_")[2]] for name in names], np.float64)
