"""What a timeline keeps of a submission: where it came from, and what it ran when."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from gpasim.timeline.entries import Subject


class Stretch(NamedTuple):
    """One run of a command list at one setting of the clocks."""

    commands: Subject
    labels: Sequence[str]
    offsets: Sequence[int]
    """When each command starts, and the last one ends, in ticks, if the list runs alone."""
    knots: list[int]
    """Time and offset in turn, at the start, at each change of pace, and at the end."""

    def commands_run(self) -> Iterator[tuple[str, int, int]]:
        """Yield the label, start and end, in ticks, of each command that ran."""
        times, places = self.knots[::2], self.knots[1::2]

        def time_at(place: int, index: int) -> int:
            if index <= 0 or index >= len(places):
                return times[0 if index <= 0 else -1]
            done, whole = place - places[index - 1], places[index] - places[index - 1]
            return times[index - 1] + (times[index] - times[index - 1]) * done // whole

        for label, start, end in zip(self.labels, self.offsets, self.offsets[1:], strict=False):
            inside = start < places[-1] and end > places[0]
            if inside or places[0] <= start == end <= places[-1]:
                ended = time_at(end, bisect_left(places, end))
                yield label, min(time_at(start, bisect_right(places, start)), ended), ended


Link: TypeAlias = tuple[Subject, int]
"""A fence and a value, or a submission and 0."""


class Journey(Subject):
    """The subject of a submission. One is kept for each, so it is a few fields and one list."""

    __slots__ = ("log", "origin", "signals", "waits")

    __init__ = object.__init__  # `Queue.submit` fills the fields in, which is quicker

    origin: Subject | None
    """The host task that submitted it."""
    waits: tuple[Link, ...]
    signals: tuple[Link, ...]
    log: list[Any]
    """For each stretch, its first three fields and then its knots."""

    def stretches(self) -> list[Stretch]:
        """Return what has run so far."""
        found: list[Stretch] = []
        items = iter(self.log)
        for item in items:
            if isinstance(item, Subject):
                found.append(Stretch(item, next(items), next(items), []))
            else:
                found[-1].knots.append(item)
        return found
