"""Thread pools. An executor gets workers of its own in each simulation that gives it a job.

So one that is older than the run serves as well, and none keeps a thread from one run to the next.
"""

from __future__ import annotations

import asyncio
import re
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from concurrent.futures.thread import BrokenThreadPool
from functools import partial, wraps
from typing import Any, Final

from gpasim.compat.asyncio_ import has_unretrieved_error
from gpasim.compat.threading_ import PoolSettings, settings_of, size_of
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.threads.locks import polling
from gpasim.kernel.threads.thread import SimThread, ThreadExit, here, running_in
from gpasim.kernel.threads.threads import Threads

DEFAULT_WORKERS: Final = 32
"""The most that Python's own default comes to. That follows the machine, and a run must not."""

_UNNAMED: Final = re.compile(r"ThreadPoolExecutor-\d+")


class PoolFuture(Future[Any]):
    """Hashes as its number, which fixes the order of the sets in `wait` and `as_completed`."""

    def __init__(self, number: int, name: str, call: Callable[[], Any]) -> None:
        super().__init__()
        self.name = name
        self.call: Callable[[], Any] | None = call
        self.worker: SimThread | None = None
        self.unseen_error: asyncio.Future[Any] | None = None
        """Holds its exception, to fail the run as a task's does if nobody asks for it."""
        self.is_followed = False
        self._number = number

    def __hash__(self) -> int:
        return self._number

    done = polling(Future.done)

    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        self._seen()
        super().add_done_callback(fn)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._seen()
        return super().exception(timeout)

    def result(self, timeout: float | None = None) -> Any:
        self._seen()
        return super().result(timeout)

    def _seen(self) -> None:
        self.is_followed = True
        if self.unseen_error is not None:
            self.unseen_error.exception()


class Pool:
    """The workers and the waiting jobs of one executor."""

    def __init__(self, threads: Threads, settings: PoolSettings) -> None:
        self._threads = threads
        self._settings = settings
        self._name = settings.name
        if _UNNAMED.fullmatch(self._name):  # whose number counts the pools of the whole process
            self._name = f"ThreadPoolExecutor-{threads.counts['ThreadPoolExecutor']}"
            threads.counts["ThreadPoolExecutor"] += 1
        self._jobs: deque[PoolFuture] = deque()
        self._workers: list[SimThread] = []
        self._idle: list[SimThread] = []
        self._closed = False
        self._broken: BrokenThreadPool | None = None

    def submit(self, call: Callable[[], Any], name: str) -> PoolFuture:
        """Queue a job, and hand it to a worker if one is free or can be added."""
        threads = self._threads
        if self._broken is not None:
            raise self._broken
        threads.counts["job "] += 1
        self._jobs.append(job := PoolFuture(threads.counts["job "], name, call))
        threads.jobs[job] = partial(self.why_not_done, job)
        if self._idle:
            threads.run_at_once(self._idle.pop(0))
        elif len(self._workers) < self._settings.size:
            name = f"{self._name}_{len(self._workers)}"
            self._workers.append(threads.start(threading.Thread(target=self._work, name=name)))
            threads.run_at_once(self._workers[-1])
        return job

    def shut_down(self, *, wait: bool, cancel_futures: bool) -> None:
        """Let the workers go once no job is left."""
        self._closed = True
        while cancel_futures and self._jobs:
            self._threads.jobs.pop(job := self._jobs.popleft())
            job.cancel()
        while self._idle:
            self._threads.make_runnable(self._idle.pop(0))
        for worker in self._workers if wait else ():
            self._threads.join(worker, None)

    def why_not_done(self, job: PoolFuture) -> Reason:
        """Say what whoever waits for `job` is waiting for."""
        if job.worker is not None:
            return Reason(f"waits for job {job.name!r} on {job.worker}", [job.worker])
        text = f"waits for job {job.name!r}, for which no worker of its pool is free"
        return Reason(text, self._workers)

    def _work(self) -> None:
        threads = self._threads
        me = threads.current
        try:
            self._settings.initialize()
        except Exception as error:
            self._broken = BrokenThreadPool("A thread initializer failed, so the pool is unusable")
            self._broken.__cause__ = error
        while self._jobs or not (self._closed or self._broken):
            if self._jobs:
                self._run(self._jobs.popleft(), me)
            else:
                threads.announce_settled()
                self._idle.append(me)
                threads.rest()

    def _run(self, job: PoolFuture, me: SimThread) -> None:
        call, job.call, job.worker = job.call, None, me
        try:
            if call is not None and job.set_running_or_notify_cancel():
                if self._broken is not None:
                    raise self._broken
                result = call()
                if here.threads is not self._threads:  # the run has given up on this thread
                    raise ThreadExit
                self._threads.may_lose_turn(when=f"as job {job.name!r} ends")
                job.set_result(result)
        except BaseException as error:
            if isinstance(error, ThreadExit) or self._threads.is_from_ending(error):
                raise
            self._failed(job, error)
        finally:
            del self._threads.jobs[job]

    def _failed(self, job: PoolFuture, error: BaseException) -> None:
        if not job.is_followed and not isinstance(error, StopIteration):
            kernel = self._threads.kernel
            job.unseen_error = kernel.create_future()
            job.unseen_error.set_exception(error)
            kernel.tasks.failures.watch(job.unseen_error, f"job {job.name!r}")
        job.set_exception(error)


class Pools:
    """The pools of one simulation."""

    def __init__(self, threads: Threads) -> None:
        self.by_executor: dict[ThreadPoolExecutor, Pool] = {}
        self.default: ThreadPoolExecutor | None = None
        self._for_processes: dict[object, ThreadPoolExecutor] = {}
        self._threads = threads

    def submit(self, executor: ThreadPoolExecutor, call: Callable[[], Any]) -> PoolFuture:
        """Do what `executor.submit` does."""
        settings = settings_of(executor)
        if settings.is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if executor not in self.by_executor:
            self.by_executor[executor] = Pool(self._threads, settings)
        return self.by_executor[executor].submit(call, _name_of(call))

    def run_in_executor(
        self, executor: Executor | None, call: Callable[[], Any]
    ) -> asyncio.Future[Any]:
        """Return a future of the loop's for a job. Threads stand in for other executors."""
        kernel, jobs = self._threads.kernel, self._threads.jobs
        processes = sys.modules.get("concurrent.futures.process")  # which is slow to import
        if processes is not None and isinstance(executor, processes.ProcessPoolExecutor):
            if executor not in self._for_processes:
                self._for_processes[executor] = ThreadPoolExecutor(size_of(executor), "process")
            executor = self._for_processes[executor]
        elif not isinstance(executor, ThreadPoolExecutor):
            executor = self.default = self.default or ThreadPoolExecutor(DEFAULT_WORKERS, "asyncio")
        job = executor.submit(call)
        future = asyncio.wrap_future(job, loop=kernel.loop)

        def ended(_: object) -> None:
            jobs.pop(future, None)
            if has_unretrieved_error(future):
                kernel.tasks.failures.watch(future, "job of run_in_executor")

        if job in jobs:
            jobs[future] = jobs[job]
        future.add_done_callback(ended)
        return future


def _name_of(call: Any) -> str:
    """Return the name of the user's function, inside what `to_thread` and the like put round it."""
    while isinstance(call, partial):
        in_context = getattr(call.func, "__qualname__", "") == "Context.run"
        call = call.args[0] if in_context and call.args else call.func
    return str(getattr(call, "__name__", type(call).__name__))


def making(real: Callable[..., None]) -> object:
    @wraps(real)
    def make(executor: object, max_workers: int | None = None, *args: Any, **options: Any) -> None:
        if max_workers is None and here.threads is not None:
            max_workers = DEFAULT_WORKERS
        real(executor, max_workers, *args, **options)

    return make


def submitting(real: Callable[..., Any]) -> object:
    @wraps(real)
    def submit(executor: ThreadPoolExecutor, fn: Any, /, *args: Any, **options: Any) -> Any:
        if (threads := here.threads) is None:
            return real(executor, fn, *args, **options)
        return threads.component(Pools).submit(executor, partial(fn, *args, **options))

    return submit


def shutting_down(real: Callable[..., None]) -> object:
    @wraps(real)
    def shutdown(executor: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with running_in(None):  # for its real workers, if it has any from before the run
            real(executor, wait, cancel_futures=cancel_futures)
        if (threads := here.threads) is not None:
            pools = threads.component(Pools).by_executor
            if (pool := pools.get(executor)) is not None:
                pool.shut_down(wait=wait, cancel_futures=cancel_futures)
            if wait:
                pools.pop(executor, None)

    return shutdown
