"""Streaming counters, and what streaming and SQTT captures share."""

import asyncio

import numpy as np
import pytest

import gpasim
from gpasim import (
    DeviceLost,
    Dispatch,
    Draw,
    GpaTimeout,
    Gpu,
    Hang,
    InputError,
    SampleType,
    SessionState,
    Status,
    expect,
    faults,
    ms,
    now,
    open_context,
    profile,
    us,
)
from gpasim._faces import impl_of
from tests.helpers import CARD, fails_with, simulated, states, work_list

KINDS = pytest.mark.parametrize("kind", ["spm", "sqtt"])


def streaming(*counters, card=CARD, sample_type="streaming", **options):
    session = open_context(Gpu(card), "dx12", **options).create_session(sample_type)
    session.enable(*counters or ["GPUBusy"])
    return session


async def stream(session, *work):
    gpu = session.context.gpu
    with session.running():
        commands = gpu.command_list()
        session.begin_spm(commands)
        session.end_spm(commands.add(work))
        gpu.graphics.submit(commands)
    return await session.wait_spm(timeout=None)


class Capturing:
    """A session that has begun, with the calls of one kind of capture under common names."""

    def __init__(self, kind):
        self.session = session = streaming(sample_type="streaming_and_sqtt")
        self.gpu = session.context.gpu
        self.begin, self.end, self.wait = (
            getattr(session, f"{verb}_{kind}") for verb in ("begin", "end", "wait")
        )
        session.begin()

    def around(self, micros, name="frame"):
        commands = self.gpu.command_list(name=name)
        self.capture = self.begin(commands)
        self.end(commands.add(Dispatch(duration=micros * us)))
        return commands


@pytest.mark.parametrize("sample_type", ["streaming", "sqtt", "streaming_and_sqtt"])
@simulated
async def test_captures_are_offered_under_dx12_only_and_not_on_two_devices(sample_type):
    assert open_context(Gpu(CARD), "dx12").create_session(sample_type).sample_type > 0
    refusing = [open_context(Gpu(device_id=number), "dx12") for number in (0x15BF, 0x15C8)]
    for context in [open_context(Gpu(CARD), "vulkan"), *refusing]:
        with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
            context.create_session(sample_type)


@simulated
async def test_the_defaults_and_the_limits_of_the_interval():
    session = streaming()
    assert (session.spm_interval, session.spm_memory_limit) == (4096, 16 * 2**20)
    for interval in (32, 65504):
        session.spm_interval = interval
    for bad in (31, 65505, -1, 64.5, "64", None, True):
        with fails_with(Status.INVALID_PARAMETER, "from 32 to 65,504"):
            session.spm_interval = bad
    with fails_with(Status.INVALID_PARAMETER):
        session.spm_duration = -1
    assert session.spm_interval == 65504


@pytest.mark.parametrize("sample_type", list(SampleType))
@simulated
async def test_calls_that_do_not_fit_the_sample_type_are_refused(sample_type):
    gpu = Gpu(CARD)
    session = open_context(gpu, "dx12").create_session(sample_type)
    settings = {
        "spm": ["interval", "memory_limit", "duration"],
        "sqtt": ["memory_limit", "instruction_mask", "compute_unit"],
        "sqtt_spm": [],
    }
    fitting = [[], ["spm"], ["sqtt"], list(settings)][sample_type]
    for kind in [kind for kind in settings if kind not in fitting]:
        for verb in ("begin", "end"):
            with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
                getattr(session, f"{verb}_{kind}")(gpu.command_list())
        for name in settings[kind]:
            with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
                getattr(session, f"{kind}_{name}")
            with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
                setattr(session, f"{kind}_{name}", 64)
            with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
                await getattr(session, f"wait_{kind}")()
    if sample_type is not SampleType.DISCRETE:
        if sample_type is not SampleType.SQTT:
            session.enable("GPUBusy")
        session.begin()
        with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
            session.record(0, gpu.command_list()).begin_sample(0)


@KINDS
@simulated
async def test_begin_twice_and_end_or_result_before_begin(kind):
    it = Capturing(kind)
    commands = it.gpu.command_list()
    with fails_with(Status.NOT_ENABLED):
        it.end(commands)
    with fails_with(Status.NOT_ENABLED):
        await it.wait()
    it.begin(commands)
    with fails_with(Status.ALREADY_ENABLED):
        it.begin(commands)
    it.end(commands)
    with fails_with(Status.NOT_ENABLED):
        it.end(commands)


@KINDS
@simulated
async def test_a_capture_needs_an_open_list_of_its_own_gpu(kind):
    it = Capturing(kind)
    closed = it.gpu.command_list()
    it.gpu.graphics.submit(closed)
    with fails_with(Status.FAILED, "closed when it was submitted"):
        it.begin(closed)
    with pytest.raises(InputError):
        it.begin(None)
    with pytest.raises(gpasim.UsageError, match="another GPU"):
        it.begin(Gpu(CARD).command_list())


@simulated
async def test_streaming_needs_counters_and_a_session_that_has_begun():
    session = streaming()
    with fails_with(Status.FAILED, r"Call begin\(\) first"):
        session.begin_spm(session.context.gpu.command_list())
    session.disable_all()
    with fails_with(Status.NO_COUNTERS_ENABLED):
        session.begin()


@simulated
async def test_a_stream_takes_the_streaming_counters_and_one_pass():
    session = streaming()
    assert session.counters is gpasim.counters_for(CARD, "dx12", streaming=True)
    with fails_with(Status.COUNTER_NOT_FOUND, "offered for discrete samples"):
        session.enable("GPUTime")
    session.disable_all()
    session.enable(session.counters)
    with fails_with(Status.FAILED, "fits no earlier pass"):
        _ = session.pass_count
    with fails_with(Status.FAILED):
        session.begin()
    session.disable(session.counters.fit(session.enabled, 1).left_out)
    assert session.pass_count == 1


@pytest.mark.parametrize(
    "card", ["R9 390", "RX 580", "RX Vega", "RX 5700 XT", CARD, "RX 7900 XTX", "RX 9070 XT"]
)
@simulated
async def test_streamed_counts_add_up_to_the_discrete_ones(card):
    work = [
        Dispatch(groups=1237),
        Draw(vertices=30_000, pixels=400_001),
        Dispatch(duration=33 * us),
    ]
    session = streaming([], card=card)
    gpu, discrete = session.context.gpu, session.context.counters
    counts = [
        c.name for c in session.counters if c.unit in ("items", "bytes") and c.name in discrete
    ]
    # Averages do not add up. Nor does gfx7's CSThreads, which reads 0 where no group is launched.
    averages = ("Insts", "InstCount", "PerWave", "GroupSize", "CSThreads")
    names = session.counters.fit([n for n in counts if not n.endswith(averages)], 1).chosen
    assert len(names) > 10
    session.enable(names)
    series = await stream(session, *work)
    session.context.close()
    totals = await profile(gpu, work, names, api="dx12")
    assert {name: series[name].sum() for name in names} == {name: totals[name] for name in names}
    assert sum(totals[name] > 0 for name in names) > 5


@simulated
async def test_series_show_what_ran_when_between_commands_on_different_lists():
    session = streaming("GPUBusy", "CSWavefrontsLaunched")
    session.spm_interval = 20_000  # 10 us at this card's 2 GHz
    gpu = session.context.gpu
    with session.running():
        first = work_list(gpu, 100)
        capture = session.begin_spm(first)
        await gpu.graphics.submit(first.add(Dispatch(groups=300, duration=15 * us)))
        await asyncio.sleep(15 * us)
        last = gpu.command_list().add(Dispatch(groups=50, duration=5 * us))
        session.end_spm(last)
        gpu.compute.submit(last.add(Dispatch(duration=1 * ms)))
    result = await session.wait_spm()
    assert now() == pytest.approx(135 * us)
    assert result.times / us == pytest.approx([110, 120, 130, 135])
    assert result.timestamps.tolist() == [11_000, 12_000, 13_000, 13_500]
    assert result["gpubusy"].tolist() == [100, 50, 0, 100]
    assert result["CSWavefrontsLaunched"].tolist() == [200, 100, 0, 50]
    assert result.units == {"GPUBusy": "percentage", "CSWavefrontsLaunched": "items"}
    assert result.to_numpy()[1].tolist() == [50, 100]
    assert result.to_csv().splitlines()[:2] == [
        "time,timestamp,GPUBusy,CSWavefrontsLaunched",
        "0.00011,11000,100.0,200.0",
    ]
    assert not result.truncated
    assert states(capture) == [("RECORDING", 0), ("RUNNING", 100), ("COMPLETE", 135)]
    expect(session).went_through(SessionState.STARTED, SessionState.RESULT_COLLECTED)


@simulated
async def test_the_interval_is_in_cycles_of_the_clock_in_force():
    session = streaming(clock_mode="min_engine")
    session.spm_interval = 500
    result = await stream(session, Dispatch(duration=10 * us))
    assert np.diff(result.times)[:-1] == pytest.approx(1 * us)


@pytest.mark.parametrize(("limit", "intervals"), [(0, 0), (3200, 100), (16 * 2**20, 2**19)])
@simulated
async def test_the_series_end_where_the_memory_does(limit, intervals):
    session = streaming()
    session.spm_interval, session.spm_memory_limit = 32, limit
    result = await stream(session, Dispatch(duration=10))
    assert (len(result["GPUBusy"]), result.nbytes, result.truncated) == (intervals, limit, True)


@simulated
async def test_a_duration_sizes_the_memory_in_place_of_the_limit():
    session = streaming()
    session.spm_memory_limit, session.spm_duration = 0, 1 * ms
    result = await stream(session, Dispatch(duration=2 * ms))
    assert result.truncated
    assert 1 * ms <= result.times[-1] < 1.3 * ms


def test_each_frame_can_have_its_own_capture_and_each_result_is_published_once():
    async def scenario():
        it = Capturing("spm")
        results = []
        for micros in (10, 30):
            it.gpu.graphics.submit(it.around(micros))
            results.append(await it.wait())
            assert await it.wait() is results[-1]
        it.session.end()
        assert it.session.state is SessionState.RESULT_COLLECTED
        return results

    run = gpasim.run(scenario)
    assert [len(result.times) for result in run.value] == [5, 15]
    assert run.results == tuple(("session-1", result) for result in run.value)


@KINDS
@simulated
async def test_polls_and_waits_of_the_session_cover_its_capture(kind):
    it = Capturing(kind)
    it.gpu.graphics.submit(it.around(100))
    it.session.end()
    assert not it.session.is_complete()
    await it.session.wait_pass(0)
    assert now() == pytest.approx(100 * us)
    await it.session.reached(SessionState.RESULT_COLLECTED)


@KINDS
@simulated
async def test_a_timeout_says_what_is_missing(kind):
    it = Capturing(kind)
    commands = it.gpu.command_list(name="frame")
    it.begin(commands)
    with pytest.raises(GpaTimeout, match=rf"(?s)after 5 s.*end_{kind}\(\) was never called"):
        await it.wait()
    it.end(commands.add(Dispatch(duration=1)))
    with pytest.raises(GpaTimeout, match="list 'frame' was recorded but never submitted"):
        await it.wait(timeout=1 * ms)
    it.gpu.graphics.submit(commands)
    with pytest.raises(GpaTimeout, match="has done 1 ms of its 1 s"):
        await it.wait(timeout=1 * ms)
    await it.wait()


def test_a_hang_names_the_capture():
    async def scenario():
        it = Capturing("spm")
        it.around(10)
        await it.wait(timeout=None)

    with pytest.raises(Hang, match="capture 'session-1 spm-1' waits for its begin on list 'frame'"):
        gpasim.run(scenario)


@KINDS
@pytest.mark.parametrize(
    ("blow", "status", "words"),
    [
        (lambda it, _: it.session.delete(), Status.SESSION_NOT_FOUND, "deleted"),
        (lambda it, _: it.session.reset(), Status.SESSION_NOT_STARTED, "was reset"),
        (lambda it, _: it.session.context.close(), Status.SESSION_NOT_FOUND, "closed"),
        (lambda _, last: last.reset(), Status.FAILED, "lost its end"),
    ],
)
@simulated(allow_hazards=["deleted-in-flight"])
async def test_waiters_wake_and_the_probe_closes(kind, blow, status, words):
    it = Capturing(kind)
    first, last = it.gpu.command_list(), it.gpu.command_list()
    it.begin(first)
    it.end(last)
    it.session.end()
    it.gpu.graphics.submit(first.add(Dispatch(duration=1 * ms)))
    asyncio.get_running_loop().call_later(50 * us, blow, it, last)
    waits = it.wait(), it.session.wait_pass(0), it.session.reached(SessionState.RESULT_COLLECTED)
    for error in await asyncio.gather(*waits, return_exceptions=True):
        assert error.status is status
        assert words in str(error)
    assert now() == pytest.approx(50 * us)
    assert not impl_of(it.gpu).engine.probes


@KINDS
@simulated(allow_hazards=["deleted-in-flight"])
async def test_commands_of_a_deleted_session_do_nothing(kind):
    it = Capturing(kind)
    commands = it.around(10)
    it.session.context.close()
    await it.gpu.graphics.submit(commands)
    assert states(it.capture)[-1] == ("ABORTED", 0)


@KINDS
@simulated
async def test_an_end_that_runs_before_its_begin_is_explained(kind):
    it = Capturing(kind)
    first, last = work_list(it.gpu, 100), it.gpu.command_list()
    it.begin(first)
    it.end(last)
    it.gpu.graphics.submit(first)
    it.gpu.compute.submit(last)
    with fails_with(Status.FAILED, "before its begin"):
        await it.wait()
    await first
    assert not impl_of(it.gpu).engine.probes


@KINDS
@simulated
async def test_a_list_can_be_run_again_or_reset_once_its_capture_has_run(kind):
    it = Capturing(kind)
    commands = it.around(10)
    await it.gpu.graphics.submit(commands)
    await it.gpu.graphics.submit(commands)
    commands.reset()
    await it.wait()
    assert states(it.capture)[2:] == [("RUNNING", 0), ("COMPLETE", 10)]


@KINDS
@simulated(faults=[faults.DeviceLoss(at=50 * us)])
async def test_a_lost_device_ends_the_wait(kind):
    it = Capturing(kind)
    it.gpu.graphics.submit(it.around(100))
    with pytest.raises(DeviceLost):
        await it.wait()
    assert now() == pytest.approx(50 * us)
    assert not impl_of(it.gpu).engine.probes


@KINDS
@simulated(faults=[faults.LateResults(by=1 * ms, at=0)])
async def test_late_results_come_late(kind):
    it = Capturing(kind)
    await it.gpu.graphics.submit(it.around(100))
    with pytest.raises(GpaTimeout, match="its result is late"):
        await it.wait(timeout=10 * us)
    await it.wait()
    assert states(it.capture)[-2:] == [("STOPPED", 100), ("COMPLETE", 1100)]


@KINDS
@simulated(faults=[faults.AllocationFailure(at=0)])
async def test_a_begin_without_memory_leaves_no_capture(kind):
    it = Capturing(kind)
    with fails_with(Status.FAILED, "no memory"):
        it.begin(it.gpu.command_list())
    with fails_with(Status.NOT_ENABLED):
        await it.wait()
