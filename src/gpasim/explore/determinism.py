"""Notices that two runs of one schedule differ, and says where they parted."""

from __future__ import annotations

from itertools import zip_longest
from operator import itemgetter
from typing import Final, NamedTuple, TypeAlias

from gpasim.explore.causes import NotDeterministic, headline
from gpasim.explore.trial import Trial
from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.units import format_ticks
from gpasim.timeline.records import SubmissionRecord

ADVICE: Final = (
    "Look for the wall clock, an unseeded random source, the order of a set, id(), or state that "
    "outlives a run. Until then a replay string may not repeat a failure."
)

_TIME: Final = itemgetter(0)

_Event: TypeAlias = tuple[int, str, object]
"""The time, and the two halves of a line. They are joined only for the error."""


class _Work(NamedTuple):
    commands: int
    ticks: int

    def __str__(self) -> str:
        return f"{self.commands} commands, {format_ticks(self.ticks)} in all"


def is_checked(index: int) -> bool:
    """Tell whether this run of a search is made twice. About one in a hundred is."""
    return index in (0, 1, 2, 8, 32) or index % 101 == 0


class Disagreement(NamedTuple):
    """Where two runs of one schedule parted."""

    agreed: str
    one: str
    other: str

    def error(self) -> NotDeterministic:
        """Return it as the failure of a scenario that is all Python."""
        return NotDeterministic(
            "The scenario is not deterministic: two runs of one schedule parted.\n"
            f"  Both got as far as: {self.agreed}\n  Then in one:        {self.one}\n"
            f"  And in the other:   {self.other}\n{ADVICE}"
        )

    def line(self) -> str:
        """Return it as a remark on a native program, which has not failed for that."""
        one, other = (" ".join(text.split()).removesuffix(".") for text in (self.one, self.other))
        return (
            "Two runs of one schedule differed, so a replay may not fit. "
            f"First in one: {one}; in the other: {other}."
        )


def difference(first: Trial, second: Trial) -> Disagreement | None:
    """Return where two runs of one schedule parted, unless they agree."""
    ones, others = _events(first), _events(second)
    if ones == others and first.cause == second.cause:
        return None
    agreed = None
    for one, other in zip_longest(sorted(ones, key=_TIME), sorted(others, key=_TIME)):
        if one != other:
            return _parted(agreed, _told(one), _told(other))
        agreed = one
    if first.cause != second.cause:
        return _parted(agreed, _ending(first), _ending(second))
    return None


def _events(trial: Trial) -> list[_Event]:
    events: list[_Event] = []
    for decision in trial.log:
        kind = decision.kind.name.removeprefix("fault:")
        text = f"a {kind} is decided for {', '.join(decision.names)}"
        events.append((decision.ticks, text, ""))
    headings: dict[Subject, str] = {}
    for ticks, subject, what in trial.simulation.timeline.rows():
        if is_new := subject not in headings:
            headings[subject] = f"{subject}: "
        events.append((ticks, headings[subject], _text_of(what) if type(what) is Mark else what))
        if is_new and isinstance(subject, SubmissionRecord):
            for ran in subject.lists:
                work = _Work(len(ran.labels), ran.offsets[-1])
                events.append((ran.start, f"{ran.commands} runs ", work))
    return events


def _text_of(mark: Mark) -> str:
    # A note may well hold an address or the wall time, and it changes nothing in the run.
    text = "a note" if mark.category == "note" else str(mark)
    return f"{text} ({mark.site})" if mark.site else text


def _told(event: _Event | None) -> str:
    if event is None:
        return "nothing more happens"
    return f"at {format_ticks(event[0])}, {event[1]}{event[2]!s}"


def _ending(trial: Trial) -> str:
    return "it passes" if trial.error is None else f"it fails with {headline(trial.error)}"


def _parted(agreed: _Event | None, one: str, other: str) -> Disagreement:
    return Disagreement("the start" if agreed is None else _told(agreed), one, other)
