import asyncio
import gc
import random

import anyio
import pytest

import gpasim
from gpasim import now, us
from gpasim.compat.handles import TimerHandle
from tests.helpers import simulated

CROWD = 3000


@pytest.mark.parametrize("spread", [1, 50, 10**4, 10**9])
@simulated
async def test_a_crowd_of_timers_fires_by_deadline_and_then_in_the_order_of_setting(spread):
    loop, draw = asyncio.get_running_loop(), random.Random(spread).randrange
    handles, expected, fired = [], {}, []

    def set_one():
        number, micros = len(handles), 1 + draw(spread if draw(20) else 3)
        expected[number] = loop.ticks + 1000 * micros
        handles.append(loop.call_later(micros * us, fire, number))
        if not draw(3) and expected.get(victim := draw(len(handles)), 0) > loop.ticks:
            handles[victim].cancel()
            del expected[victim]

    def fire(number):
        fired.append((loop.ticks, number))
        for _ in range(draw(3) if len(handles) < 12 * CROWD else 0):
            set_one()

    for _ in range(5 * CROWD):
        set_one()
    while len(fired) < len(expected):
        await asyncio.sleep(spread * us)
    assert fired == sorted((ticks, number) for number, ticks in expected.items())


def set_crowd(after):
    loop = asyncio.get_running_loop()
    return [loop.call_later(after + index * us, int) for index in range(CROWD)]


@simulated
async def test_cancelled_timers_do_not_pile_up_behind_a_crowd():
    loop = asyncio.get_running_loop()
    set_crowd(after=1)
    for index in range(30 * CROWD):
        loop.call_later(2 + index * us, pytest.fail).cancel()
    gc.collect()
    assert sum(type(thing) is TimerHandle for thing in gc.get_objects()) < 5 * CROWD


def test_a_cancelled_crowd_does_not_move_the_clock():
    async def scenario():
        for timer in set_crowd(after=1):
            timer.cancel()
        await asyncio.Event().wait()

    with pytest.raises(gpasim.Hang) as hang:
        gpasim.run(scenario)
    assert hang.value.time == 0


@simulated
async def test_a_scope_that_keeps_cancelling_finds_the_next_timer_in_a_crowd():
    async def slow_to_end():
        try:
            await asyncio.Event().wait()
        finally:
            timer = asyncio.ensure_future(asyncio.sleep(0.5))
            set_crowd(after=1)
            await timer

    with anyio.move_on_after(1):
        async with asyncio.TaskGroup() as group:
            group.create_task(slow_to_end())
    assert now() == 1.5
