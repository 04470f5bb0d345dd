"""A `SimLoop` that is used on its own raises each hazard, once."""

import asyncio
import contextlib

import anyio
import pytest

import gpasim
from gpasim import Dispatch, Gpu, HazardError, SimLoop, us
from tests.helpers import CARD, new_session


def on_a_runner(scenario):
    with asyncio.Runner(loop_factory=SimLoop) as runner:
        return runner.run(scenario())


def on_anyio(scenario):
    return anyio.run(scenario, backend_options={"loop_factory": SimLoop})


def by_hand(scenario):
    with contextlib.closing(SimLoop()) as loop:
        return loop.run_until_complete(scenario())


def writers(*, ordered=False):
    gpu = Gpu(CARD)
    buffer = gpu.buffer(size=64)

    def write():
        return gpu.command_list().add(Dispatch(duration=10 * us), writes=buffer)

    first = gpu.graphics.submit(write())
    return first, gpu.compute.submit(write(), wait=[first] * ordered)


async def races():
    await asyncio.gather(*writers())


async def leaves_work_that_would_race():
    gpu = Gpu(CARD)
    buffer = gpu.buffer(size=64)
    for queue in (gpu.graphics, gpu.compute):
        queue.submit(gpu.command_list().add(Dispatch(duration=10 * us)))
        queue.submit(gpu.command_list().add(Dispatch(duration=10 * us), writes=buffer))


async def deletes_an_active_session():
    new_session(Gpu(CARD)).delete()


async def is_right():
    writers(ordered=True)
    return 7


@pytest.mark.parametrize("run", [on_a_runner, on_anyio, by_hand])
@pytest.mark.parametrize(
    "scenario", [races, leaves_work_that_would_race, deletes_an_active_session]
)
def test_it_raises_what_a_run_does(run, scenario):
    with pytest.raises(HazardError) as raised:
        run(scenario)
    expected = gpasim.run(scenario, allow_hazards=True).hazards
    assert [each.name for each in raised.value.hazards] == [each.name for each in expected]
    assert raised.value.__context__ is None
    assert run(is_right) == 7


def test_a_later_error_is_its_cause_and_the_loop_can_go_on():
    async def scenario():
        await races()
        raise ValueError

    with contextlib.closing(SimLoop()) as loop:
        with pytest.raises(HazardError) as raised:
            loop.run_until_complete(scenario())
        assert isinstance(raised.value.__cause__, ValueError)
        assert loop.run_until_complete(is_right()) == 7
    assert loop.is_closed()
