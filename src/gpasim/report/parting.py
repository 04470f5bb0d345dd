"""Finds where two runs of one scenario stop being the same."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

import attrs

from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.source import Reportable, verdict


@attrs.frozen
class Parting:
    """The next thing that each run did after the last that both did: its ticks and its text."""

    title: str
    steps: tuple[tuple[int, str], tuple[int, str]]

    @property
    def time(self) -> int:
        """The earlier of the two moments."""
        return min(ticks for ticks, _ in self.steps)


def partings(one: Reportable, other: Reportable) -> list[Parting]:
    """Return the first difference, and the first in the order of events if that comes later."""
    # Bounded timelines can be compared only from the first instant that both have in full.
    bounded = [run.timeline for run in (one, other) if run.timeline.dropped]
    since = max((next(timeline._rows())[0] + 1 for timeline in bounded), default=0)
    found: list[Parting] = []
    for ours, theirs in zip_longest(_steps(one, since), _steps(other, since)):
        steps = ours or _ending(one), theirs or _ending(other)
        if steps[0][1] != steps[1][1]:
            title = "The order of events differs" if found else "The runs part"
            return [*found, Parting(title, steps)]
        if not found and steps[0][0] != steps[1][0]:
            found.append(Parting("The runs part", steps))
    if not found and (one.elapsed, type(one.error)) != (other.elapsed, type(other.error)):
        found.append(Parting("The runs part", (_ending(one), _ending(other))))
    return found


def _steps(run: Reportable, since: int) -> Iterator[tuple[int, str]]:
    rows = run.timeline._rows()
    return ((ticks, f"{subject} {what}") for ticks, subject, what in rows if ticks >= since)


def _ending(run: Reportable) -> tuple[int, str]:
    return round(run.elapsed * TICKS_PER_SECOND), f"the run {verdict(run)}"
