"""Runs single schedules of one scenario, under a watchdog."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeAlias

import attrs

from gpasim.errors import UsageError
from gpasim.explore.aim import Observation, aimed
from gpasim.explore.causes import RunStuck, cause_of
from gpasim.explore.journal import Journal
from gpasim.explore.time_limit import TimeLimit
from gpasim.explore.watchdog import BreakIn, Watchdog
from gpasim.kernel.decisions import Decision
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.process import patched
from gpasim.runner.outcome import Run
from gpasim.runner.replay import Replay, Setup
from gpasim.runner.schedules import PLAIN, Schedule, Searched
from gpasim.runner.simulation import Simulation

Execute: TypeAlias = Callable[[Simulation], Run[Any]]

STUCK_AFTER: Final = 10.0
_SLOW_LIMIT: Final = 100_000


@attrs.frozen
class SearchConfig:
    """All that decides what a search does, besides the scenario."""

    setup: Setup
    seed: int
    stuck_after: float | None
    horizon: int = 0
    """How many decisions the plain schedule takes."""
    stuck_in: frozenset[str] = frozenset()
    """The functions in which runs have been stuck."""
    seconds_left: float = math.inf
    """Real seconds, from when this is put to use."""
    parents: tuple[Observation, ...] = ()
    """Where timing is varied, the earlier runs from which delays are aimed."""

    def schedule(self, index: int) -> Schedule:
        """Return the schedule of a run. It depends on no run but the plain one and the parents."""
        # Half stay unaimed: many delays at once are quicker to find a bug that any of them shows.
        if self.parents and index % 4 >= 2:
            return aimed(self.parents, self.seed, index)
        return Searched(self.seed, index, self.horizon) if index else PLAIN


class Trial(NamedTuple):
    """One run, and why it failed if it did."""

    simulation: Simulation
    ticks: int
    error: BaseException | None
    cause: str | None
    name: str = "scenario"
    cut_short: str | None = None
    """Where it stood, if the search ran out of time during it."""

    @property
    def log(self) -> Sequence[Decision]:
        return self.simulation.log

    @property
    def departures(self) -> int:
        return sum(1 for decision in self.log if decision.picked)

    @property
    def is_lost(self) -> bool:
        """Whether it would never have ended, and took long to give up on."""
        limit = self.error.limit if isinstance(self.error, Hang) else None
        if limit is not None and limit != "time":
            return bool(getattr(self.simulation.kernel.limits, limit) >= _SLOW_LIMIT)
        return isinstance(self.error, RunStuck)


class Trials:
    """A scenario, ready to be run under any schedule. Get one from `trials_of`."""

    def __init__(self, execute: Execute, config: SearchConfig, watchdog: Watchdog) -> None:
        self.config = config
        self.deadline = time.monotonic() + config.seconds_left
        self.journal: Path | None = None
        """Where the decisions of the latest run are written, if anywhere."""
        self._execute = execute
        self._watchdog = watchdog

    def run(self, schedule: Schedule | None) -> Trial:
        """Run one schedule."""
        return self.repeat(Replay(schedule, self.config.setup))

    def repeat(self, replay: Replay) -> Trial:
        """Run one replay."""
        simulation = Simulation(replay=replay)
        if self.journal is not None:
            simulation.kernel.decisions.log = Journal(self.journal)
        time_limit = TimeLimit(simulation.kernel, self.deadline)
        run: Run[Any] | None = None
        error: BaseException | None = None
        try:
            try:
                self._watchdog.watch(simulation.kernel)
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
        return Trial(simulation, ticks, error, cause, name, time_limit.struck)


@contextlib.contextmanager
def trials_of(execute: Execute, config: SearchConfig) -> Iterator[Trials]:
    """Give the means to run a scenario on this thread."""
    with Watchdog(config.stuck_after, config.stuck_in) as watchdog, patched:
        yield Trials(execute, config, watchdog)
