"""Each private name of asyncio, anyio and contextlib that gpasim uses still means what it did."""

import asyncio
import contextlib
import sys
from importlib.metadata import version

import anyio
import pytest

from gpasim.compat import anyio_, asyncio_, frames, patches
from gpasim.compat.frames import Primitive
from gpasim.compat.handles import TimerHandle

CHECKS = {}


def uses(names):
    return lambda check: CHECKS.setdefault(names, check)


async def suspended(awaitable):
    async def wait():
        await awaitable

    task = asyncio.create_task(wait())
    for _ in range(5):
        await asyncio.sleep(0)
    return task


async def waits_in(awaitable):
    task = await suspended(awaitable)
    chain = [frame for _, frame in frames.await_chain(task.get_coro())]
    return frames.library_wait(chain[1:], asyncio_.awaited_future(task)).primitive


def for_ever():
    return asyncio.ensure_future(asyncio.sleep(1e9))


@uses("asyncio._get_running_loop, _set_running_loop, _enter_task, _leave_task, _current_tasks")
async def _():
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    with asyncio_.as_running(None):
        assert (asyncio_.running_loop(), asyncio_.running_task(loop)) == (None, None)
    assert (asyncio_.running_loop(), asyncio_.running_task(loop)) == (loop, task)


@uses("Task._fut_waiter, Task._log_destroy_pending")
async def _():
    task = await suspended(future := asyncio.Future())
    assert (asyncio_.awaited_future(task), task._log_destroy_pending) == (future, True)
    asyncio_.silence_destruction(task)
    assert not task._log_destroy_pending


@uses("Future._log_traceback, Future._exception")
async def _():
    (future := asyncio.Future()).set_exception(KeyError())
    assert (asyncio_.has_failed(future), asyncio_.has_unretrieved_error(future)) == (True, True)
    future.exception()
    assert not asyncio_.has_unretrieved_error(future)


@uses("asyncio.futures._set_result_unless_cancelled, the slots of Handle and TimerHandle")
async def _():
    await suspended(asyncio.sleep(1e9))
    assert asyncio.get_running_loop()._scheduled[0]._callback is asyncio_.END_SLEEP
    assert TimerHandle(int, (), None, 2.5, None).when() == 2.5


@uses("gather.<locals>._done_callback and its local `outer`")
async def _():
    class Spy(asyncio.Future):
        def exception(self):
            found.append(asyncio_.gather_future_of_caller())

    found, spy = [], Spy()
    gathered = asyncio.gather(spy)
    spy.set_result(1)
    await gathered
    assert found[0] is gathered


@uses("asyncio.tasks._wrap_awaitable")
async def _():
    class Thing:
        def __await__(self):
            yield

    task = asyncio.ensure_future(Thing())
    assert isinstance(frames.wrapped_awaitable(task), Thing)
    await task


@uses("the call of set() in as_completed, Lock._locked")
async def _():
    heard = []
    with contextlib.ExitStack() as stack:
        for patch in (
            patches.ordered_as_completed(lambda: heard.append("set")),
            patches.recorded_lock_holders(),
        ):
            patch.put_in()
            stack.callback(patch.take_out)
        list(asyncio.as_completed([]))
        async with (lock := asyncio.Lock()):
            assert frames.owner_of(lock) is asyncio.current_task()
    assert heard == ["set"]


@uses("asyncio.tasks._wait, _GatheringFuture._children, shield's callback, Barrier._wait")
async def _():
    assert await waits_in(asyncio.wait([for_ever()])) is Primitive.TASKS
    assert await waits_in(asyncio.gather(for_ever())) is Primitive.GATHER
    assert await waits_in(asyncio.shield(for_ever())) is Primitive.SHIELD
    assert await waits_in(asyncio.Barrier(2).wait()) is Primitive.BARRIER


@uses("TaskGroup._tasks, of asyncio and of anyio")
async def _():
    async def asyncios():
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.sleep(1e9))

    async def anyios():
        async with anyio.create_task_group() as group:
            group.start_soon(asyncio.sleep, 1e9)

    assert await waits_in(asyncios()) is Primitive.TASK_GROUP
    assert await waits_in(anyios()) in (Primitive.TASK_GROUP, Primitive.TASKS)  # 4.6 uses wait()


@uses("AsyncExitStack._exit_callbacks, and __aexit__ on a coroutine's stack")
async def _():
    async def hold():
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(semaphore)
            await asyncio.sleep(1e9)

    semaphore = asyncio.Semaphore()
    assert frames.semaphores_held(await suspended(hold())) == [semaphore]


@uses("anyio's Lock._owner_task and CancelScope._deliver_cancellation")
async def _():
    async with (lock := anyio.Lock()):
        assert anyio_.lock_owner(lock) is asyncio.current_task()
    with anyio.CancelScope() as scope:
        scope.cancel()
        ready = asyncio.get_running_loop()._ready
        assert scope in [anyio_.cancelling_scope(handle._callback) for handle in ready]


@pytest.mark.parametrize("names", CHECKS)
def test_private_names(names):
    try:
        asyncio.run(CHECKS[names]())
    except Exception as error:
        versions = f"Python {sys.version.split()[0]} or anyio {version('anyio')}"
        pytest.fail(f"Gone or changed in {versions}: {names} ({error!r}). See gpasim/compat/.")
