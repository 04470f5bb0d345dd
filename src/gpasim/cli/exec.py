"""`gpasim exec`."""

from __future__ import annotations

import io
import shlex
import sys
from collections.abc import Sequence
from typing import Any, Final

import attrs

from gpasim._words import counted
from gpasim.checks.scope import ProgramOutput, Scope
from gpasim.cli.documents import check_outputs
from gpasim.cli.exec_once import Interrupted, attempt_once, rehearse
from gpasim.cli.exec_scenario import ExecSetting, ProgramScenario
from gpasim.cli.failures import users_traceback
from gpasim.cli.options import DEFAULT_CARD
from gpasim.cli.run import run_document, save_views, show_allowed_hazards, show_unchecked
from gpasim.cli.screen import Screen, one_line
from gpasim.cli.setting import Setting
from gpasim.cli.streams import FAILED, INTERRUPTED, PASSED, Streams
from gpasim.errors import GpasimError, InputError
from gpasim.faults import MisplacedFault
from gpasim.gpu.device import Gpu
from gpasim.kernel.units import TICKS_PER_SECOND, format_seconds
from gpasim.native.launch.command import CommandLine
from gpasim.native.launch.launch import CannotStart, Plumbing
from gpasim.native.process.completed import Completed
from gpasim.native.process.debugger import Debugger, debugged_in, is_debugger
from gpasim.native.process.stopping import StopAt
from gpasim.native.watchdog.outside import STUCK_AFTER
from gpasim.runner.outcome import Run, captioned
from gpasim.runner.replay import ReplayMismatch
from gpasim.runner.run import run
from gpasim.runner.typed_values import parse_time
from gpasim.timeline.caption import Caption

_POLLS: Final = 400_000
"""A program's poll costs far more real time than a task's, so an endless one is stopped sooner."""
_ONLY_A_SEARCH: Final = "Only a search (--runs 60) finds what late work or a late thread breaks."


def setting_of(
    argv: Sequence[str],
    card: str | None,
    stuck_after: str | None,
    faults: Sequence[str] | None,
    hazards: Sequence[str] | None,
    limits: Sequence[str] | None,
    *,
    frames: int | None,
    stop_after: str | None,
    replays: bool,
) -> ExecSetting:
    """Return the setting, or say which option is wrong."""
    if not argv:
        raise InputError("Name the program to run, as in `gpasim exec -- ./app`.")
    given = Setting.parse(shlex.join(argv), faults, hazards, limits)
    if not replays and not any("polls=" in text.replace("vain_polls", "") for text in limits or ()):
        given = attrs.evolve(given, limits=attrs.evolve(given.limits, polls=_POLLS))
    patience = STUCK_AFTER if stuck_after is None else parse_time(stuck_after, "--stuck-after")
    seconds = None if stop_after is None else parse_time(stop_after, "--stop-after")
    if seconds is not None and seconds * TICKS_PER_SECOND < 1:
        raise InputError("--stop-after takes a simulated time above 0, as 2s is.")

    async def make_gpu() -> None:
        Gpu(card or DEFAULT_CARD)

    if isinstance(error := run(make_gpu, check=False).error, GpasimError):
        raise error
    shared = attrs.asdict(given, recurse=False)
    return ExecSetting(
        **shared,
        argv=tuple(argv),
        card=card or DEFAULT_CARD,
        stuck_after=patience,
        stop_at=StopAt(frames, seconds),
    )


def check_program(setting: ExecSetting, html: str | None, trace: str | None) -> None:
    """Refuse a program that cannot be run, or a file that cannot be written, before any run."""
    check_outputs(CommandLine.checked(setting.argv).executable, {"--html": html, "--trace": trace})


def exec_command(
    streams: Streams,
    setting: ExecSetting,
    seed: int | None,
    replay: str | None,
    time_limit: str | None,
    *,
    html: str | None,
    trace: str | None,
) -> int:
    """Run the program once. Its output is passed through, and the report goes to stderr."""
    setting.check_schedule(seed, replay)
    seconds = None if time_limit is None else parse_time(time_limit, "--time-limit")
    if seconds is not None and seconds <= 0:
        raise InputError("--time-limit takes a time above 0, as 90s is.")
    check_program(setting, html, trace)
    simulation = setting.simulation(seed, replay)
    if html is not None or trace is not None:
        simulation.timeline.watch()
    screen = Screen(sys.stderr)
    plumbing = Plumbing(
        stdin=None,
        stdout=None if streams.as_json else _descriptor_of(streams),
        shares_terminal=is_debugger(setting.argv[0]),
    )
    execution = ProgramScenario(setting, plumbing, in_search=False)
    if plumbing.shares_terminal:
        execution.debugger = Debugger(simulation.world, lambda why: _tell_now(screen, why))
        if replay is not None and debugged_in(setting.argv):
            execution.debugger.expect(rehearse(setting, replay, seconds))
    outcome = attempt_once(execution, simulation, seconds)
    error = outcome.error
    if isinstance(error, ReplayMismatch | MisplacedFault | CannotStart):
        raise error
    if error is None:
        simulation.world.component(Scope).leave_unchecked(_ONLY_A_SEARCH)
    command = setting.command_for(outcome)
    if not streams.as_json:
        _show(screen, setting, outcome, execution.completed, command)
    for file in save_views(captioned(outcome, Caption(setting.target, command)), html, trace):
        if not streams.as_json:
            screen.verbatim(f"Wrote {one_line(file)}")
    if streams.as_json:
        streams.answer(_document(setting, outcome, execution.completed, command))
    streams.answered = True
    return PASSED if error is None else INTERRUPTED if isinstance(error, Interrupted) else FAILED


def completed_json(completed: Completed | ProgramOutput | None) -> dict[str, object]:
    """Return a program's status, which is null if it was stopped, its output and the notes."""
    if completed is None:
        return {"returncode": None, "stdout": "", "stderr": "", "notes": []}
    output = {"stdout": completed.stdout, "stderr": completed.stderr}
    return {"returncode": completed.returncode, **output, "notes": list(completed.notes)}


def show_notes(screen: Screen, notes: Sequence[str]) -> None:
    """Print what gpasim has to say about a run or a search."""
    for note in notes:
        screen.report(f"Note: {note}")


def show_replay(screen: Screen, replay: str, command: str, indent: str = "") -> None:
    """Print the string that repeats a failure, and the command that takes it."""
    shown = replay if replay in command else "by its seed"
    screen.verbatim(f"{indent}Replay: {shown}\n{indent}  {command}")


def _descriptor_of(streams: Streams) -> int:
    try:
        return streams.out.fileno()
    except io.UnsupportedOperation:
        return 1


def _tell_now(screen: Screen, text: str) -> None:
    screen.block()
    screen.report(text)
    sys.stderr.flush()


def _show(
    screen: Screen,
    setting: ExecSetting,
    outcome: Run[Any],
    completed: Completed | None,
    command: str,
) -> None:
    error = outcome.error
    show_allowed_hazards(screen, outcome, full=False)
    if error is not None:
        screen.block()
        screen.report(users_traceback(error))
    screen.block()
    show_notes(screen, completed.notes if completed else ())
    show_unchecked(screen, outcome)
    verdict, style = ("passed in", "bold green") if error is None else ("failed at", "bold red")
    hazards = counted(len(outcome.hazards), "hazard") if outcome.hazards else "no hazards"
    seed = "" if outcome.seed is None else f" (seed {outcome.seed})"
    time = f"{format_seconds(outcome.elapsed)} of simulated time"
    if completed is not None and completed.stopped_after:
        screen.report(f"The program was stopped after {completed.stopped_after}, as asked.")
    screen.verbatim(f"{one_line(outcome.name)} {verdict} {time}, with {hazards}{seed}.", style)
    if error is not None:
        show_replay(screen, outcome.replay, command)


def _document(
    setting: ExecSetting, outcome: Run[Any], completed: Completed | None, command: str
) -> dict[str, Any]:
    document = run_document(outcome, None if outcome.error is None else command, events=False)
    del document["value"]
    document["stopped_after"] = completed and completed.stopped_after
    return {**document, "argv": setting.argv, "card": setting.card, **completed_json(completed)}
