"""A capture that ran out of memory is used, and nobody asks whether it did."""

import asyncio
import copy
import pickle

import numpy as np
import pytest

import gpasim
from gpasim import Dispatch, Gpu, HazardError, expect, open_context, us
from gpasim.cli.results import result_json
from gpasim.gpa import flat
from tests.helpers import CARD
from tests.opencl.bench import Bench

NAME = "truncated-capture"


async def stream(memory=320):
    session = open_context(Gpu(CARD), "dx12").create_session("streaming")
    session.enable("GPUBusy")
    session.spm_memory_limit = memory
    return await _captured(session, "spm")


async def sqtt(memory=4096):
    session = open_context(Gpu(CARD), "dx12").create_session("sqtt")
    session.sqtt_memory_limit = memory
    return await _captured(session, "sqtt")


async def _captured(session, kind):
    gpu = session.context.gpu
    with session.running():
        getattr(session, f"begin_{kind}")(commands := gpu.command_list())
        getattr(session, f"end_{kind}")(commands.add(Dispatch(groups=400, duration=100 * us)))
    gpu.graphics.submit(commands)
    return await getattr(session, f"wait_{kind}")()


async def opencl(memory=1024, **parameters):
    bench = Bench(memory)
    bench.trace.set(**parameters)
    await bench.play("begin work end")[-1]
    return bench.trace.read()


def reported(capture, *steps):
    async def scenario():
        result = await capture()
        for step in steps:
            step(result)

    hazards = gpasim.run(scenario, allow_hazards=[NAME]).hazards
    return [hazard.message for hazard in hazards]


def look(result):
    return result.truncated


USES = [
    (stream, lambda series: expect(series).has("GPUBusy", at_least=90)),
    (stream, dict),
    (stream, lambda series: series.times),
    (stream, lambda series: series.timestamps),
    (stream, lambda series: series.to_numpy()),
    (stream, lambda series: series.to_csv()),
    (stream, lambda series: copy.deepcopy(series)["GPUBusy"]),
    (sqtt, lambda trace: trace.waves),
    (sqtt, lambda trace: trace.labels),
    (sqtt, lambda trace: trace[1:]),
    (sqtt, lambda trace: (trace.wrapped, trace[0])),
    (sqtt, lambda trace: trace.to_csv()),
    (opencl, list),
]
EACH_USE = pytest.mark.parametrize(("capture", "use"), USES)


@EACH_USE
def test_a_use_is_reported_unless_the_flag_is_read_at_some_time_or_all_fits(capture, use):
    (message,) = reported(capture, use, use)
    assert "ran out of memory" in message
    assert reported(capture, look, use) == reported(capture, use, look) == []
    assert reported(lambda: capture(2**22), use) == []


def test_the_default_memory_hides_a_bubble_in_the_second_half_of_two_seconds():
    async def scenario():
        gpu = Gpu(CARD)
        session = open_context(gpu, "dx12").create_session("streaming", name="job")
        session.enable("GPUBusy")
        with session.running():
            session.begin_spm(first := gpu.command_list())
            await gpu.graphics.submit(first.add(Dispatch(duration=1.5)))
            await asyncio.sleep(0.5)
            session.end_spm(last := gpu.command_list())
            gpu.graphics.submit(last)
        expect(await session.wait_spm()).has("GPUBusy", at_least=90)

    with pytest.raises(HazardError, match=r"holds only the first 1\.07\d* s of 2 s"):
        gpasim.run(scenario)


@pytest.mark.parametrize("capture", [stream, sqtt, opencl])
def test_what_describes_a_result_is_neither_a_use_nor_a_look(capture):
    def describe(result):
        assert "truncated" in repr(result)
        assert len(result) > 0
        assert result.nbytes > 0
        assert result_json(result)
        assert pickle.loads(pickle.dumps(result)).truncated
        if capture is stream:
            assert (list(result), "gpubusy" in result) == (list(result.units), True)

    assert reported(capture, describe) == []
    assert len(reported(capture, describe, lambda result: result.to_csv())) == 1


def test_the_count_of_lost_tokens_tells_of_the_loss_too():
    assert reported(sqtt, list, lambda trace: trace.lost) == []


def test_a_trace_that_wraps_is_reported_only_if_it_was_told_not_to():
    assert reported(lambda: opencl(is_wrapped=True), list) == []
    (message,) = reported(lambda: opencl(is_wrapped=0), look, list)
    assert "is_wrapped was set to 0" in message
    assert reported(lambda: opencl(is_wrapped=0), list, lambda trace: trace.wrapped) == []


@pytest.mark.parametrize("engine", [0, 1])
def test_reading_an_opencl_buffer_uses_the_tokens_of_that_engine(engine):
    async def scenario():
        bench = Bench()
        buffers = [bench.context.create_buffer(1024), *bench.buffers[1:]]
        bench.trace.bind(bench.queue, buffers)
        await bench.play("begin work end")[-1]
        buffers[engine].read()

    assert len(gpasim.run(scenario, allow_hazards=[NAME]).hazards) == (engine == 0)


@pytest.mark.parametrize("calculates", [False, True])
def test_the_flat_api_uses_a_stream_when_it_calculates_counters(calculates):
    async def scenario():
        context, size, data = flat.Out(), flat.Out(), flat.Out()
        flat.GpaInitialize(0)
        flat.GpaOpenContext(gpasim.Dx12Device(Gpu(CARD)), 0, context)
        session = context.value.create_session("streaming")
        session.enable("GPUBusy")
        session.spm_memory_limit = 320
        await _captured(session, "spm")
        assert not await flat.GpaSpmGetSampleResultSize(session, size)
        assert not await flat.GpaSpmGetSampleResult(session, size.value, data)
        if calculates:
            assert not flat.GpaSpmCalculateDerivedCounters(session, data.value, 10, np.empty(10))

    assert len(gpasim.run(scenario, allow_hazards=[NAME]).hazards) == calculates


def test_an_error_before_the_look_stays_the_verdict():
    async def scenario():
        trace = await sqtt()
        assert sum(trace.waves.values()) == 400
        assert not trace.truncated

    run = gpasim.run(scenario, check=False)
    assert (type(run.error), run.hazards) == (AssertionError, ())
    assert f"Also, {NAME}" in run.error.__notes__[0]


@EACH_USE
def test_a_use_after_the_run_raises_until_the_flag_is_read(capture, use, tmp_path):
    run = gpasim.run(capture)
    run.save_html(tmp_path / "run.html")
    run.save_trace(tmp_path / "run.pftrace")
    assert run.digest == gpasim.run(capture).digest
    for result in (run.value, run.results[0][1]):
        with pytest.raises(HazardError, match=r"used after the run, at .*test_truncation\.py"):
            use(result)
    assert run.value.truncated
    use(run.value)


def test_allowing_the_hazard_allows_a_use_after_the_run():
    assert gpasim.run(stream, allow_hazards=[NAME]).value["GPUBusy"].min() == 100


@pytest.mark.parametrize("checks", [False, True])
@pytest.mark.parametrize("fits", [False, True])
def test_a_stream_that_only_default_lateness_fills_fails_no_search(fits, checks):
    async def scenario():
        gpu = Gpu(CARD)
        session = open_context(gpu, "dx12").create_session("streaming")
        session.enable("GPUBusy")
        session.spm_duration = (1000 if fits else 10) * us
        with session.running():
            session.begin_spm(first := gpu.command_list())
            await gpu.graphics.submit(first.add(Dispatch(duration=100 * us)))
            session.end_spm(last := gpu.command_list())
            gpu.graphics.submit(last)
        series = await session.wait_spm()
        assert not (checks and series.truncated)
        assert series["GPUBusy"].max() == 100

    report = gpasim.stress(scenario, runs=30)
    assert bool(report.failures) == (not fits)
    assert report.missed_deadlines > 0 or not fits
