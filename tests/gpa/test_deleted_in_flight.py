"""Memory for results that is freed while the GPU has yet to write to it."""

import asyncio
import contextlib

import pytest

import gpasim
from gpasim import Dispatch, GpaTimeout, Gpu, Hang, HazardError, faults, ms, open_context, us
from gpasim.gpa import flat
from tests.helpers import CARD, new_session, sampled_list

WORK = Dispatch(duration=100 * us)
FREES = {
    "deleted": lambda session: session.delete(),
    "reset": lambda session: session.reset(),
    "closed": lambda session: session.context.close(),
}
EACH_FREE = pytest.mark.parametrize("deed", FREES)
EITHER = pytest.mark.parametrize("wait", [False, True])


def met(scenario, **options):
    hazards = gpasim.run(scenario, allow_hazards=["deleted-in-flight"], **options).hazards
    return list(hazards)


def ended(gpu):
    session = new_session(gpu)
    commands = sampled_list(session, 0, name="frame")
    session.end()
    return session, commands


@EACH_FREE
@pytest.mark.parametrize(("micros", "early"), [(0, True), (99, True), (101, False)])
def test_each_way_to_free_is_reported_until_the_list_has_run(deed, micros, early):
    async def scenario():
        gpu = Gpu(CARD)
        session, commands = ended(gpu)
        gpu.graphics.submit(commands)
        await asyncio.sleep(micros * us)
        FREES[deed](session)

    hazards = met(scenario)
    assert len(hazards) == early
    for hazard in hazards:
        assert "list 'frame' on queue 'graphics' had yet to write" in hazard.message
        assert [step.what.split()[0] for step in hazard.steps] == ["submitted", deed]


@EACH_FREE
@pytest.mark.parametrize("then", ["nothing", "submit", "reset and submit"])
def test_a_list_that_outlives_the_memory_must_not_be_submitted_as_it_is(deed, then):
    async def scenario():
        gpu = Gpu(CARD)
        session, commands = ended(gpu)
        FREES[deed](session)
        if "reset" in then:
            commands.reset()
        if "submit" in then:
            await gpu.graphics.submit(commands)

    assert ["was submitted after" in each.message for each in met(scenario)] == (
        [True] if then == "submit" else []
    )


@EITHER
@pytest.mark.parametrize("shape", ["again", "twice at once", "secondary", "aborted"])
def test_every_run_of_every_list_counts(shape, wait):
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, "GPUTime", *["GPUBusy"] * (shape == "aborted"))
        commands = gpu.command_list(shape == "secondary", simultaneous=True)
        with session.record(0, commands) as recorder, recorder.sample(0):
            commands.add(WORK)
        session.abort()
        if shape == "secondary":
            commands = gpu.command_list().execute(commands).execute(commands)
        if shape == "again":
            await gpu.graphics.submit(commands)
            await session.wait_results()
        sent = gpu.graphics.submit(*[commands] * (2 if shape == "twice at once" else 1))
        await asyncio.sleep((150 if shape in ("secondary", "twice at once") else 50) * us)
        if wait:
            await sent
        session.delete()

    assert len(met(scenario)) == (not wait)


@pytest.mark.parametrize("ends_early", [False, True])
def test_work_after_the_end_of_the_recorder_writes_no_result(ends_early):
    async def scenario():
        gpu = Gpu(CARD)
        session, commands = new_session(gpu), gpu.command_list()
        with session.record(0, commands) as recorder:
            with recorder.sample(0) as sample:
                commands.add(WORK)
            if ends_early:
                recorder.end()
            commands.add(WORK)
        session.end()
        gpu.graphics.submit(commands)
        await sample
        session.delete()

    assert len(met(scenario)) == (not ends_early)


@pytest.mark.parametrize("kind", ["spm", "sqtt"])
@pytest.mark.parametrize(
    ("script", "reported"),
    [
        ("begin delete", True),
        ("begin wait delete", True),
        ("begin wait end close", True),
        ("begin end reset delete", True),
        ("delete begin", True),
        ("begin end reset wait delete", False),
        ("begin end wait delete", False),
        ("delete", False),
    ],
)
def test_a_capture_writes_from_its_begin_to_its_end_and_a_reset_frees_nothing(
    kind, script, reported
):
    async def scenario():
        gpu = Gpu(CARD)
        session = open_context(gpu, "dx12").create_session("streaming_and_sqtt")
        session.enable("GPUBusy")
        lists = {"begin": gpu.command_list(), "end": gpu.command_list()}
        with session.running():
            for word, commands in lists.items():
                getattr(session, f"{word}_{kind}")(commands.add(WORK))
        for word in script.split():
            if word in lists:
                gpu.graphics.submit(lists[word])
            elif word == "wait":
                await gpu.graphics
            else:
                getattr(session.context if word == "close" else session, word)()

    assert len(met(scenario)) == reported


@pytest.mark.parametrize("call", ["DeleteSession", "ResetSession", "CloseContext", "Destroy"])
def test_the_flat_api_frees_where_the_real_one_does(call):
    async def scenario():
        gpu, context = Gpu(CARD), flat.Out()
        flat.GpaInitialize(0)
        flat.GpaOpenContext(gpu, 0, context)
        session = context.value.create_session()
        session.enable("GPUTime")
        with session.running():
            gpu.graphics.submit(sampled_list(session, 0))
        arguments = {"Destroy": (), "CloseContext": (context.value,)}.get(call, (session,))
        assert getattr(flat, f"Gpa{call}")(*arguments) is flat.kGpaStatusOk

    assert len(met(scenario)) == (call != "Destroy")


def test_results_that_are_only_seen_late_are_no_hazard():
    async def scenario():
        gpu = Gpu(CARD)
        session, commands = ended(gpu)
        await gpu.graphics.submit(commands)
        was_complete = session.is_complete()
        session.delete()
        return was_complete

    late = [faults.LateResults(1 * ms, at=0)]
    assert gpasim.run(scenario, faults=late).value is False


@pytest.mark.parametrize("fault", [faults.DeviceLoss(at=50 * us), faults.GpuHang(at=50 * us)])
def test_a_gpu_that_is_lost_or_has_hung_writes_nothing(fault):
    async def scenario():
        gpu = Gpu(CARD)
        session, commands = ended(gpu)
        gpu.graphics.submit(commands)
        await asyncio.sleep(70 * us)
        session.delete()

    assert (len(met(scenario)), met(scenario, faults=[fault])) == (1, [])


# Clean-up


async def with_block(gpu, timeout):
    with open_context(gpu) as context:
        session = context.create_session()
        session.enable("GPUTime")
        with session.running():
            gpu.graphics.submit(sampled_list(session, 0))
        await session.wait_results(timeout=timeout)


async def profiled(gpu, timeout):
    await gpasim.profile(gpu, WORK, "GPUTime", timeout=timeout)


async def own_finally(gpu, timeout, wait=()):
    session, commands = ended(gpu)
    try:
        gpu.graphics.submit(commands, wait=wait)
        await session.wait_results(timeout=timeout)
    finally:
        session.delete()


EACH_CLEAN_UP = pytest.mark.parametrize("body", [with_block, profiled, own_finally])


@EACH_CLEAN_UP
def test_an_error_that_ends_the_run_stays_the_verdict(body, tmp_path):
    run = gpasim.run(lambda: body(Gpu(CARD), 10 * us), check=False)
    assert (type(run.error), run.hazards) == (GpaTimeout, ())
    assert ("Also, deleted-in-flight" in run.error.__notes__[0]) == (body is own_finally)
    run.save_html(tmp_path / "run.html")


def test_a_hang_stays_the_verdict():
    async def scenario():
        gpu = Gpu(CARD)
        await own_finally(gpu, None, gpu.fence())

    with pytest.raises(Hang):
        gpasim.run(scenario)


@EACH_CLEAN_UP
def test_after_an_error_that_is_handled_only_the_programs_own_clean_up_counts(body):
    async def scenario():
        with contextlib.suppress(GpaTimeout):
            await body(Gpu(CARD), 10 * us)

    assert len(met(scenario)) == (body is own_finally)


@EACH_CLEAN_UP
def test_the_cancellation_at_the_end_of_the_run_is_no_hazard(body):
    async def scenario():
        task = asyncio.create_task(body(Gpu(CARD), 1 * ms))
        await asyncio.sleep(10 * us)
        assert not task.done()

    assert not met(scenario)


def test_a_with_block_that_simply_ends_closes_its_context_as_any_program_does():
    async def scenario():
        gpu = Gpu(CARD)
        session, commands = ended(gpu)
        with session.context:
            gpu.graphics.submit(commands)

    with pytest.raises(HazardError, match="closed context 'vulkan'"):
        gpasim.run(scenario)
