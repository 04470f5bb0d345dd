"""Runs single schedules of one scenario, under a watchdog."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final, TypeAlias

import attrs

from gpasim.checks.scope import Scope
from gpasim.errors import UsageError
from gpasim.explore.causes import cause_of
from gpasim.explore.config import SearchConfig
from gpasim.explore.deadlines import DeadlineRule
from gpasim.explore.determinism import difference
from gpasim.explore.journal import Journal
from gpasim.explore.proof.plan import Follower, RunPlan
from gpasim.explore.proof.tracer import Tracer
from gpasim.explore.time_limit import TimeLimit
from gpasim.explore.trial import Trial
from gpasim.explore.watchdog import BreakIn, Watchdog
from gpasim.faults.default_lateness import ON_HOST, DefaultLateness
from gpasim.kernel.process import faces_watched, patched
from gpasim.runner.outcome import Run
from gpasim.runner.replay import Replay
from gpasim.runner.schedules import PLAIN, Schedule
from gpasim.runner.simulation import Simulation

Execute: TypeAlias = Callable[[Simulation], Run[Any]]

STUCK_AFTER: Final = 10.0


class Trials:
    """A scenario, ready to be run under any schedule. Get one from `trials_of`."""

    def __init__(self, execute: Execute, config: SearchConfig, watchdog: Watchdog) -> None:
        self.config = config
        self.deadline = time.monotonic() + config.seconds_left
        self.journal: Path | None = None
        """Where the decisions of the latest run are written, if anywhere."""
        self.quick_causes: set[str | None] = set()
        """Those to which the costly checks have been seen to add nothing."""
        self._is_quick = False
        self._execute = execute
        self._watchdog = watchdog
        self._deadlines = DeadlineRule(self._make)

    @contextlib.contextmanager
    def quick(self, is_quick: bool) -> Iterator[None]:
        """Have runs go without the costly checks, if `is_quick`, unless a failure needs them."""
        self._is_quick = is_quick
        try:
            yield
        finally:
            self._is_quick = False

    def run(self, schedule: Schedule) -> Trial:
        """Run one schedule."""
        setup = self.config.setup
        if (
            isinstance(schedule, RunPlan)
            and (longest := max(schedule.late.values(), default=0)) > ON_HOST
        ):
            setup = attrs.evolve(setup, late_by=2 * longest * setup.late)
        return self.repeat(Replay(schedule, setup))

    def repeat(self, replay: Replay) -> Trial:
        """Run one replay."""
        trial = self._make(replay, None, is_quick=self._is_quick)
        is_failure = trial.error is not None and trial.cut_short is None
        has_skipped = trial.simulation.world.component(Scope).has_skipped
        if is_failure and has_skipped and trial.cause not in self.quick_causes:
            full = self._make(replay, None)  # as its replay will be, which may find the cause
            if difference(trial, full) is None:
                self.quick_causes.add(trial.cause)
            if full.error is not None or not trial.programs:
                trial = full
        if (miss := self._deadlines.miss_of(trial)) is not None:
            return trial._replace(error=None, cause=None, miss=miss)
        return trial

    def watch(self, replay: Replay) -> Trial:
        """Repeat a failure, and keep what only its story needs."""
        return self._make(replay, None, is_watched=True)

    def _make(
        self,
        replay: Replay,
        lifted: int | None,
        *,
        is_quick: bool = False,
        is_watched: bool = False,
    ) -> Trial:
        simulation = Simulation(replay=replay)
        if is_watched:
            simulation.timeline.watch()
        kernel = simulation.kernel
        simulation.world.component(Scope).is_quick = is_quick
        kernel.deadlines.lifted, kernel.deadlines.sites = lifted, {}
        tracer = None
        if isinstance(follower := kernel.decisions.strategy, Follower):
            tracer = Tracer(simulation.world, follower.points, follower.usual)
        if replay.schedule is PLAIN:
            simulation.world.component(DefaultLateness).survey()
        if self.journal is not None:
            kernel.decisions.log = Journal(self.journal)
        time_limit = TimeLimit(kernel, self.deadline, self.config.plain.length)
        run: Run[Any] | None = None
        error: BaseException | None = None
        try:
            try:
                self._watchdog.watch(simulation.kernel)
                with contextlib.nullcontext() if tracer is None else faces_watched:
                    run = self._execute(simulation)
                error = run.error
            finally:
                stuck = self._watchdog.release()
        except BreakIn:
            stuck = self._watchdog.release()
        except SystemExit as raised:  # raised again by check(), it could end a CI job as a success
            error = UsageError(f"The scenario tried to exit the process, with {raised!r}.")
            error.__traceback__ = raised.__traceback__
        ticks = simulation.loop.ticks if run is None else round(run.elapsed * 1e9)
        if (error := stuck or error) is not None and (run is None or error is not run.error):
            error.add_note(simulation.how_to_replay(ticks))
        cause = None if error is None else cause_of(error)
        name = "scenario" if run is None else run.name
        trial = Trial(simulation, ticks, error, cause, name, time_limit.length, time_limit.struck)
        return trial if tracer is None else trial._replace(trace=tracer.finish())


@contextlib.contextmanager
def trials_of(execute: Execute, config: SearchConfig) -> Iterator[Trials]:
    """Give the means to run a scenario on this thread."""
    with Watchdog(config.stuck_after, config.stuck_in) as watchdog, patched:
        yield Trials(execute, config, watchdog)
