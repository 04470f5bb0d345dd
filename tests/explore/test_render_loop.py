"""One task waits for ever while another draws frames for ever."""

import asyncio
import functools
import logging
import signal

import anyio
import pytest

import gpasim
from gpasim import Gpu, Hang, Limits, ms
from gpasim.checks import runaway
from gpasim.explore import time_limit
from gpasim.runner import long_runs
from tests.helpers import CARD, work_list


async def render(gpu, frames=None):
    commands, drawn = work_list(gpu, 4000), 0
    while drawn != frames:
        await gpu.graphics.submit(commands)
        await asyncio.sleep(12 * ms)
        drawn += 1


async def loader(wait):
    await wait()


async def race(wait=lambda fence: fence.wait(), *, always=False):
    """The fence is signalled only if the upload gets through the driver quickly."""
    gpu = Gpu(CARD)
    fence = gpu.fence(name="loaded")
    await gpu.copy.submit()
    if gpasim.now() < 15e-6 and not always:
        fence.signal()
    asyncio.create_task(render(gpu))
    await asyncio.create_task(loader(functools.partial(wait, fence)))


stuck = functools.partial(race, always=True)


@pytest.fixture
def sooner(monkeypatch):
    monkeypatch.setattr(runaway, "_FEWEST_STEPS", 600)
    monkeypatch.setattr(runaway, "_SHORTEST", 10**9)


def test_a_search_finds_it_shrinks_it_and_its_string_repeats_it():
    (failure,) = gpasim.stress(race, runs=3).failures
    assert (failure.departures, failure.error.limit) == (1, "steps")
    assert 60 <= failure.error.time < 200
    assert str(failure.error).splitlines()[1].startswith("Waiting longest: task 'loader' (")
    assert failure.error.waiters[0].reason.startswith("waits for fence 'loaded', which nothing")
    assert str(gpasim.run(race, replay=failure.replay, check=False).error) == str(failure.error)


async def on_an_event(fence):
    if not fence.value:
        await asyncio.Event().wait()


@pytest.mark.parametrize("workers", [None, 2])
def test_a_wait_of_asyncios_own_counts_too(workers):
    report = gpasim.stress(functools.partial(race, on_an_event), runs=2, workers=workers)
    assert report.failures[0].error.waiters[0].reason == "waits for an event that nothing has set"


async def with_timeout(fence):
    with pytest.raises(TimeoutError) if not fence.value else anyio.CancelScope():
        await fence.wait(timeout=20)


async def in_a_scope(fence):
    with anyio.move_on_after(20):
        await asyncio.gather(fence.wait())


async def for_a_long_job(fence):
    if not fence.value:
        await asyncio.create_task(render(Gpu(CARD), 600))


@pytest.mark.parametrize("wait", [with_timeout, in_a_scope, for_a_long_job])
@pytest.mark.usefixtures("sooner")
def test_a_long_wait_that_will_end_is_no_hang(wait):
    report = gpasim.stress(functools.partial(race, wait), runs=4)
    assert (report.failures, report.orders > 1) == ((), True)


@pytest.mark.usefixtures("sooner")
def test_a_wait_for_a_lock_that_a_render_loop_holds_is_a_hang():
    async def for_the_lock(fence):
        async def hold():
            async with lock:
                await render(Gpu(CARD))

        lock = asyncio.Lock()
        if not fence.value:
            asyncio.create_task(hold())
            await asyncio.sleep(0)
            await lock.acquire()

    (failure,) = gpasim.stress(functools.partial(race, for_the_lock), runs=4).failures
    assert failure.error.waiters[0].reason == "waits for a lock held by task 'hold'"


@pytest.mark.usefixtures("sooner")
def test_limits_lift_it():
    async def late(fence):
        async def signal_late():
            while True:
                await asyncio.sleep(0.1)
                if gpasim.now() > 20:
                    fence.signal()

        asyncio.create_task(signal_late())
        await fence

    scenario = functools.partial(race, late)
    (failure,) = gpasim.stress(scenario, runs=4).failures
    for limits in (Limits(steps=10**8), Limits(time=30)):
        assert gpasim.stress(scenario, runs=4, limits=limits).failures == ()
        assert gpasim.run(scenario, replay=failure.replay, limits=limits).elapsed > 20


@pytest.mark.parametrize("workers", [None, 1])
def test_the_time_limit_cuts_the_plain_run_short(workers):
    report = gpasim.stress(stuck, runs=5, time_limit=0.1, workers=workers)
    assert (report.runs, report.failures, report.stopped) == (0, (), "time limit")
    assert "The plain run was cut short at " in str(report)
    assert "task 'loader' waits for fence 'loaded'" in str(report)
    with pytest.raises(gpasim.UsageError, match="no run finished"):
        report.check()


def test_the_time_limit_cuts_a_later_run_short(monkeypatch):
    monkeypatch.setattr(time_limit, "_LEAST_SECONDS", 0.01)
    report = gpasim.stress(race, runs=50, time_limit=1.5, limits=Limits(steps=10**9))
    assert (report.failures, report.stopped) == ((), "time limit")
    assert f"Run {report.runs} was cut short" in str(report)


def test_a_long_run_warns_now_and_then_and_a_limit_leads_with_the_same(monkeypatch, caplog):
    clock = iter(range(10**6))
    monkeypatch.setattr(long_runs, "monotonic", lambda: next(clock))
    with caplog.at_level(logging.WARNING), pytest.raises(Hang) as hang:
        gpasim.run(stuck, limits=Limits(steps=64 * 20))
    assert [message.split(",")[0][-4:].strip() for message in caplog.messages] == [
        "4 s",
        "8 s",
        "16 s",
    ]
    assert "task 'loader' waits for fence 'loaded'" in caplog.messages[0]
    assert str(hang.value).splitlines()[1].startswith("Waiting longest: task 'loader' (")


def test_ctrl_c_leads_with_the_same():
    async def scenario():
        asyncio.get_running_loop().call_later(5, signal.default_int_handler, signal.SIGINT, None)
        await stuck()

    with pytest.raises(KeyboardInterrupt) as interrupt:
        gpasim.run(scenario)
    (note,) = interrupt.value.__notes__
    assert note.startswith("Interrupted at 5 s. Waiting longest: task 'loader' (5 s or more)")
    assert note in str(gpasim.stress(scenario, runs=1))
