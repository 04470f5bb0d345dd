"""One simulation from set-up to verdict. `run`, `stress` and the pytest plugin all use this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from gpasim.errors import InputError
from gpasim.faults import Fault, install
from gpasim.gpu.mishaps import Mishaps
from gpasim.kernel.choices import Choice
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits
from gpasim.kernel.loop import SimLoop, checked_seed
from gpasim.kernel.shutdown import end_tasks
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.runner.outcome import Run
from gpasim.runner.replay import Replay, Seeded, Setup
from gpasim.runner.replay_text import decode, encode
from gpasim.timeline.guards import retire_invariants
from gpasim.timeline.hazards import HazardError, HazardLog
from gpasim.timeline.timeline import Timeline

T = TypeVar("T")


class Simulation:
    """A loop with its timeline and faults.

    `replay` is a replay string, or what one stands for.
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
        if not isinstance(replay, Replay):
            setup = Setup.checked(faults, allow_hazards, limits)
            if replay is None:
                replay = Replay(None if seed is None else Seeded(checked_seed(seed)), setup)
            elif seed is None:
                replay = decode(replay).under(setup)
            else:
                raise InputError("Give seed or replay, not both: a replay sets the whole schedule.")
        schedule, setup, self._course = self._replay = replay
        self.seed = schedule.seed if isinstance(schedule, Seeded) else None
        self.faults = setup.faults
        self._allowed = setup.allowed
        strategy = None if schedule is None else schedule.strategy()
        self.loop = SimLoop(limits=setup.limits, _strategy=strategy)
        self.timeline = self.loop.part(Timeline)
        if keep is not None:
            self.timeline._keep_last(keep)
        self._hazards = self.loop.part(HazardLog).found
        self._judged = 0
        install(self.loop, self.faults)

    @property
    def log(self) -> Sequence[Choice]:
        """The decisions taken so far."""
        return () if self.loop.choices is None else self.loop.choices.log

    def replay(self) -> str:
        """Return the string that repeats the run so far."""
        return encode(self._replay.as_taken(self.log))

    def end(self) -> BaseException | None:
        """Cancel what still runs, close the loop, and return any error that this brought out."""
        retire_invariants(self.timeline)
        try:
            checks = self.loop.part(Mishaps).final_checks
            return end_tasks(self.loop) or next(filter(None, (check() for check in checks)), None)
        finally:
            self.loop.close()

    def verdict(self, error: BaseException | None) -> BaseException | None:
        """Return why the run failed, given its own `error`, or None if it passed.

        A hazard that is not allowed comes first, because a later error is likely to be its effect.
        Each hazard is judged once. Before either comes a replay that does not fit, which is also
        reported once; that it has decisions left over is known only after `end`.
        """
        fresh, self._judged = self._hazards[self._judged :], len(self._hazards)
        forbidden = [hazard for hazard in fresh if hazard.name not in self._allowed]
        if forbidden and isinstance(error, Exception | None):
            cause, error = error, HazardError(forbidden)
            error.__cause__ = cause
        if self._course and (mismatch := self._course.mismatch(self.log, self.loop.is_closed())):
            self._course = None
            mismatch.__cause__, error = error, mismatch
        return error

    def how_to_replay(self, ticks: int) -> str:
        """Return the note for a failure at `ticks`."""
        when = f"gpasim: failed at {format_ticks(ticks)} of simulated time."
        how = f"Replay it with replay={self.replay()!r}"
        if self.seed is not None:
            faults = " and the same faults" if self.faults else ""
            return f"{when} {how}, or with seed={self.seed}{faults}."
        plain = not any(choice.picked for choice in self.log)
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
            timeline=self.timeline,
            replay=self.replay,
        )
