"""One simulation from set-up to verdict. `run`, `stress` and the pytest plugin all use this."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from gpasim.faults import Fault, checked_faults, install
from gpasim.kernel.choices import Strategy
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits
from gpasim.kernel.loop import SimLoop
from gpasim.kernel.shutdown import end_tasks
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.runner.outcome import Run
from gpasim.timeline.guards import retire_invariants
from gpasim.timeline.hazards import HazardError, HazardLog, allowed_hazards
from gpasim.timeline.timeline import Timeline

T = TypeVar("T")


class Simulation:
    """A loop with its timeline and faults."""

    def __init__(
        self,
        *,
        seed: int | None = None,
        faults: Fault | Iterable[Fault] = (),
        allow_hazards: Iterable[str] | bool = (),
        limits: Limits = DEFAULT_LIMITS,
        keep: int | None = None,
        strategy: Strategy | None = None,
    ) -> None:
        self.seed = seed
        self.faults = checked_faults(faults)
        self._allowed = allowed_hazards(allow_hazards)
        self.loop = SimLoop(seed=seed, limits=limits, _strategy=strategy)
        self.timeline = self.loop.part(Timeline)
        if keep is not None:
            self.timeline._keep_last(keep)
        self._hazards = self.loop.part(HazardLog).found
        self._judged = 0
        install(self.loop, self.faults)

    def end(self) -> BaseException | None:
        """Cancel what still runs, close the loop, and return any error that this brought out."""
        retire_invariants(self.timeline)
        try:
            return end_tasks(self.loop)
        finally:
            self.loop.close()

    def verdict(self, error: BaseException | None) -> BaseException | None:
        """Return why the run failed, given its own `error`, or None if it passed.

        A hazard that is not allowed comes first, because a later error is likely to be its effect.
        Each hazard is judged once.
        """
        fresh, self._judged = self._hazards[self._judged :], len(self._hazards)
        forbidden = [hazard for hazard in fresh if hazard.name not in self._allowed]
        if forbidden and isinstance(error, Exception | None):
            cause, error = error, HazardError(forbidden)
            error.__cause__ = cause
        return error

    def how_to_replay(self, ticks: int) -> str:
        """Return the note for a failure at `ticks`."""
        when = f"gpasim: failed at {format_ticks(ticks)} of simulated time."
        faults = " and the same faults" if self.faults else ""
        if self.seed is None:
            return f"{when} This is the plain schedule: replay it with no seed{faults}."
        return f"{when} Replay it with seed={self.seed}{faults}."

    def outcome(self, name: str, value: T, error: BaseException | None, ticks: int) -> Run[T]:
        """Return the record of a scenario that ended at `ticks`."""
        return Run(
            name=name,
            value=value,
            error=error,
            elapsed=ticks / TICKS_PER_SECOND,
            seed=self.seed,
            hazards=tuple(self._hazards),
            timeline=self.timeline,
        )
