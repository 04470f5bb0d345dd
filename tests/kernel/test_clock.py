import asyncio
import math

import pytest
from hypothesis import example, given, strategies as st

import gpasim
from gpasim import InputError, SimLoop, UsageError, ms, now, ns, us
from gpasim.kernel.loop import kernel_of
from gpasim.kernel.units import format_ticks
from tests.helpers import simulated

MONTH = 30 * 24 * 3600


@simulated
async def test_an_hour_passes_in_one_step():
    await asyncio.sleep(3600)
    assert now() == 3600
    assert asyncio.get_running_loop().steps == 1


@simulated
async def test_the_clock_does_not_drift():
    for _ in range(1000):
        await asyncio.sleep(1 * ms)
    assert now() == asyncio.get_running_loop().time() == 1.0


@pytest.mark.parametrize("age", [MONTH, 12 * MONTH])
@simulated
async def test_a_microsecond_is_still_a_microsecond_late_in_a_run(age):
    loop = asyncio.get_running_loop()
    await asyncio.sleep(age)
    for _ in range(1000):
        before = loop.time()
        await asyncio.sleep(1 * us)
        assert loop.time() > before
    assert loop.ticks == age * 10**9 + 1_000_000


@given(start=st.floats(0, 1e8), delay=st.floats(0, 1e3))
@example(start=0.2, delay=0.1)
@example(start=MONTH, delay=1e-10)
@example(start=1.0, delay=0.4e-9)
def test_a_callback_never_sees_a_time_before_its_own(start, delay):
    async def scenario():
        loop = asyncio.get_running_loop()
        await asyncio.sleep(start)
        when, seen = loop.time() + delay, loop.create_future()
        loop.call_at(when, lambda: seen.set_result(loop.time()))
        assert when <= await seen <= when + max(1 * ns, 2 * math.ulp(when))

    gpasim.run(scenario)


@pytest.mark.parametrize("start", [0, 0.1, MONTH])
@simulated
async def test_sleeping_the_rest_of_a_deadline_ends(start):
    loop = asyncio.get_running_loop()
    await asyncio.sleep(start)
    deadline, sleeps = loop.time() + 0.2 + 0.3e-9, 0
    while (left := deadline - loop.time()) > 0:
        await asyncio.sleep(left)
        sleeps += 1
    assert sleeps <= 2


@simulated
async def test_a_due_timer_runs_after_what_is_ready_and_without_time_passing():
    loop, order = asyncio.get_running_loop(), []
    loop.call_later(0, order.append, "timer")
    loop.call_at(-5, order.append, "past")
    loop.call_soon(order.append, "soon")
    while len(order) < 3:
        await asyncio.sleep(0)
    assert (order, now()) == (["soon", "past", "timer"], 0)


def test_cancelled_timers_neither_move_the_clock_nor_pile_up():
    async def scenario():
        loop = asyncio.get_running_loop()
        kept = asyncio.create_task(asyncio.sleep(0.5))
        for index in range(10_000):
            loop.call_later(1 + index, pytest.fail).cancel()
        assert len(kernel_of(loop)._keys) < 600
        await kept
        await loop.create_future()

    with pytest.raises(gpasim.Hang) as hang:
        gpasim.run(scenario)
    assert hang.value.time == 0.5


@simulated
async def test_handles_answer_as_asyncios_do():
    loop = asyncio.get_running_loop()
    soon, later = loop.call_soon(pytest.fail), loop.call_later(2, pytest.fail)
    assert (later.when(), later.cancelled()) == (2, False)
    assert later < loop.call_later(3, int)
    soon.cancel()
    later.cancel()
    assert soon.cancelled()
    assert later.cancelled()
    await asyncio.sleep(5)


@pytest.mark.parametrize("call", ["call_later", "call_at"])
@simulated
async def test_a_nan_time_is_refused(call):
    with pytest.raises(InputError, match="NaN"):
        getattr(asyncio.get_running_loop(), call)(math.nan, print)


def test_now_needs_a_simulation():
    with pytest.raises(UsageError, match=r"gpasim\.run"):
        now()


def test_the_loop_works_as_a_loop_factory():
    with asyncio.Runner(loop_factory=SimLoop) as runner:
        runner.run(asyncio.sleep(60))
        runner.run(asyncio.sleep(60))
        assert runner.get_loop().time() == 120


def test_run_forever_stops_and_resumes():
    loop = SimLoop()
    loop.call_later(1, loop.stop)
    loop.call_later(2, loop.stop)
    loop.run_forever()
    assert loop.time() == 1
    loop.run_forever()
    assert loop.time() == 2
    loop.close()
    with pytest.raises(RuntimeError, match="closed"):
        loop.call_later(1, print)


@pytest.mark.parametrize(
    ("ticks", "text"),
    [
        (0, "0 ns"),
        (999, "999 ns"),
        (250_000, "250 us"),
        (1_000_001, "1.000001 ms"),
        (10**13, "10,000 s"),
    ],
)
def test_times_print_exactly(ticks, text):
    assert format_ticks(ticks) == text
