"""Tells a failing run in a few lines: what departed from the plain schedule, and what followed."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from gpasim._words import counted, listing
from gpasim.explore.causes import headline
from gpasim.explore.deadlines import ENDLESS
from gpasim.explore.leads import Leads, Line, who
from gpasim.explore.trial import Trial
from gpasim.faults.base import Fault
from gpasim.faults.late_events import Lateness
from gpasim.gpu.execution.queue import SUBMIT_LATENCY
from gpasim.kernel.decisions import Decision, Order
from gpasim.kernel.subjects import HOST_KINDS, Actor, Mark, Row, Subject
from gpasim.kernel.threads.policy import HeldUp
from gpasim.kernel.threads.turns import LOSES_TURN, LOSES_TURN_AFTER_CALL
from gpasim.kernel.units import format_ticks
from gpasim.kernel.waitable import WAKE_ORDER

_MOST_DEPARTURES: Final = 12


class _Departure(NamedTuple):
    line: Line
    data: object = None
    """The fault that struck, the `Lateness` of an event, or the submission that was late."""


def story_of(trial: Trial) -> str:
    """Return the departures and faults, marked with *, among the events that led to the failure."""
    rows = list(trial.simulation.timeline.rows())
    leads, departures = Leads(trial, rows), sorted(_departures(trial, rows), key=lambda d: d.line)
    late_work = [each.data for each in departures if isinstance(each.data, Subject)]
    taken = {each.line.row for each in departures}
    events = [
        line._replace(text=f"  {line.text}")
        for line in leads.lines(late_work)
        if line.row not in taken
    ]
    lines = sorted([*_shown(departures, leads), *events])
    if trial.error is not None:
        ticks = max([leads.failed_at, *(line.ticks for line in lines)])
        lines.append(Line(ticks, 0, f"! {headline(trial.error)}"))
        if ENDLESS in getattr(trial.error, "__notes__", ()):
            lines.append(Line(ticks, 0, f"  {ENDLESS}"))
    opening = "On the plain schedule:"
    if trial.departures:
        opening = f"With {counted(trial.departures, 'departure')} (*) from the plain schedule:"
    width = max((len(format_ticks(line.ticks)) for line in lines), default=0)
    return "\n".join([opening, *(f"  {format_ticks(at):>{width}} {text}" for at, _, text in lines)])


def _shown(departures: Sequence[_Departure], leads: Leads) -> Iterator[Line]:
    """Yield the first few, and of each fault, its first strike and its last."""
    strikes = [
        (each.data, at) for at, each in enumerate(departures) if isinstance(each.data, Fault)
    ]
    kept = {*range(_MOST_DEPARTURES), *dict(strikes).values(), *dict(reversed(strikes)).values()}
    for at, (line, data) in enumerate(departures):
        if at in kept:
            # What last happened while a late event was overdue is what it came after.
            passed = isinstance(data, Lateness) and leads.last_within(*data, line.row)
            yield line._replace(text=f"* {line.text}" + f", after {passed}" * bool(passed))
    if rest := [each.line for at, each in enumerate(departures) if at not in kept]:
        yield rest[0]._replace(text=f"* ... and {len(rest):,} more from here on")


def _departures(trial: Trial, rows: Sequence[Row]) -> Iterator[_Departure]:
    latencies: defaultdict[tuple[int, str], deque[Decision]] = defaultdict(deque)
    for decision in trial.log:
        if decision.kind == SUBMIT_LATENCY:
            latencies[decision.ticks, decision.names[0]].append(decision)
    completed: dict[int, int] = {}
    for row, (ticks, subject, what) in enumerate(rows):
        if isinstance(what, Mark):
            yield from _of_mark(rows, row, what)
        elif what.name in ("COMPLETE", "SIGNALED"):
            completed[ticks] = row
        elif subject.kind == "submission" and what.name == "QUEUED" and subject.parent is not None:
            own = latencies[ticks, subject.parent.name]
            if own and (decision := own.popleft()).picked:
                late = f"takes {format_ticks(decision.delay)} longer to reach {subject.parent}"
                yield _Departure(Line(ticks, row, f"{subject} {late}"), subject)
    marked = SUBMIT_LATENCY, LOSES_TURN, LOSES_TURN_AFTER_CALL
    untold = [each for each in trial.log if each.kind not in marked and not each.kind.of_fault]
    actors = {each.identity: each for _, each, _ in rows if isinstance(each, Actor)}
    for number, decision in enumerate([*untold, *(c for own in latencies.values() for c in own)]):
        if decision.picked:
            # Decisions are not on the timeline. Tasks wake after what they waited for.
            after = completed.get(decision.ticks, -1) if decision.kind == WAKE_ORDER else -1
            told = _told(decision.renamed(actors))
            yield _Departure(Line(decision.ticks, after + 1 - 1 / (number + 2), told))


def _of_mark(rows: Sequence[Row], row: int, mark: Mark) -> Iterator[_Departure]:
    ticks, subject, _ = rows[row]
    if mark.category == "turn":
        where = "" if mark.site is None else f" at {mark.site.quoted()}"
        yield _Departure(Line(ticks, row, f"{subject} {mark.text}{where}"))
    elif mark.category == "fault":
        wakes = isinstance(mark.data, Lateness) and subject.kind in HOST_KINDS
        text, data = f"{subject} {mark.text}" if wakes else f"{who(subject)}{mark.text}", mark.data
        if isinstance(data, Lateness) and (where := _where_held_up(rows[row + 1 : row + 2])):
            text = f"{subject} is held up for {format_ticks(data.comes - data.due)} {where}"
        if subject.kind == "queue" and data is None:  # its submission is the next to change
            later = (each for _, each, _ in rows[row : row + 64] if each.parent is subject)
            data = next((each for each in later if each.kind == "submission"), None)
        yield _Departure(Line(ticks, row, text), data)


def _where_held_up(following: Sequence[Row]) -> str:
    marks = (what for _, _, what in following if isinstance(what, Mark))
    return "".join(f"{m.data.where} at {m.site}" for m in marks if isinstance(m.data, HeldUp))


def _told(decision: Decision) -> str:
    if not isinstance(decision.kind, Order):
        return (
            f"the {decision.kind} of {decision.names[0]!r} is {format_ticks(decision.delay)} longer"
        )
    winner = repr(decision.names[decision.picked])
    passed = listing([repr(actor) for actor in decision.names[: decision.picked]])
    told = decision.kind.wording.format(winner=winner, passed=passed)
    return told if decision.kind.once else f"{told}, due at the same instant"
