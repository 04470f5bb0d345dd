"""Sleeps, clocks and all of `threading` and `queue` go by simulated time."""

import asyncio
import logging
import queue
import subprocess
import sys
import threading
import time
from threading import Lock
from time import perf_counter, sleep

import pytest

import gpasim
from gpasim import Gpu, always, ms, now, us
from tests.helpers import CARD, simulated, work_list

OLDER = {
    "lock": threading.Lock(),
    "reentrant": threading.RLock(),
    "condition": threading.Condition(),
    "semaphore": threading.Semaphore(),
}
NEW = {
    "lock": Lock,
    "reentrant": threading.RLock,
    "condition": threading.Condition,
    "semaphore": threading.BoundedSemaphore,
}
OLDER_CONDITION = threading.Condition()
OLDER_QUEUE = queue.SimpleQueue()
real_clock = time.monotonic


def started(function, *args, name=None):
    thread = threading.Thread(target=function, args=args, name=name)
    thread.start()
    return thread


def join_all(*threads):
    for thread in threads:
        thread.join()


@simulated
async def test_every_clock_follows_the_simulated_one():
    clocks = time.monotonic, time.perf_counter, time.time, perf_counter
    exact = time.monotonic_ns, time.perf_counter_ns, time.time_ns
    before = [clock() for clock in (*clocks, *exact)]
    sleep(1000)
    await asyncio.to_thread(time.sleep, 24)
    after = [clock() for clock in (*clocks, *exact)]
    assert [b - a for a, b in zip(before, after, strict=True)] == [1024] * 4 + [1024 * 10**9] * 3


def test_other_threads_and_subprocesses_keep_the_real_clock():
    go, read = threading.Event(), queue.Queue()

    async def scenario():
        time.sleep(1e9)
        subprocess.run([sys.executable, "-c", "pass"], timeout=60, check=True)
        go.set()
        return read.get()

    outside = started(lambda: go.wait() and read.put(time.monotonic()))
    run = gpasim.run(scenario)
    outside.join()
    assert (run.elapsed, abs(run.value - real_clock()) < 600) == (1e9, True)


def test_a_mocked_clock_is_left_alone(monkeypatch):
    async def scenario():
        return time.time()

    monkeypatch.setattr(time, "time", lambda: 5)
    assert gpasim.run(scenario).value == 5


@simulated
async def test_a_sleep_in_a_task_blocks_the_loop_while_the_gpu_goes_on():
    async def other():
        await asyncio.sleep(1 * ms)
        return now()

    gpu, task = Gpu(CARD), asyncio.create_task(other())
    await asyncio.sleep(0)
    first, second = (gpu.graphics.submit(work_list(gpu, 2000)) for _ in range(2))
    time.sleep(3 * ms)
    assert (first.done(), second.done(), task.done()) == (True, False, False)
    assert await task == 3 * ms
    await second
    assert now() == 4 * ms


@simulated
async def test_after_a_block_callbacks_go_before_timers_that_fell_due():
    loop, order = asyncio.get_running_loop(), []
    loop.call_later(1, order.append, "timer")
    loop.call_soon(order.append, "soon")
    started(lambda: (time.sleep(2), loop.call_soon_threadsafe(order.append, "thread"))).join()
    await asyncio.sleep(1)
    assert order == ["soon", "thread", "timer"]


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
@pytest.mark.parametrize("kind", OLDER)
@pytest.mark.parametrize("age", ["older", "new"])
def test_a_lock_lets_one_in_at_a_time(age, kind, seed):
    def with_block(lock):
        with lock:
            time.sleep(1)

    def by_hand(lock):
        lock.acquire()
        time.sleep(1)
        lock.release()

    async def scenario():
        lock = OLDER[kind] if age == "older" else NEW[kind]()
        threads = [started(hold, lock) for hold in (with_block, by_hand, with_block)]
        by_hand(lock)
        join_all(*threads)

    assert gpasim.run(scenario, seed=seed).elapsed == 4


def test_a_condition_from_before_the_run_gives_up_its_lock_and_takes_it_back():
    async def scenario():
        def consume():
            with OLDER_CONDITION, OLDER_CONDITION:
                OLDER_CONDITION.wait_for(lambda: items)
                items.pop()

        items = []
        consumers = [started(consume) for _ in range(2)]
        for _ in consumers:
            with OLDER_CONDITION:
                items.append(None)
                OLDER_CONDITION.notify()
                time.sleep(1)
        join_all(*consumers)
        assert (items, now()) == ([], 2)

    gpasim.stress(scenario, runs=30, timing=False).check()


def test_the_lock_of_a_logging_handler_can_be_contended():
    class Slow(logging.Handler):
        def emit(self, record):
            time.sleep(1)

    async def scenario():
        join_all(*[started(log.error, "text") for _ in range(3)])

    log = logging.Logger("slow")
    log.addHandler(Slow())
    assert gpasim.run(scenario).elapsed == 3


def held():
    lock = threading.Lock()
    lock.acquire()
    return lock


def in_condition(seconds):
    with (condition := threading.Condition()):
        return condition.wait_for(bool, seconds)


def full(seconds):
    (items := queue.Queue(1)).put(None)
    items.put(None, timeout=seconds)


@pytest.mark.parametrize(
    ("wait", "error"),
    [
        (lambda seconds: held().acquire(timeout=seconds), None),
        (lambda seconds: threading.Event().wait(seconds), None),
        (lambda seconds: threading.Semaphore(0).acquire(timeout=seconds), None),
        (lambda seconds: started(time.sleep, 1e6).join(seconds), None),
        (in_condition, None),
        (lambda seconds: threading.Barrier(2).wait(seconds), threading.BrokenBarrierError),
        (lambda seconds: queue.Queue().get(timeout=seconds), queue.Empty),
        (lambda seconds: queue.SimpleQueue().get(timeout=seconds), queue.Empty),
        (full, queue.Full),
    ],
)
@simulated
async def test_a_timeout_is_exact(wait, error):
    loop = asyncio.get_running_loop()
    for seconds in (0.1, 0.007, 1 / 3, 61.7, 0):
        start = loop.ticks
        if error is None:
            assert not wait(seconds)
        else:
            with pytest.raises(error):
                await asyncio.to_thread(wait, seconds)
        assert loop.ticks - start == round(seconds * 1e9)


@simulated
async def test_bad_arguments_are_refused_as_python_does():
    for call in (
        lambda: time.sleep(-1),
        lambda: held().acquire(False, 1),
        lambda: held().acquire(timeout=-2),
        lambda: OLDER_QUEUE.get(timeout=-1),
    ):
        with pytest.raises(ValueError, match=r"negative|positive|non-blocking"):
            call()
    with pytest.raises(RuntimeError, match="once"):
        started(int).start()


@pytest.mark.parametrize("make", [queue.Queue, lambda: queue.Queue(1), lambda: OLDER_QUEUE])
def test_a_pipeline_of_threads_is_right_on_every_schedule(make):
    async def scenario():
        items, got, together = make(), [], threading.Barrier(3)

        def produce():
            together.wait()
            for item in [*range(4), None]:
                items.put(item)

        def consume():
            together.wait()
            got.extend(iter(items.get, None))

        threads = started(produce), started(consume), threading.Timer(5, together.wait)
        threads[2].start()
        await asyncio.to_thread(join_all, *threads)
        assert (got, now() >= 5) == ([0, 1, 2, 3], True)

    gpasim.stress(scenario, runs=40, faults=gpasim.faults.timing()).check()


@pytest.mark.parametrize(
    "poll",
    [
        lambda event, thread, job: event.is_set(),
        lambda event, thread, job: event.wait(0) or time.sleep(0),
        lambda event, thread, job: not thread.is_alive(),
        lambda event, thread, job: job.done(),
        lambda event, thread, job: time.perf_counter() >= 2 * ms,
    ],
)
@pytest.mark.parametrize("on_loop", [True, False])
@simulated
async def test_time_passes_for_a_thread_that_spins(poll, on_loop):
    gpu, event = Gpu(CARD), threading.Event()
    job = gpu.graphics.submit(work_list(gpu, 2000))
    thread = started(lambda: (time.sleep(2 * ms), event.set()))
    started(time.sleep, 1)

    def spin():
        while not poll(event, thread, job):
            pass

    spin() if on_loop else await asyncio.to_thread(spin)
    assert 2 * ms <= now() <= 2 * ms + 100 * us


@simulated
async def test_ordinary_work_takes_no_time():
    def count():
        for _ in range(20_000):
            with lock:
                pass

    lock = threading.Lock()
    await asyncio.to_thread(count)
    assert now() == 0


def test_a_thread_keeps_its_turn_inside_an_invariant():
    async def scenario():
        def check():
            inside.append(None)
            with lock:
                alone = len(inside) == 1 and gpu.graphics.state is not None
            inside.pop()
            return alone

        gpu, lock, inside = Gpu(CARD), threading.Lock(), []
        always(check)
        join_all(*[started(lambda: gpu.graphics.submit(work_list(gpu, 1))) for _ in range(3)])

    gpasim.stress(scenario, runs=30).check()


def test_locks_are_as_before_once_the_run_is_over():
    async def scenario():
        return threading.Condition(), time.monotonic

    lock_type = type(Lock())
    before = dict(vars(lock_type)), dict(vars(threading.Condition)), dict(vars(time))
    condition, clock = gpasim.run(scenario).value
    assert (vars(lock_type), vars(threading.Condition), vars(time)) == before
    with condition:
        assert not condition.wait(0.001)
    assert abs(clock() - real_clock()) < 600
