"""A thread may reach the loop only in the ways that are thread-safe."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anyio.to_thread
import pytest

import gpasim
from gpasim import Gpu, UsageError, ms
from tests.helpers import CARD, work_list


def waited_for(wait, wake):
    asyncio.ensure_future(wait)
    return wake


CALLS = {
    "Event.set": lambda loop: waited_for((event := asyncio.Event()).wait(), event.set),
    "Queue.put_nowait": lambda loop: waited_for(
        (items := asyncio.Queue()).get(), partial(items.put_nowait, 1)
    ),
    "loop.call_soon": lambda loop: partial(loop.call_soon, int),
    "loop.call_later": lambda loop: partial(loop.call_later, 1, int),
    "loop.call_at": lambda loop: partial(loop.call_at, 1, int),
    "loop.create_task": lambda loop: lambda: loop.create_task(asyncio.sleep(0)),
    "Task.cancel": lambda loop: asyncio.create_task(asyncio.sleep(9)).cancel,
    "Future.set_result": lambda loop: waited_for(
        asyncio.wait([future := loop.create_future()]), partial(future.set_result, 1)
    ),
}


async def on_thread(function):
    threading.Thread(target=function).start()


async def as_done_callback(function):
    ThreadPoolExecutor().submit(time.sleep, 1 * ms).add_done_callback(lambda _: function())


async def swallowing(function):
    def job():
        with contextlib.suppress(BaseException):
            function()

    await asyncio.to_thread(job)


WAYS = [asyncio.to_thread, anyio.to_thread.run_sync, on_thread, as_done_callback, swallowing]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", CALLS)
def test_a_call_from_a_thread_fails_the_run_unless_it_is_handed_over(name, way):
    async def scenario(safe):
        call = CALLS[name](loop := asyncio.get_running_loop())
        await asyncio.sleep(1 * ms)
        await way(partial(loop.call_soon_threadsafe, call) if safe else call)
        await asyncio.sleep(2 * ms)

    gpasim.run(partial(scenario, safe=True))
    named = "loop.call_soon" if name == "Future.set_result" else name  # which has no frame
    with pytest.raises(UsageError, match=f"Non-thread-safe operation: thread '.*' calls {named}"):
        gpasim.run(partial(scenario, safe=False))


def test_a_search_finds_it_with_its_line_though_the_plain_run_has_no_waiter_yet():
    async def scenario():
        ready = asyncio.Event()

        def load():
            ready.set()

        threading.Thread(target=load).start()
        await ready.wait()

    (failure,) = gpasim.stress(scenario, runs=30).failures
    assert ": ready.set()\n" in str(failure.error)
    assert failure.cause.startswith("UsageError at test_safety.py:")


def test_stopping_the_loop_is_not_thread_safe_either():
    with pytest.raises(UsageError, match=r"calls loop\.stop"):
        gpasim.run(lambda: swallowing(asyncio.get_running_loop().stop))


def test_gpasims_own_calls_wake_tasks_from_any_thread():
    async def scenario():
        gpu = Gpu(CARD)
        fence, done = gpu.fence(), []

        def job():
            time.sleep(1 * ms)
            submission = gpu.graphics.submit(work_list(gpu, 5))
            submission.add_done_callback(done.append)
            fence.signal(1)
            asyncio.run(asyncio.sleep(1 * ms))
            return submission

        _, submission = await asyncio.gather(fence.wait(1), asyncio.to_thread(job))
        await submission

    gpasim.stress(scenario, runs=30).check()
