import asyncio
import contextlib
import itertools
import sys

import anyio
import pytest

import gpasim
from gpasim import InputError

FACTORIES = [None, asyncio.eager_task_factory] if sys.version_info >= (3, 12) else [None]


def tied_timers(count):
    async def scenario():
        order = []

        async def sleeper(number):
            await asyncio.sleep(1)
            order.append(number)

        await asyncio.gather(*map(sleeper, range(count)))
        return tuple(order)

    return scenario


def test_without_a_seed_ties_go_first_in_first_out():
    assert gpasim.run(tied_timers(40)).value == tuple(range(40))


def test_seeds_reach_every_order_of_a_tie():
    orders = {gpasim.run(tied_timers(3), seed=seed).value for seed in range(60)}
    assert orders == set(itertools.permutations(range(3)))


def test_a_seed_repeats_and_loses_no_timer_in_a_crowd():
    first, again, other = (gpasim.run(tied_timers(100), seed=seed) for seed in (5, 5, -5))
    assert (first.value, first.digest) == (again.value, again.digest)
    assert first.value != other.value
    assert first.digest != other.digest
    assert sorted(first.value) == list(range(100))


@pytest.mark.parametrize("seed", range(10))
def test_a_seed_changes_no_order_that_asyncio_promises(seed):
    async def scenario():
        loop, order = asyncio.get_running_loop(), []
        for number in range(5):
            loop.call_later(5 - number, order.append, 10 - number)
            loop.call_soon(order.append, number)
        await asyncio.sleep(6)
        return order

    assert gpasim.run(scenario, seed=seed).value == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10]


@pytest.mark.parametrize("seed", ["7", 1.5, True])
def test_a_seed_must_be_a_whole_number(seed):
    with pytest.raises(InputError, match="seed"):
        gpasim.run(tied_timers(1), seed=seed)


async def anyio_cancels(child):
    async with anyio.create_task_group() as tasks:
        for number in range(12):
            tasks.start_soon(child, number)
        await anyio.sleep(1)
        tasks.cancel_scope.cancel()


async def asyncio_cancels(child):
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(1), asyncio.TaskGroup() as tasks:
            for number in range(12):
                tasks.create_task(child(number))


async def the_user_cancels_a_set(child):
    _, pending = await asyncio.wait([asyncio.create_task(child(n)) for n in range(12)], timeout=1)
    for task in pending:
        task.cancel()
    await asyncio.wait(pending)


@pytest.mark.parametrize("factory", FACTORIES)
@pytest.mark.parametrize("cancel", [anyio_cancels, asyncio_cancels, the_user_cancels_a_set])
def test_tasks_that_a_library_keeps_in_a_set_are_cancelled_in_one_order(cancel, factory):
    async def scenario():
        order = []

        async def child(number):
            try:
                with anyio.CancelScope():
                    await anyio.sleep_forever()
            finally:
                order.append(number)

        asyncio.get_running_loop().set_task_factory(factory)
        await cancel(child)
        return tuple(order)

    runs = [gpasim.run(scenario) for _ in range(8)]  # all alive, so each has other addresses
    assert {run.value for run in runs} == {tuple(range(12))}
    assert len({run.digest for run in runs}) == 1


def test_a_set_of_submissions_has_one_order():
    async def scenario():
        queue = gpasim.Gpu("RX 6800 XT").graphics
        return tuple(each.name for each in {queue.submit() for _ in range(20)})

    runs = [gpasim.run(scenario) for _ in range(5)]
    assert len({run.value for run in runs}) == 1
