"""A deadline that only default lateness makes a run miss is no failure, and hides none."""

import asyncio
import functools
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import gpasim
from gpasim import (
    GpaTimeout,
    Gpu,
    Hang,
    Limits,
    SubmissionState,
    UsageError,
    expect,
    faults,
    ms,
    stress,
    within,
)
from tests.helpers import CARD, work_list


async def with_timeout(sent):
    await sent.wait(timeout=5 * ms)


async def in_within(sent):
    with within(5 * ms):
        await sent


async def in_wait_for(sent):
    await asyncio.wait_for(sent.wait(), 5 * ms)


async def in_asyncio_timeout(sent):
    async with asyncio.timeout(5 * ms):
        await sent


async def in_fail_after(sent):
    with anyio.fail_after(5 * ms):
        await sent


async def in_a_task_group(sent):
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(with_timeout(sent))
        tasks.create_task(in_within(sent))


async def on_a_thread(sent):
    waiting = asyncio.run_coroutine_threadsafe(sent.wait(), asyncio.get_running_loop())
    await asyncio.to_thread(lambda: waiting.result(5 * ms))


async def by_hand(sent):
    end = time.monotonic() + 5 * ms
    while not sent.done():
        if time.monotonic() > end:
            raise TimeoutError
        await asyncio.sleep(1 * ms)


async def from_a_queue(sent):
    items = queue.Queue()
    threading.Timer(1 * ms, items.put, [1]).start()
    items.get(timeout=5 * ms)
    await sent


async def expecting_a_time(sent):
    start = gpasim.now()
    await sent
    expect(sent).entered(SubmissionState.COMPLETE, by=start + 5 * ms)


async def expecting_a_span(sent):
    await sent
    expect(sent).spent(SubmissionState.QUEUED, at_most=1 * ms)


TIMEOUTS = [with_timeout, in_within, in_wait_for, in_asyncio_timeout, in_fail_after, on_a_thread]
DEADLINES = [*TIMEOUTS, in_a_task_group, by_hand, from_a_queue, expecting_a_time, expecting_a_span]


async def frames(wait, count=3):
    gpu = Gpu(CARD)
    for _ in range(count):
        await wait(gpu.graphics.submit(work_list(gpu, 1000)))
    return gpu


@pytest.mark.parametrize("wait", DEADLINES)
def test_it_is_no_failure_and_uses_up_no_run_and_is_counted(wait):
    report = stress(functools.partial(frames, wait), runs=40)
    assert (report.verdict, report.runs) == ("passed", 40)
    assert report.to_json()["missed_deadlines"] == report.missed_deadlines > 1
    assert f"{report.missed_deadlines} more runs missed a deadline" in str(report)


@pytest.mark.parametrize("wait", DEADLINES)
def test_it_is_one_under_timing_that_was_asked_for(wait):
    assert stress(functools.partial(frames, wait), runs=40, faults=faults.timing()).failed


def test_it_is_one_if_a_fault_would_break_it_with_nothing_else_late():
    stall = faults.QueueStall(9 * ms)
    (failure,) = stress(functools.partial(frames, with_timeout), runs=60, faults=stall).failures
    assert (type(failure.error), failure.departures) == (GpaTimeout, 1)
    assert "stalled for 9 ms" in failure.story


def test_an_expectation_about_order_is_no_deadline():
    async def scenario():
        gpu = Gpu(CARD)
        upload = gpu.copy.submit()
        await asyncio.sleep(1 * ms)
        await (draw := gpu.graphics.submit(work_list(gpu, 10)))
        await upload
        expect(draw).ran_after(upload)

    assert stress(scenario, runs=10).failed


def test_a_longer_sleep_never_beats_a_timeout():
    async def scenario():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.sleep(2 * ms), 1 * ms)
        with anyio.move_on_after(1 * ms) as scope:
            await anyio.sleep(2 * ms)
        assert scope.cancelled_caught

    stress(scenario, runs=100).check()


def test_a_bug_in_a_handler_is_found():
    async def scenario():
        gpu = Gpu(CARD)
        commands = work_list(gpu, 1000)
        try:
            await gpu.graphics.submit(commands).wait(timeout=0.5)
        except GpaTimeout:
            commands.reset()

    (failure,) = stress(scenario, runs=20).failures
    assert type(failure.error) is UsageError


async def late_collector():
    async def collect():
        await asyncio.sleep(9 * ms)
        assert frame == 1

    frame, collector = 1, asyncio.create_task(collect())
    await asyncio.sleep(16 * ms)
    frame = 2
    await collector


async def behind_many():
    await frames(with_timeout, 40)
    await late_collector()


async def inside_one():
    with within(22 * ms):
        await late_collector()


async def behind_one_that_the_lazy_gpu_misses():
    gpu = Gpu(CARD)
    upload = gpu.graphics.submit(work_list(gpu, 9000))
    await asyncio.sleep(10 * ms)
    await upload.wait(timeout=5 * ms)
    gpu.graphics.submit(scene := work_list(gpu, 1000))
    await asyncio.sleep(1.5)
    scene.reset()


@pytest.mark.parametrize(
    ("scenario", "runs"),
    [(behind_many, 100), (inside_one, 100), (behind_one_that_the_lazy_gpu_misses, 2)],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_bug_behind_a_deadline_or_inside_one_is_found(scenario, runs, seed):
    (failure,) = stress(scenario, runs=runs, seed=seed, max_failures=1).failures
    assert not isinstance(failure.error, TimeoutError)


@pytest.mark.parametrize("wait", TIMEOUTS)
def test_a_timeout_that_ends_an_endless_wait_is_a_failure(wait):
    async def scenario():
        gpu = Gpu(CARD)
        upload, loaded = gpu.copy.submit(), gpu.fence()
        await asyncio.sleep(1 * ms)
        if upload.done():
            loaded.signal()
        await wait(gpu.graphics.submit(work_list(gpu, 10), wait=loaded))

    (failure,) = stress(scenario, runs=60).failures
    assert isinstance(failure.error, TimeoutError)
    assert "would never have ended" in failure.story


def test_so_it_is_behind_a_render_loop_and_when_pytest_tries_it_first(pytester):
    pytester.makepyfile("""
        import asyncio, pytest

        @pytest.mark.gpasim(runs=10, max_failures=1)
        async def test_it(gpu):
            async def render():
                while True:
                    await gpu.graphics.submit()
                    await asyncio.sleep(0.016)

            upload, loaded = gpu.copy.submit(), asyncio.Event()
            await asyncio.sleep(0.001)
            if upload.done():
                loaded.set()
            asyncio.create_task(render())
            await asyncio.wait_for(loaded.wait(), 5)
    """)
    for line in ("Failed like this in *", "The last failure was tried first, and it still fails."):
        pytester.runpytest_subprocess().stdout.fnmatch_lines([line, "*never have ended*"])


@pytest.mark.parametrize("limits", [Limits(time=0.1), Limits(steps=100), Limits(polls=50)])
def test_a_limit_that_only_lateness_passes_is_a_deadline_but_an_endless_run_is_a_hang(limits):
    async def scenario(fixed):
        gpu = Gpu(CARD)
        upload = gpu.copy.submit()
        await asyncio.sleep(1 * ms)
        has_seen = upload.done()
        while not (has_seen or (fixed and upload.done())):
            await asyncio.sleep(1 * ms)

    report = stress(functools.partial(scenario, True), runs=60, limits=limits)
    assert (report.verdict, report.missed_deadlines > 0) == ("passed", True)
    (failure,) = stress(functools.partial(scenario, False), runs=60, limits=limits).failures
    assert type(failure.error) is Hang


def test_the_report_is_the_same_however_the_runs_are_split():
    scenario = functools.partial(frames, with_timeout)
    with ThreadPoolExecutor(3) as pool:
        split = stress(scenario, runs=80, executor=pool)
    assert split.to_json() == stress(scenario, runs=80).to_json()
