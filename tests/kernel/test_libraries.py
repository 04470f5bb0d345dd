"""Unchanged code for asyncio, anyio and other libraries, on the plain schedule and under seeds."""

import asyncio
import contextlib
import contextvars
import gc
import io
import logging.handlers
import queue
import sched
import subprocess
import sys
import threading
import time

import aiofiles.tempfile
import aiojobs
import anyio
import anyio.to_thread
import cachetools
import loguru
import pytest
import rich.console
import rich.progress
import tenacity
import tqdm

import gpasim
from gpasim import UsageError, now
from tests.helpers import simulated


async def asyncio_timeouts():
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(2):
            await asyncio.sleep(10)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(asyncio.Event().wait(), 3)
    assert now() == 5


async def asyncio_task_group():
    async def fail():
        await asyncio.sleep(1)
        raise KeyError

    async def group():
        async with asyncio.TaskGroup() as tasks:
            slow.append(tasks.create_task(asyncio.sleep(10)))
            tasks.create_task(fail())

    slow = []
    with pytest.RaisesGroup(KeyError):
        await group()
    assert slow[0].cancelled()
    assert now() == 1


async def asyncio_locks_and_queues():
    lock, queue = asyncio.Lock(), asyncio.Queue(maxsize=1)

    async def produce(item):
        async with lock:
            await asyncio.sleep(1)
        await queue.put(item)

    producers = asyncio.gather(*map(produce, range(3)))
    assert [await queue.get() for _ in range(3)] == [0, 1, 2]
    await producers
    assert now() == 3


async def asyncio_context_variables():
    variable = contextvars.ContextVar("variable")

    async def child():
        variable.set(variable.get() + 1)
        await asyncio.sleep(1)
        return variable.get()

    variable.set(1)
    assert await asyncio.gather(child(), child()) == [2, 2]
    assert variable.get() == 1


async def anyio_scopes():
    with anyio.move_on_after(1) as scope:
        await anyio.sleep_forever()
    assert scope.cancelled_caught
    with pytest.raises(TimeoutError), anyio.fail_after(0.1):
        await anyio.sleep(5)
    await anyio.sleep_until(7)
    assert now() == anyio.current_time() == 7


async def anyio_groups_and_streams():
    send, receive = anyio.create_memory_object_stream(0)
    limiter = anyio.CapacityLimiter(2)

    async def produce(stream, item, *, task_status):
        task_status.started()
        async with stream, limiter:
            await anyio.sleep(1)
            await stream.send(item)

    async with anyio.create_task_group() as tasks:
        with send:
            for item in range(4):
                await tasks.start(produce, send.clone(), item)
        with receive:
            assert sorted([item async for item in receive]) == [0, 1, 2, 3]
    assert now() == 2


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize(
    "program",
    [
        asyncio_timeouts,
        asyncio_task_group,
        asyncio_locks_and_queues,
        asyncio_context_variables,
        anyio_scopes,
        anyio_groups_and_streams,
    ],
)
def test_library_code_runs_unchanged(program, seed):
    assert gpasim.run(program, seed=seed).elapsed > 0


def test_anyio_can_run_on_the_loop_itself():
    async def main():
        await anyio.sleep(3600)
        return now()

    assert anyio.run(main, backend_options={"loop_factory": gpasim.SimLoop}) == 3600


def test_async_generators_are_closed():
    closed = []

    async def numbers(name):
        try:
            yield 1
        finally:
            await asyncio.sleep(1)
            closed.append(name)

    async def scenario():
        await anext(numbers("dropped"))
        await asyncio.sleep(2)
        kept = numbers("kept")
        await anext(kept)
        return kept

    gpasim.run(scenario)
    assert closed == ["dropped", "kept"]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (lambda: asyncio.open_connection("127.0.0.1", 9), "socket"),
        (lambda: asyncio.start_server(print, "127.0.0.1", 0), "socket"),
        (lambda: asyncio.create_subprocess_exec("true"), "subprocess"),
    ],
)
@simulated
async def test_the_outside_is_refused_with_a_reason(start, message):
    with pytest.raises(UsageError, match=f"{message}.*wall clock"):
        await start()


def test_the_process_gets_its_settings_back_after_a_run():
    original, thresholds = threading.Thread.start, gc.get_threshold()
    gpasim.run(lambda: asyncio.sleep(1))
    assert threading.Thread.start is original
    assert gc.get_threshold() == thresholds


def test_a_call_from_an_older_thread_fails_the_run():
    go, loops = threading.Event(), []

    def intrude():
        go.wait()
        with contextlib.suppress(UsageError):
            loops[0].call_soon_threadsafe(print)

    async def scenario():
        loops.append(asyncio.get_running_loop())
        go.set()
        thread.join()
        await asyncio.sleep(1)

    thread = threading.Thread(target=intrude)
    thread.start()
    with pytest.raises(UsageError, match="Another thread"):
        gpasim.run(scenario)


async def slow_to_stop():
    try:
        await asyncio.sleep(10)
    finally:
        await asyncio.sleep(1)


async def in_a_task_group():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(slow_to_stop())


async def in_a_condition():
    async def hold(condition):
        async with condition:
            await asyncio.sleep(6)

    condition = asyncio.Condition()
    async with condition:
        asyncio.create_task(hold(condition))
        await condition.wait()


@pytest.mark.parametrize("wait", [in_a_task_group, in_a_condition])
@pytest.mark.parametrize("scope", [anyio.fail_after, gpasim.within])
@simulated
async def test_time_passes_while_anyio_keeps_cancelling_code_that_waits_on(scope, wait):
    async def limited():
        with pytest.raises(TimeoutError), scope(5):
            await wait()

    await asyncio.gather(limited(), limited())
    assert now() == 6


@simulated
async def test_as_completed_starts_coroutines_in_the_order_given():
    done = asyncio.as_completed(asyncio.sleep(1, number) for number in range(20))
    assert [await each for each in done] == list(range(20))


async def twice(job):
    return await asyncio.gather(asyncio.to_thread(job), asyncio.to_thread(job))


async def bars():
    await twice(lambda: [time.sleep(1) for _ in tqdm.trange(3, file=io.StringIO())])


async def scheduled_jobs():
    async with aiojobs.Scheduler(limit=3) as scheduler:
        for number in range(8):
            await scheduler.spawn(asyncio.sleep(number))


async def enqueued_log():
    lines, logger = [], loguru.logger
    handler = logger.add(lines.append, level="TRACE", enqueue=True)
    try:
        for number in range(150):  # more than its pipe holds
            logger.trace("frame {}", number)
        await logger.complete()
        assert len(lines) == 150
    finally:
        logger.remove(handler)


async def queue_listener():
    records, text, logger = queue.Queue(), io.StringIO(), logging.Logger("frames")
    logger.addHandler(logging.handlers.QueueHandler(records))
    (listener := logging.handlers.QueueListener(records, logging.StreamHandler(text))).start()
    await twice(lambda: logger.error("late"))
    listener.stop()
    assert text.getvalue() == "late\nlate\n"


async def rich_progress():
    console = rich.console.Console(file=io.StringIO(), force_terminal=True)
    with rich.progress.Progress(console=console) as progress:
        for _ in progress.track(range(3)):
            await asyncio.sleep(0.1)
    assert progress.tasks[0].elapsed >= 0.2


async def retries():
    @tenacity.retry(wait=tenacity.wait_fixed(20), stop=tenacity.stop_after_delay(100))
    def flaky():
        assert now() >= 40

    await asyncio.to_thread(flaky)


async def files():
    async with aiofiles.tempfile.TemporaryFile("w+") as file:
        await file.write("frame")
        await file.seek(0)
        assert await file.read() == "frame"


async def clocks_as_defaults():
    (cache := cachetools.TTLCache(1, ttl=50))["frame"] = 1
    (scheduler := sched.scheduler()).enter(60, 0, int)
    await asyncio.to_thread(scheduler.run)
    assert "frame" not in cache


@pytest.mark.parametrize(
    "scenario",
    [
        bars,
        scheduled_jobs,
        enqueued_log,
        queue_listener,
        rich_progress,
        retries,
        files,
        clocks_as_defaults,
    ],
)
def test_a_library_passes_a_search(scenario):
    gpasim.stress(scenario, runs=10).check()


FRESH = """
import asyncio, io, sys, time, gpasim

async def scenario():
    import aiojobs, tqdm
    ids = []

    def job():
        for _ in tqdm.trange(2, file=io.StringIO()):
            next_id = len(ids)
            time.sleep(0)
            ids.append(next_id)

    async with aiojobs.Scheduler() as scheduler:
        for _ in range(4):
            await scheduler.spawn(asyncio.to_thread(job))
    assert sorted(ids) == list(range(8))

if sys.argv[1:]:
    run = gpasim.run(scenario, replay=sys.argv[1], check=False)
else:
    (failure,) = gpasim.stress(scenario, runs=20, seed=0).failures
    print(failure.replay)
    run = gpasim.run(scenario, replay=failure.replay, check=False)
print(type(run.error).__name__, run.digest)
"""


def test_what_libraries_set_up_once_is_no_part_of_a_failure_in_a_fresh_process():
    def output(*arguments):
        command = [sys.executable, "-c", FRESH, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    replay, *verdict = output()
    assert (verdict[0], output(replay)) == ("AssertionError", verdict)


def test_libraries_are_as_they_were_after_a_run():
    def state():
        return aiojobs.Scheduler.__init__, cachetools.TTLCache.__init__.__defaults__, tqdm.std.time

    before = state()
    gpasim.run(scheduled_jobs)
    assert state() == before
