"""Tells a failing run in a few lines: what departed from the plain schedule, and what followed."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict, deque
from enum import Enum
from typing import Final, NamedTuple

from gpasim._words import counted, listing
from gpasim.checks.hazards import HazardError
from gpasim.explore.causes import headline
from gpasim.explore.deadlines import ENDLESS
from gpasim.explore.trial import Trial
from gpasim.faults.late_events import Lateness
from gpasim.gpu.execution.queue import SUBMIT_LATENCY
from gpasim.kernel.decisions import Decision, Order
from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.threads.turns import LOSES_TURN, LOSES_TURN_AFTER_CALL
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.kernel.waitable import WAKE_ORDER

_MOST_DEPARTURES: Final = 12
_MOST_EVENTS: Final = 8
_TOLD_KINDS: Final = ("session", "submission", "fence", "gpu", "task", "thread", "trace")
_UNTOLD_STATES: Final = ("NOT_STARTED", "READY", "RUNNING", "DONE")
_TOLD_MARKS: Final = ("note", "call", "hazard", "timeout")


class _Line(NamedTuple):
    ticks: int
    row: float
    """Where it goes among the entries of the timeline."""
    text: str


def story_of(trial: Trial) -> str:
    """Return the departures and faults, marked with *, among the last events before the failure."""
    causes, events = _lines(trial)
    causes.sort()
    if len(causes) > _MOST_DEPARTURES:
        rest = f"* ... and {len(causes) - _MOST_DEPARTURES:,} more from here on"
        causes[_MOST_DEPARTURES:] = [causes[_MOST_DEPARTURES]._replace(text=rest)]
    lines = sorted([*causes, *events])
    if trial.error is not None:
        ticks = max([_end_of(trial), *(line.ticks for line in lines)])
        lines.append(_Line(ticks, 0, f"! {headline(trial.error)}"))
        if ENDLESS in getattr(trial.error, "__notes__", ()):
            lines.append(_Line(ticks, 0, f"  {ENDLESS}"))
    opening = "On the plain schedule:"
    if trial.departures:
        opening = f"With {counted(trial.departures, 'departure')} (*) from the plain schedule:"
    width = max((len(format_ticks(line.ticks)) for line in lines), default=0)
    return "\n".join([opening, *(f"  {format_ticks(at):>{width}} {text}" for at, _, text in lines)])


def _end_of(trial: Trial) -> int:
    """Return the time of the failure. A program goes on after a hazard, but the story is over."""
    if isinstance(trial.error, HazardError):
        return round(trial.error.hazards[0].time * TICKS_PER_SECOND)
    return trial.ticks


def _lines(trial: Trial) -> tuple[list[_Line], list[_Line]]:
    """Return a line for each departure and fault, and lines for the last events."""
    causes: list[_Line] = []
    latencies: defaultdict[tuple[int, str], deque[Decision]] = defaultdict(deque)
    for decision in trial.log:
        if decision.kind == SUBMIT_LATENCY:
            latencies[decision.ticks, decision.names[0]].append(decision)
    completed: dict[int, int] = {}
    seen: set[Subject] = set()
    late_events: list[tuple[int, Lateness]] = []
    told: list[_Line] = []
    over, end = False, _end_of(trial)
    for row, (ticks, subject, what) in enumerate(trial.simulation.timeline.rows()):
        is_new = subject not in seen
        seen.add(subject)
        if isinstance(what, Mark) and what.category == "turn":
            where = "" if what.site is None else f" at {what.site.quoted()}"
            causes.append(_Line(ticks, row, f"* {subject} {what.text}{where}"))
            continue
        if isinstance(what, Mark) and what.category == "fault":
            causes.append(_Line(ticks, row, f"* {_who(subject)}{what.text}"))
            if isinstance(what.data, Lateness):
                late_events.append((len(causes) - 1, what.data))
            continue
        if subject.kind == "submission" and is_new and subject.parent is not None:
            own = latencies[ticks, subject.parent.name]
            if own and (decision := own.popleft()).picked:
                late = f"takes {format_ticks(decision.delay)} longer to reach {subject.parent}"
                causes.append(_Line(ticks, row, f"* {subject} {late}"))
                continue
        state = what.name if isinstance(what, Enum) else ""
        if state in ("COMPLETE", "SIGNALED"):
            completed[ticks] = row
        # Cancellations at the last instant, and all after a failure there, are only clearing up.
        is_host = subject.kind in ("program", "task", "thread")
        ends = ticks == trial.ticks and is_host and state in ("FAILED", "CANCELLED")
        over = over or ticks > end
        dull = (ends and state == "CANCELLED") or (is_new and state == "UNSIGNALED")
        if not over and not dull and (text := _event(subject, what)):
            told.append(_Line(ticks, row, text))
        over = over or (ends and state == "FAILED")
    for at, lateness in late_events:
        causes[at] = _with_what_it_passed(causes[at], lateness, told)
    untold = [
        c
        for c in trial.log
        if c.kind not in (SUBMIT_LATENCY, LOSES_TURN, LOSES_TURN_AFTER_CALL) and not c.kind.of_fault
    ]
    for number, decision in enumerate([*untold, *(c for own in latencies.values() for c in own)]):
        if decision.picked:
            # Decisions are not on the timeline. Tasks wake after what they waited for.
            after = completed.get(decision.ticks, -1) if decision.kind == WAKE_ORDER else -1
            causes.append(
                _Line(decision.ticks, after + 1 - 1 / (number + 2), f"* {_told(decision)}")
            )
    return causes, [line._replace(text=f"  {line.text}") for line in told[-_MOST_EVENTS:]]


def _with_what_it_passed(cause: _Line, lateness: Lateness, told: list[_Line]) -> _Line:
    """Say what last happened while a late event was overdue, for that is what it came after."""
    passed = told[bisect_left(told, (lateness.due,)) : bisect_left(told, (lateness.comes,))]
    passed = [line for line in passed if line.ticks == passed[-1].ticks and line.row > cause.row]
    return cause._replace(text=f"{cause.text}, after {passed[0].text}") if passed else cause


def _who(subject: Subject) -> str:
    return "" if subject.kind == "run" else f"{subject}: "


def _event(subject: Subject, what: Enum | Mark) -> str | None:
    if not isinstance(what, Mark):
        told = subject.kind in _TOLD_KINDS and what.name not in _UNTOLD_STATES
        return f"{subject} is {what.name}" if told else None
    if what.category not in _TOLD_MARKS:
        return None
    text = what.text.partition(":" if what.category == "hazard" else "\n")[0]
    label = "" if what.category in ("note", "call") else f"{what.category} "
    return f"{_who(subject)}{label}{text}"


def _told(decision: Decision) -> str:
    if not isinstance(decision.kind, Order):
        return (
            f"the {decision.kind} of {decision.names[0]!r} is {format_ticks(decision.delay)} longer"
        )
    winner = repr(decision.names[decision.picked])
    passed = listing([repr(actor) for actor in decision.names[: decision.picked]])
    told = decision.kind.wording.format(winner=winner, passed=passed)
    return told if decision.kind.once else f"{told}, due at the same instant"
