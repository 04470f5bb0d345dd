"""Picks the entries of a timeline that led to a failure.

It goes back from the failure: through who last changed the objects that it names, through who woke
whom, and through the timeouts that fired.
"""

from __future__ import annotations

import asyncio
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from operator import itemgetter
from typing import Final, NamedTuple

from gpasim._words import listing
from gpasim.checks.hazards import HazardError
from gpasim.explore.causes import first_leaf, message_of
from gpasim.explore.trial import Trial
from gpasim.kernel.subjects import HOST_KINDS, Actor, Mark, Row, Subject
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.timeline.mentions import named_in
from gpasim.timeline.records import SubmissionRecord

_FEWEST: Final = 4
_MOST: Final = 12
_OF_EACH_SORT: Final = 3
_TOLD_KINDS: Final = ("session", "submission", "fence", "gpu", "task", "thread", "trace")
_UNTOLD_STATES: Final = ("NOT_STARTED", "READY", "RUNNING", "DONE", "UNSIGNALED")
_TOLD_MARKS: Final = ("note", "call", "hazard", "timeout")


class Line(NamedTuple):
    """One line of a story."""

    ticks: int
    row: float
    """Where it goes among the entries of the timeline."""
    text: str


class _Wake(NamedTuple):
    until: int
    since: int
    by: Actor | None
    awaited: Subject | None


class Leads:
    """Those of one failing run. A run that was watched gives more."""

    def __init__(self, trial: Trial, rows: Sequence[Row]) -> None:
        self._trial, self._rows = trial, rows
        self._timeline = trial.simulation.timeline
        self._error = None if trial.error is None else first_leaf(trial.error)
        self.failed_at, self._raiser = self._origin()
        self._before = list(self._rows_before_failure())
        """The indices of the entries that came before the failure, and are not its effects."""
        self._by_subject: defaultdict[Subject, list[int]] = defaultdict(list)
        for at in self._before:
            self._by_subject[rows[at][1]].append(at)

    def lines(self, late_work: Sequence[Subject]) -> list[Line]:
        """Return the few that say most, given the submissions that have departed from the plain."""
        found: dict[float, Line] = {}
        for line in (
            *(line for each in late_work[-_OF_EACH_SORT:] for line in self._run_of(each)),
            *self._of_named(),
            *map(self._line, self._marks("hazard")),
            *self._timeouts(),
            *self._wakes(),
            *map(self._line, self._marks("note", "call", kinds=(*HOST_KINDS, "run"))),
        ):
            if len(found) < _MOST:
                found.setdefault(line.row, line)
        for at in (at for at in reversed(self._before) if _is_news(*self._rows[at][1:])):
            if len(found) >= _FEWEST:
                break
            found.setdefault(at, self._line(at))
        return list(found.values())

    def last_within(self, start: int, stop: int, after: float) -> str | None:
        """Tell of the last news from one time up to another, that came after an entry."""
        low, high = (
            bisect_left(self._before, t, key=lambda at: self._rows[at][0]) for t in (start, stop)
        )
        news = [at for at in self._before[low:high] if at > after and _is_news(*self._rows[at][1:])]
        last = (at for at in news if self._rows[at][0] == self._rows[news[-1]][0])
        return next((_told(*self._rows[at][1:]) for at in last), None)

    def _origin(self) -> tuple[int, Subject | None]:
        """Return when the run failed, and who raised the error, if that is known."""
        error, raisers = self._error, self._timeline.raisers
        if isinstance(error, HazardError):  # a program goes on after one, but the story is over
            return round(error.hazards[0].time * TICKS_PER_SECOND), None
        if error is not None and raisers is not None and (first := raisers.of(error)):
            return first.ticks, first.actor
        failed = (
            who
            for at, who, what in self._rows
            if at == self._trial.ticks and _ends(who, what) == "FAILED"
        )
        return self._trial.ticks, next(failed, None)

    def _rows_before_failure(self) -> Iterator[int]:
        changers, cleaning_up = self._timeline.changers, (type(self._error), asyncio.CancelledError)
        for at, (ticks, subject, what) in enumerate(self._rows):
            ending = _ends(subject, what) if ticks == self.failed_at else None
            if ticks > self.failed_at or (ending == "FAILED" and self._raiser in (subject, None)):
                return
            is_effect = (
                ticks == self.failed_at and at in changers and changers[at].handling in cleaning_up
            )
            if _is_mark(what, "hazard", "timeout") or not (is_effect or ending == "CANCELLED"):
                yield at

    def _line(self, at: int, more: str = "") -> Line:
        ticks, subject, what = self._rows[at]
        return Line(ticks, at, _told(subject, what) + more)

    def _marks(self, *categories: str, kinds: Sequence[str] = ()) -> list[int]:
        found = [at for at in self._before if _is_mark(self._rows[at][2], *categories)]
        found = [at for at in found if not kinds or self._rows[at][1].kind in kinds]
        return found[-_OF_EACH_SORT:]

    # Who last changed what

    def _of_named(self) -> Iterator[Line]:
        hazards = ((self._rows[at][2].text, at + 1) for at in self._marks("hazard"))  # type: ignore[union-attr]
        own = "" if self._error is None else message_of(self._error).partition("\nTimeline:")[0]
        if isinstance(self._error, HazardError):
            own = ""
        for text, stop in (own, len(self._rows)), *hazards:
            older = (
                each
                for each, rows in self._by_subject.items()
                if rows[0] < stop and each.kind != "queue"
            )
            for subject in named_in(text, older)[:_OF_EACH_SORT]:
                yield from self._last_changes(subject, stop)

    def _last_changes(self, subject: Subject, stop: int) -> Iterator[Line]:
        changes = [
            at for at in self._by_subject[subject] if at < stop and _is_change(*self._rows[at][1:])
        ]
        is_work = subject.kind in ("submission", "sample")  # whose start says as much as its end
        for at in changes[-1 - is_work :]:
            changer = self._timeline.changers.get(at)
            yield self._line(
                at, f", by {changer.actor} at {changer.site.brief()}" if changer else ""
            )

    def _run_of(self, late: Subject) -> Iterator[Line]:
        """Tell when a late submission ran, and beside what."""
        if not isinstance(late, SubmissionRecord) or not late.lists:
            return
        start, end = late.lists[0].start, late.lists[-1].end or self.failed_at
        others = [
            str(each)
            for each in self._by_subject
            if isinstance(each, SubmissionRecord)
            and each.lists
            and each.parent is not late.parent
            and each.lists[0].start < end
            and start < (each.lists[-1].end or self.failed_at)
        ]
        for at in self._by_subject.get(late, ()):
            if (state := getattr(self._rows[at][2], "name", "")) == "RUNNING":
                yield self._line(at, f", and overlaps {listing(others, 2)}" if others else "")
            elif state == "COMPLETE":
                yield self._line(at)

    # Timeouts

    def _timeouts(self) -> Iterator[Line]:
        marked = self._marks("timeout")
        yield from map(self._line, marked)
        told = {self._rows[at][0] for at in marked}
        fired = sorted(self._trial.simulation.kernel.deadlines.fired.items(), key=itemgetter(1))
        fresh = [each for each in fired if each[1] <= self.failed_at and each[1] not in told]
        for (actor, site), ticks in fresh[-_OF_EACH_SORT:]:
            row = bisect_left(self._rows, ticks, key=itemgetter(0)) - 0.25
            yield Line(ticks, row, f"{actor}: its timeout at {site.brief()} fires")

    # Who woke whom

    def _wakes(self) -> Iterator[Line]:
        wakes = self._wakes_by_actor()
        actor, ticks, told = self._raiser, self.failed_at, 0
        while told < _OF_EACH_SORT and actor is not None and (own := wakes.get(actor)):
            del own[bisect_right(own, ticks, key=itemgetter(0)) :]
            if not own:
                return
            wake = own.pop()
            if wake.by is None or wake.by is actor:  # a timer
                ticks = wake.since
                continue
            told += 1
            if not wake.by.on_device:
                row = bisect_right(self._rows, wake.until, key=itemgetter(0)) - 0.5 - told / 16
                yield Line(wake.until, row, f"{wake.by} wakes {actor}")
                actor, ticks = wake.by, wake.until
                continue
            shown = self._by_subject.get(wake.awaited, []) if wake.awaited else []
            shown = [at for at in shown if wake.since < self._rows[at][0] <= wake.until]
            if shown and _is_change(*self._rows[shown[-1]][1:]):
                yield self._line(shown[-1], f", which wakes {actor}")
            ticks = wake.since

    def _wakes_by_actor(self) -> dict[Subject, list[_Wake]]:
        wakes: defaultdict[Subject, list[_Wake]] = defaultdict(list)
        for wait in self._timeline.waits():
            wakes[wait.actor].append(_Wake(wait.until, wait.since, wait.ended_by, wait.subject))
        for each in self._timeline.watcher.waits if self._timeline.watcher else ():
            if each.until is not None:
                wakes[each.actor].append(_Wake(each.until, each.since, each.ended_by, None))
        return {actor: sorted(own, key=itemgetter(0, 1)) for actor, own in wakes.items()}


def _is_mark(what: Enum | Mark, *categories: str) -> bool:
    return isinstance(what, Mark) and what.category in categories


def _ends(subject: Subject, what: Enum | Mark) -> str | None:
    return what.name if subject.kind in HOST_KINDS and not isinstance(what, Mark) else None


def _is_change(subject: Subject, what: Enum | Mark) -> bool:
    return _is_mark(what, "call") if isinstance(what, Mark) else _ends(subject, what) != "RUNNING"


def _is_news(subject: Subject, what: Enum | Mark) -> bool:
    if isinstance(what, Mark):
        return what.category in _TOLD_MARKS
    return subject.kind in _TOLD_KINDS and what.name not in _UNTOLD_STATES


def who(subject: Subject) -> str:
    """Return what leads the text of a mark on `subject`."""
    return "" if subject.kind == "run" else f"{subject}: "


def _told(subject: Subject, what: Enum | Mark) -> str:
    if not isinstance(what, Mark):
        return f"{subject} is {what.name}"
    text = what.text.partition(":" if what.category == "hazard" else "\n")[0]
    label = "" if what.category in ("note", "call") else f"{what.category} "
    return f"{who(subject)}{label}{text}"
