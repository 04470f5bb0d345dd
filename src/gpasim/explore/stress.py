"""`stress` and `prove`: one scenario under many schedules."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterable
from concurrent.futures import Executor

from gpasim.checks.goals import has_settings
from gpasim.errors import InputError, UsageError
from gpasim.explore import unread
from gpasim.explore.campaign import Campaign, Progress, checked_count
from gpasim.explore.corpus import Corpus
from gpasim.explore.findings import PASSED, StressReport
from gpasim.explore.proof.prover import Prover
from gpasim.explore.search import search_here
from gpasim.explore.trials import STUCK_AFTER
from gpasim.faults import Fault
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits
from gpasim.kernel.loop import running_kernel
from gpasim.runner.replay import Setup
from gpasim.runner.run import Scenario, attempt


def stress(
    scenario: Scenario[object],
    *,
    runs: int,
    seed: int = 0,
    faults: Fault | Iterable[Fault] = (),
    timing: bool = True,
    allow_hazards: Iterable[str] | bool = (),
    limits: Limits = DEFAULT_LIMITS,
    workers: int | None = None,
    executor: Executor | None = None,
    time_limit: float | None = None,
    stuck_after: float | None = STUCK_AFTER,
    progress: Progress | None = None,
    max_failures: int | None = None,
    corpus: str | os.PathLike[str] | None = None,
) -> StressReport:
    """Run `scenario` under `runs` schedules, the plain one first, and shrink what fails.

    Failures are reported, not raised: call `check()` on the report. The same arguments give the
    same report, whether the runs are made here, in `workers` processes or by an `executor`.

    Wake-ups can be 50 ms late, and GPU work and its results 2 s, unless `timing` is False or one
    of the `faults` is `timing()`. A deadline that is missed only for that is no failure.

    `time_limit` and `stuck_after` are real seconds: the first ends the search, with the run that
    is under way, and the second a run that stays in plain Python. Ctrl-C ends the search too, and
    the report has what was found until then. `progress` is called with the number of runs done
    and the number that failed. With `max_failures`, the search stops at that many causes.

    `corpus` is a folder in which failures are kept. They are tried first, fitted loosely to the
    scenario as it now is, and if one still fails the search ends there.
    """
    campaign = Campaign(
        functools.partial(attempt, scenario),
        Setup.checked(faults, allow_hazards, limits, timing),
        runs=checked_count(runs, "runs"),
        seed=seed,
        time_limit=time_limit,
        stuck_after=stuck_after,
        progress=progress,
        max_failures=max_failures,
        corpus=None if corpus is None else Corpus(corpus),
    )
    return _report(scenario, campaign, workers, executor)


def prove(
    scenario: Scenario[object],
    *,
    late: int | None = 2,
    runs: int | None = None,
    seed: int = 0,
    faults: Fault | Iterable[Fault] = (),
    timing: bool = True,
    allow_hazards: Iterable[str] | bool = (),
    limits: Limits = DEFAULT_LIMITS,
    workers: int | None = None,
    executor: Executor | None = None,
    time_limit: float | None = None,
    stuck_after: float | None = STUCK_AFTER,
    progress: Progress | None = None,
    max_failures: int | None = None,
    corpus: str | os.PathLike[str] | None = None,
) -> StressReport:
    """Try every order of events that at most `late` late ones can give, each late by any amount.

    Ties, switches of thread and the strikes of `faults` are further choices. `late=None` is every
    order, and `late=0` the plain one with those choices. Runs with few departures come first.

    The other arguments and the report are those of `stress`, but nothing depends on the `seed`.
    `runs` and `time_limit` are budgets: if one ends the proof, the report is not `exhausted`, and
    says which bound is complete.
    """
    campaign = Campaign(
        functools.partial(attempt, scenario),
        Setup.checked(faults, allow_hazards, limits, timing),
        runs=sys.maxsize if runs is None else checked_count(runs, "runs"),
        seed=seed,
        time_limit=time_limit,
        stuck_after=stuck_after,
        progress=progress,
        max_failures=max_failures,
        corpus=None if corpus is None else Corpus(corpus),
        prover=Prover(late, has_budget=runs is not None),
    )
    return _report(scenario, campaign, workers, executor)


def _report(
    scenario: Scenario[object], campaign: Campaign, workers: int | None, executor: Executor | None
) -> StressReport:
    if (outer := running_kernel()) is not None and outer.loop.is_running():
        raise UsageError("A simulation is running already. Start a search from outside a scenario.")
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    if workers is not None:
        workers = checked_count(workers, "workers")
        if executor is not None:
            raise InputError("Give workers or executor, not both: an executor has its own workers.")
    campaign.search_for(scenario, has_settings=has_settings(scenario))
    report = _search(campaign, workers, executor)
    if report.verdict != PASSED:
        unread.add(report)
    return report


def _search(campaign: Campaign, workers: int | None, executor: Executor | None) -> StressReport:
    campaign.try_corpus()
    if campaign.tally.failed or campaign.stopped or (executor is None and workers is None):
        return search_here(campaign)

    from gpasim.explore.distributed.coordinator import search_distributed
    from gpasim.explore.distributed.workers import IN_WORKER

    if executor is None and IN_WORKER in os.environ:
        return search_here(campaign)
    return search_distributed(campaign, (workers or 1) if executor is None else executor)
