"""The search, in batches on an executor.

A run depends only on its index, and tallies add up in any order, so the split changes nothing.
No schedule is run in this process until it is known to come back.
"""

from __future__ import annotations

import concurrent.futures as futures
import contextlib
import functools
import itertools
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Final, NamedTuple

from gpasim.errors import InputError, UsageError
from gpasim.explore.campaign import GRACE_SECONDS, Campaign
from gpasim.explore.causes import RunStuck, WorkerDied, cause_of, headline
from gpasim.explore.config import SearchConfig
from gpasim.explore.distributed.pickled_scenario import PickledScenario
from gpasim.explore.distributed.workers import Workers
from gpasim.explore.findings import BROKEN_EXECUTOR, INTERRUPT, StressReport
from gpasim.explore.journal import read_journal
from gpasim.explore.tally import Example, Tally
from gpasim.explore.trials import trials_of
from gpasim.runner.replay_text import encode

_BATCH_SECONDS: Final = 0.2
"""Long enough to hide the cost of a job, and short enough for a progress bar and a time limit."""
_POLL_SECONDS: Final = 0.1


class _Batch(NamedTuple):
    indices: range
    isolated: bool = False
    """It is one run of a batch whose worker died, retried alone to see if it is the cause."""


def search_distributed(campaign: Campaign, executor: futures.Executor | int) -> StressReport:
    """Make the runs of `campaign` on `executor`, or in so many new processes."""
    with contextlib.ExitStack() as stack:
        coordinator = _Coordinator(campaign, executor, stack)
        for step in (coordinator.explore, coordinator.collect, coordinator.simplify):
            with campaign.interruptible():
                step()
    with campaign.interruptible(), trials_of(campaign.execute, campaign.config) as trials:
        for example in list(campaign.tally.examples.values()):
            campaign.tally.bring_home(trials, example)
    return campaign.report()


class _Coordinator:
    def __init__(
        self, campaign: Campaign, executor: futures.Executor | int, stack: contextlib.ExitStack
    ) -> None:
        if isinstance(executor, int):
            executor = stack.enter_context(Workers(min(executor, campaign.runs)))
        self._campaign = campaign
        self._executor = executor
        self._stack = stack
        self._worker_count: int = getattr(executor, "_max_workers", None) or os.cpu_count() or 1
        self._scenario = PickledScenario(campaign.execute)
        self._queued = deque([_Batch(range(1))])
        self._next = 1
        self._pending: dict[futures.Future[Tally], _Batch] = {}
        self._seconds_per_run = _BATCH_SECONDS / 8
        stack.callback(self._cancel_pending)

    def explore(self) -> None:
        """Hand out batches until all are done or the campaign stops."""
        campaign = self._campaign
        while self._queued or self._pending or self._next < campaign.runs:
            if not campaign.goes_on():
                return
            while len(self._pending) < 2 * self._worker_count and (batch := self._next_batch()):
                self._pending[self._submit(self._callable_for(batch))] = batch
            self._poll()

    def collect(self) -> None:
        """After a stop, wait a little for the batches that are under way."""
        self._pending = {f: batch for f, batch in self._pending.items() if not f.cancel()}
        deadline = time.monotonic() + GRACE_SECONDS
        while self._pending and time.monotonic() < deadline:
            self._poll()
        self._cancel_pending()

    def simplify(self) -> None:
        """Shrink each example on a worker. One that does not come back stays as it is."""
        campaign = self._campaign
        jobs, timeout = {}, GRACE_SECONDS
        for example, seconds in campaign.to_shrink():
            job = functools.partial(_simplify, self._scenario, campaign.config, example, seconds)
            jobs[future := self._submit(job)] = example.cause
            self._stack.callback(future.cancel)
            timeout += seconds
        with contextlib.suppress(TimeoutError):
            for future in futures.as_completed(jobs, timeout):
                if not future.cancelled() and future.exception() is None:
                    tally = future.result()
                    campaign.tally.merge(tally)
                    campaign.tally.examples[jobs[future]] = tally.examples[jobs[future]]

    def _next_batch(self) -> _Batch | None:
        # Runs may share a process of the user's executor, so there an isolated run goes alone.
        batches = [*self._pending.values(), *itertools.islice(self._queued, 1)]
        shared = not isinstance(self._executor, Workers)
        if shared and self._pending and any(batch.isolated for batch in batches):
            return None
        if self._queued:
            return self._queued.popleft()
        left = self._campaign.startable() - self._next
        if not left:
            return None
        size = min(int(_BATCH_SECONDS / self._seconds_per_run), left // (2 * self._worker_count))
        start, self._next = self._next, self._next + min(left, max(size, 4))
        return _Batch(range(start, self._next))

    def _callable_for(self, batch: _Batch) -> Callable[[], Tally]:
        journal = self._journal_of(batch) if batch.isolated else None
        config = self._campaign.config
        return functools.partial(_run_batch, self._scenario, config, batch.indices, journal)

    def _journal_of(self, batch: _Batch) -> Path:
        return self._folder / str(batch.indices[0])

    @functools.cached_property
    def _folder(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="gpasim-", ignore_cleanup_errors=True)
        return Path(self._stack.enter_context(folder))

    def _submit(self, job: Callable[[], Tally]) -> futures.Future[Tally]:
        try:
            return self._executor.submit(job)
        except TypeError as error:  # Dask wraps the error of a scenario that cannot be pickled
            raise error.__cause__ if isinstance(error.__cause__, InputError) else error from None
        except (RuntimeError, OSError) as error:
            if not self._campaign.tally.runs:
                raise InputError(f"The executor takes no work: {error}") from error
            refused: futures.Future[Tally] = futures.Future()
            broken = isinstance(error, BrokenProcessPool)
            refused.set_exception(error if broken else futures.BrokenExecutor())
            return refused

    def _poll(self) -> None:
        if getattr(self._executor, "_shutdown", False):  # Dask can leave a job pending for ever
            for future in self._pending:
                future.cancel()
        futures.wait(self._pending, _POLL_SECONDS, futures.FIRST_COMPLETED)
        for future in [future for future in self._pending if future.done()]:
            batch = self._pending.pop(future)
            error = futures.CancelledError() if future.cancelled() else future.exception()
            if error is None:
                self._count(batch, future.result())
            else:
                self._recover(batch, error)
            self._campaign.tell_progress()

    def _count(self, batch: _Batch, tally: Tally) -> None:
        self._campaign.tally.merge(tally)
        if tally.interrupted:
            self._campaign.stopped = INTERRUPT
        if rest := batch.indices[tally.runs :]:
            self._queued.append(_Batch(rest))
        if tally.runs > 1:
            self._seconds_per_run = max(tally.seconds / tally.runs, 1e-6)

    def _recover(self, batch: _Batch, error: BaseException) -> None:
        campaign = self._campaign
        if isinstance(error, InputError):
            raise error
        if isinstance(error, KeyboardInterrupt):
            campaign.stopped = INTERRUPT
        elif isinstance(error, BrokenProcessPool):
            # That pool is gone for good. It was on this machine, so processes of ours can go on.
            if not isinstance(self._executor, Workers):
                self._executor = self._stack.enter_context(Workers(self._worker_count))
            self._queued.append(batch)
        elif not isinstance(error, WorkerDied | RunStuck) and not _is_killed_worker(error):
            if not campaign.tally.runs:
                raise UsageError(f"The executor could not make a run: {error!r}") from error
            campaign.stopped = campaign.stopped or BROKEN_EXECUTOR
        elif batch.isolated:
            self._record_crash(batch, error)
        else:  # it may have been killed from outside, so a run fails only if it crashes again
            self._queued += [_Batch(range(index, index + 1), True) for index in batch.indices]

    def _record_crash(self, batch: _Batch, error: BaseException) -> None:
        if _is_killed_worker(error):
            error = WorkerDied("Each Dask worker that was given this run died.")
        index, journal, tally = batch.indices[0], self._journal_of(batch), self._campaign.tally
        if not journal.exists():  # it ran on another machine
            with Workers(1) as own:
                own.submit(self._callable_for(batch)).exception()
        replay = encode(read_journal(journal), self._campaign.config.setup)
        error.add_note(f"gpasim: replay it, in a process that may die, with replay={replay!r}.")
        story = f"Run {index:,} never came back, so it is not shrunk:\n  ! {headline(error)}"
        tally.lose(Example(cause_of(error), (0, index), error, replay, story, ended=False))

    def _cancel_pending(self) -> None:
        for future in self._pending:
            future.cancel()
        self._pending.clear()


def _is_killed_worker(error: BaseException) -> bool:
    return type(error).__name__ == "KilledWorker"


def _run_batch(
    scenario: PickledScenario, config: SearchConfig, indices: range, journal: Path | None
) -> Tally:
    """Make as many of the runs as there is time for."""
    tally, execute = Tally(), scenario.load()
    start = time.monotonic()
    try:
        with trials_of(execute, config) as trials:
            if journal is not None and journal.parent.is_dir():
                trials.journal = journal
            for index in indices:
                tally.run(trials, index)
                tally.seconds = time.monotonic() - start
                if tally.seconds > 2 * _BATCH_SECONDS or tally.cut_short is not None:
                    break
    except KeyboardInterrupt:
        tally.interrupted = True
    return tally


def _simplify(
    scenario: PickledScenario, config: SearchConfig, example: Example, seconds: float
) -> Tally:
    tally = Tally()
    tally.note(example, 0)
    with contextlib.suppress(KeyboardInterrupt), trials_of(scenario.load(), config) as trials:
        tally.simplify(trials, example, seconds)
    return tally
