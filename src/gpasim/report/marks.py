"""The flags for a timeline's marks, and for the steps that led to each hazard."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from gpasim.checks.accesses import Race
from gpasim.checks.hazards import Hazard, actor_of
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.chart import Flag
from gpasim.report.record import Record

_MOST_WITH_STEPS: Final = 20


def mark_flags(record: Record, all_hazards: Sequence[Hazard]) -> list[Flag]:
    """Return a flag for each mark.

    A hazard's flag links to further ones, for its steps.
    """
    hazards = _hazards_by_mark(record, all_hazards)
    flags = []
    for place, (ticks, subject, mark) in enumerate(record.marks):
        site = record.quoted(mark.site) if mark.site else ""
        flags.append(flag := Flag(ticks, mark.category, mark.text, subject, site))
        if place in hazards:
            number, hazard = hazards[place]
            steps = (f"- {step}" for step in hazard.steps)
            flag.text = "\n".join([mark.text, *steps, f"Fix: {hazard.fix}"])
            if number < _MOST_WITH_STEPS and not isinstance(mark.data, Race):  # it has its accesses
                flag.links = [("step", step) for step in _steps(hazard, record)]
    return flags


def _hazards_by_mark(record: Record, hazards: Sequence[Hazard]) -> dict[int, tuple[int, Hazard]]:
    """Return the hazards, numbered, by the places of their marks."""
    # They are logged and marked in step. But a bounded timeline has only the last marks, and a
    # hazard that has yielded to the run's own error has only its mark.
    left, pairs = list(hazards), []
    for place, (_, _, mark) in reversed(list(enumerate(record.marks))):
        if left and mark.text == f"{left[-1].name}: {left[-1].message}":
            pairs.append((place, left.pop()))
    return {place: (number, hazard) for number, (place, hazard) in enumerate(reversed(pairs))}


def _steps(hazard: Hazard, record: Record) -> Iterator[Flag]:
    for step in hazard.steps:
        ticks = round(step.time * TICKS_PER_SECOND)
        if (
            (actor := actor_of(step)) is not None
            and actor in record.changes
            and ticks >= record.start
        ):
            site = record.quoted(step.site) if step.site else ""
            yield Flag(ticks, "step", f"{actor} {step.what}", actor, site)
