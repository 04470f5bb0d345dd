"""What every search has, wherever its runs are made: its settings, its clock and its tally."""

from __future__ import annotations

import contextlib
import math
import numbers
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, Final, Protocol, TypeAlias, runtime_checkable

import attrs

from gpasim._words import counted, listing
from gpasim.checks.goals import goals_in
from gpasim.errors import InputError, is_whole
from gpasim.explore.causes import NotDeterministic, is_skip
from gpasim.explore.config import SearchConfig
from gpasim.explore.corpus import Corpus
from gpasim.explore.findings import (
    BROKEN_EXECUTOR,
    INTERRUPT,
    LOST_RUNS,
    MAX_FAILURES,
    RUN_LIMIT,
    TIME_LIMIT,
    Failure,
    StressReport,
)
from gpasim.explore.guide import Guide, Sampler
from gpasim.explore.proof.prover import Prover
from gpasim.explore.tally import MOST_LOST, Example, Tally
from gpasim.explore.trials import Execute, trials_of
from gpasim.faults.base import Fault
from gpasim.faults.busy_machine import Timing
from gpasim.kernel.loop import checked_seed
from gpasim.kernel.source import Site
from gpasim.runner.replay import Setup
from gpasim.runner.run import name_of

Progress: TypeAlias = Callable[[int, int], object]


@runtime_checkable
class Estimating(Protocol):
    """A `Progress` that also wants to know about how many runs a proof takes in all."""

    def expect(self, runs: int) -> None: ...


_MOST_SKIPPED: Final = 3 / 4
_MOST_SHRUNK: Final = 20
_SHRINK_SECONDS: Final = 60.0
GRACE_SECONDS: Final = 2.0


class Campaign:
    """One search from start to report. With 0 `runs`, it only tries the corpus.

    The faults that are `of_suite` were not given for this very scenario, so it need not use them.
    """

    def __init__(
        self,
        execute: Execute,
        setup: Setup,
        *,
        runs: int,
        seed: int,
        time_limit: float | None,
        stuck_after: float | None,
        progress: Progress | None,
        max_failures: int | None = None,
        corpus: Corpus | None = None,
        of_suite: Collection[Fault] = (),
        prover: Prover | None = None,
    ) -> None:
        if progress is not None and not callable(progress):
            raise InputError(f"progress must be a function of (done, failed), not {progress!r}.")
        self.execute = execute
        self.runs = self._budget = runs
        self.tally = Tally()
        self.stopped: str | None = None
        self.deadline = time.monotonic() + (checked_seconds(time_limit, "time_limit") or math.inf)
        self._prover = prover
        self._guide: Guide = prover or Sampler()
        self._config = self._guide.begin(
            SearchConfig(setup, checked_seed(seed), checked_seconds(stuck_after, "stuck_after"))
        )
        self._progress = progress
        self._max_failures = None
        if max_failures is not None:
            self._max_failures = checked_count(max_failures, "max_failures")
        self._corpus = corpus
        self._of_suite = of_suite
        self._generation_end = 1
        self._goals: list[Site] = []
        self._goals_are_for_all = False

    def search_for(self, scenario: object, *, has_settings: bool) -> None:
        """Take note of the function that is run, and of whether it has more than one use."""
        self.tally.name = name_of(scenario)
        self._goals, self._goals_are_for_all = goals_in(scenario), not has_settings

    @property
    def config(self) -> SearchConfig:
        """The settings, with what the runs so far have taught."""
        tally = self.tally
        return attrs.evolve(
            self._config,
            setup=attrs.evolve(self._config.setup, runaway_steps=tally.plain.runaway_steps),
            plain=tally.plain,
            stuck_in=frozenset(tally.stuck_in),
            seconds_left=self.deadline - time.monotonic(),
        )

    def try_corpus(self) -> None:
        """Try the failures of earlier searches, in this process."""
        if self._corpus is not None:
            with self.interruptible(), trials_of(self.execute, self.config) as trials:
                self._corpus.try_entries(trials, self.tally)

    def startable(self) -> int:
        """Return how many runs, from the first on, can be made with what is known by now."""
        tally, guide = self.tally, self._guide
        if tally.runs >= min(self._generation_end, self._budget):
            self._config, self._generation_end = guide.go_on(tally, self.config, self.runs)
            if self._generation_end == tally.runs and not guide.is_exhausted:
                self.stopped = self.stopped or self._why_over()
            if self._generation_end == tally.runs:
                self.runs = tally.runs
            if isinstance(self._progress, Estimating) and (left := guide.runs_left()) is not None:
                self._progress.expect(min(self._generation_end + left, self.runs))
        return min(self._generation_end, self.runs)

    def _why_over(self) -> str | None:
        if time.monotonic() >= self.deadline:
            return TIME_LIMIT
        return RUN_LIMIT if self._guide.runs_left() else None

    def goes_on(self) -> bool:
        """Tell whether to start another run, and if not, note why. The first is always begun."""
        if self.stopped is None and self.tally.cut_short is not None:
            self.stopped = TIME_LIMIT
        if self.stopped is None and self.tally.runs:
            if self._max_failures and len(self.tally.examples) >= self._max_failures:
                self.stopped = MAX_FAILURES
            elif self.tally.lost >= MOST_LOST:
                self.stopped = LOST_RUNS
            elif time.monotonic() >= self.deadline:
                self.stopped = TIME_LIMIT
        return self.stopped is None

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let Ctrl-C end one step of the search, and keep what that step has found."""
        try:
            yield
        except KeyboardInterrupt as interrupt:
            self.stopped = INTERRUPT
            self.tally.cut_short = next(iter(getattr(interrupt, "__notes__", ())), None)

    def tell_progress(self) -> None:
        if self._progress is not None:
            self._progress(self.tally.runs, self.tally.failed)

    def to_shrink(self) -> Iterator[tuple[Example, float]]:
        """Yield each example that is worth shrinking, with the seconds that it may take."""
        examples = [
            example
            for example in self._examples()
            if example.ended and not isinstance(example.error, NotDeterministic)
        ][:_MOST_SHRUNK]
        left = 0.0 if self.stopped == INTERRUPT else self.deadline - time.monotonic()
        for example in examples:
            yield example, min(_SHRINK_SECONDS, max(left, GRACE_SECONDS) / len(examples))

    def report(self) -> StressReport:
        """Add what was found to the corpus, and return it."""
        tally = self.tally
        if self._corpus is not None and tally.examples:
            config = attrs.evolve(self.config, seconds_left=_SHRINK_SECONDS)
            with self.interruptible(), trials_of(self.execute, config) as trials:
                self._corpus.keep(trials, self._examples(), tally.plain.runaway_steps)
        if tally.cut_short is not None:
            self.stopped = self.stopped or TIME_LIMIT
        elif self.stopped != INTERRUPT and tally.runs == self._budget:  # the last batches came in
            self.stopped = None
            if tally.plain.length is not None:
                with self.interruptible():
                    self.startable()  # which tells whether anything was left
        proof = None if self._prover is None else self._prover.proof()
        failures = [
            Failure(
                cause=example.cause,
                error=example.error,
                count=max(tally.counts[example.cause], 1),
                replay=example.replay,
                departures=example.rank[0] if example.ended else None,
                story=example.story,
                execute=self.execute,
                programs=example.programs,
                repeats=example.repeats,
            )
            for example in self._examples()
        ]
        return StressReport(
            name=tally.name,
            seed=self._config.seed,
            runs=tally.runs,
            failed=tally.failed,
            failures=tuple(failures),
            distinct=len(tally.coverage.schedules),
            orders=len(tally.coverage.orders) if proof is None else proof.orders,
            exhausted=self._guide.is_exhausted,
            proof=proof,
            sometimes=dict(sorted(tally.reach.goals.items())),
            unreached=tally.reach.unreached(tally.coverage.unentered()),
            transitions=tally.coverage.changes(),
            stopped=self.stopped,
            cut_short=tally.cut_short,
            missed_deadlines=tally.missed,
            strikes=dict(sorted(tally.faults.strikes.items())),
            why_inconclusive=() if failures else tuple(self._doubts()),
            unchecked=() if failures else tuple(self._unchecked()),
            differed=tally.partings[min(tally.partings)] if tally.partings else None,
            corpus=() if self._corpus is None else tuple(self._corpus.verdicts),
        )

    def _doubts(self) -> Iterator[str]:
        """Yield each way in which the search could not do what was asked."""
        tally = self.tally
        if self._corpus is not None and (names := self._corpus.untried):
            yield f"The corpus could not be tried in full: {listing(names)}."
        if self.stopped in (INTERRUPT, BROKEN_EXECUTOR):
            yield "The search did not get to its end."
        elif self.runs and not tally.runs:
            yield "Not even the plain run ended in time."
        elif tally.is_suspect:
            yield "A run may never have ended. Look at what it waits for, or give it more time."
        if tally.skipped > _MOST_SKIPPED * tally.runs:
            yield f"{tally.skipped:,} of the runs skipped the test, and so checked nothing."
        yield from tally.faults.unused(self._of_suite)[0]
        if self.runs:
            yield from tally.reach.unmet_goals()
            yield from tally.reach.untried_goals(self._goals if self._goals_are_for_all else ())

    def _unchecked(self) -> Iterator[str]:
        """Yield what else a search that found nothing has not checked."""
        tally, setup = self.tally, self._config.setup
        if tally.runs and not setup.late and not any(isinstance(f, Timing) for f in setup.faults):
            yield "Nothing was late, because timing is turned off."
        if 0 < tally.skipped <= _MOST_SKIPPED * tally.runs:
            yield f"{counted(tally.skipped, 'run')} skipped the test."
        yield from tally.faults.unused(self._of_suite)[1]
        if self.runs and not self._goals_are_for_all:
            yield from tally.reach.untried_goals(self._goals)
        yield from self._prover.unchecked(self._config) if self._prover else ()
        yield from sorted(tally.unchecked)

    def _examples(self) -> list[Example]:
        def order(example: Example) -> tuple[object, ...]:
            doubt = isinstance(example.error, NotDeterministic) or not example.ended
            # check() raises the first error, and a skip must not stand in for a failure.
            return is_skip(example.error), doubt, example.rank, example.cause

        return sorted(self.tally.examples.values(), key=order)[: self._max_failures]


def checked_count(value: Any, what: str) -> int:
    """Return `value` as an int from 1 up, or say why `what` cannot have it."""
    if not is_whole(value) or value < 1:
        raise InputError(f"{what} must be a whole number from 1 up, not {value!r}.")
    return int(value)


def checked_seconds(value: object, what: str) -> float | None:
    """Return real seconds, or None for no limit, or say why `what` cannot have `value`."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) > 0:
        raise InputError(f"{what} must be real seconds above 0, or None, not {value!r}.")
    return None if math.isinf(value) else float(value)
