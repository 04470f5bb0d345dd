"""One simulation from set-up to verdict. `run`, `stress` and the pytest plugin all use this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

import attrs

from gpasim.checks.guards import Invariants
from gpasim.checks.hazards import HazardError, HazardLog
from gpasim.checks.runaway import RunawayGuard, says_how_long
from gpasim.errors import InputError
from gpasim.faults.base import Fault, FaultCounts, install
from gpasim.faults.default_lateness import DefaultLateness
from gpasim.kernel.decisions import Decision
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits
from gpasim.kernel.loop import SimLoop, checked_seed, kernel_of
from gpasim.kernel.shutdown import end_tasks
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.runner.long_runs import warn_if_long
from gpasim.runner.outcome import Run
from gpasim.runner.replay import Replay, Setup
from gpasim.runner.replay_text import LONGEST_SHOWN, decode, encode
from gpasim.runner.schedules import Seeded
from gpasim.timeline.timeline import Timeline
from gpasim.world.world import world_of

T = TypeVar("T")


class Simulation:
    """A loop with its timeline and faults.

    `replay` is a replay string, or a run that a search has picked. A search judges for itself
    whether its faults have found their targets.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        replay: str | Replay | None = None,
        faults: Fault | Iterable[Fault] = (),
        allow_hazards: Iterable[str] | bool = (),
        limits: Limits = DEFAULT_LIMITS,
        keep: int | None = None,
    ) -> None:
        self._judges_faults = not isinstance(replay, Replay)
        if not isinstance(replay, Replay):
            setup = Setup.checked(faults, allow_hazards, limits)
            if replay is None:
                replay = Replay(None if seed is None else Seeded(checked_seed(seed)), setup)
            elif seed is None:
                replay = decode(replay).under(setup)
            else:
                raise InputError("Give seed or replay, not both: a replay sets the whole schedule.")
        schedule, setup, self._fingerprint = replay
        self.setup = setup
        self.is_skipped = False
        """Whether it is the run of a test that has skipped itself."""
        self.seed = schedule.seed if isinstance(schedule, Seeded) else None
        strategy = None if schedule is None else schedule.strategy()
        self.loop = SimLoop(limits=setup.limits, _strategy=strategy)
        self.kernel = kernel_of(self.loop)
        self.world = world_of(self.kernel)
        self.timeline = self.world.timeline
        if keep is not None:
            self.timeline.keep_last(keep)
        self._hazards = self.world.component(HazardLog).found
        self.world.component(HazardLog).allowed = setup.allowed
        self._judged = 0
        self._guard = None
        if setup.runaway_steps and not says_how_long(setup.limits):
            self._guard = RunawayGuard(self.kernel, setup.runaway_steps)
        warn_if_long(self.kernel)
        if setup.late:
            self.world.component(DefaultLateness).switch_on(setup.late_by)
        install(self.world, setup.faults)

    @property
    def log(self) -> Sequence[Decision]:
        """The decisions taken so far."""
        return self.world.decisions.log

    @property
    def has_run_away(self) -> bool:
        """Whether it was ended for going on far longer than the plain run, with a task stuck."""
        return self._guard is not None and self._guard.has_struck

    def replay(self) -> str:
        """Return the string that repeats the run so far. A guard is in it only if it struck."""
        runaway_steps = self.setup.runaway_steps * self.has_run_away
        return encode(self.log, attrs.evolve(self.setup, runaway_steps=runaway_steps))

    def retire_invariants(self) -> None:
        """Stop every `always`: the scenario is over, and its clean-up is not held to them."""
        self.world.component(Invariants).retire_all()

    def end(self) -> BaseException | None:
        """Cancel what still runs, close the loop, and return any error that this brought out."""
        self.retire_invariants()
        try:
            checks = self.world.hooks.final_checks
            if self._judges_faults:
                checks = [*checks, self.world.component(FaultCounts).misplaced]
            return end_tasks(self.kernel) or next(filter(None, (check() for check in checks)), None)
        finally:
            self.loop.close()

    def verdict(self, error: BaseException | None) -> BaseException | None:
        """Return why the run failed, given its own `error`, or None if it passed.

        A hazard that is not allowed comes first, because a later error is likely to be its effect.
        Each hazard is judged once. Before either comes a replay that does not fit, which is also
        reported once; that it has decisions left over is known only after `end`.
        """
        self.world.component(HazardLog).before_verdict(error)
        fresh, self._judged = self._hazards[self._judged :], len(self._hazards)
        forbidden = [hazard for hazard in fresh if hazard.name not in self.setup.allowed]
        if forbidden and isinstance(error, Exception | None):
            cause, error = error, HazardError(forbidden)
            error.__cause__ = cause
        if self._fingerprint and (
            mismatch := self._fingerprint.mismatch(self.timeline, self.loop.is_closed())
        ):
            self._fingerprint = None
            mismatch.__cause__, error = error, mismatch
        return error

    def how_to_replay(self, ticks: int) -> str:
        """Return the note for a failure at `ticks`."""
        when = f"gpasim: failed at {format_ticks(ticks)} of simulated time."
        how = f"Replay it with replay={(text := self.replay())!r}"
        if len(text) > LONGEST_SHOWN:
            how = f"Replay it with the {len(text):,} characters in its .replay"
        if self.seed is not None:
            faults = " and the same faults" if self.setup.faults else ""
            return f"{when} {how}, or with seed={self.seed}{faults}."
        plain = not any(decision.picked for decision in self.log)
        return f"{when} {'This is the plain schedule. ' * plain}{how}."

    def outcome(self, name: str, value: T, error: BaseException | None, ticks: int) -> Run[T]:
        """Return the record of a scenario that ended at `ticks`."""
        return Run(
            name=name,
            value=value,
            error=error,
            elapsed=ticks / TICKS_PER_SECOND,
            seed=self.seed,
            hazards=tuple(self._hazards),
            timeline=Timeline(self.timeline),
            replay=self.replay,
        )
