import asyncio

import pytest

import gpasim
from gpasim import Draw, GpaError, Gpu, InputError, QueueState, SubmissionState, UsageError, now, us
from tests.helpers import CARD, simulated, states, work_list


def test_the_timeline_has_tasks_states_and_notes_in_order():
    async def child():
        await asyncio.sleep(1)
        gpasim.note("loaded")

    async def other():
        await child()

    async def scenario():
        await asyncio.gather(asyncio.create_task(child(), name="loader"), other())

    timeline = gpasim.run(scenario).timeline
    assert [(entry.time, str(entry.subject), str(entry.what)) for entry in timeline[1:-1]] == [
        (0, "task 'loader'", "RUNNING"),
        (0, "task 'other'", "RUNNING"),
        (1, "task 'loader'", "note: loaded"),
        (1, "task 'other'", "note: loaded"),
        (1, "task 'loader'", "DONE"),
        (1, "task 'other'", "DONE"),
    ]
    assert list(timeline) == timeline[:]


def test_the_digest_tells_different_work_of_one_length_apart():
    async def scenario(*work):
        gpu = Gpu(CARD)
        await gpu.graphics.submit(gpu.command_list().add(work))

    def digest(*work):
        return gpasim.run(lambda: scenario(*work)).digest

    whole, half = Draw(duration=2 * us), Draw(duration=1 * us)
    assert digest(whole) == digest(whole) != digest(half, half)


def test_a_bounded_timeline_keeps_the_latest_entries():
    async def scenario():
        gpu = Gpu(CARD)
        for _ in range(500):
            submission = gpu.graphics.submit(work_list(gpu, 1))
            await submission
            assert states(submission)[-1] == ("COMPLETE", round(now() / us))

    whole, bounded = gpasim.run(scenario).timeline, gpasim.run(scenario, keep=100).timeline
    assert 100 <= len(bounded) <= 200
    assert bounded.dropped + len(bounded) == len(whole)
    assert list(map(str, bounded)) == list(map(str, whole[bounded.dropped :]))
    with pytest.raises(InputError, match="keep"):
        gpasim.run(scenario, keep=0)


@simulated
async def test_reached_catches_a_state_that_lasts_no_time():
    gpu = Gpu(CARD)
    waiter = asyncio.create_task(gpu.graphics.reached(QueueState.RUNNING))
    await asyncio.sleep(1)
    gpu.graphics.submit()
    await waiter
    assert (now(), gpu.graphics.state) == (1, QueueState.IDLE)
    with pytest.raises(TimeoutError, match="to reach RUNNING; it is IDLE") as caught:
        await gpu.graphics.reached(QueueState.RUNNING, timeout=1)
    assert isinstance(caught.value, GpaError)


@simulated
async def test_a_one_way_life_keeps_its_past_and_refuses_a_state_it_missed():
    gpu = Gpu(CARD)
    submission = gpu.graphics.submit(work_list(gpu, 1))
    with pytest.raises(UsageError, match="has ended in COMPLETE"):
        await submission.reached(SubmissionState.WAITING)
    await submission.reached(SubmissionState.RUNNING, timeout=0)
    with pytest.raises(InputError, match="Use a SubmissionState"):
        await submission.reached(QueueState.RUNNING)


@simulated(keep=10)
async def test_a_bounded_timeline_gives_no_wrong_answer_about_the_past():
    gpu = Gpu(CARD)
    first = gpu.compute.submit(work_list(gpu, 1))
    for _ in range(10):
        await gpu.graphics.submit(work_list(gpu, 1))
    assert first.history == ()
    await first.reached(SubmissionState.RUNNING, timeout=0)
    gpasim.expect(first).is_in(SubmissionState.COMPLETE)
    with pytest.raises(UsageError, match="keep="):
        gpasim.expect(gpu.compute).never_entered(QueueState.RUNNING)
