"""Ends a simulation so that nothing of it is left running."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import Any, Final

from gpasim.compat.asyncio_ import silence_destruction
from gpasim.kernel.deadlocks import Deadlock, find_deadlock
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.kernel import Kernel

_ROUNDS: Final = 5


def end_tasks(kernel: Kernel) -> BaseException | None:
    """Cancel every task, let each clean up, and return the first error that this brought out.

    Host tasks go first, oldest first, so that their clean-up can still wait for threads and the
    GPU. Threads go next. What is left waiting in a cycle is a `Hang`, unless the run has failed.
    """
    first: BaseException | None = None
    kernel.audit.lift_time_limit()
    deadlock = None
    try:
        if (deadlock := find_deadlock(kernel)) and (first := kernel.with_background(None)):
            deadlock = None
        if deadlock is not None:
            deadlock.run_on()
            if deadlock.is_of_tasks():
                first, deadlock = deadlock.hang(), None
    finally:
        first = _cancel_all(kernel, first, deadlock)
    return first


def _cancel_all(
    kernel: Kernel, first: BaseException | None, deadlock: Deadlock | None
) -> BaseException | None:
    kernel.is_closing = True
    for registry in (kernel.tasks.host, kernel.tasks.device):
        for _ in range(_ROUNDS):  # clean-up can start tasks, or wait again
            tasks = [task for task in registry if not task.done()]
            if not tasks:
                break
            for task in tasks:
                task.cancel()
            first = _finish(kernel, _all_done(kernel, tasks), first)
        if deadlock is not None:  # the tasks' clean-up might have broken it
            first, deadlock = first or deadlock.hang(), None
        kernel.end_threads()
    if generators := kernel.take_generators():
        first = _finish(kernel, shutdown_asyncgens(generators), first)
    first = first or kernel.with_background(None)
    for task in [*kernel.tasks.host, *kernel.tasks.device]:
        if not task.done():
            _abandon(task)
        elif not task.cancelled():
            task.exception()  # the one that Ctrl-C hit, or asyncio would log it a second time
    return first


async def shutdown_asyncgens(generators: list[AsyncGenerator[Any, Any]]) -> None:
    """Close those of `generators` that are not running."""
    for generator in generators:
        if not generator.ag_running:  # type: ignore[attr-defined]
            await generator.aclose()


def _all_done(kernel: Kernel, tasks: list[asyncio.Task[Any]]) -> asyncio.Future[None]:
    # Unlike gather, this leaves the tasks' exceptions unfetched, so they still fail the run.
    done = kernel.create_future()
    left = len(tasks)

    def count(_: object) -> None:
        nonlocal left
        left -= 1
        if not left and not done.done():
            done.set_result(None)

    for task in tasks:
        task.add_done_callback(count)
    return done


def _finish(kernel: Kernel, step: Any, first: BaseException | None) -> BaseException | None:
    earlier = kernel.interrupt
    try:
        kernel.run_until_complete(step)
    except (KeyboardInterrupt, SystemExit) as interrupt:
        if interrupt is not earlier:  # a task group hands the first one on to its parent
            raise
    except Hang as hang:
        hang.add_note("The scenario had ended, and these tasks did not end when cancelled.")
        return first or hang
    except (Exception, BaseExceptionGroup) as error:
        return first or error
    return first


def _abandon(task: asyncio.Task[Any]) -> None:
    silence_destruction(task)
    coroutine: Any = task.get_coro()
    with contextlib.suppress(Exception):  # it was reported as a hang already
        coroutine.close()
