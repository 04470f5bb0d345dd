"""One run of `gpasim exec`, which a signal or a limit on real time can end."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from time import monotonic
from typing import Any

import attrs

from gpasim.cli.exec_scenario import ExecSetting, ProgramScenario, repeatable_input
from gpasim.cli.signals import on_signals
from gpasim.errors import GpasimError
from gpasim.kernel.kernel import Kernel
from gpasim.native.launch.launch import Plumbing
from gpasim.native.process.debugger import Rehearsal, debugged_in
from gpasim.runner.outcome import Run
from gpasim.runner.replay import ReplayMismatch
from gpasim.runner.run import attempt
from gpasim.runner.simulation import Simulation


class Interrupted(GpasimError):
    """The run was stopped by Ctrl-C or another signal."""


class OutOfTime(GpasimError):
    """The run was stopped by --time-limit."""


def attempt_once(
    execution: ProgramScenario, simulation: Simulation, time_limit: float | None
) -> Run[Any]:
    """Make the run, unless a signal or `time_limit` ends it first."""
    kernel, debugger = simulation.kernel, execution.debugger

    def stop(error: GpasimError, headline: str) -> None:
        if debugger is not None:
            debugger.is_dismissed = True
        _stop(kernel, error, headline)

    if time_limit is not None:
        headline = f"--time-limit stopped the run after {time_limit:g} real s"
        _call_after(kernel, time_limit, lambda: stop(OutOfTime(), headline))
    with contextlib.ExitStack() as stack:
        stack.enter_context(on_signals(lambda: stop(Interrupted(), "the run was interrupted")))
        if debugger is not None:
            stack.enter_context(on_signals(lambda: None, ["SIGINT"]))  # Ctrl-C is for gdb
        outcome = attempt(execution, simulation)
    if isinstance(error := outcome.error, ReplayMismatch):  # of course, if it was cut short
        has_stopped = debugger is not None and debugger.has_stopped and error.__cause__ is not None
        if has_stopped or isinstance(error.__cause__, Interrupted | OutOfTime):
            return attrs.evolve(outcome, error=error.__cause__)
    return outcome


def rehearse(setting: ExecSetting, replay: str, time_limit: float | None) -> Rehearsal:
    """Replay the program that gdb is to run, without gdb and in silence."""
    bare = attrs.evolve(setting, argv=tuple(debugged_in(setting.argv)))
    execution = ProgramScenario(bare, Plumbing(stdin=repeatable_input()), in_search=False)
    simulation = bare.simulation(None, replay)
    rehearsal = Rehearsal(simulation.world)
    error = attempt_once(execution, simulation, time_limit).error
    if isinstance(error, Interrupted) or isinstance(error and error.__cause__, Interrupted):
        raise KeyboardInterrupt
    return rehearsal


def _stop(kernel: Kernel, error: GpasimError, headline: str) -> None:
    """End the run with `error`, which then says where each thread stood."""

    def describe() -> None:
        error.args = kernel.hang(headline, None).args

    if not kernel.loop.is_closed():
        error.args = (f"{headline.capitalize()}.",)
        kernel.fail(error)
        kernel.loop.call_soon(describe)


def _call_after(kernel: Kernel, seconds: float, call: Callable[[], None]) -> None:
    deadlines = [monotonic() + seconds]

    def look() -> None:
        if deadlines and monotonic() >= deadlines[0]:
            deadlines.clear()
            call()

    kernel.instruments.stepped += (look,)
