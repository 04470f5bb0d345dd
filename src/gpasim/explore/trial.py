"""One run of a search."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from gpasim.checks.scope import ProgramOutput, Scope
from gpasim.explore.causes import RunStuck
from gpasim.explore.proof.trace import Trace
from gpasim.kernel.decisions import Decision
from gpasim.kernel.hangs.report import Hang
from gpasim.runner.simulation import Simulation

_SLOW_LIMIT: Final = 100_000


class Miss(NamedTuple):
    """A deadline that only default lateness made a run miss."""

    decisions: int
    """How many the run had taken by then."""
    overdue: int
    """Ticks of lateness that were too many."""


class Trial(NamedTuple):
    """One run, and why it failed if it did."""

    simulation: Simulation
    ticks: int
    error: BaseException | None
    cause: str | None
    name: str
    length: int
    """In dozens of steps, turns or switches. See `TimeLimit`."""
    cut_short: str | None
    """Where it stood, if the search ran out of time during it."""
    miss: Miss | None = None
    """If it ended at such a deadline. It then has no error, and has not passed either."""
    trace: Trace | None = None
    """If it has followed a plan."""

    @property
    def log(self) -> Sequence[Decision]:
        return self.simulation.log

    @property
    def programs(self) -> tuple[ProgramOutput, ...]:
        """The native ones that it has run. With any, it need not repeat."""
        return tuple(self.simulation.world.component(Scope).programs)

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
