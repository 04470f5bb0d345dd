"""A story shows what caused its failure, however much else goes on."""

import asyncio
import contextlib
import pickle

import pytest

import gpasim
from gpasim import Dispatch, Gpu, faults, ms, open_context, stress
from gpasim.explore.causes import cause_of

CARD = "RX 6800 XT"


def dispatch(gpu, name=None, seconds=1 * ms):
    return gpu.command_list(name=name).add(Dispatch(duration=seconds))


async def frames(gpu, count):
    for _ in range(count):
        await gpu.graphics.submit(dispatch(gpu))


def story_of(scenario, **options):
    (failure,) = stress(scenario, max_failures=1, runs=300, **options).failures
    return failure.story


def test_a_fault_that_struck_is_all_that_is_left_of_thousands_of_departures():
    async def scenario():
        gpu, served = Gpu(CARD), []

        async def client():
            for _ in range(200):
                await asyncio.sleep(1 * ms)

        async def serve():
            await asyncio.sleep(100 * ms)
            with contextlib.suppress(gpasim.DeviceLost):
                await frames(gpu, 3)
                served.append(1)

        await asyncio.gather(serve(), *(client() for _ in range(10)))
        assert served

    story = story_of(scenario, faults=faults.DeviceLoss(chance=0.5), time_limit=2)
    assert "DeviceLoss: the device is lost" in story
    assert story.startswith("With 1 departure ")


def test_a_fault_is_shown_behind_any_number_of_other_strikes():
    async def scenario():
        await frames(Gpu(CARD), 40)

    story = story_of(
        scenario, faults=[faults.QueueStall(1 * ms, chance=1), faults.DeviceLoss(at=0.07)]
    )
    assert "DeviceLoss: the device is lost" in story
    assert "more from here on" in story


def test_an_overlap_is_shown_and_not_the_teardown():
    async def scenario():
        gpu = Gpu(CARD)
        context = open_context(gpu)
        idle = [context.create_session() for _ in range(12)]
        try:
            gpu.compute.submit(dispatch(gpu, "job"))
            await asyncio.sleep(2 * ms)
            await (lighting := gpu.graphics.submit(dispatch(gpu, "lighting")))
            _, started, ended = lighting.history
            assert ended.time - started.time < 1.001 * ms
        finally:
            for session in idle:
                session.delete()

    story = story_of(scenario)
    assert "submission 'job' is RUNNING, and overlaps submission 'lighting'" in story
    assert "deleted" not in story


def test_a_timeout_that_lateness_made_fire_is_shown():
    async def scenario():
        gpu, exported = Gpu(CARD), []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(5 * ms):
                await gpu.copy.submit(gpu.command_list())
                exported.append(1)
        await frames(gpu, 20)
        assert exported

    line = scenario.__code__.co_firstlineno + 3
    assert f"task 'scenario': its timeout at test_stories.py:{line} fires" in story_of(scenario)


def test_who_last_changed_an_object_that_the_error_names_is_shown():
    async def scenario():
        gpu = Gpu(CARD)
        session = open_context(gpu).create_session(name="capture")

        async def janitor():
            session.delete()

        await asyncio.create_task(janitor())
        await frames(gpu, 20)
        session.enable("GPUTime")

    line = scenario.__code__.co_firstlineno + 5
    expected = f"session 'capture': deleted, by task 'janitor' at test_stories.py:{line}"
    assert expected in story_of(scenario)


def test_who_woke_whom_is_shown():
    async def scenario():
        gpu, ready = Gpu(CARD), asyncio.Event()

        async def loader():
            await gpu.compute.submit(dispatch(gpu, "upload", 30 * ms))
            ready.set()

        tasks = [asyncio.create_task(each) for each in (loader(), frames(gpu, 100))]
        await ready.wait()
        raise LookupError(len(tasks))

    story = story_of(scenario)
    assert "submission 'upload' is COMPLETE, which wakes task 'loader'" in story
    assert "task 'loader' wakes task 'scenario'" in story


def test_a_cause_with_no_line_has_no_blanks():
    error = gpasim.UsageError("list 'list-7' was reset 3 times at 1.5 ms, at a.cpp:12.")
    assert cause_of(error) == "UsageError (list was reset N times at N, at a.cpp:12.)"


def test_errors_have_a_code_and_fields_also_from_a_worker():
    async def scenario():
        gpu = Gpu(CARD)
        gpu.graphics.submit(commands := dispatch(gpu, "frame"))
        commands.reset()

    report = stress(scenario, runs=1)
    error = pickle.loads(pickle.dumps(report.failures[0].error))
    assert (error.code, error.fields["list"]) == ("reset-in-flight", "list 'frame'")
    assert report.to_json()["failures"][0]["code"] == "reset-in-flight"
    assert gpasim.GpaTimeout("late").code == "timeout"
    with pytest.raises(gpasim.InputError) as raised:
        gpasim.find_card("no such card")
    assert raised.value.code == "input-error"
