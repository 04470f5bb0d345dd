"""The one picture of a run that every output draws. All times are in ticks."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, Literal, TypeAlias

import attrs

from gpasim.kernel.subjects import Subject

Tone: TypeAlias = Literal["idle", "wait", "busy", "bad"]
Facts: TypeAlias = Sequence[tuple[str, str]]
"""More to say of a span or a flag, as pairs of a label and a text."""

ALARMS: Final = ("failure", "hazard", "fault", "timeout")
"""The categories of flag that a reader must not miss, the gravest first."""


@attrs.define(eq=False)
class Span:
    """A stretch of time. Its `children` lie within it, in order, and do not overlap."""

    start: int
    end: int
    name: str
    kind: str
    """Its subject's kind, "command", "wait" or "host wait"."""
    subject: Subject
    tone: Tone = "busy"
    state: str = ""
    unfinished: bool = False
    """Whether an error, a cancellation, a lost device or the end of the run cut it short."""
    children: Sequence[Span] = ()
    endless: bool = False
    """Whether it is a wait that a hang would never have let end."""
    facts: Facts = ()

    @property
    def label(self) -> str:
        """The name, with the state if there is one."""
        return f"{self.name}: {self.state}" if self.state else self.name


@attrs.define(eq=False)
class Flag:
    """Something that happened at one instant."""

    time: int
    category: str
    """A mark's category, "signal", "access", "step", "departure" or "failure"."""
    text: str
    subject: Subject
    site: str = ""
    facts: Facts = ()
    links: Sequence[tuple[str, Span | Flag]] = ()
    """What else a reader should look at, each with a label."""


@attrs.define(eq=False)
class Track:
    """Spans that are in order and do not overlap, and the flags that go with them."""

    spans: list[Span] = attrs.Factory(list)
    flags: list[Flag] = attrs.Factory(list)


@attrs.define(eq=False)
class Lane:
    """Things of one sort, on as many tracks as it takes to keep them apart."""

    name: str
    tracks: list[Track]
    levels: tuple[str, ...] = ()
    """What the children of its spans are, and their children."""
    is_actor: bool = False
    """Whether it is one task's or thread's own, so that its name says what its spans would."""


@attrs.define(eq=False)
class Group:
    """Lanes that fold away together."""

    name: str
    lanes: list[Lane] = attrs.Factory(list)


@attrs.frozen
class Arrow:
    """At `time`, `source` submitted `target`, or let it start. Or the two race.

    A "wake" ends the wait that `target` is. In a "cycle", `source` waits for `target` for ever.
    A "present" leads from work to the end of the presentation that shows it.
    """

    kind: Literal["submit", "fence", "wait", "race", "wake", "cycle", "present"]
    source: Span | Flag
    time: int
    target: Span


@attrs.define(eq=False)
class Plot:
    """One streamed counter. Each capture has the edges of its intervals, and a value for each."""

    name: str
    unit: str
    series: list[tuple[list[int], list[float]]] = attrs.Factory(list)
    losses: list[tuple[int, int]] = attrs.Factory(list)
    """From where each truncated stream ends to the end of its capture."""


@attrs.frozen
class Chart:
    """All that is drawn of one run."""

    start: int
    """0, unless a bounded timeline has let its first entries go."""
    end: int
    groups: list[Group]
    arrows: list[Arrow]
    alarms: list[Flag]
    """The flags whose category is in `ALARMS`, in order of time."""
    plots: list[Plot]
    departures: list[Flag]
    """In the order in which they were taken."""

    def spans(self) -> Iterator[Span]:
        """Yield every span, parents before their children."""
        for group in self.groups:
            for lane in group.lanes:
                for track in lane.tracks:
                    yield from _with_children(track.spans)

    def flags(self) -> Iterator[Flag]:
        """Yield every flag."""
        for lane in (lane for group in self.groups for lane in group.lanes):
            for track in lane.tracks:
                yield from track.flags


def _with_children(spans: Iterable[Span]) -> Iterator[Span]:
    for span in spans:
        yield span
        if span.children:
            yield from _with_children(span.children)


def packed(lives: Iterable[Sequence[Span]]) -> list[Track]:
    """Put each life, a run of spans in order, on the first track that is free for all of it."""
    tracks: list[Track] = []
    taken: list[tuple[int, int]] = []
    free: list[int] = []
    for life in sorted(filter(None, lives), key=lambda life: life[0].start):
        while taken and taken[0][0] <= life[0].start:
            heapq.heappush(free, heapq.heappop(taken)[1])
        if not free:
            free.append(len(tracks))
            tracks.append(Track())
        index = heapq.heappop(free)
        tracks[index].spans += life
        heapq.heappush(taken, (life[-1].end, index))
    return tracks
