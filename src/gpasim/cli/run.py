"""`gpasim run`."""

from __future__ import annotations

from typing import Any, Final

from gpasim._faces import impl_of
from gpasim._words import counted
from gpasim.checks.hazards import HazardError
from gpasim.checks.scope import Scope
from gpasim.cli.documents import check_outputs, plain, safe_repr, save
from gpasim.cli.failures import called_exit, error_json, users_traceback
from gpasim.cli.results import result_json, show_results
from gpasim.cli.scenario_file import find_scenario
from gpasim.cli.screen import Screen, one_line
from gpasim.cli.setting import Setting
from gpasim.cli.streams import FAILED, INTERRUPTED, PASSED, Streams
from gpasim.faults import MisplacedFault
from gpasim.faults.base import FaultCounts
from gpasim.kernel.subjects import Mark
from gpasim.kernel.units import format_seconds
from gpasim.runner.outcome import Run, captioned
from gpasim.runner.replay import ReplayMismatch
from gpasim.runner.run import attempt
from gpasim.timeline.caption import Caption
from gpasim.timeline.entries import Entry
from gpasim.world.world import world_of

_LONGEST_VALUE: Final = 600


def run_command(
    streams: Streams,
    setting: Setting,
    seed: int | None,
    replay: str | None,
    *,
    html: str | None,
    trace: str | None,
    events: bool,
    full: bool,
) -> int:
    """Run one scenario, and report on it whether it passed or not."""
    setting.check_schedule(seed, replay)
    found = find_scenario(setting.target)
    check_outputs(found.module.__file__, {"--html": html, "--trace": trace})
    simulation = setting.simulation(seed, replay)
    if html is not None or trace is not None:
        simulation.timeline.watch()
    try:
        outcome = attempt(found.scenario, simulation)
    except SystemExit as error:
        raise called_exit(error) from None
    except KeyboardInterrupt as interrupt:
        streams.refuse(
            "KeyboardInterrupt", "\n".join(getattr(interrupt, "__notes__", ["Interrupted."]))
        )
        streams.answered = True
        return INTERRUPTED
    if isinstance(outcome.error, ReplayMismatch | MisplacedFault):
        raise outcome.error
    command = None if outcome.error is None else setting.command_for(outcome)
    screen = Screen(streams.out)
    if not streams.as_json:
        _show(screen, outcome, command, events=events, full=full)
    if html is not None:
        outcome = captioned(outcome, Caption(setting.target, setting.command_for(outcome)))
    for file in save_views(outcome, html, trace):
        if not streams.as_json:
            screen.verbatim(f"Wrote {one_line(file)}")
    if streams.as_json:
        streams.answer(run_document(outcome, command, events=events))
    return PASSED if outcome.error is None else FAILED


def save_views(outcome: Run[Any], html: str | None, trace: str | None) -> list[str]:
    """Write the page and the trace that were asked for, and return their names."""
    if html is not None:
        save(html, outcome.save_html)
    if trace is not None:
        save(trace, outcome.save_trace)
    return [file for file in (html, trace) if file is not None]


def show_allowed_hazards(screen: Screen, outcome: Run[Any], *, full: bool) -> None:
    """Print the hazards that the run's error does not tell of."""
    error = outcome.error
    told = {hazard.name for hazard in error.hazards} if isinstance(error, HazardError) else set()
    for name in dict.fromkeys(h.name for h in outcome.hazards if h.name not in told):
        same = [hazard for hazard in outcome.hazards if hazard.name == name]
        screen.block(f"Allowed hazard, met {counted(len(same), 'time')}", "bold yellow")
        for hazard in same if full else same[:1]:
            screen.report(str(hazard))


def unchecked_by(outcome: Run[Any]) -> list[str]:
    """Return a line for each thing that a run which passed has not checked."""
    world = world_of(impl_of(outcome.timeline).kernel)
    counts = world.component(FaultCounts)
    lines = [*counts.unused(counts.strikes), *world.component(Scope).unchecked]
    return lines if outcome.error is None else []


def show_unchecked(screen: Screen, outcome: Run[Any]) -> None:
    """Print those lines."""
    for line in unchecked_by(outcome):
        screen.report(f"Note: {line}")


def _show(
    screen: Screen, outcome: Run[Any], command: str | None, *, events: bool, full: bool
) -> None:
    from gpasim.report.terminal import timeline_view

    if outcome.elapsed:
        screen.block()
        screen.show(timeline_view(outcome))
    if events:
        screen.block("Events")
        for entry in outcome.timeline:
            screen.verbatim(one_line(str(entry)))
    show_results(screen, outcome.results, full=full)
    show_allowed_hazards(screen, outcome, full=full)
    if (error := outcome.error) is not None:
        screen.block()
        screen.report(users_traceback(error))
    screen.block()
    show_unchecked(screen, outcome)
    if error is None and outcome.value is not None:
        value = safe_repr(outcome.value)
        cut = len(value) > _LONGEST_VALUE and not full
        screen.verbatim(f"Returned {value[:_LONGEST_VALUE] + '...' if cut else value}")
    verdict, style = ("passed in", "bold green") if error is None else ("failed at", "bold red")
    screen.say(
        f"{outcome.name} {verdict} {format_seconds(outcome.elapsed)} of simulated time.", style
    )
    seed = "" if outcome.seed is None else f"Seed {outcome.seed}. "
    hazards = counted(len(outcome.hazards), "hazard") if outcome.hazards else "No hazards"
    screen.say(f"{hazards}. {seed}Digest {outcome.digest}", "dim")
    if command is not None:
        screen.verbatim(f"Replay it with:\n  {command}")


def run_document(outcome: Run[Any], command: str | None, *, events: bool) -> dict[str, Any]:
    """Return a run as JSON."""
    document = {
        "ok": outcome.error is None,
        "scenario": outcome.name,
        "value": outcome.value,
        "error": None if outcome.error is None else error_json(outcome.error),
        "elapsed": outcome.elapsed,
        "digest": outcome.digest,
        "seed": outcome.seed,
        "replay": outcome.replay,
        "replay_command": command,
        "unchecked": unchecked_by(outcome),
        "hazards": [
            {
                "name": hazard.name,
                "time": hazard.time,
                "message": hazard.message,
                "steps": [str(step) for step in hazard.steps],
                "fix": hazard.fix,
            }
            for hazard in outcome.hazards
        ],
        "results": [
            {"name": owner, **(result_json(result) or {"kind": "other", "value": result})}
            for owner, result in outcome.results
        ],
    }
    if events:
        document["events"] = [_event(entry) for entry in outcome.timeline]
    return {key: plain(value) for key, value in document.items()}


def _event(entry: Entry) -> dict[str, object]:
    what, subject = entry.what, entry.subject
    told = {"mark": what.category, "text": what.text} if isinstance(what, Mark) else {"state": what}
    return {"time": entry.time, "kind": subject.kind, "name": subject.name, **told}
