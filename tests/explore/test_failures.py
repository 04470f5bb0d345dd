"""Grouping, shrinking and stories."""

import asyncio
import sys

import pytest

import gpasim
from gpasim import Gpu, faults, ms, stress, us
from tests.explore.cases import errors, finishing_order, lateness, two_bugs
from tests.helpers import CARD, new_session


def test_failures_are_grouped_by_cause_and_shrunk_to_the_edge():
    report = stress(two_bugs, runs=200)
    early, late = report.failures
    assert (early.departures, early.error.args) == (1, (20,))
    assert (late.departures, str(late.error)) == (2, "26 us late at 0.000228")
    assert early.count + late.count == report.failed
    assert min(early.count, late.count) > 1
    for failure in report.failures:
        assert gpasim.run(two_bugs, replay=failure.replay, check=False).error.args == (
            failure.error.args
        )


def test_one_type_on_two_lines_is_two_causes_also_through_a_library():
    async def scenario():
        late = await lateness()
        if late > 20:
            pytest.fail("very late")
        if late > 10:
            pytest.fail("late")

    assert sorted(str(f.error) for f in stress(scenario, runs=60).failures) == ["late", "very late"]


def test_a_group_has_the_cause_of_its_first_error():
    async def check(late):
        assert late < 10
        await asyncio.sleep(0)

    async def scenario():
        late = await lateness()
        if late > 24:
            await check(late)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(late // 5):
                tasks.create_task(check(late))

    (failure,) = stress(scenario, runs=60).failures
    assert failure.cause.startswith("AssertionError at test_failures.py:")


def test_hazards_hangs_and_exits_are_told_apart():
    async def scenario():
        gpu = Gpu(CARD)
        late = await lateness(gpu)
        if late > 24:
            new_session(gpu).delete()
        elif late > 16:
            await gpu.fence()
        elif late > 8:
            await asyncio.Event().wait()
        elif late:
            sys.exit(3)

    assert errors(stress(scenario, runs=80)) == ["Hang", "Hang", "HazardError", "UsageError"]
    allowed = stress(scenario, runs=80, allow_hazards=True)
    assert errors(allowed) == ["Hang", "Hang", "UsageError"]


def test_shrinking_keeps_only_the_one_tie_that_matters_among_hundreds():
    async def scenario():
        gpu = Gpu(CARD)
        for frame in range(20):
            await lateness(gpu)
            order = await finishing_order(*"abcde")
            assert frame != 15 or order[0] != "d"

    (failure,) = stress(scenario, runs=60, faults=[faults.Jitter(1 * us, chance=0.01)]).failures
    assert failure.departures == 1
    assert "* the timer of 'd' fires before that of 'a', 'b' and 'c'" in failure.story


def test_many_small_delays_become_few_large_ones():
    async def scenario():
        gpu = Gpu(CARD)
        total = sum([await lateness(gpu) for _ in range(12)])
        if total > 70:
            raise ValueError(total)

    (failure,) = stress(scenario, runs=2, timing=False).failures
    assert (failure.departures, failure.error.args) == (3, (72,))


def test_the_story_is_in_simulated_time():
    async def scenario():
        gpu = Gpu(CARD)
        frame = gpu.command_list(name="frame").add(gpasim.Dispatch(duration=100 * us))
        gpasim.note("frame recorded")
        await gpu.graphics.submit(frame).wait(timeout=125 * us)

    (failure,) = stress(scenario, runs=50).failures
    assert failure.story.splitlines() == [
        "With 1 departure (*) from the plain schedule:",
        "    0 ns   task 'scenario': frame recorded",
        "    0 ns * submission 'frame' takes 26 us longer to reach queue 'graphics'",
        "   26 us   submission 'frame' is RUNNING",
        "   26 us   list 'frame' is RUNNING",
        "  125 us   submission 'frame': timeout after 125 us",
        f"  125 us ! GpaTimeout: {str(failure.error).splitlines()[0]}",
    ]


def test_the_story_names_only_the_fault_that_matters():
    async def scenario():
        gpu = Gpu(CARD)
        for _ in range(5):
            await lateness(gpu)

    given = [faults.Jitter(1 * ms), faults.QueueStall(1 * ms), faults.DeviceLoss()]
    (failure,) = stress(scenario, runs=50, faults=given).failures
    (starred,) = [line for line in failure.story.splitlines()[1:] if " * " in line]
    assert "DeviceLoss" in starred
    with pytest.raises(gpasim.DeviceLost):
        gpasim.run(scenario, replay=failure.replay)


def test_a_report_cannot_steer_a_terminal():
    async def scenario():
        raise ValueError("\x1b[2J")

    text = str(stress(scenario, runs=2))
    assert "On the plain schedule" in text
    assert "\\x1b[2J" in text


def test_a_failure_has_a_page(tmp_path):
    stress(two_bugs, runs=30).failures[0].save_html(tmp_path / "failure.html")
    assert "KeyError" in (tmp_path / "failure.html").read_text(encoding="utf-8")
