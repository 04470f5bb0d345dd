"""SQTT in sessions. What it shares with streaming is in test_streaming.py."""

import numpy as np

from gpasim import CaptureState, Dispatch, Draw, Gpu, SessionState, Status, Token, open_context, us
from tests.helpers import CARD, fails_with, simulated


def sqtt_session(sample_type="sqtt"):
    return open_context(Gpu(CARD), "dx12").create_session(sample_type)


async def traced(session, *work):
    gpu = session.context.gpu
    commands = gpu.command_list().add(Dispatch(name="before"))
    session.begin_sqtt(commands)
    session.end_sqtt(commands.add(work))
    gpu.graphics.submit(commands.add(Dispatch(name="after")))
    return await session.wait_sqtt(timeout=None)


@simulated
async def test_the_defaults():
    session = sqtt_session()
    assert session.sqtt_memory_limit == 80 * 2**20
    assert (session.sqtt_instruction_mask, session.sqtt_compute_unit) == (0, 0)


@simulated
async def test_it_has_one_pass_and_takes_no_counters():
    session = sqtt_session()
    with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
        session.enable("GPUBusy")
    assert (session.pass_count, session.enabled) == (1, ())
    with session.running():
        result = await traced(session, Dispatch(name="blur", groups=100), Draw(name="sky"))
    assert len(session.passes) == 1
    assert session.state is SessionState.RESULT_COLLECTED
    assert [len(result), result.labels, result.waves["blur"]] == [4, ("blur", "sky"), 100]
    assert set(np.concatenate(list(result))["stage"]) == {b"", b"cs", b"vs", b"ps"}


@simulated
async def test_instructions_are_traced_when_asked_for_and_on_one_compute_unit():
    session, work = sqtt_session(), Dispatch(groups=1000)
    assert Token.INST not in (await traced(session, work))[0]["token"]
    session.sqtt_instruction_mask, session.sqtt_compute_unit = 0x7FFFFFFF, 5
    for tokens in await traced(session, work):
        assert set(tokens["compute_unit"][tokens["token"] == Token.INST]) == {5}


@simulated
async def test_the_memory_limit_is_shared_by_the_engines():
    session = sqtt_session()
    session.sqtt_memory_limit = 128_000
    result = await traced(session, Dispatch(groups=2**40, duration=10))
    assert [len(tokens) for tokens in result] == [1000] * 4
    assert (result.truncated, result.wrapped, result.nbytes) == (True, False, 128_000)


@simulated
async def test_a_trace_must_be_read_before_the_next_begins():
    session = sqtt_session()
    commands = session.context.gpu.command_list()
    session.begin_sqtt(commands)
    session.end_sqtt(commands)
    await session.context.gpu.graphics.submit(commands)
    with fails_with(Status.ALREADY_ENABLED, "wait_sqtt"):
        session.begin_sqtt(session.context.gpu.command_list())


@simulated
async def test_a_combined_session_sees_the_same_waves_both_ways():
    session = sqtt_session("streaming_and_sqtt")
    session.enable("CSWavefrontsLaunched")
    gpu = session.context.gpu
    commands = gpu.command_list()
    with fails_with(Status.FAILED):
        session.begin_sqtt_spm(commands)  # and leaves no trace begun
    with session.running():
        session.begin_sqtt_spm(commands)
        session.end_sqtt_spm(commands.add(Dispatch(name="main", groups=777, duration=90 * us)))
        gpu.graphics.submit(commands)
        gpu.compute.submit(gpu.command_list().add(Dispatch(name="async", groups=9, duration=us)))
    assert (await session.wait_sqtt()).waves == {"main": 777, "async": 9}
    assert (await session.wait_spm())["CSWavefrontsLaunched"].sum() == 786


@simulated
async def test_a_trace_that_began_before_its_session_counts_for_the_pass():
    session = sqtt_session()
    gpu = session.context.gpu
    commands = gpu.command_list()
    capture = session.begin_sqtt(commands)
    with session.running():
        session.end_sqtt(commands.add(Dispatch(duration=10 * us)))
    gpu.graphics.submit(commands)
    await session.wait_pass(0)
    assert capture.state is CaptureState.COMPLETE
