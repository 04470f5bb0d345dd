"""Finds where two runs of one scenario stop being the same."""

from __future__ import annotations

from enum import Enum
from itertools import zip_longest
from typing import Final

import attrs

from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.departures import departures
from gpasim.report.record import Record
from gpasim.report.source import Reportable, unwrapped
from gpasim.timeline.timeline import rows_of

Step = tuple[int | None, str]
"""Ticks and a text. No ticks: the run never did it."""

_PART: Final = "The runs part"
_PLAIN: Final = "as on the plain schedule"


@attrs.frozen
class Parting:
    """At `time`, two runs differ. `steps` says what each did."""

    title: str
    time: int
    steps: tuple[Step, Step]


def partings(one: Reportable, other: Reportable) -> list[Parting]:
    """Return the first difference. If that is only a delay, the first change of order follows."""
    # Bounded timelines can be compared only from the first instant that both have in full.
    bounded = [run.timeline for run in (one, other) if run.timeline.dropped]
    since = max((next(rows_of(timeline))[0] + 1 for timeline in bounded), default=0)
    found = filter(None, [_by_decision(one, other, since), _by_entry(one, other, since)])
    first = min(found, key=lambda parting: parting.time, default=None)
    if first is None:
        return []
    for our, their in zip(
        *(_steps(run, since, delays=False) for run in (one, other)), strict=False
    ):
        if our[1] != their[1]:
            second = Parting("The order differs", min(our[0], their[0]), (our, their))
            return [first, second] if second.time > first.time else [first]
    return [first]


def _by_decision(one: Reportable, other: Reportable, since: int) -> Parting | None:
    """Return the first departure that only one run takes. It may show in no entry until later."""
    taken = (
        [(flag.time, flag.text) for flag in departures(Record(run)) if flag.time >= since]
        for run in (one, other)
    )
    for pair in zip_longest(*taken):
        if pair[0] != pair[1]:
            time = min(step[0] for step in pair if step)
            our, their = (step if step and step[0] == time else (time, _PLAIN) for step in pair)
            return Parting(_PART, time, (our, their))
    return None


def _by_entry(one: Reportable, other: Reportable, since: int) -> Parting | None:
    ours, theirs = (_steps(run, since, delays=True) for run in (one, other))
    pairs = enumerate(zip(ours, theirs, strict=False))
    at = next((at for at, (our, their) in pairs if our != their), None)
    if at is None:
        return None
    return Parting(_PART, min(ours[at][0], theirs[at][0]), _telling(ours[at:], theirs[at:]))


def _telling(ours: list[tuple[int, str]], theirs: list[tuple[int, str]]) -> tuple[Step, Step]:
    """Return one step as both runs took it, if it moved or is missing. Else they just swapped."""
    our, their = ours[0], theirs[0]
    pairs: list[tuple[Step, Step]] = [(our, _same(our, theirs)), (_same(their, ours), their)]
    if their[0] < our[0]:
        pairs.reverse()
    return next((pair for pair in pairs if pair[0] != pair[1]), (our, their))


def _same(step: tuple[int, str], steps: list[tuple[int, str]]) -> Step:
    return next((other for other in steps if other[1] == step[1]), (None, step[1]))


def _steps(run: Reportable, since: int, *, delays: bool) -> list[tuple[int, str]]:
    """Return a run's entries and its ending, with or without those that any delay brings."""
    steps = [
        (ticks, str(what) if subject.kind == "run" else f"{subject} {what}")
        for ticks, subject, what in rows_of(run.timeline)
        if ticks >= since and (delays or not _comes_with_delay(subject, what))
    ]
    how = "passes" if run.error is None else f"fails with {type(unwrapped(run.error)).__name__}"
    return [*steps, (round(run.elapsed * TICKS_PER_SECOND), f"the run {how}")]


def _comes_with_delay(subject: Subject, what: Enum | Mark) -> bool:
    if isinstance(what, Mark):
        return what.category == "fault"
    return subject.kind == "queue" or what.name == "WAITING"
