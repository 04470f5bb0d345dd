import asyncio
import gc

import pytest
from hypothesis import given, strategies as st

import gpasim
from gpasim import (
    Copy,
    Dispatch,
    Draw,
    GpaTimeout,
    Gpu,
    InputError,
    QueueState,
    SubmissionState,
    UsageError,
    expect,
    ms,
    now,
    us,
)
from gpasim._faces import impl_of
from tests.helpers import CARD, simulated, states, work_list


def micros():
    return round(now() / us, 3)


@simulated
async def test_a_queue_runs_its_submissions_in_order():
    gpu = Gpu(CARD)
    first, second, third = work_list(gpu, 10, 20), work_list(gpu, 5), work_list(gpu, 1)
    gpu.graphics.submit(first, second)
    last = gpu.graphics.submit(third)
    await gpu.graphics
    assert states(second) == [("RECORDING", 0), ("PENDING", 0), ("RUNNING", 30), ("COMPLETE", 35)]
    assert states(last) == [("QUEUED", 0), ("RUNNING", 35), ("COMPLETE", 36)]
    assert states(gpu.graphics) == [("IDLE", 0), ("WAITING", 0), ("RUNNING", 0), ("IDLE", 36)]


@simulated
async def test_a_list_costs_one_step_however_many_commands_it_has():
    gpu = Gpu(CARD)
    await gpu.graphics.submit(work_list(gpu, *[3] * 500))
    assert (micros(), asyncio.get_running_loop().steps) == (1500, 1)


@simulated
async def test_a_busy_queue_is_a_named_asyncio_task_and_an_idle_one_is_none():
    gpu = Gpu(CARD)
    commands = work_list(gpu, 10)
    submission = gpu.compute.submit(commands)
    assert "queue compute" in {task.get_name() for task in asyncio.all_tasks()}
    await asyncio.gather(submission, commands, gpu.compute)
    assert asyncio.all_tasks() == {asyncio.current_task()}


@simulated
async def test_cancelling_a_waiter_does_not_call_the_work_back():
    gpu = Gpu(CARD)
    submission = gpu.graphics.submit(work_list(gpu, 100))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(submission, 10 * us)
    await submission
    assert micros() == 100


@simulated
async def test_cancelling_a_queues_task_aborts_its_work_and_leaves_it_usable():
    gpu = Gpu(CARD)
    submission = gpu.graphics.submit(work_list(gpu, 100))
    for task in asyncio.all_tasks() - {asyncio.current_task()}:
        task.cancel()
    with pytest.raises(UsageError, match="cancelled"):
        await submission
    await gpu.graphics.submit(work_list(gpu, 10))
    assert micros() == 10


@simulated
async def test_a_timeout_says_how_far_the_work_has_got():
    gpu = Gpu(CARD)
    gpu.graphics.submit(work_list(gpu, 100, name="shadows"))
    queued = gpu.graphics.submit(work_list(gpu, 1, name="post"))
    with pytest.raises(GpaTimeout, match="'shadows' has done 40 us of its 100 us") as caught:
        await queued.wait(timeout=40 * us)
    assert "submission 'post' is behind submission 'shadows'" in str(caught.value)


@pytest.mark.parametrize("seed", [None, *range(5)])
def test_work_that_ends_exactly_at_its_deadline_is_in_time(seed):
    async def scenario():
        gpu = Gpu(CARD, latency_spread=0)
        await gpu.graphics.submit(work_list(gpu, 100)).wait(timeout=100 * us)

    assert gpasim.run(scenario, seed=seed).elapsed == pytest.approx(100 * us)


def test_latency_is_nominal_without_a_seed_and_varies_with_one():
    async def scenario():
        gpu = Gpu(CARD, latency=5 * us, latency_spread=15 * us)
        submission = gpu.graphics.submit(work_list(gpu, 100))
        await submission
        expect(submission).took(100 * us)
        return micros()

    assert gpasim.run(scenario).value == 105
    assert {gpasim.run(scenario, seed=seed).value for seed in range(150)} == set(range(105, 121))


@simulated
async def test_fences_order_queues_and_the_host():
    gpu = Gpu(CARD)
    go, uploaded = gpu.fence(), gpu.fence()
    draw = gpu.graphics.submit(work_list(gpu, 10), wait=[uploaded])
    gpu.copy.submit(gpu.command_list().add(Copy(duration=20 * us)), wait=go, signal=[uploaded])
    await asyncio.sleep(5 * us)
    go.signal()
    await uploaded
    assert micros() == 25
    await gpu.compute.submit(wait=draw)
    assert states(draw) == [("QUEUED", 0), ("WAITING", 0), ("RUNNING", 25), ("COMPLETE", 35)]
    assert micros() == 35


@simulated
async def test_fence_values_pace_frames():
    gpu = Gpu(CARD)
    frames = gpu.fence()
    for frame in (1, 2, 3):
        gpu.graphics.submit(work_list(gpu, 10), signal=frames.at(frame))
    await frames.at(2)
    assert (micros(), frames.value) == (20, 2)
    with pytest.raises(GpaTimeout, match="to reach 4 from 3, which nothing"):
        await frames.wait(4, timeout=1 * ms)


@simulated
async def test_a_signal_wakes_those_whose_value_it_reaches_oldest_first():
    fence, woken = Gpu(CARD).fence(), []

    async def waiter(name, wait):
        await wait
        woken.append((name, fence.value))

    for name, value in zip("abcde", (5, 2, 9, 1, 2), strict=True):
        asyncio.create_task(waiter(name, fence.wait(value)))
    for _ in range(50):
        with pytest.raises(GpaTimeout):
            await fence.wait(3, timeout=1 * us)
    assert len(impl_of(fence)._levels) < 15
    fence.signal(2)
    asyncio.create_task(waiter("reset", fence.reached(gpasim.FenceState.UNSIGNALED)))
    for step in (lambda: fence.signal(5), fence.reset, lambda: fence.signal(9), int):
        await asyncio.sleep(1 * us)
        step()
    assert woken == [("b", 2), ("d", 2), ("e", 2), ("a", 5), ("reset", 0), ("c", 9)]


@simulated
async def test_a_signal_wakes_its_waiters_even_if_the_fence_is_reset_at_once():
    gpu = Gpu(CARD)
    fence = gpu.fence()
    waiter, submission = asyncio.ensure_future(fence), gpu.graphics.submit(wait=fence)
    await asyncio.sleep(1)
    fence.signal()
    fence.reset()
    await asyncio.gather(waiter, submission)
    assert [name for name, _ in states(fence)] == ["UNSIGNALED", "SIGNALED", "UNSIGNALED"]


@simulated
async def test_overlapping_queues_slow_each_other_but_beat_taking_turns():
    gpu = Gpu(CARD)
    long = gpu.graphics.submit(work_list(gpu, 1000))
    await gpu.compute.submit(work_list(gpu, 100))
    together = micros()
    await long
    assert 100 < together < 200
    assert micros() == together + 900


@simulated
async def test_work_of_different_kinds_shares_better_than_work_of_one_kind():
    async def beside_a_dispatch(work):
        gpu, start = Gpu(CARD), now()
        other = gpu.compute.submit(gpu.command_list().add(work))
        await asyncio.gather(other, gpu.graphics.submit(work_list(gpu, 1000)))
        return now() - start

    copy = await beside_a_dispatch(Copy(duration=1 * ms))
    assert 1 * ms < copy < await beside_a_dispatch(Dispatch(duration=1 * ms))


@given(
    lists=st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 50), st.lists(st.integers(0, 200), max_size=3)),
        min_size=1,
        max_size=8,
    ),
    seed=st.none() | st.integers(0, 99),
)
def test_no_list_beats_its_time_alone_or_loses_to_taking_turns(lists, seed):
    async def scenario():
        gpu = Gpu(CARD)
        queues = [gpu.create_queue("compute") for _ in range(4)]
        sent = []
        for queue, pause, durations in lists:
            await asyncio.sleep(pause * us)
            sent.append((queues[queue].submit(work_list(gpu, *durations)), sum(durations) * us))
        for submission, alone in sent:
            await submission
            expect(submission).took(at_least=alone, at_most=4 * alone, tolerance=20e-9)
            commands = [run for s in impl_of(submission).subject.lists for run in s.commands_run()]
            assert all(start <= end for _, start, end in commands)
            spent = sum(end - start for _, start, end in commands)
            expect(submission).took(spent * 1e-9)

    gpasim.run(scenario, seed=seed)


@simulated
async def test_a_secondary_list_runs_inside_its_callers():
    gpu = Gpu(CARD)
    bundle = gpu.command_list(secondary=True).add(Draw(duration=10 * us))
    await gpu.graphics.submit(work_list(gpu, 5).execute(bundle).execute(bundle))
    assert states(bundle)[1:] == [
        ("CLOSED", 0),
        ("PENDING", 0),
        ("RUNNING", 5),
        ("PENDING", 15),
        ("RUNNING", 15),
        ("COMPLETE", 25),
    ]


@simulated
async def test_a_list_can_be_reused_only_once_it_has_run():
    gpu = Gpu(CARD)
    commands = work_list(gpu, 10, name="frame")
    gpu.graphics.submit(commands)
    for reuse in (commands.reset, lambda: gpu.compute.submit(commands)):
        with pytest.raises(UsageError, match=r"'frame' is still in flight.*test_queues\.py"):
            reuse()
    with pytest.raises(UsageError, match="closed when it was submitted"):
        commands.add(Draw())
    await commands
    await gpu.graphics.submit(commands)
    commands.reset()
    await gpu.graphics.submit(commands.add(Draw(duration=1 * us)))
    assert micros() == 21


@simulated
async def test_a_secondary_list_cannot_be_reset_under_its_caller():
    gpu = Gpu(CARD)
    bundle = gpu.command_list(secondary=True)
    caller = work_list(gpu, 5).execute(bundle)
    submission = gpu.graphics.submit(caller)
    with pytest.raises(UsageError, match="in flight"):
        bundle.reset()
    await submission
    bundle.reset()
    with pytest.raises(UsageError, match="has been reset"):
        gpu.graphics.submit(caller)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda g, c: g.compute.submit(c, g.command_list().add(Draw())), UsageError, "graphics"),
        (lambda g, c: g.copy.submit(c), UsageError, "a copy queue cannot"),
        (lambda g, c: g.graphics.submit(c, g.command_list(secondary=True)), UsageError, "execute"),
        (lambda g, c: g.graphics.submit(c, c), UsageError, "twice"),
        (lambda g, c: g.graphics.submit([c]), InputError, "takes command lists"),
        (lambda g, c: g.graphics.submit(c, wait=[3]), InputError, "wait= takes"),
        (lambda g, c: g.graphics.submit(c, signal=None), InputError, "signal= takes"),
        (lambda g, c: g.graphics.submit(c, wait=Gpu(CARD).fence()), UsageError, "another GPU"),
        (lambda g, c: Gpu(CARD).graphics.submit(c), UsageError, "another GPU"),
        (lambda g, c: c.add(Draw(), "draw"), InputError, "Work is a Draw"),
        (lambda g, c: c.execute(g.command_list()), UsageError, "secondary=True"),
        (lambda g, c: g.create_queue("video"), InputError, "'copy'"),
        (lambda g, c: g.command_list("shadows"), InputError, "name="),
        (lambda g, c: g.fence().at(-1), InputError, "whole number"),
    ],
)
@simulated
async def test_a_mistake_is_named_and_changes_nothing(mistake, error, message):
    gpu = Gpu(CARD)
    commands = work_list(gpu, 10)
    with pytest.raises(error, match=message):
        mistake(gpu, commands)
    assert all(queue.state is QueueState.IDLE for queue in gpu.queues)
    submission = gpu.graphics.submit(commands.add(Draw(duration=1 * us)))
    await submission.reached(SubmissionState.COMPLETE)
    assert micros() == 11


def test_a_gpu_needs_a_simulation_and_stays_in_it():
    with pytest.raises(UsageError, match=r"Gpu\(\) needs a running simulation"):
        Gpu(CARD)

    async def make():
        return Gpu(CARD)

    with pytest.raises(UsageError, match="real clock"):
        asyncio.run(make())
    stale = gpasim.run(make).value
    with pytest.raises(UsageError, match="another simulation"):
        gpasim.run(lambda: stale.graphics.submit())


@simulated
async def test_a_gpu_is_found_by_id_or_by_a_loose_name():
    assert Gpu(device_id=0x73BF, revision_id=0xC1).card == Gpu("6800xt").card
    with pytest.raises(InputError, match=r"Did you mean.*6800 XT"):
        Gpu("RX 6800 XY")


@simulated(keep=50)
async def test_a_reused_secondary_list_is_awaited_anew_and_keeps_no_old_caller():
    gpu = Gpu(CARD)
    bundle = gpu.command_list(secondary=True).add(Draw(duration=10 * us))
    for frame in range(1, 101):
        gpu.graphics.submit(gpu.command_list().execute(bundle))
        await bundle
        assert micros() == 10 * frame
    gc.collect()
    assert sum(type(x) is gpasim.CommandList and x.gpu is gpu for x in gc.get_objects()) < 5
