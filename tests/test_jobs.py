"""Submissions, lists, samples, captures and OpenCL commands answer as asyncio's tasks do."""

import asyncio
import contextvars

import pytest

import gpasim
from gpasim import DeviceLost, Dispatch, Gpu, faults, now, opencl, us
from tests.helpers import CARD, new_session, sampled_list, simulated, work_list


def submission(gpu):
    return gpu.graphics.submit(work_list(gpu, 100))


def command_list(gpu):
    gpu.graphics.submit(commands := work_list(gpu, 100))
    return commands


def queue(gpu):
    return submission(gpu).queue


def sample(gpu):
    session = new_session(gpu)
    gpu.graphics.submit(sampled_list(session, 0))
    return session.passes[0].samples[0]


def capture(gpu):
    session, commands = gpasim.open_context(gpu, "dx12").create_session("sqtt"), gpu.command_list()
    begun = session.begin_sqtt(commands)
    session.end_sqtt(commands.add(Dispatch(duration=100 * us)))
    gpu.graphics.submit(commands)
    return begun


def command(gpu):
    return opencl.Context(gpu).create_queue().enqueue(Dispatch(duration=100 * us))


each_job = pytest.mark.parametrize(
    "start", [submission, command_list, queue, sample, capture, command]
)


@each_job
@simulated
async def test_it_answers_before_and_after(start):
    job = start(Gpu(CARD))
    assert (job.done(), job.cancel(), job.cancelled()) == (False, False, False)
    assert (job.get_name(), asyncio.isfuture(job)) == (job.name, False)
    for early in (job.result, job.exception):
        with pytest.raises(asyncio.InvalidStateError):
            early()
    assert await job is None
    assert (job.done(), job.result(), job.exception(), now()) == (True, None, None, 100e-6)


@each_job
@simulated
async def test_it_goes_into_asyncios_functions_as_it_is(start):
    job = start(Gpu(CARD))
    assert await asyncio.wait([job], timeout=10 * us) == (set(), {job})
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(job, 10 * us)
    assert (now(), job.done()) == (20e-6, False)
    (completed,) = asyncio.as_completed([job])
    answers = await asyncio.gather(job, asyncio.wait([job]), completed)
    assert (answers, now()) == ([None, ({job}, set()), None], 100e-6)
    assert await asyncio.wait([job]) == ({job}, set())


@each_job
@simulated
async def test_a_lost_device_is_its_exception(start):
    job = start(Gpu(CARD))
    faults.inject(faults.DeviceLoss(at=30 * us))
    assert await asyncio.wait([job], return_when=asyncio.FIRST_EXCEPTION) == ({job}, set())
    with pytest.raises(DeviceLost) as caught:
        job.result()
    assert (caught.value is job.exception(), job.cancelled(), now()) == (True, False, 30e-6)


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_callbacks_run_once_in_order_in_their_context_and_before_the_waiter(seed):
    variable, seen = contextvars.ContextVar("variable"), []

    async def scenario():
        gpu = Gpu(CARD)
        job = command_list(gpu)
        for number in range(3):
            variable.set(number)
            job.add_done_callback(lambda done: seen.append((variable.get(), done is job)))
            job.add_done_callback(pytest.fail)
        assert [job.remove_done_callback(pytest.fail) for _ in range(2)] == [3, 0]
        await job
        assert seen == [(0, True), (1, True), (2, True)]
        await gpu.graphics.submit(job)
        job.add_done_callback(seen.append)
        assert len(seen) == 3
        await asyncio.sleep(0)
        assert seen[3:] == [job]

    gpasim.run(scenario, seed=seed, faults=faults.Jitter(50 * us))


@simulated
async def test_a_job_that_ends_with_no_change_of_state_calls_back_too():
    gpu = Gpu(CARD)
    session = new_session(gpu)
    unsent = sampled_list(session, 0)
    (recorded,) = session.passes[0].samples
    asyncio.get_running_loop().call_later(1, session.reset)
    faults.inject(faults.DeviceLoss(at=2))
    first, _ = await asyncio.wait([recorded, unsent], return_when=asyncio.FIRST_COMPLETED)
    assert (first, now()) == ({recorded}, 1)
    await asyncio.wait([unsent])
    assert now() == 2


@pytest.mark.parametrize(
    "wait",
    [
        lambda job: asyncio.wait([job]),
        lambda job: asyncio.gather(job),
        lambda job: asyncio.ensure_future(job),
        lambda job: asyncio.shield(job),
        lambda job: asyncio.wait_for(job, float("inf")),
    ],
)
def test_a_hang_report_names_the_job(wait):
    async def scenario():
        gpu = Gpu(CARD)
        await wait(gpu.graphics.submit(wait=gpu.fence(name="never"), name="frame"))

    hang = gpasim.run(scenario, check=False).error
    assert hang.waiters[0].reason.endswith("for submission 'frame'")
    assert "submission 'frame' waits for fence 'never'" in str(hang)
    assert "_wrap_awaitable" not in str(hang)


def test_a_hang_report_names_a_fence_in_gather():
    async def scenario():
        await asyncio.gather(Gpu(CARD).fence(name="never"))

    hang = gpasim.run(scenario, check=False).error
    assert "task for fence 'never' waits for fence 'never', which nothing" in str(hang)


def test_polling_done_without_awaiting_is_a_hang():
    async def scenario():
        job = submission(Gpu(CARD))
        while not job.done():
            pass

    with pytest.raises(gpasim.Hang, match="polls in a loop"):
        gpasim.run(scenario, limits=gpasim.Limits(spins=100))
