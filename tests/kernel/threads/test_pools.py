"""Jobs run on threads of the simulation, whichever way they are handed over."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import socket
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import anyio.from_thread
import anyio.to_thread
import pytest

import gpasim
from gpasim import Gpu, SimLoop, UsageError, ms, now, us
from tests.helpers import CARD, simulated, work_list

OLDER_POOL = ThreadPoolExecutor(2)


def in_own_pool(function):
    return asyncio.get_running_loop().run_in_executor(ThreadPoolExecutor(), function)


def wrapped(function):
    return asyncio.wrap_future(OLDER_POOL.submit(function))


WAYS = pytest.mark.parametrize(
    "way", [asyncio.to_thread, anyio.to_thread.run_sync, in_own_pool, wrapped]
)


@WAYS
@simulated
async def test_a_job_has_its_own_thread_and_no_loop(way):
    local = threading.local()
    local.owner = "loop"

    def job():
        with pytest.raises(RuntimeError, match="no running event loop"):
            asyncio.get_running_loop()
        return threading.get_ident(), vars(local)

    ident, seen = await way(job)
    assert (ident != threading.get_ident(), seen, now()) == (True, {}, 0)


@WAYS
@simulated
async def test_a_job_raises_in_whoever_awaits_it(way):
    with pytest.raises(ZeroDivisionError):
        await way(lambda: 1 / 0)


@WAYS
@simulated
async def test_a_job_can_use_the_gpu(way):
    gpu = Gpu(CARD)
    await (await way(lambda: [gpu.graphics.submit(work_list(gpu, 100))]))[0]
    assert await way(now) == pytest.approx(100 * us)


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("make", [lambda: OLDER_POOL, lambda: ThreadPoolExecutor(2)])
def test_four_jobs_on_two_workers_take_two_rounds(make, seed):
    async def scenario():
        loop, pool = asyncio.get_running_loop(), make()
        await asyncio.gather(*(loop.run_in_executor(pool, time.sleep, 10 * ms) for _ in range(4)))

    assert gpasim.run(scenario, seed=seed).elapsed == 20 * ms


def test_a_pool_with_real_workers_serves_a_run_and_the_world_outside():
    async def scenario():
        return pool.submit(time.sleep, 3600).result()

    with ThreadPoolExecutor(1) as pool:
        outside = pool.submit(threading.get_ident).result()
        assert gpasim.run(scenario).elapsed == 3600
        assert pool.submit(threading.get_ident).result() == outside


@simulated
async def test_the_end_of_a_pool_blocks_the_loop_but_not_the_gpu():
    gpu, seen = Gpu(CARD), []
    submission = gpu.graphics.submit(work_list(gpu, 100))
    asyncio.get_running_loop().call_later(1 * ms, lambda: seen.append(now()))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(time.sleep, 5 * ms)
    assert (submission.done(), seen, now()) == (True, [], 5 * ms)
    await asyncio.sleep(0)
    assert seen == [5 * ms]
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)


@simulated
async def test_a_pool_has_the_rest_of_its_interface():
    local = threading.local()
    pool = ThreadPoolExecutor(1, "io", initializer=setattr, initargs=(local, "ready", True))
    assert pool.submit(lambda: (local.ready, threading.current_thread().name)).result() == (
        True,
        "io_0",
    )
    assert list(pool.map(abs, [-1, -2])) == [1, 2]
    slow, queued = pool.submit(time.sleep, 1), pool.submit(print)
    with pytest.raises(TimeoutError):
        slow.result(timeout=0.3)
    assert now() == 0.3
    pool.shutdown(cancel_futures=True)
    assert (slow.done(), queued.cancelled(), now()) == (True, True, 1)
    with pytest.raises(concurrent.futures.BrokenExecutor):
        ThreadPoolExecutor(1, initializer=lambda: 1 / 0).submit(print).result()


@simulated
async def test_futures_complete_in_the_order_of_simulated_time():
    with ThreadPoolExecutor() as pool:
        jobs = {pool.submit(time.sleep, seconds): seconds for seconds in (3, 1, 2)}
        done, _ = concurrent.futures.wait(jobs, timeout=1.5)
        assert [jobs[job] for job in done] == [1]
        assert [jobs[job] for job in concurrent.futures.as_completed(jobs)] == [1, 2, 3]


@simulated
async def test_a_job_that_timed_out_goes_on_and_may_fail_unseen():
    def job():
        time.sleep(2)
        ended.append(now())
        raise ValueError

    ended = []
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(asyncio.to_thread(job), 1)
    await asyncio.sleep(5)
    assert ended == [2]


@pytest.mark.parametrize("start", [in_own_pool, lambda job: OLDER_POOL.submit(job)])
def test_an_error_that_nobody_asks_for_fails_the_run(start):
    async def scenario():
        start(lambda: 1 / 0)
        await asyncio.sleep(1)

    with pytest.raises(ZeroDivisionError):
        gpasim.run(scenario)


@simulated
async def test_a_job_sees_the_context_and_can_call_back_into_the_loop():
    variable, loop = contextvars.ContextVar("variable"), asyncio.get_running_loop()
    variable.set(7)

    def job():
        anyio.from_thread.run(anyio.sleep, 1)
        asyncio.run_coroutine_threadsafe(asyncio.sleep(2), loop).result()
        return variable.get(), anyio.from_thread.run_sync(now)

    assert await anyio.to_thread.run_sync(job) == (7, 3)


@simulated
async def test_a_portal_serves_a_plain_thread():
    async with anyio.from_thread.BlockingPortal() as portal:
        await asyncio.to_thread(portal.call, anyio.sleep, 4)
    assert now() == 4


@simulated
async def test_a_thread_can_run_a_loop_of_its_own_but_not_for_sockets():
    await asyncio.to_thread(asyncio.run, asyncio.sleep(0.7))
    with anyio.from_thread.start_blocking_portal() as portal:
        portal.call(anyio.sleep, 3600.1)
    assert now() == 3600.8

    async def listen():
        asyncio.get_running_loop().add_reader(ours, print)
        await asyncio.sleep(1)

    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(UsageError, match="real socket"):
        await asyncio.to_thread(asyncio.run, listen())


@simulated
async def test_a_job_for_a_process_pool_runs_on_a_thread():
    with ProcessPoolExecutor(1) as pool:
        assert await asyncio.get_running_loop().run_in_executor(pool, lambda: 5) == 5


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_a_job_can_be_handed_over_before_the_loop_runs(seed):
    with contextlib.closing(SimLoop(seed=seed)) as loop:
        loop.run_until_complete(loop.run_in_executor(None, lambda: time.sleep(60)))
        assert loop.time() == 60


def test_asyncios_runner_waits_for_the_default_executor():
    async def main():
        asyncio.get_running_loop().run_in_executor(None, lambda: ended.append(time.sleep(1)))

    ended = []
    with asyncio.Runner(loop_factory=SimLoop) as runner:
        runner.run(main())
    assert ended == [None]
