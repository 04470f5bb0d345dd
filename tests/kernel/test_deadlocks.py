"""A cycle that a scenario leaves behind is a `Hang`. What only looks like one is not."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import gpasim
from gpasim import Gpu, Hang, ms
from tests.helpers import CARD, work_list

spawn = asyncio.create_task


async def take(first, second):
    async with first:
        await asyncio.sleep(0.1)
        async with second:
            pass


def take_on_thread(first, second, timeout=-1):
    with first:
        time.sleep(0.1)
        if second.acquire(timeout=timeout):
            second.release()


async def crossed(a, b, take=take):
    tasks = spawn(take(a, b)), spawn(take(b, a))
    await asyncio.sleep(1)
    return tasks


async def submissions():
    gpu = Gpu(CARD)
    lit, shadowed = gpu.fence(), gpu.fence()
    gpu.compute.submit(work_list(gpu, 1, name="lighting"), wait=shadowed, signal=lit)
    gpu.graphics.submit(work_list(gpu, 1, name="shadows"), wait=lit, signal=shadowed)
    return gpu, lit


async def submissions_that_wait_already():
    await submissions()
    await asyncio.sleep(1)


async def submissions_behind_other_work():
    gpu = Gpu(CARD)
    early, late = gpu.fence(), gpu.fence()
    gpu.copy.submit(signal=early)
    gpu.graphics.submit(work_list(gpu, 1000), wait=early)
    gpu.graphics.submit(work_list(gpu, 1), wait=late)
    gpu.graphics.submit(work_list(gpu, 1), signal=late)


async def asyncio_locks():
    await crossed(asyncio.Lock(), asyncio.Lock())


async def anyio_locks():
    await crossed(anyio.Lock(), anyio.Lock())


async def semaphores():
    await crossed(asyncio.Semaphore(1), asyncio.Semaphore(1))


async def take_by_hand(first, second):
    await first.acquire()
    try:
        await asyncio.sleep(0.1)
        await second.acquire()
        second.release()
    finally:
        first.release()


async def semaphores_taken_by_hand():
    await crossed(asyncio.Semaphore(1), asyncio.Semaphore(1), take_by_hand)


async def a_join_under_a_lock():
    async def child():
        async with lock:
            pass

    async def parent():
        async with lock:
            await asyncio.gather(child(), asyncio.Event().wait())

    lock = asyncio.Lock()
    spawn(parent())
    await asyncio.sleep(1)


async def threads(timeout=-1):
    a, b = threading.Lock(), threading.Lock()
    threading.Thread(target=take_on_thread, args=(a, b, timeout)).start()
    threading.Thread(target=take_on_thread, args=(b, a)).start()
    await asyncio.sleep(1)


async def a_task_and_its_job():
    def job():
        with lock:
            pass

    async def holder():
        with lock:
            await asyncio.to_thread(job)

    lock = threading.Lock()
    spawn(holder())
    await asyncio.sleep(1)


async def a_job_that_waits_for_its_own_pool():
    pool = ThreadPoolExecutor(1)
    pool.submit(lambda: pool.submit(int).result())
    await asyncio.sleep(1)


async def tasks_through_fences():
    async def relay(wait, then):
        await wait
        then.signal()

    gpu = Gpu(CARD)
    a, b = gpu.fence(), gpu.fence()
    spawn(relay(a, b)), spawn(relay(b, a))


async def a_task_and_a_submission():
    async def uploader():
        await draw
        uploaded.signal()

    gpu = Gpu(CARD)
    uploaded = gpu.fence()
    draw = gpu.graphics.submit(wait=uploaded)
    spawn(uploader())


async def a_task_and_a_thread_through_events():
    async def relay():
        await asyncio.to_thread(int)
        await a.wait()
        b.set()

    def other():
        b.wait()
        loop.call_soon_threadsafe(a.set)

    a, b, loop = asyncio.Event(), threading.Event(), asyncio.get_running_loop()
    spawn(relay())
    threading.Thread(target=other).start()
    await asyncio.sleep(1)


async def render(gpu):
    while True:
        await gpu.copy.submit()
        await asyncio.sleep(16 * ms)


async def behind_a_render_loop():
    spawn(render(Gpu(CARD)))
    await asyncio_locks()


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    "scenario",
    [
        *(submissions, submissions_that_wait_already, submissions_behind_other_work),
        *(asyncio_locks, anyio_locks, semaphores, a_join_under_a_lock, threads),
        *(a_task_and_its_job, a_job_that_waits_for_its_own_pool, tasks_through_fences),
        *(a_task_and_a_submission, a_task_and_a_thread_through_events, behind_a_render_loop),
        semaphores_taken_by_hand,
    ],
)
def test_a_cycle_that_is_left_is_a_hang(scenario, seed):
    run = gpasim.run(scenario, seed=seed, check=False)
    assert (type(run.error), run.error.limit, run.error.time) == (Hang, None, run.elapsed)
    assert "left a deadlock behind" in str(run.error)
    assert run.error.waiters[0].name == run.error.cycle[0]
    assert run.error.waiters[0].site.file == __file__


async def idle_workers():
    async def worker(mine, theirs):
        while True:
            await mine.wait()
            mine.clear()
            theirs.set()

    def gated(gate):
        while True:
            gate.acquire()

    a, b, gpu = asyncio.Event(), asyncio.Event(), Gpu(CARD)
    spawn(worker(a, b)), spawn(worker(b, a)), spawn(asyncio.Queue().get())
    threading.Thread(target=gated, args=[threading.Lock()]).start()
    gpu.graphics.submit(wait=gpu.fence())
    await asyncio.to_thread(int)
    await asyncio.sleep(1)


async def with_asyncios_timeout():
    await crossed(asyncio.Lock(), asyncio.Lock(), lambda *two: asyncio.wait_for(take(*two), 500))


async def with_anyios_timeout_behind_a_render_loop():
    async def bounded(*two):
        with anyio.fail_after(100):
            await take(*two)

    spawn(render(Gpu(CARD)))
    await crossed(anyio.Lock(), anyio.Lock(), bounded)


async def with_a_threads_timeout():
    await threads(timeout=5)


async def with_a_later_signal():
    async def signal():
        await asyncio.sleep(30)
        await asyncio.sleep(30)
        lit.signal()

    _, lit = await submissions()
    spawn(signal())


async def with_a_signal_in_a_tasks_clean_up():
    async def supervisor():
        with contextlib.ExitStack() as stack:
            stack.callback(lit.signal)
            await asyncio.Event().wait()

    _, lit = await submissions()
    spawn(supervisor())


async def cancelled_by_the_scenario():
    first, _ = await crossed(asyncio.Lock(), asyncio.Lock())
    first.cancel()


async def cancelled_later():
    first, _ = await crossed(asyncio.Lock(), asyncio.Lock())
    asyncio.get_running_loop().call_later(60, first.cancel)


async def with_a_holder_outside():
    async def outsider():
        async with slots:
            await asyncio.Event().wait()

    slots = asyncio.Semaphore(2)
    spawn(outsider())
    await crossed(asyncio.Lock(), slots)


async def with_a_holder_outside_that_took_it_by_hand():
    slots = asyncio.Semaphore(2)
    spawn(take_by_hand(slots, asyncio.Semaphore(0)))
    await crossed(asyncio.Lock(), slots)


async def stages_that_were_never_started():
    async def stage(number):
        await fence.at(number)
        fence.signal(number + 1)

    fence = Gpu(CARD).fence()
    spawn(stage(1)), spawn(stage(2))


async def with_a_second_signaller():
    gpu, lit = await submissions()
    gpu.copy.submit(wait=gpu.fence(), signal=lit)


async def with_a_wait_for_any():
    async def child():
        async with lock:
            pass

    async def parent():
        async with lock:
            both = [spawn(child()), spawn(asyncio.Event().wait())]
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)

    lock = asyncio.Lock()
    spawn(parent())
    await asyncio.sleep(1)


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    "scenario",
    [
        *(idle_workers, with_asyncios_timeout, with_anyios_timeout_behind_a_render_loop),
        *(with_a_threads_timeout, with_a_later_signal, with_a_signal_in_a_tasks_clean_up),
        *(cancelled_by_the_scenario, cancelled_later, with_a_holder_outside),
        *(with_a_second_signaller, with_a_wait_for_any, stages_that_were_never_started),
        with_a_holder_outside_that_took_it_by_hand,
    ],
)
def test_one_that_has_a_way_out_is_not(scenario, seed):
    assert gpasim.run(scenario, seed=seed, check=False).error is None


def test_with_no_cycle_nothing_runs_on():
    async def scenario():
        asyncio.get_running_loop().call_later(2, ran.append, True)
        await idle_workers()

    ran = []
    gpasim.run(scenario)
    assert not ran


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
def test_an_earlier_failure_stands_and_nothing_runs_on(kind):
    async def scenario():
        await asyncio_locks()
        asyncio.get_running_loop().call_later(1, ran.append, True)
        raise kind

    ran = []
    with pytest.raises(kind):
        gpasim.run(scenario)
    assert not ran


def test_a_search_finds_it():
    (failure,) = gpasim.stress(submissions, runs=3).failures
    assert set(failure.error.cycle) == {"submission 'lighting'", "submission 'shadows'"}
