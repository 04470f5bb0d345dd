"""From collected passes to values: each pass gives its own events, and the formulas join them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import attrgetter, sub
from typing import Final

import numpy as np
from numpy.typing import NDArray

from gpasim._messages import Message
from gpasim.counters.blocks import Block
from gpasim.counters.plan import Plan
from gpasim.errors import GpaError, Status
from gpasim.gpa.apis.driver import Driver
from gpasim.gpa.measured_results import MeasuredResults, with_measured
from gpasim.gpa.results import Results
from gpasim.gpa.session.counting import Collected, count_session
from gpasim.gpa.session.meters import Timing
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.wiring import wiring_of
from gpasim.gpu.work import Work, measured_in

_NAME: Final = attrgetter("name")
_MEASURED: Final = attrgetter("measured")


def unreadable(plan: Plan, passes: Sequence[PassImpl], ids: Sequence[int]) -> dict[int, GpaError]:
    """Return the real library's error for each of these samples whose result some pass lacks."""
    errors: dict[int, GpaError] = {}
    for index in reversed(wiring_of(plan).order):  # so that the first pass has the last word
        one_pass = passes[index]
        if one_pass.range is not None and max(ids, default=0) < len(one_pass.range):
            continue
        for sample_id, sample in zip(ids, map(one_pass.samples.get, ids), strict=True):
            if sample is None:
                problem = f"{one_pass} has no sample {sample_id}. Use the same ids in every pass."
                errors[sample_id] = GpaError(Status.INVALID_PARAMETER, problem)
            elif sample.secondary:
                problem = f"{sample} is on a secondary list and was not copied."
                errors[sample_id] = GpaError(Status.FAILED, problem)
            elif sample.copied_early:
                errors[sample_id] = GpaError(
                    Status.FAILED,
                    Message(
                        "copied-too-soon",
                        "{sample} was copied before its secondary list had run, so it holds "
                        "nothing. Call commands.execute(secondary) first, and then copy_samples.",
                        sample=sample,
                    ),
                )
            elif sample.late:
                errors[sample_id] = GpaError(
                    Status.FAILED,
                    f"{sample} was added after a poll had collected the pass, so it was never "
                    "read. Poll a pass only when all its lists are recorded.",
                )
    return errors


def read_out(
    plan: Plan, passes: Sequence[PassImpl], driver: Driver, blocks: Mapping[str, Block]
) -> Results:
    """Return the values of all samples that have a result, worked out together."""
    samples = passes[0].samples
    ids = [sample_id for sample_id, sample in samples.items() if not sample.secondary]
    if errors := unreadable(plan, passes, ids):
        ids = [sample_id for sample_id in ids if sample_id not in errors]
    values = _values(plan, passes, ids, driver, blocks)
    covered = [samples[sample_id].work() for sample_id in ids]
    parts = wiring_of(plan).columns, ids, values[: len(ids)], values[-1], list(map(_label, covered))
    if any(map(_MEASURED, chain.from_iterable(covered))):
        return with_measured(MeasuredResults(*parts), list(map(measured_in, covered)))
    return Results(*parts)


def _label(work: Sequence[Work]) -> str:
    names = list(dict.fromkeys(filter(None, map(_NAME, work))))
    return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else "".join(names)


def _values(
    plan: Plan,
    passes: Sequence[PassImpl],
    ids: Sequence[int],
    driver: Driver,
    blocks: Mapping[str, Block],
) -> NDArray[np.float64]:
    """Return a row for each sample, and unless there is just one, a row for the total."""
    wiring, hz = wiring_of(plan), driver.timestamp_hz
    stamps: dict[int, NDArray[np.float64]] = {}
    alike: dict[Collected, list[int]] = {}  # most passes see the same
    for one_pass in passes:
        collected = one_pass.part_ids(), one_pass.collected or ()
        if one_pass.timing:
            rows = _timestamps(one_pass, collected, ids, driver, blocks)
            stamps.update(zip(wiring.rows_of_pass[one_pass.index], rows, strict=True))
        else:
            alike.setdefault(collected, []).append(one_pass.index)
    seen = tuple([(tuple(group), collected) for collected, group in alike.items()])
    counted = count_session(driver.device.model, plan, seen, tuple(ids), hz)
    values = counted.values.copy()
    events = dict(zip(wiring.timed_rows, counted.events, strict=True)) | stamps
    for column, rows_read in wiring.timed.items():
        inputs = np.array([events[row] for row in rows_read])
        values[:, column] = plan.counters[column].compute(inputs, hz)
    return values


def _timestamps(
    one_pass: PassImpl,
    collected: Collected,
    ids: Sequence[int],
    driver: Driver,
    blocks: Mapping[str, Block],
) -> NDArray[np.float64]:
    """Return a column for each sample, and unless there is just one, a column for the total."""
    stamp, began, ended = driver.timestamp, dict.fromkeys(ids, 0), dict.fromkeys(ids, 0)
    # The real library adds up whatever the parts of a sample read, their timestamps too.
    for sample_id, reading in zip(*collected, strict=False):
        if isinstance(reading, Timing) and sample_id in began:
            began[sample_id] += stamp(reading.start)
            ended[sample_id] += stamp(reading.end)
    starts, ends = list(began.values()), list(ended.values())
    durations = list(map(sub, ends, starts))
    if len(ids) != 1:
        durations.append(sum(durations))
        starts.append(min(starts, default=0))
        ends.append(max(ends, default=0))
    # Work does not overlap within a queue, so bottom-to-bottom and top-to-bottom read the same.
    rows = {"DURATION": durations, "START": starts, "END": ends}
    names = (blocks[event.block].events[event.id] for event in one_pass.events)
    return np.array([rows[name.rpartition("_")[2]] for name in names], np.float64)
