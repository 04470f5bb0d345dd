"""What the recorded programs do not cover: waiting, messages, abort, reset and results."""

import asyncio
import csv
import pickle

import numpy as np
import pytest

import gpasim
from gpasim import (
    Dispatch,
    Draw,
    GpaError,
    GpaTimeout,
    Gpu,
    InputError,
    SessionState,
    Status,
    expect,
    ms,
    now,
    open_context,
    us,
)
from gpasim._faces import impl_of
from tests.helpers import CARD, fails_with, new_session, sampled_list, simulated, states, work_list

TWO_PASSES = ("GPUTime", "CSWavefrontsLaunched")


def test_statuses_have_the_real_numbers():
    assert [status.value for status in Status] == [0, 1, *range(-1, -45, -1)]
    assert (Status.FAILED, Status.TIMEOUT, Status.OTHER_SESSION_ACTIVE) == (-23, -40, -42)


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_a_whole_session(seed):
    async def scenario():
        gpu = Gpu(CARD)
        with open_context(gpu, api="vulkan") as context:
            session = context.create_session()
            session.enable("GPUTime", "GPUBusy", "CSWavefrontsLaunched")
            with session.running():
                for index in range(session.pass_count):
                    work = Dispatch(groups=1024, duration=250 * us)
                    gpu.graphics.submit(sampled_list(session, index, work, sample=7))
                    await session.wait_pass(index, timeout=5 * ms)
            results = await session.wait_results(timeout=5 * ms)
        assert [step.state for step in session.history] == list(SessionState)
        return results

    results = gpasim.run(scenario, seed=seed).value
    assert results == {7: {"GPUTime": 250_000, "GPUBusy": 100, "CSWavefrontsLaunched": 1024}}


@simulated
async def test_a_timeout_says_what_is_missing():
    gpu = Gpu(CARD)
    session = new_session(gpu, *TWO_PASSES)
    gpu.graphics.submit(sampled_list(session, 0))
    with pytest.raises(TimeoutError, match="pass 1: no list has been recorded"):
        await session.wait_pass(1, timeout=1 * ms)
    commands = sampled_list(session, 1, name="shadows")
    session.end()
    with pytest.raises(GpaError, match="pass 1: list 'shadows' was recorded but never submitted"):
        await session.wait_results(timeout=1 * ms)
    gpu.graphics.submit(commands, wait=gpu.fence(name="vsync"))
    with fails_with(Status.TIMEOUT, "waits for fence 'vsync', which nothing") as caught:
        await session.wait_result(0)
    assert now() == 5.002
    assert "pass 0" not in str(caught.value)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.status) == (GpaTimeout, str(caught.value), Status.TIMEOUT)


@simulated
async def test_a_timeout_names_open_lists_and_samples():
    gpu = Gpu(CARD)
    session = new_session(gpu)
    commands = gpu.command_list(name="ui")
    session.record(0, commands).begin_sample(3)
    await gpu.graphics.submit(commands)
    with pytest.raises(GpaTimeout, match=r"(?s)'ui' was begun but never ended.*3 on list 'ui' was"):
        await session.wait_pass(0, timeout=0)


@simulated
async def test_waiting_wakes_on_time_and_trips_no_latch():
    gpu = Gpu(CARD)
    session = new_session(gpu)
    waiter = asyncio.create_task(session.wait_pass(0))
    await asyncio.sleep(1 * ms)
    gpu.graphics.submit(sampled_list(session, 0, sample=1))
    await waiter
    assert now() == 0.0011
    gpu.graphics.submit(sampled_list(session, 0, sample=2))
    session.end()
    results = await session.wait_results()
    assert (now(), list(results), results["GPUTime"]) == (0.0012, [1, 2], 200_000)


@simulated
async def test_waiting_for_the_last_state_collects_the_results():
    gpu = Gpu(CARD)
    session = gpasim.open_context(gpu).create_session()
    waiter = asyncio.create_task(session.reached(SessionState.RESULT_COLLECTED))
    await asyncio.sleep(0)
    session.enable("GPUTime")
    with session.running():
        gpu.graphics.submit(sampled_list(session, 0))
    await waiter
    await session.reached(SessionState.STARTED)
    assert states(session)[-1] == ("RESULT_COLLECTED", 100)


@pytest.mark.parametrize(
    ("action", "status"),
    [
        (lambda session: session.delete(), Status.SESSION_NOT_FOUND),
        (lambda session: session.context.close(), Status.SESSION_NOT_FOUND),
        (lambda session: session.reset(), Status.SESSION_NOT_STARTED),
        (lambda session: impl_of(session.passes[0]).recorders[0].commands.reset(), Status.FAILED),
    ],
)
@simulated
async def test_waiters_wake_when_their_results_can_no_longer_come(action, status):
    session = new_session(Gpu(CARD))
    sampled_list(session, 0)
    session.end()
    waits = [
        session.wait_pass(0),
        session.wait_result(0),
        session.wait_results(),
        session.passes[0].samples[0].wait(),
    ]
    waiters = asyncio.gather(*waits, return_exceptions=True)
    await asyncio.sleep(1)
    action(session)
    assert [error.status for error in await waiters] == [status] * 4
    assert now() == 1


@simulated
async def test_a_continued_sample_sums_its_parts_and_not_the_gap():
    gpu = Gpu(CARD)
    session = new_session(gpu, *TWO_PASSES)
    for index in range(2):
        first, second = gpu.command_list(), gpu.command_list()
        with session.record(index, first) as recorder:
            sample = recorder.begin_sample(1)
            first.add(Dispatch(groups=10, duration=10 * us))
        with session.record(index, second) as recorder:
            assert recorder.continue_sample(1) is sample
            second.add(Dispatch(groups=20, duration=20 * us))
            recorder.end_sample()
        gpu.graphics.submit(first, work_list(gpu, 500), second)
    await sample
    assert states(sample)[2:] == [
        ("RUNNING", 530),
        ("PAUSED", 540),
        ("RUNNING", 1040),
        ("COMPLETE", 1060),
    ]
    expect(sample).took(30 * us)
    session.end()
    assert await session.wait_result(1) == {"GPUTime": 30_000, "CSWavefrontsLaunched": 30}


@simulated
async def test_copies_of_a_secondary_sample_read_their_own_call():
    gpu = Gpu(CARD)
    session = new_session(gpu, "ExecutionStart", "ExecutionDuration")
    bundle, primary = gpu.command_list(secondary=True), gpu.command_list()
    with session.record(0, bundle) as inner, inner.sample(0):
        bundle.add(Draw(duration=10 * us))
    with session.record(0, primary) as outer:
        for new_id in (5, 3):
            primary.execute(bundle)
            outer.copy_samples(inner, [new_id])
    gpu.graphics.submit(primary)
    session.end()
    results = await session.wait_results()
    assert results.to_numpy().tolist() == [[0, 10_000], [10_000, 10_000]]
    assert [session.sample_id(index) for index in range(3)] == [0, 5, 3]
    with fails_with(Status.SAMPLE_NOT_FOUND):
        session.sample_id(3)


@simulated(allow_hazards=["queue-overlap"])
async def test_counters_see_the_share_of_other_queues_work_that_overlaps():
    gpu = Gpu(CARD)
    session = new_session(gpu, "CSWavefrontsLaunched")
    gpu.compute.submit(gpu.command_list().add(Dispatch(groups=4000, duration=400 * us)))
    gpu.graphics.submit(sampled_list(session, 0, Dispatch(groups=7, duration=100 * us)))
    session.end()
    assert (await session.wait_result(0))["CSWavefrontsLaunched"] == 1007


@simulated
async def test_a_list_serves_one_pass_until_it_is_reset():
    gpu = Gpu(CARD)
    session = new_session(gpu, *TWO_PASSES)
    commands = sampled_list(session, 0)
    await gpu.graphics.submit(commands)
    with fails_with(Status.COMMAND_LIST_ALREADY_STARTED, "anew for each pass"):
        session.record(1, commands)
    commands.reset()
    with session.record(1, commands) as recorder, recorder.sample(0):
        commands.add(Dispatch(duration=100 * us))
    gpu.graphics.submit(commands)
    session.end()
    assert (await session.wait_result(0))["GPUTime"] == 100_000


@simulated
async def test_abort_frees_the_context_and_returns_the_status_of_end():
    gpu = Gpu(CARD)
    session = new_session(gpu, *TWO_PASSES)
    other = session.context.create_session()
    other.enable("GPUTime")
    with fails_with(Status.OTHER_SESSION_ACTIVE, r"'session-1' is active, begun by task"):
        other.begin()
    assert session.abort() is Status.NOT_ENOUGH_PASSES
    assert session.state is SessionState.STARTED
    other.begin()
    assert other.abort() is Status.OK
    assert other.state is SessionState.ENDED_PENDING_RESULTS


@simulated
async def test_reset_keeps_the_context_until_an_abort():
    session = new_session(Gpu(CARD))
    recorder = session.record(0, session.context.gpu.command_list())
    session.reset()
    assert (session.state, session.enabled, session.pass_count) == (SessionState.NOT_STARTED, (), 0)
    with fails_with(Status.COMMAND_LIST_NOT_FOUND, "reset"):
        recorder.end()
    session.enable("GPUBusy")
    with fails_with(Status.SESSION_ALREADY_STARTED):
        session.begin()
    assert session.abort() is Status.SESSION_NOT_STARTED
    session.begin()
    assert session.state is SessionState.STARTED


@simulated
async def test_running_frees_the_context_whatever_goes_wrong():
    gpu = Gpu(CARD)
    context = open_context(gpu)

    async def use(body):
        session = context.create_session()
        session.enable(*TWO_PASSES)
        with session.running(), session.record(0, gpu.command_list()) as recorder:  # noqa: SIM117
            with recorder.sample(0):
                await body()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(use(lambda: asyncio.sleep(2)), 1)
    with pytest.raises(ZeroDivisionError):
        await use(lambda: 1 / 0)
    with fails_with(Status.NOT_ENOUGH_PASSES, "needs 2 passes"):
        await use(lambda: asyncio.sleep(0))
    assert context.active_session is None


@simulated
async def test_enabling_is_all_or_nothing_and_keeps_its_order():
    session = open_context(Gpu(CARD)).create_session()
    session.enable("gpubusy", 0)
    with fails_with(Status.COUNTER_NOT_FOUND, "Did you mean 'CSBusy'"):
        session.enable("PSBusy", "CSBussy")
    with fails_with(Status.INDEX_OUT_OF_RANGE):
        session.enable(145)
    with fails_with(Status.NOT_ENABLED):
        session.disable("GPUTime", "PSBusy")
    assert session.enabled == ("GPUBusy", "GPUTime")


@pytest.mark.parametrize("bad", [-1, 2**32, 1.0, "7", None, True])
@simulated
async def test_a_sample_id_is_a_32_bit_number(bad):
    gpu = Gpu(CARD)
    recorder = new_session(gpu).record(0, gpu.command_list())
    with fails_with(Status.INVALID_PARAMETER, "sample id"):
        recorder.begin_sample(bad)
    assert recorder.begin_sample(np.uint32(7)).id == 7


@pytest.mark.parametrize("bad", [-1, float("nan"), "5"])
@simulated
async def test_a_bad_timeout_is_refused_even_if_there_is_no_need_to_wait(bad):
    gpu = Gpu(CARD)
    session = new_session(gpu)
    await gpu.graphics.submit(sampled_list(session, 0))
    with pytest.raises(InputError, match="timeout"):
        await session.wait_pass(0, timeout=bad)


@simulated
async def test_results_are_plain_values(tmp_path):
    work = [Dispatch(groups=8, duration=10 * us), Dispatch(groups=24, duration=30 * us)]
    results = await gpasim.profile(Gpu(CARD), work, [*TWO_PASSES, "GPUBusy"])
    assert results.to_numpy().tolist() == [[10_000, 8, 100], [30_000, 24, 100]]
    assert results.total == {"GPUTime": 40_000, "CSWavefrontsLaunched": 32, "GPUBusy": 100}
    assert (results[1]["gputime"], results.units["GPUTime"]) == (30_000, "nanoseconds")
    assert pickle.loads(pickle.dumps(results)) == results
    assert (5 in results, "GPUTime" in results, results[0].get("PSBusy")) == (False, False, None)
    with pytest.raises(KeyError, match="Did you mean 'GPUTime'"):
        results[0]["GPUTim"]
    text = results.to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().decode() == text
    rows = list(csv.reader(text.splitlines()))
    assert rows[0] == ["sample", *TWO_PASSES, "GPUBusy"]
    assert list(map(float, rows[2])) == [1, 30_000, 24, 100]


@simulated
async def test_a_copy_made_before_its_list_ran_has_no_result():
    gpu = Gpu(CARD)
    session = new_session(gpu)
    bundle, primary = gpu.command_list(secondary=True), gpu.command_list()
    with session.record(0, bundle) as inner, inner.sample(0):
        bundle.add(Draw(duration=10 * us))
    with session.record(0, primary) as outer:
        outer.copy_samples(inner, [1])
        primary.execute(bundle)
    gpu.graphics.submit(primary)
    session.end()
    with fails_with(Status.FAILED, "copied before its secondary list had run"):
        await session.wait_result(1)
