"""`within` around code that blocks, and `always` over the host's own state."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import gpasim
from gpasim import ExpectationError, always, ms, now, within
from gpasim.checks.guards import DeadlineMissed


async def sleeps(seconds):
    time.sleep(seconds)


async def sleeps_and_yields(seconds):
    time.sleep(seconds)
    await asyncio.sleep(0)


async def blocks_for_a_job(seconds):
    ThreadPoolExecutor().submit(time.sleep, seconds).result()


async def awaits_a_job(seconds):
    await asyncio.to_thread(time.sleep, seconds)


async def awaits_anyios_job(seconds):
    await anyio.to_thread.run_sync(time.sleep, seconds)


async def awaits_a_task_that_blocks(seconds):
    await asyncio.create_task(sleeps(seconds))


async def blocks_when_cancelled(seconds):
    try:
        await asyncio.sleep(seconds / 1.5)
    finally:
        time.sleep(seconds / 3)


BLOCKS = [
    *(sleeps, sleeps_and_yields, blocks_for_a_job, awaits_a_job, awaits_anyios_job),
    *(awaits_a_task_that_blocks, blocks_when_cancelled),
]


@pytest.mark.parametrize("seed", [None, 2])
@pytest.mark.parametrize("block", BLOCKS)
def test_within_judges_code_that_blocks_and_leaves_no_cancellation_behind(block, seed):
    async def scenario():
        with within(1 * ms):
            await block(1 * ms)
        with pytest.raises(DeadlineMissed, match="the task still"), within(1 * ms):
            await block(2 * ms)
        await asyncio.sleep(1)
        return asyncio.current_task().cancelling()

    assert gpasim.run(scenario, seed=seed).value == 0


def test_within_works_on_a_thread():
    def job():
        with within(1 * ms):
            time.sleep(1 * ms)
        with within(1 * ms):
            threading.Event().wait(2 * ms)

    with pytest.raises(DeadlineMissed, match=r"the thread still waits for an event") as missed:
        gpasim.run(lambda: asyncio.to_thread(job))
    assert "threading.Event().wait(2 * ms)" in str(missed.value)


@pytest.mark.parametrize("timeout", [anyio.fail_after, asyncio.timeout])
def test_other_timeouts_around_code_that_blocks_do_as_on_a_real_loop(timeout):
    async def bounded(then):
        if timeout is asyncio.timeout:
            async with timeout(1 * ms):
                time.sleep(2 * ms)
                await then()
        else:
            with timeout(1 * ms):
                time.sleep(2 * ms)
                await then()

    async def scenario():
        await bounded(lambda: sleeps(0))
        with pytest.raises(TimeoutError):
            await bounded(lambda: asyncio.sleep(1))
        return now()

    assert gpasim.run(scenario).value == 4 * ms


async def across_a_sleep(state):
    await asyncio.sleep(1)
    state.clear()
    await asyncio.sleep(1)
    state.append(1)


async def across_a_yield(state):
    await asyncio.sleep(1)
    state.clear()
    await asyncio.sleep(0)
    state.append(1)


async def between_two_timers(state):
    asyncio.get_running_loop().call_later(1, state.clear)
    asyncio.get_running_loop().call_later(2, state.append, 1)
    await asyncio.sleep(3)


async def between_two_callbacks_of_one_turn(state):
    await asyncio.sleep(1)
    asyncio.get_running_loop().call_soon(state.clear)
    asyncio.get_running_loop().call_soon(state.append, 1)
    await asyncio.sleep(1)


async def before_a_hang(state):
    await asyncio.sleep(1)
    state.clear()
    await asyncio.Event().wait()


async def as_the_block_ends(state):
    await asyncio.sleep(1)
    state.clear()


@pytest.mark.parametrize(
    "break_it",
    [
        *(across_a_sleep, across_a_yield, between_two_timers),
        *(between_two_callbacks_of_one_turn, before_a_hang, as_the_block_ends),
    ],
)
def test_always_is_checked_whenever_anything_has_run(break_it):
    async def scenario():
        state = [1]
        with always(lambda: bool(state)):
            await break_it(state)

    run = gpasim.run(scenario, check=False)
    assert (type(run.error), run.elapsed) == (ExpectationError, 1)
    assert "false at 1 s" in str(run.error)


def test_always_sees_the_step_that_made_it_but_not_the_inside_of_a_step():
    async def scenario(pause):
        state = [1]
        always(lambda: bool(state))
        state.clear()
        if pause:
            await asyncio.sleep(1)
        state.append(1)
        await asyncio.sleep(1)

    assert gpasim.run(lambda: scenario(False)).elapsed == 1
    with pytest.raises(ExpectationError, match="false at 0 ns"):
        gpasim.run(lambda: scenario(True))
