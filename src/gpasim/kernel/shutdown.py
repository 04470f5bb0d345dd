"""Ends a simulation so that nothing of it is left running."""

from __future__ import annotations

import asyncio
import contextlib
from typing import Any, Final

from gpasim.kernel.hang import Hang
from gpasim.kernel.loop import SimLoop

_ROUNDS: Final = 5


def end_tasks(loop: SimLoop) -> BaseException | None:
    """Cancel every task, let each clean up, and return the first error that this brought out.

    Host tasks go first, oldest first, so that their clean-up can still wait for the GPU.
    """
    first: BaseException | None = None
    loop._lift_time_limit()
    for registry in (loop.tasks.host, loop.tasks.device):
        for _ in range(_ROUNDS):  # clean-up can start tasks, or wait again
            tasks = [task for task in registry if not task.done()]
            if not tasks:
                break
            for task in tasks:
                task.cancel()
            first = _finish(loop, _all_done(loop, tasks), first)
    if loop._generators:
        first = _finish(loop, loop.shutdown_asyncgens(), first)
    for task in [*loop.tasks.host, *loop.tasks.device]:
        if not task.done():
            _abandon(task)
        elif not task.cancelled():
            task.exception()  # the one that Ctrl-C hit, or asyncio would log it a second time
    return first


def _all_done(loop: SimLoop, tasks: list[asyncio.Task[Any]]) -> asyncio.Future[None]:
    # Unlike gather, this leaves the tasks' exceptions unfetched, so they still fail the run.
    done = loop.create_future()
    left = len(tasks)

    def count(_: object) -> None:
        nonlocal left
        left -= 1
        if not left and not done.done():
            done.set_result(None)

    for task in tasks:
        task.add_done_callback(count)
    return done


def _finish(loop: SimLoop, step: Any, first: BaseException | None) -> BaseException | None:
    earlier = loop.interrupt
    try:
        loop.run_until_complete(step)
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
    task._log_destroy_pending = False  # type: ignore[attr-defined]
    coroutine: Any = task.get_coro()
    with contextlib.suppress(Exception):  # it was reported as a hang already
        coroutine.close()
