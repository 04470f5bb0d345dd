"""The results of some runs of a search, in a form that adds up in any order."""

from __future__ import annotations

import pickle
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, Final

import attrs

from gpasim.checks.scope import ProgramOutput, Scope
from gpasim.errors import GpasimError
from gpasim.explore.causes import NotDeterministic, RunStuck, cause_of, message_of
from gpasim.explore.config import PlainRun
from gpasim.explore.coverage import Coverage
from gpasim.explore.deadlines import ENDLESS
from gpasim.explore.determinism import ADVICE, Disagreement, difference, is_checked
from gpasim.explore.fault_tally import FaultTally
from gpasim.explore.late_schedules import within_deadline
from gpasim.explore.proof.frontier import Survey
from gpasim.explore.reach import Reach
from gpasim.explore.shrink import shrink
from gpasim.explore.story import story_of
from gpasim.explore.time_limit import CutShort
from gpasim.explore.tree import Tree
from gpasim.explore.trial import Trial
from gpasim.explore.trials import Trials
from gpasim.kernel.process import lazy_collector
from gpasim.runner.replay import Replay
from gpasim.runner.replay_text import decode
from gpasim.runner.schedules import Schedule, draws_for

MOST_LOST: Final = 20
"""Each run that never ends or kills its worker takes long, so a search stops after so many."""
_RUNAWAY_COST: Final = MOST_LOST // 2  # such runs all have one cause
_RUNS_TO_FORGIVE: Final = 3
_TRIES: Final = 3
_SECONDS_TO_TELL: Final = 1.0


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
    programs: tuple[ProgramOutput, ...] = ()
    repeats: bool = True
    """False if it has run a native program, and did not fail so when it was run again."""

    @classmethod
    def of(cls, trial: Trial, index: int) -> Example:
        assert trial.error is not None
        assert trial.cause is not None
        rank = (trial.departures, index)
        replay, story = trial.simulation.replay(), story_of(trial)
        return cls(trial.cause, rank, trial.error, replay, story, programs=trial.programs)

    def loosely_repeated(self) -> Replay:
        """Return its replay. That of a native program need not fit."""
        replay = decode(self.replay)
        return replay._replace(fingerprint=None) if self.programs else replay

    def __reduce__(self) -> tuple[Any, ...]:
        from gpasim.explore.distributed.pickled_scenario import dumps

        try:
            packed = dumps(self.error)
        except Exception:
            packed = b""
        told = (message_of(self.error), list(getattr(self.error, "__notes__", ())))
        rest = self.replay, self.story, self.ended, self.programs, self.repeats
        return _arrived, (self.cause, self.rank, packed, told, *rest)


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
        self.runs = self.failed = self.lost = self.skipped = 0
        self.missed = 0
        """Runs that ended at a deadline through default lateness. `stress` makes each again."""
        self.plain = PlainRun()
        self.faults = FaultTally()
        self.unchecked: set[str] = set()
        self.partings: dict[int, str] = {}
        """By the index of a run, a line on where a native program took another course in it."""
        self.cut_short: str | None = None
        """Tells of a run that was under way when the search stopped."""
        self.is_suspect = False
        """Whether that run may never have ended."""
        self.surveys: dict[int, Survey] = {}
        self.tree = Tree()
        self.reach = Reach()
        self.seconds = 0.0
        self.interrupted = False
        self.coverage = Coverage()
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, Example] = {}
        self.stuck_in: set[str] = set()

    def run(self, trials: Trials, index: int) -> None:
        """Make one run of a search, and count it."""
        with trials.quick(not trials.config.is_thorough(index)), lazy_collector:
            self._run(trials, index)

    def _run(self, trials: Trials, index: int) -> None:
        schedule, trial = self._within_deadlines(trials, index)
        if trial.cut_short is not None:
            self.cut_short = f"{f'Run {index:,}' if index else 'The plain run'} {trial.cut_short}"
            if isinstance(trial.error, CutShort):
                self.is_suspect = trial.error.is_suspect
                return
        if index == 0:
            self.plain = PlainRun.of(trial)
        if trial.trace is not None:
            has_missed = trial.miss is not None
            self.surveys[index] = Survey.of(
                trial.trace, trial.departures, has_missed_deadline=has_missed
            )
            self.missed += has_missed
        self.tree.add(trial)
        self.add(trial, index)
        if is_checked(index) and not trial.is_lost and trial.cut_short is None:
            self._compare(trial, partial(trials.run, schedule), index)

    def _within_deadlines(self, trials: Trials, index: int) -> tuple[Schedule, Trial]:
        """Make run `index`, and again with less lateness for as long as it misses a deadline."""
        config, retries = trials.config, 0
        trial = trials.run(schedule := config.schedule(index))
        while trial.miss is not None and trial.trace is None:
            draw = draws_for(config.seed, index, "retry", retries)
            schedule = within_deadline(schedule, trial.miss, retries, config.plain.horizon, draw)
            trial, retries = trials.run(schedule), retries + 1
        self.missed += retries
        return schedule, trial

    def add(self, trial: Trial, index: int) -> None:
        """Count a run that has been made."""
        if trial.cause is not None:
            known = self.examples.get(trial.cause)
            if known is None or (trial.departures, index) < known.rank:
                self.examples[trial.cause] = Example.of(trial, index)
            self.counts[trial.cause] += 1
            self.failed += 1
            self.lost += _RUNAWAY_COST if trial.simulation.has_run_away else trial.is_lost
            if isinstance(trial.error, RunStuck):
                self.stuck_in.add(trial.error.function)
        self.name = trial.name
        self.runs += 1
        self.skipped += trial.simulation.is_skipped
        self.coverage.add(trial)
        self.reach.add(trial)
        self.faults.add(trial, index)
        self.unchecked.update(trial.simulation.world.component(Scope).unchecked)

    def add_earlier(self, trial: Trial, index: int) -> None:
        """Count a failure of an earlier search that has come back, before any plain run."""
        self.add(trial, index)
        steps = max(self.plain.runaway_steps, trial.simulation.setup.runaway_steps)
        self.plain = self.plain._replace(runaway_steps=steps)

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
        self.skipped += other.skipped
        self.missed += other.missed
        if other.plain.length is not None:
            self.plain = other.plain
        if other.is_suspect or self.cut_short is None:
            self.cut_short, self.is_suspect = other.cut_short, other.is_suspect
        self.faults.merge(other.faults)
        self.unchecked |= other.unchecked
        self.partings |= other.partings
        self.surveys |= other.surveys
        self.tree.merge(other.tree)
        self.reach.merge(other.reach)
        self.stuck_in |= other.stuck_in
        self.coverage.merge(other.coverage)

    def simplify(self, trials: Trials, example: Example, seconds: float) -> None:
        """Check that `example` repeats, and shrink it. Each step is kept as it is made."""
        trials.deadline, index = time.monotonic() + seconds, example.rank[1]
        replay = decode(example.replay)._replace(fingerprint=None)
        steps = max(replay.setup.runaway_steps, trials.config.setup.runaway_steps)
        setup = attrs.evolve(replay.setup, runaway_steps=steps)
        trials.config = attrs.evolve(trials.config, setup=setup)
        trial = self._again(trials, replay, example)
        if trial.cut_short is not None:
            return
        if trial.cause != example.cause and example.programs:
            self.examples[example.cause] = attrs.evolve(example, repeats=False)
            return
        if trial.cause != example.cause:
            if not self._compare(trial, partial(trials.repeat, replay), index):
                self._differs(example, trial, "at first, and when it was run again")
            return

        def keep(simpler: Trial) -> None:
            self.examples[example.cause] = Example.of(simpler, index)

        shrink(trials, trial, keep)
        if not (trial.is_lost or trial.programs):  # whose runs take long, and have no tasks
            self._tell_by_cause(trials, self.examples[example.cause])

    def _tell_by_cause(self, trials: Trials, example: Example) -> None:
        trials.deadline = max(trials.deadline, time.monotonic() + _SECONDS_TO_TELL)
        watched = trials.watch(decode(example.replay)._replace(fingerprint=None))
        if watched.cause == example.cause and watched.error is not None:
            if ENDLESS in getattr(example.error, "__notes__", ()):
                watched.error.add_note(ENDLESS)
            example.story = story_of(watched)

    def _again(self, trials: Trials, replay: Replay, example: Example) -> Trial:
        """Repeat an example. A native program that takes another course gets a few more tries."""
        for _ in range(_TRIES if example.programs else 1):
            trial = trials.repeat(replay)
            if trial.cause == example.cause or trial.cut_short is not None or not example.programs:
                break
            self._note_other(trial, example.cause, example.rank[1])
            then = "it passes" if trial.cause is None else f"it fails with {trial.cause}"
            parting = Disagreement("", f"it fails with {example.cause}", then)
            self.partings.setdefault(example.rank[1], parting.line())
        return trial

    def bring_home(self, trials: Trials, example: Example) -> None:
        """Run an example from a worker here, for the scenario's own error with its traceback."""
        if not example.ended or isinstance(example.error, RunStuck | NotDeterministic):
            return
        trial = self._again(trials, example.loosely_repeated(), example)
        if trial.error is not None and trial.cause == example.cause:
            example.error = trial.error
        elif example.programs:
            return
        elif trial.cut_short is None and NotDeterministic.__name__ not in self.examples:
            self._differs(example, trial, "on a worker, and in this process")

    def _compare(self, first: Trial, again: Callable[[], Trial], index: int) -> bool:
        """Make a run `again`, and tell whether it differs.

        A library may set something up on first use, so it does not if the next ones all agree.
        """

        def once_more() -> Trial:
            self._note_other(trial := again(), first.cause, index)
            return trial

        if (second := once_more()).cut_short is not None:
            return False
        if (parting := difference(first, second)) is None:
            return False
        later = (once_more() for _ in range(_RUNS_TO_FORGIVE))
        if first.cause == second.cause and not any(
            each.cut_short is None and difference(second, each) for each in later
        ):
            return False
        if first.programs or second.programs:
            self.partings.setdefault(index, parting.line())
        else:
            self._not_deterministic(parting.error(), first, index)
        return True

    def _note_other(self, trial: Trial, cause: str | None, index: int) -> None:
        """Keep the failure of a run that was to end with `cause`. It may never come back."""
        if trial.cut_short is None and trial.cause not in (None, cause):
            self.note(Example.of(trial, index), 0)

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
