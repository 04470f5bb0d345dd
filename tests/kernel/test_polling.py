"""A loop round `sleep(0)` lets time pass if it polls, and takes none if it only yields."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import gpasim
from gpasim import Gpu, Hang, Limits, always, ms, now
from tests.helpers import CARD, new_session, sampled_list, work_list

FEW_TURNS = Limits(spins=5_000)
"""A poll that needs more turns than this is a `Hang`."""


def submission(seconds):
    gpu = Gpu(CARD)
    return gpu.graphics.submit(work_list(gpu, seconds * 1e6)).done


def fence(seconds):
    gpu = Gpu(CARD)
    done = gpu.fence()
    gpu.graphics.submit(work_list(gpu, seconds * 1e6), signal=done)
    return lambda: done.value


def session(seconds):
    gpu = Gpu(CARD)
    profiled = new_session(gpu)
    gpu.graphics.submit(sampled_list(profiled, 0, gpasim.Dispatch(duration=seconds)))
    profiled.end()
    return profiled.is_complete


def task(seconds):
    return asyncio.create_task(asyncio.to_thread(time.sleep, seconds)).done


def future(seconds):
    return asyncio.get_running_loop().run_in_executor(None, time.sleep, seconds).done


def concurrent_future(seconds):
    return ThreadPoolExecutor().submit(time.sleep, seconds).done


def flag_of_a_timer(seconds):
    flag = []
    asyncio.get_running_loop().call_later(seconds, flag.append, True)
    return lambda: flag


def flag_of_a_thread(seconds):
    flag = []
    threading.Timer(seconds, flag.append, [True]).start()
    return lambda: flag


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("seconds", [50e-6, 2])
@pytest.mark.parametrize(
    "start",
    [
        *(submission, fence, session, task, future, concurrent_future),
        *(flag_of_a_timer, flag_of_a_thread),
    ],
)
def test_a_poll_ends_when_its_job_does_in_few_turns(start, seconds, seed):
    async def scenario():
        asyncio.create_task(asyncio.sleep(100))
        is_over = start(seconds)
        while not is_over():
            await asyncio.sleep(0)

    elapsed = gpasim.run(scenario, seed=seed, limits=FEW_TURNS).elapsed
    assert seconds <= elapsed <= seconds + 40e-6  # a submission's way through the driver


async def with_a_break(is_over):
    while True:
        if is_over():
            break
        await anyio.lowlevel.checkpoint()


async def with_a_tally(is_over):
    turns = 0
    while not is_over():
        turns += 1
        await anyio.sleep(0)


async def with_company(is_over):
    await asyncio.gather(with_a_break(is_over), with_a_tally(is_over))


async def with_other_work(is_over):
    log = []
    while not is_over():
        log.append(None)
        await asyncio.sleep(0)


async def with_a_bound(is_over):
    for _ in range(900_000):
        if is_over():
            return
        await asyncio.sleep(0)


@pytest.mark.parametrize("start", [submission, flag_of_a_timer])
@pytest.mark.parametrize(
    "poll", [with_a_break, with_a_tally, with_company, with_other_work, with_a_bound]
)
def test_each_shape_of_loop_gets_on(poll, start):
    async def scenario():
        await poll(start(0.1))

    assert gpasim.run(scenario).elapsed == 0.1


@pytest.mark.parametrize("start", [submission, session])
def test_a_poll_of_the_gpu_with_no_await_blocks_the_loop_until_it_is_answered(start):
    async def scenario():
        asyncio.create_task(asyncio.sleep(100))
        is_over = start(2)
        while not is_over():
            pass

    assert 2 <= gpasim.run(scenario).elapsed < 2 + 1e-6


def test_one_that_nothing_answers_is_a_hang_and_many_single_polls_take_no_time():
    async def scenario():
        gpu = Gpu(CARD)
        held = gpu.graphics.submit(wait=gpu.fence())
        assert not any(held.done() for _ in range(15_000))
        assert now() == 0
        while not held.done():
            pass

    hang = gpasim.run(scenario, limits=Limits(spins=20_000), check=False).error
    assert (hang.limit, hang.waiters[0].site.code) == ("spins", "while not held.done():")


def test_a_callback_that_polls_gets_on():
    async def scenario():
        is_over, over = submission(2), asyncio.Event()

        def look():
            asyncio.get_running_loop().call_soon(over.set if is_over() else look)

        look()
        await over.wait()

    assert gpasim.run(scenario, limits=FEW_TURNS).elapsed == 2


def test_a_poll_of_the_clock_needs_no_timer():
    async def scenario():
        while now() < 16 * ms:
            await asyncio.sleep(0)

    assert 16 * ms <= gpasim.run(scenario).elapsed < 16.3 * ms


def test_a_poll_in_each_of_many_frames_is_no_endless_one():
    async def scenario():
        gpu = Gpu(CARD)
        for _ in range(200):
            frame = gpu.graphics.submit(work_list(gpu, 1000))
            while not frame.done():
                await asyncio.sleep(0)

    assert gpasim.run(scenario, limits=FEW_TURNS).elapsed == 0.2


def test_a_timeout_ends_a_poll_at_its_time():
    async def scenario():
        with anyio.move_on_after(1):
            await with_a_break(bool)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(with_a_tally(bool), 1)

    assert gpasim.run(scenario, limits=FEW_TURNS).elapsed == 2


async def yields():
    for _ in range(10_000):
        await asyncio.sleep(0)


async def counts():
    left = 40_000
    while left:
        left -= 1
        await asyncio.sleep(0)


async def drains():
    items = list(range(10_000))
    while items:
        items.pop()
        await asyncio.sleep(0)


async def passes_items():
    async def produce():
        for item in reversed(range(30_000)):
            await items.put(item)

    items = asyncio.Queue(1)
    asyncio.create_task(produce())
    while await items.get():
        await asyncio.sleep(0)


async def is_polled_while_it_yields():
    worker = asyncio.create_task(yields())
    while not worker.done():
        await asyncio.sleep(0)


async def yields_under_an_always_that_polls():
    is_over = submission(1)
    with always(lambda: not is_over()):
        await drains()


@pytest.mark.parametrize(
    "work",
    [
        *(yields, counts, drains, passes_items),
        *(is_polled_while_it_yields, yields_under_an_always_that_polls),
    ],
)
def test_mere_yields_take_no_time(work):
    async def scenario():
        async with asyncio.timeout(1 * ms):
            await work()

    assert gpasim.run(scenario).elapsed == 0


@pytest.mark.parametrize("has_company", [False, True])
def test_a_poll_that_nothing_answers_is_a_hang_that_names_it(has_company):
    async def ticker():
        while has_company:
            await asyncio.sleep(16 * ms)

    async def scenario():
        asyncio.create_task(ticker())
        await asyncio.create_task(with_a_break(bool))

    hang = gpasim.run(scenario, limits=FEW_TURNS, check=False).error
    assert (type(hang), hang.limit, hang.time > 0) == (Hang, "spins", has_company)
    assert [each.name for each in hang.waiters if each.reason.startswith("spins")] == [
        "task 'with_a_break'"
    ]
