"""The results of some runs of a search, in a form that adds up in any order."""

from __future__ import annotations

import pickle
import time
from collections import Counter
from typing import Any

import attrs

from gpasim.checks.runaway import runaway_steps
from gpasim.errors import GpasimError
from gpasim.explore.aim import Observation, is_observed, observe
from gpasim.explore.causes import NotDeterministic, RunStuck, cause_of, message_of
from gpasim.explore.coverage import Coverage
from gpasim.explore.determinism import ADVICE, difference, is_checked
from gpasim.explore.shrink import shrink
from gpasim.explore.story import story_of
from gpasim.explore.time_limit import CutShort
from gpasim.explore.trials import Trial, Trials
from gpasim.kernel.process import lazy_collector
from gpasim.runner.replay_text import decode


class RemoteError(GpasimError):
    """Stands in for an error that could not be brought back from a worker."""


@attrs.define
class Example:
    """The simplest known run that fails for one cause."""

    cause: str
    rank: tuple[int, int]
    """Its number of departures, and its index in the search."""
    error: BaseException
    replay: str
    story: str
    ended: bool = True
    """False if it took its process with it, so that its decisions are not known."""

    @classmethod
    def of(cls, trial: Trial, index: int) -> Example:
        assert trial.error is not None
        assert trial.cause is not None
        rank = (trial.departures, index)
        return cls(trial.cause, rank, trial.error, trial.simulation.replay(), story_of(trial))

    def __reduce__(self) -> tuple[Any, ...]:
        from gpasim.explore.distributed.pickled_scenario import dumps

        try:
            packed = dumps(self.error)
        except Exception:
            packed = b""
        told = (message_of(self.error), list(getattr(self.error, "__notes__", ())))
        return _arrived, (self.cause, self.rank, packed, told, self.replay, self.story, self.ended)


def _arrived(
    cause: str, rank: tuple[int, int], packed: bytes, told: tuple[str, list[str]], *rest: Any
) -> Example:
    try:
        error = pickle.loads(packed)
    except Exception:
        error = RemoteError(told[0])
        error.__notes__ = told[1]
    return Example(cause, rank, error, *rest)


class Tally:
    """Counts runs, and keeps one example for each cause of failure."""

    def __init__(self) -> None:
        self.name = "scenario"
        self.runs = self.failed = self.lost = self.horizon = self.runaway_steps = 0
        self.cut_short: str | None = None
        """Tells of a run that was under way when the search stopped."""
        self.timed = False
        """Whether timing is varied."""
        self.observations: dict[int, Observation] = {}
        self.seconds = 0.0
        self.interrupted = False
        self.coverage = Coverage()
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, Example] = {}
        self.stuck_in: set[str] = set()

    def run(self, trials: Trials, index: int) -> None:
        """Make one run of a search, and count it."""
        with lazy_collector:
            self._run(trials, index)

    def _run(self, trials: Trials, index: int) -> None:
        schedule = trials.config.schedule(index)
        trial = trials.run(schedule)
        if trial.cut_short is not None:
            self.cut_short = f"{f'Run {index:,}' if index else 'The plain run'} {trial.cut_short}"
            if isinstance(trial.error, CutShort):
                return
        if index == 0:
            self.horizon = len(trial.log)
            self.runaway_steps = runaway_steps(trial.simulation.kernel.steps)
            self.timed = bool(trial.simulation.world.hooks.work_changes)
        if (self.timed or trials.config.parents) and is_observed(index) and not trial.is_lost:
            self.observations[index] = observe(trial.log, list(trial.simulation.timeline.rows()))
        self.add(trial, index)
        if is_checked(index) and not trial.is_lost and trial.cut_short is None:
            self._compare(trial, trials.run(schedule), index)

    def add(self, trial: Trial, index: int) -> None:
        """Count a run that has been made."""
        if trial.cause is not None:
            known = self.examples.get(trial.cause)
            if known is None or (trial.departures, index) < known.rank:
                self.examples[trial.cause] = Example.of(trial, index)
            self.counts[trial.cause] += 1
            self.failed += 1
            self.lost += trial.is_lost
            if isinstance(trial.error, RunStuck):
                self.stuck_in.add(trial.error.function)
        self.name = trial.name
        self.runs += 1
        self.coverage.add(trial)

    def note(self, example: Example, count: int = 1) -> None:
        """Count a finding, and keep it if it is the simplest of its cause."""
        known = self.examples.get(example.cause)
        if known is None or example.rank < known.rank:
            self.examples[example.cause] = example
        self.counts[example.cause] += count

    def lose(self, example: Example) -> None:
        """Count a run that took its process with it."""
        self.note(example)
        self.runs += 1
        self.failed += 1
        self.lost += 1

    def merge(self, other: Tally) -> None:
        """Count all that `other` has counted."""
        for cause, example in other.examples.items():
            self.note(example, other.counts[cause])
        if other.runs:
            self.name = other.name
        self.runs += other.runs
        self.failed += other.failed
        self.lost += other.lost
        self.horizon = max(self.horizon, other.horizon)
        self.runaway_steps = max(self.runaway_steps, other.runaway_steps)
        self.cut_short = self.cut_short or other.cut_short
        self.timed |= other.timed
        self.observations |= other.observations
        self.stuck_in |= other.stuck_in
        self.coverage.merge(other.coverage)

    def simplify(self, trials: Trials, example: Example, seconds: float) -> None:
        """Check that `example` repeats, and shrink it. Each step is kept as it is made."""
        trials.deadline, index = time.monotonic() + seconds, example.rank[1]
        replay = decode(example.replay)._replace(fingerprint=None)
        trial = trials.repeat(replay)
        if trial.cut_short is not None:
            return
        if trial.cause != example.cause:
            if not self._compare(trial, trials.repeat(replay), index):
                self._differs(example, trial, "at first, and when it was run again")
            return

        def keep(simpler: Trial) -> None:
            self.examples[example.cause] = Example.of(simpler, index)

        shrink(trials, trial, keep)

    def bring_home(self, trials: Trials, example: Example) -> None:
        """Run an example from a worker here, for the scenario's own error with its traceback."""
        if not example.ended or isinstance(example.error, RunStuck | NotDeterministic):
            return
        trial = trials.repeat(decode(example.replay))
        if trial.error is not None and trial.cause == example.cause:
            example.error = trial.error
        elif trial.cut_short is None and NotDeterministic.__name__ not in self.examples:
            self._differs(example, trial, "on a worker, and in this process")

    def _compare(self, first: Trial, second: Trial, index: int) -> bool:
        if second.cut_short is not None:
            return False
        if second.cause not in (None, first.cause):  # it may never show itself again
            self.note(Example.of(second, index), 0)
        if error := difference(first, second):
            self._not_deterministic(error, first, index)
        return error is not None

    def _differs(self, example: Example, again: Trial, when: str) -> None:
        then = "passed" if again.cause is None else f"failed with {again.cause}"
        error = NotDeterministic(
            f"The scenario is not deterministic: one schedule failed with {example.cause} {when} "
            f"it {then}.\n{ADVICE}"
        )
        self._not_deterministic(error, again, example.rank[1])

    def _not_deterministic(self, error: NotDeterministic, trial: Trial, index: int) -> None:
        told = trial._replace(error=error, cause=cause_of(error))
        self.note(Example.of(told, index))
