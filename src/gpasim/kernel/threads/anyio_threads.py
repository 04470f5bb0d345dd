"""`anyio.to_thread`, when a task of a simulation uses it.

anyio's own code runs the job, on workers that belong to that simulation alone.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from gpasim.compat import anyio_
from gpasim.compat.asyncio_ import running_loop
from gpasim.compat.versions import UnsupportedVersion
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.threads.thread import here
from gpasim.kernel.threads.threads import Threads


class AnyioThreads:
    """Stands in for anyio's backend, and tells hang reports which thread has a task's job."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._run = anyio_.with_own_workers()
        self._waiting: dict[object, object] = {}
        """For each job, the task that still waits for it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(anyio_.backend(), name)

    async def run_sync_in_worker_thread(
        self, function: Callable[..., Any], *args: Any, **options: Any
    ) -> Any:
        """Do what the backend does."""
        job, task = object(), asyncio.current_task()
        self._waiting[job] = task
        try:
            return await self._run(partial(self.work, job, function), *args, **options)
        finally:
            del self._waiting[job]
            self._threads.jobs.pop(task, None)

    def work(self, job: object, function: Callable[..., Any], *args: Any) -> Any:
        """Run a job, on its worker."""
        me = self._threads.current
        if (task := self._waiting.get(job)) is not None:
            self._threads.jobs[task] = lambda: Reason(f"waits for a job on {me}", [me])
        return function(*args)


def finding(real: Callable[..., object]) -> object:
    def find_backend(*args: Any, **options: Any) -> object:
        if (threads := here.threads) is None or running_loop() is None:  # or it is trio's
            return real(*args, **options)
        try:
            return threads.component(AnyioThreads)
        except UnsupportedVersion as error:
            threads.kernel.fail(error)
            raise

    return find_backend
