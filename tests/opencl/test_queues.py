"""Queues, events and kernels."""

import asyncio
import pickle

import pytest

import gpasim
from gpasim import Copy, DeviceLost, Dispatch, Draw, GpaTimeout, Gpu, Hang, faults, now, us
from gpasim.opencl import ClError, ClStatus, CommandType, Context, EventState, Kernel
from gpasim.opencl.kernels import dispatch_of
from tests.helpers import CARD, simulated, states, work_list
from tests.opencl.bench import refused

KERNEL = Kernel("blur", duration=100 * us)


@simulated
async def test_commands_run_in_order_and_after_their_wait_lists():
    context = Context(Gpu(CARD))
    one, other = context.create_queue(), context.create_queue()
    first, second = one.launch(KERNEL, 64), one.enqueue(Copy(duration=20 * us))
    third = other.launch(KERNEL, 64, wait=second)
    await other.marker()
    assert states(first) == [("QUEUED", 0), ("SUBMITTED", 0), ("RUNNING", 0), ("COMPLETE", 100)]
    assert states(second)[2:] == [("RUNNING", 100), ("COMPLETE", 120)]
    assert states(third)[2:] == [("RUNNING", 120), ("COMPLETE", 220)]
    assert (third.name, third.command_type) == ("blur-2", CommandType.NDRANGE_KERNEL)


@simulated
async def test_opencl_shares_the_card_with_other_queues():
    gpu = Gpu(CARD)
    gpu.graphics.submit(work_list(gpu, 100))
    await Context(gpu).create_queue().enqueue(Dispatch(duration=100 * us))
    assert now() > 110 * us


@simulated
async def test_a_user_event_holds_back_its_queue_and_those_that_depend_on_it():
    context = Context(Gpu(CARD))
    later, earlier, gate = (
        context.create_queue(),
        context.create_queue(),
        context.create_user_event(),
    )
    earlier.marker(wait=[gate])
    last = later.launch(KERNEL, 64, wait=earlier.launch(KERNEL, 64))
    await asyncio.sleep(50 * us)
    gate.complete()
    await later.finish()
    assert states(last) == [("QUEUED", 0), ("SUBMITTED", 50), ("RUNNING", 150), ("COMPLETE", 250)]
    with refused("CL_INVALID_OPERATION"):
        gate.fail()


@simulated
async def test_a_failed_event_fails_what_waits_for_it_and_nothing_else():
    context = Context(Gpu(CARD))
    queue, gate = context.create_queue(), context.create_user_event(name="gate")
    second = queue.launch(KERNEL, 64, wait=queue.launch(KERNEL, 64, wait=gate))
    unrelated = queue.launch(KERNEL, 64)
    gate.fail()
    with refused("CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", "event 'gate' failed"):
        await second
    await queue.finish()
    assert states(unrelated)[-1] == ("COMPLETE", 100)
    assert queue.marker(wait=second).state is EventState.FAILED


@simulated
async def test_finish_waits_only_for_what_came_before_it():
    queue = Context(Gpu(CARD)).create_queue()
    queue.launch(KERNEL, 64)
    asyncio.get_running_loop().call_later(10 * us, queue.launch, KERNEL, 64)
    with pytest.raises(GpaTimeout, match="event 'blur-1' is still running"):
        await queue.finish(timeout=1 * us)
    await queue.finish()
    assert now() == pytest.approx(100 * us)


def test_a_hang_shows_the_chain_of_events_with_their_lines():
    async def scenario():
        context = Context(Gpu(CARD))
        queue = context.create_queue()
        queue.marker(wait=context.create_user_event(name="upload"))
        await queue.launch(KERNEL, 64)

    with pytest.raises(Hang) as caught:
        gpasim.run(scenario)
    waiters = {waiter.name: waiter for waiter in caught.value.waiters}
    assert waiters["event 'blur-1'"].reason == "is behind event 'marker-1' on queue 'opencl-1'"
    assert waiters["event 'marker-1'"].reason == "has event 'upload' in its wait list"
    assert "create_user_event" in waiters["event 'upload'"].site.code


@simulated(faults=[faults.DeviceLoss(at=50 * us)])
async def test_a_lost_device_ends_every_wait_with_a_cl_code():
    context = Context(Gpu(CARD))
    queue, gate = context.create_queue(), context.create_user_event()
    waits = queue.launch(KERNEL, 64), queue.marker(wait=gate), queue.finish()
    for error in await asyncio.gather(*waits, return_exceptions=True):
        assert isinstance(error, DeviceLost)
        assert error.status is ClStatus.CL_OUT_OF_RESOURCES
    gate.complete()
    with refused("CL_OUT_OF_RESOURCES", "lost at 50 us"):
        queue.marker()


@pytest.mark.parametrize(
    ("sizes", "groups", "threads"),
    [((1000,), 16, 64), ((10,), 1, 10), (((100, 30), (16, 16)), 14, 256), (((128, 2, 2),), 8, 64)],
)
def test_a_launch_is_cut_into_groups(sizes, groups, threads):
    dispatch = dispatch_of(KERNEL, *(*sizes, None)[:2])
    assert (dispatch.groups, dispatch.group_size) == (groups, threads)


@simulated
async def test_bad_input_has_its_cl_code_and_enqueues_nothing():
    context = Context(Gpu(CARD))
    queue = context.create_queue()
    foreign = Context(context.gpu).create_user_event()
    for status, call in [
        ("CL_INVALID_DEVICE", lambda: Context(None)),
        ("CL_INVALID_BUFFER_SIZE", lambda: context.create_buffer(0)),
        ("CL_INVALID_COMMAND_QUEUE", lambda: context.create_queue(on_device=True).marker()),
        ("CL_INVALID_KERNEL", lambda: queue.launch("blur", 64)),
        ("CL_INVALID_GLOBAL_WORK_SIZE", lambda: queue.launch(KERNEL, 0)),
        ("CL_INVALID_GLOBAL_WORK_SIZE", lambda: queue.launch(KERNEL, 2**60)),
        ("CL_INVALID_WORK_DIMENSION", lambda: queue.launch(KERNEL, (1, 1, 1, 1))),
        ("CL_INVALID_WORK_DIMENSION", lambda: queue.launch(KERNEL, (8, 8), 8)),
        ("CL_INVALID_WORK_GROUP_SIZE", lambda: queue.launch(KERNEL, (64, 64), (64, 64))),
        ("CL_INVALID_VALUE", lambda: queue.enqueue(Draw())),
        ("CL_INVALID_EVENT_WAIT_LIST", lambda: queue.marker(wait=context.gpu.fence())),
        ("CL_INVALID_CONTEXT", lambda: queue.marker(wait=foreign)),
    ]:
        with refused(status):
            call()
    assert len(queue.gpu_queue.history) == 1
    with pytest.raises(gpasim.InputError, match="duration"):
        Kernel("blur", duration=-1)


def test_errors_cross_processes():
    error = pickle.loads(pickle.dumps(ClError(ClStatus.CL_INVALID_VALUE, "No.")))
    assert (error.status, str(error)) == (-30, "CL_INVALID_VALUE: No.")
