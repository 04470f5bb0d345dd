"""The stretch of a timeline that goes with a failure."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection

from gpasim.kernel.subjects import Mark, Row, Subject
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.timeline.entries import Entry
from gpasim.timeline.timeline import TimelineImpl


def excerpt(
    timeline: TimelineImpl, about: Collection[Subject] = (), *, since: int = 0, most: int = 12
) -> str:
    """Return the last `most` entries from tick `since` on, as lines to append to a message.

    With `about`, only those of these subjects and of their parts, and any faults and hazards.
    """
    rows: deque[Row] = deque(maxlen=most)
    count = 0
    for ticks, subject, what in timeline.rows():
        alarming = isinstance(what, Mark) and what.category in ("fault", "hazard")
        if ticks >= since and (
            not about or subject in about or subject.parent in about or alarming
        ):
            rows.append((ticks, subject, what))
            count += 1
    lines = [f"{Entry(ticks / TICKS_PER_SECOND, subject, what)}" for ticks, subject, what in rows]
    if count > most:
        lines.insert(0, f"{'...':>14}  {count - most:,} earlier entries")
    return "\n".join(["", "Timeline:", *lines]) if lines else ""
