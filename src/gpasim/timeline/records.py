"""What a timeline keeps of a submission: where it came from, and what it ran when."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Subject

Paces: TypeAlias = tuple[list[tuple[int, int]], ...]
"""Pages of a GPU's log, with the time and the virtual time of each change of pace."""


class ListRecord:
    """One run of a command list at one setting of the clocks. Times and offsets are in ticks."""

    __slots__ = (
        "commands",
        "end",
        "first",
        "labels",
        "last",
        "offsets",
        "origin",
        "paces",
        "start",
    )

    def __init__(
        self,
        commands: Subject,
        labels: Sequence[str],
        offsets: Sequence[int],
        start: int,
        first: int,
        origin: int,
        paces: Paces,
    ) -> None:
        self.commands = commands
        self.labels = labels
        self.offsets = offsets
        """When each command starts, and the last one ends, if the list runs alone."""
        self.start = start
        self.end: int | None = None
        self.first = self.last = first
        """The offsets at `start` and at `end`."""
        self.origin = origin
        """The virtual time of offset 0."""
        self.paces = paces
        """Shared with the lists beside it, so that a change of pace is written down only once."""

    def knots(self) -> list[tuple[int, int]]:
        """Return the time and the offset at the start, at each change of pace, and at the end."""
        knots = [(self.start, self.first)]
        for page in self.paces:
            low = bisect_left(page, (self.start + 1,))
            high = len(page) if self.end is None else bisect_left(page, (self.end,))
            knots += [(ticks, virtual - self.origin) for ticks, virtual in page[low:high]]
        return knots if self.end is None else [*knots, (self.end, self.last)]

    def commands_run(self) -> Iterator[tuple[str, int, int]]:
        """Yield the label, start and end of each command that ran."""
        times, places = zip(*self.knots(), strict=True)

        def time_at(place: int, index: int) -> int:
            if index <= 0 or index >= len(places):
                return int(times[0 if index <= 0 else -1])
            done, whole = place - places[index - 1], places[index] - places[index - 1]
            return int(times[index - 1] + (times[index] - times[index - 1]) * done // whole)

        for label, start, end in zip(self.labels, self.offsets, self.offsets[1:], strict=False):
            inside = start < places[-1] and end > places[0]
            if inside or places[0] <= start == end <= places[-1]:
                ended = time_at(end, bisect_left(places, end))
                yield label, min(time_at(start, bisect_right(places, start)), ended), ended


Link: TypeAlias = tuple[Subject, int]
"""A fence and a value, or a submission and 0."""


class SubmissionRecord(Subject):
    """The subject of a submission. Its parent is its queue."""

    __slots__ = ("lists", "origin", "signals", "site", "submitted", "waits")

    def __init__(
        self, name: str, queue: Subject, origin: Subject, site: Site, submitted: int
    ) -> None:
        Subject.__init__(self, "submission", name, queue)
        self.origin = origin
        """Who submitted it, at which line, and when."""
        self.site = site
        self.submitted = submitted
        self.waits: tuple[Link, ...] = ()
        self.signals: tuple[Link, ...] = ()
        self.lists: list[ListRecord] = []
        """What has run so far."""


class PresentationRecord(Subject):
    """The subject of a presentation. Its parent is its swapchain."""

    __slots__ = ("waits",)

    def __init__(self, name: str, chain: Subject, waits: Sequence[Link]) -> None:
        Subject.__init__(self, "presentation", name, chain)
        self.waits = waits
