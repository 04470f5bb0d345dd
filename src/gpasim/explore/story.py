"""Tells a failing run in a few lines: what departed from the plain schedule, and what came of it."""

from __future__ import annotations

from collections import deque
from typing import Final

from gpasim.explore.causes import headline
from gpasim.explore.trials import Trial
from gpasim.kernel.choices import FAULT, Choice
from gpasim.kernel.units import format_ticks
from gpasim.kernel.waits import counted, listing
from gpasim.timeline.entries import Mark

_MOST_DEPARTURES: Final = 12
_MOST_EVENTS: Final = 8
_TOLD_KINDS: Final = ("session", "submission", "fence", "gpu", "task", "trace")
_UNTOLD_STATES: Final = ("NOT_STARTED", "READY", "UNSIGNALED", "RUNNING", "DONE")
_TOLD_MARKS: Final = ("note", "call", "hazard", "timeout")


def story_of(trial: Trial) -> str:
    """Return the departures and faults, marked with *, among the last events before the failure."""
    departures = [choice for choice in trial.log if choice.picked]
    # A fault's own mark on the timeline says more than the decisions behind it.
    causes = [(c.ticks, f"* {_told(c)}") for c in departures if not c.kind.startswith(FAULT)]
    events: deque[tuple[int, str]] = deque(maxlen=_MOST_EVENTS)
    ending = False
    for ticks, subject, what in trial.simulation.timeline._rows():
        if ticks > trial.ticks:
            break
        who = "" if subject.kind == "run" else f"{subject}: "
        if isinstance(what, Mark):
            if what.category == "fault":
                causes.append((ticks, f"* {who}{what.text}"))
            elif what.category in _TOLD_MARKS and not ending:
                text = what.text.partition("\n")[0]
                label = "" if what.category in ("note", "call") else f"{what.category} "
                events.append((ticks, f"  {who}{label}{text}"))
        elif subject.kind in _TOLD_KINDS and what.name not in _UNTOLD_STATES and not ending:
            events.append((ticks, f"  {subject} is {what.name}"))
            # What follows the failure at its last instant is only the clearing up.
            ending = ticks == trial.ticks and subject.kind == "task" and what.name == "FAILED"
    causes.sort(key=lambda line: line[0])
    if len(causes) > _MOST_DEPARTURES:
        rest = f"* ... and {len(causes) - _MOST_DEPARTURES:,} more from here on"
        causes[_MOST_DEPARTURES:] = [(causes[_MOST_DEPARTURES][0], rest)]
    lines = sorted([*causes, *events], key=lambda line: line[0])
    if trial.error is not None:
        lines.append((trial.ticks, f"! {headline(trial.error)}"))
    opening = "On the plain schedule:"
    if departures:
        opening = f"With {counted(len(departures), 'departure')} (*) from the plain schedule:"
    width = max((len(format_ticks(ticks)) for ticks, _ in lines), default=0)
    return "\n".join([opening, *(f"  {format_ticks(at):>{width}} {text}" for at, text in lines)])


def _told(choice: Choice) -> str:
    if len(choice.actors) == 1:
        actor, delay = choice.actors[0], format_ticks(choice.delay)
        if choice.kind == "submit latency":
            return f"a submission to queue {actor!r} takes {delay} longer through the driver"
        return f"{choice.kind} of {actor!r} is {delay} longer"
    winner = repr(choice.actors[choice.picked])
    passed = listing([repr(actor) for actor in choice.actors[: choice.picked]])
    wording = {
        "timer order": f"the timer of {winner} fires before that of {passed}",
        "wake order": f"task {winner} wakes before {passed}",
        "completion order": f"work on queue {winner} completes before that on {passed}",
    }
    told = wording.get(choice.kind, f"{winner} goes before {passed} in the {choice.kind}")
    return f"{told}, due at the same instant"
