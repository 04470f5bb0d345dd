"""A queue's task as others see it: its turns, its errors, its context and its lines."""

import asyncio
import contextvars
import copy
import enum
import pickle

import pytest

import gpasim
from gpasim import Copy, Dispatch, Draw, Gpu, InputError, UsageError, now, us
from gpasim._faces import impl_of
from tests.helpers import CARD, simulated, work_list


@pytest.mark.parametrize("spins", [3, 10, 128])
def test_a_step_of_a_queue_counts_as_a_turn(spins):
    async def scenario(yields):
        gpu = Gpu(CARD)
        gpu.graphics.submit(work_list(gpu, 10))
        gpu.graphics.submit(work_list(gpu, 10), signal=(done := gpu.fence()))
        gpu.graphics.submit(work_list(gpu, 10))
        await done
        for _ in range(yields):
            await asyncio.sleep(0)
        await gpu.graphics

    limits = gpasim.Limits(spins=spins)
    gpasim.run(lambda: scenario(spins - 2), limits=limits)  # the queue's turn, and the wake-up
    with pytest.raises(gpasim.Hang, match="iterations of the loop"):
        gpasim.run(lambda: scenario(spins - 1), limits=limits)


def test_an_error_between_two_commands_ends_the_run_at_that_time():
    async def scenario():
        gpu = Gpu(CARD)
        commands = work_list(gpu, 10)
        impl_of(commands).add_marker(lambda _: 1 / 0)
        await gpu.graphics.submit(commands.add(Dispatch(duration=10 * us)))

    run = gpasim.run(scenario, check=False)
    assert (type(run.error), run.elapsed) == (ZeroDivisionError, pytest.approx(10 * us))


@simulated
async def test_a_condition_is_checked_inside_the_queues_task_and_between_tasks():
    gpu, names = Gpu(CARD), set()
    with gpasim.always(
        lambda: names.add((task := asyncio.current_task()) and task.get_name()) or 1
    ):
        await gpu.graphics.submit(work_list(gpu, 10), work_list(gpu, 10))
    assert names == {asyncio.current_task().get_name(), "queue graphics", None}


def test_a_condition_does_not_see_the_callers_context_but_an_exception_handler_does():
    variable, seen = contextvars.ContextVar("variable", default="unset"), {}

    async def scenario():
        gpu, loop = Gpu(CARD), asyncio.get_running_loop()
        loop.set_exception_handler(lambda *_: seen.update(handler=variable.get()))
        loop.call_later(1 * us, lambda: 1 / 0)
        gpasim.always(lambda: seen.update({round(now() / us): variable.get()}) or True)
        gpu.graphics.submit(work_list(gpu, 10))
        await asyncio.sleep(30 * us)

    variable.set("the caller's")
    gpasim.run(scenario, faults=gpasim.faults.DeviceLoss(at=20 * us))
    assert (seen[10], seen[20], seen["handler"]) == ("unset", "unset", "the caller's")


def test_entries_can_be_pickled_and_copied():
    async def scenario():
        gpu = Gpu(CARD)
        await gpu.graphics.submit(work_list(gpu, 10), signal=gpu.fence())

    entries = list(gpasim.run(scenario).timeline)
    for twins in (pickle.loads(pickle.dumps(entries)), copy.deepcopy(entries)):
        assert list(map(str, twins)) == list(map(str, entries))


def test_each_submission_is_reported_at_its_own_line():
    def elsewhere(queue, fence):
        queue.submit(wait=fence, name="b")

    async def scenario():
        gpu = Gpu(CARD)
        fence = gpu.fence()
        gpu.graphics.submit(wait=fence, name="a")
        elsewhere(gpu.graphics, fence)
        gpu.graphics.submit(wait=fence, name="c")
        await gpu.graphics.submit(wait=fence, name="d")

    with pytest.raises(gpasim.Hang) as hang:
        gpasim.run(scenario)
    lines = {waiter.name: waiter.site.code for waiter in hang.value.waiters if waiter.site}
    assert all(f'name="{name}"' in lines[f"submission '{name}'"] for name in "abcd")
    assert hang.value.waiters[0].reason == "waits for submission 'd'"


@simulated
async def test_work_that_was_added_before_is_costed_and_checked_anew():
    fast, slow = Gpu(CARD), Gpu("RX 580")
    work, took = [Dispatch(groups=5000), Copy(2**20)], []
    for gpu in (fast, fast, slow, fast):
        start = now()
        await gpu.graphics.submit(gpu.command_list().add(work))
        took.append(round(now() - start, 9))
    assert took[0] == took[1] == took[3] < took[2]
    with pytest.raises(UsageError, match="holds a Dispatch, which a copy queue cannot"):
        fast.copy.submit(fast.command_list().add(work))
    with pytest.raises(UsageError, match="holds a Draw, which a compute queue cannot"):
        fast.compute.submit(fast.command_list().add(work, Draw(), work))
    with pytest.raises(InputError, match="Work is a Draw"):
        fast.command_list().add([*work, None])


def test_equal_work_with_another_label_keeps_it():
    class Step(str, enum.Enum):  # noqa: UP042
        BLUR = "blur"

    class Tagged(Dispatch):
        label = "first"

    def label(work):
        async def scenario():
            gpu = Gpu(CARD)
            await (submission := gpu.graphics.submit(gpu.command_list().add(work)))
            return impl_of(submission).subject.lists[0].labels[0]

        return gpasim.run(scenario).value

    assert [label(Dispatch(name=name)) for name in ("blur", Step.BLUR)] == ["blur", "Step.BLUR"]
    assert label(Tagged()) == "first"
    Tagged.label = "second"
    assert label(Tagged()) == "second"
