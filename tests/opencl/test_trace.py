"""Thread traces on the host and on the device. The statuses' order is in conformance/."""

import asyncio
import ctypes
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import gpasim
from gpasim import Dispatch, GpaTimeout, Hang, HazardError, InputError, expect, faults, ms, us
from gpasim._faces import impl_of
from gpasim.opencl import EventState, ThreadTrace, Token, TraceState, flat
from tests.helpers import simulated, states
from tests.opencl.bench import Bench, refused

PAUSING = "before begin first pause hidden resume second end after"
SCENARIOS = runpy.run_path(str(Path(__file__).parents[2] / "scenarios/hazards/trace_order.py"))


@simulated
async def test_the_host_is_ahead_and_the_device_skips_the_pause():
    bench = Bench()
    trace, events = bench.trace, bench.play(PAUSING)
    assert (trace.state, trace.device.state) == (TraceState.END, TraceState.UNDEFINED)
    with refused("CL_INVALID_OPERATION", "has not run yet"):
        trace.read()
    await trace.device.reached(TraceState.PAUSE)
    with refused("CL_INVALID_OPERATION", "is writing to"):
        bench.buffers[0].read()
    result = await trace.wait_result()
    assert result.waves == {"first": 400, "second": 400}
    assert all(b.read() is tokens for b, tokens in zip(bench.buffers, result, strict=True))
    assert states(trace.device)[2:] == [
        ("BEGIN", 100),
        ("PAUSE", 200),
        ("BEGIN", 300),
        ("END", 400),
    ]
    assert states(trace) == [(name, 0) for name, _ in states(trace.device)]
    assert (bench.bound.command_type, events[1].command_type) == (0x4500, 0x4501)
    expect(trace.device).took(200 * us)
    assert not impl_of(bench.gpu).engine.probes


@simulated
async def test_work_of_another_queue_is_traced_except_during_the_pause():
    bench = Bench()
    long = Dispatch(name="long", groups=30_000, duration=3 * ms)
    bench.gpu.graphics.submit(bench.gpu.command_list().add(long))
    for word in ("begin", "pause", "resume", "end"):
        await bench.play(word)[0]
        await asyncio.sleep(1 * ms)
    times = bench.trace.read()[0]["time"]
    assert not ((times > 1 * ms) & (times < 2 * ms)).any()
    assert (times < 1 * ms).sum() > 1000 < (times > 2 * ms).sum()


@simulated
async def test_begin_takes_the_parameters_in_force_and_empties_the_buffers():
    bench = Bench()
    bench.trace.set(token_mask=Token.WAVE_END)
    bench.play("begin one end")
    bench.trace.set(token_mask=Token.REG, reg_mask=0x8, user_data=77)
    first = await bench.trace.wait_result()
    assert set(first[0]["token"]) == {Token.WAVE_END}
    bench.play("begin two end")
    await bench.queue.finish()
    assert bench.buffers[3].read()["value"].tolist() == [77]
    assert len(first[3]) == 100


@simulated
async def test_the_targets_choose_where_instructions_are_traced():
    bench = Bench()
    bench.trace.set(
        token_mask=Token.INST, compute_unit_target=2, shader_array_target=1, simd_mask=2
    )
    bench.play("begin work end")
    for tokens in await bench.trace.wait_result():
        assert set(tokens[["shader_array", "compute_unit", "simd"]].tolist()) == {(1, 2, 1)}


@pytest.mark.parametrize(("wraps", "kept"), [(False, "early"), (True, "late")])
@simulated
async def test_a_full_buffer_stops_or_wraps(wraps, kept):
    bench = Bench()
    bench.trace.bind(bench.queue, bench.buffers, 3200)
    bench.trace.set(token_mask=Token.WAVE_START, **{"is_wrapped": 0} if wraps else {})
    bench.play("begin early late end")
    result = await bench.trace.wait_result()
    assert (result.waves, result.lost) == ({kept: 400}, (100,) * 4)
    assert (result.wrapped, result.truncated) == (wraps, not wraps)
    assert bench.trace.buffer_sizes == (3200,) * 4


@pytest.mark.parametrize("pal", [False, True])
@simulated
async def test_the_pal_quirks(pal):
    bench = Bench(pal_quirks=pal)
    second = bench.new_buffers(2**16)
    bench.trace.bind(bench.queue, second)
    bench.play(PAUSING)
    assert ("hidden" in (await bench.trace.wait_result()).waves) == pal
    assert (len(bench.buffers[0].read()) > 0, len(second[0].read()) > 0) == (pal, not pal)
    assert (("PAUSE", 200) in states(bench.trace.device)) != pal


@simulated
async def test_set_changes_all_or_nothing():
    trace = Bench().trace
    with refused("CL_INVALID_VALUE", "reg_mask cannot be 256"):
        trace.set(token_mask=1, reg_mask=256)
    with pytest.raises(InputError, match="Did you mean 'token_mask'"):
        trace.set(token_mask=1, tokenmask=1)
    assert trace.parameters.token_mask == 0xFFFF


@simulated
async def test_queued_commands_keep_a_released_trace_alive():
    bench = Bench()
    with bench.trace as trace:
        events = bench.play("begin work end begin")
    assert trace.reference_count == 4
    with refused("CL_INVALID_OPERATION", "more often"):
        trace.release()
    await bench.queue.finish()
    assert {event.state for event in events} == {EventState.COMPLETE}
    assert len(bench.buffers[0].read()) > 200
    assert (trace.reference_count, impl_of(bench.gpu).engine.probes) == (0, [])
    for call in (trace.retain, trace.read, lambda: trace.end(bench.queue)):
        with refused("CL_INVALID_OPERATION", "has been released"):
            call()


@pytest.mark.parametrize(
    ("blow", "words"),
    [
        (lambda bench: bench.trace.release(), "has been released"),
        (lambda bench: bench.trace.bind(bench.queue, bench.buffers), "A bind came before its end"),
    ],
)
@simulated
async def test_a_wait_for_a_result_says_why_none_comes(blow, words):
    bench = Bench()
    with refused("CL_INVALID_OPERATION", "never begun"):
        await bench.trace.wait_result()
    bench.play("begin work")
    with pytest.raises(GpaTimeout, match="end has not been enqueued"):
        await bench.trace.wait_result(timeout=1 * ms)
    asyncio.get_running_loop().call_later(1 * ms, blow, bench)
    with refused("CL_INVALID_OPERATION", words):
        await bench.trace.wait_result()
    await bench.queue.finish()
    assert not impl_of(bench.gpu).engine.probes


@simulated(faults=[faults.DeviceLoss(at=50 * us)])
async def test_a_lost_device_ends_the_waits_on_a_trace():
    bench = Bench()
    bench.play("begin work end")
    waits = bench.trace.wait_result(), bench.trace.device.reached(TraceState.END)
    for error in await asyncio.gather(*waits, return_exceptions=True):
        assert "CL_OUT_OF_RESOURCES" in str(error)
    assert not impl_of(bench.gpu).engine.probes


@simulated(faults=[faults.AllocationFailure(at=0)])
async def test_the_allocation_fault_strikes_a_bind():
    with refused("CL_OUT_OF_RESOURCES", "no memory for buffer"):
        Bench()


def test_commands_show_in_hang_reports():
    async def scenario():
        bench = Bench()
        bench.trace.begin(bench.queue, wait=bench.context.create_user_event(name="go"))
        await bench.trace.device.reached(TraceState.BEGIN)

    with pytest.raises(Hang, match="event 'trace-1 begin-1' has event 'go' in its wait list"):
        gpasim.run(scenario)


def test_the_order_hazard_names_both_commands_with_tasks_and_lines():
    with pytest.raises(HazardError) as caught:
        gpasim.run(SCENARIOS["scenario"])
    (hazard,) = caught.value.hazards
    assert hazard.name == "trace-order"
    assert "found the device in MEMORY_BOUND" in hazard.message
    assert [step.task for step in hazard.steps] == ["scenario"] * 2
    begin, end = (step.site.code for step in hazard.steps)
    assert "trace.begin(" in begin
    assert "trace.end(" in end
    for seed in (None, *range(20)):
        assert gpasim.run(SCENARIOS["fixed"], seed=seed).hazards == ()


moves = st.lists(
    st.tuples(st.sampled_from(["begin", "pause", "resume", "end", "work"]), st.booleans()),
    min_size=10,
    max_size=30,
)


@given(moves, st.booleans(), st.booleans(), st.integers(0, 1000))
def test_the_hazard_is_reported_exactly_when_the_device_made_a_forbidden_move(
    moves, chained, pal, seed
):
    allowed = {
        "begin": ("bind", "end"),
        "pause": ("begin", "resume"),
        "resume": ("pause",),
        "end": ("begin", "pause", "resume"),
    }

    async def scenario():
        bench = Bench(pal_quirks=pal)
        queues = bench.queue, bench.context.create_queue()
        last, event = "bind", bench.bound
        for word, second in moves:
            if word == "work":
                bench.play(word, queues[second])
            elif last in allowed[word]:
                last = word
                event = getattr(bench.trace, word)(queues[second], wait=[event] * chained)
        for queue in queues:
            await queue.finish()

    run = gpasim.run(scenario, seed=seed, allow_hazards=True)
    ran = [
        entry.subject.name.removeprefix("trace-1 ").partition("-")[0]
        for entry in run.timeline
        if entry.what is EventState.COMPLETE and entry.subject.name.startswith("trace-1")
    ]
    pairs = zip([None, *ran], ran, strict=False)
    legal = all(word == "bind" or before in allowed[word] for before, word in pairs)
    assert legal == (not run.hazards)
    assert legal or not chained


@simulated
async def test_a_command_that_failed_is_no_hazard_of_order():
    bench = Bench()
    gate = bench.context.create_user_event()
    bench.trace.begin(bench.queue, wait=gate)
    bench.play("work end")
    gate.fail()
    assert (await bench.trace.wait_result()).nbytes == 0


def test_the_flat_calls_write_their_outputs_and_explain_failures():
    async def scenario():
        bench, event = Bench(), flat.Out()
        queue, trace = bench.queue, bench.trace
        assert flat.clEnqueueThreadTraceCommandAMD(queue, trace, 2, 0, None, event) == -59
        assert event.value is None
        assert flat.clEnqueueThreadTraceCommandAMD(queue, trace, 0, 1, [bench.bound], event) == 0
        await event.value
        sizes, engines = np.ones(5, np.uint32), ctypes.c_uint64()
        assert flat.clGetThreadTraceInfoAMD(trace, 2, sizes.nbytes, sizes) == 0
        assert flat.clGetThreadTraceInfoAMD(trace, 0, 8, engines) == 0
        assert (sizes.tolist(), engines.value) == ([2**20] * 4 + [0], 4)
        for output in (bytearray(4), bytes(8), [0]):
            assert flat.clGetThreadTraceInfoAMD(trace, 0, 8, output) == flat.CL_INVALID_VALUE
        assert flat.clEnqueueThreadTraceCommandAMD(queue, trace, 1, 2, [bench.bound]) == -57
        with pytest.raises(InputError, match="An output is an Out"):
            flat.clEnqueueThreadTraceCommandAMD(queue, trace, 1, 0, None, [])
        assert trace.state is TraceState.BEGIN
        assert isinstance(flat.clCreateThreadTraceAMD(bench.gpu), ThreadTrace)

    marks = [str(entry.what) for entry in gpasim.run(scenario).timeline]
    assert any("cannot pause: it is in MEMORY_BOUND. Begin it first" in mark for mark in marks)
