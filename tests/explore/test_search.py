import asyncio
import contextlib
import functools
import itertools
import json
import os

import pytest

import gpasim
from gpasim import Gpu, InputError, NotDeterministic, UsageError, faults, ms, stress, us
from gpasim.explore.campaign import Campaign
from gpasim.explore.search import search
from gpasim.runner.replay import Setup
from gpasim.runner.run import attempt
from tests.explore.cases import errors, finishing_order, lateness, two_bugs
from tests.helpers import CARD, new_session, sampled_list, work_list


def test_the_plain_schedule_is_first_and_no_fault_strikes_in_it():
    seen = []

    async def scenario():
        seen.append((await lateness(), await finishing_order("a", "b")))

    report = stress(scenario, runs=1, faults=[faults.DeviceLoss(chance=0.99)])
    assert seen[0] == (0, ["a", "b"])
    assert (report.runs, report.failures, report.stopped) == (1, (), None)
    report.check()


def test_a_seed_decides_the_whole_report():
    reports = [stress(two_bugs, runs=60, seed=seed).to_json() for seed in (1, 1, -1)]
    assert reports[0] == reports[1] == json.loads(json.dumps(reports[0]))
    assert reports[0]["distinct"] != reports[2]["distinct"]
    assert reports[0]["version"] == 1


def test_coverage_counts_schedules_orders_and_transitions():
    async def three():
        await finishing_order("a", "b", "c")

    report = stress(three, runs=100, timing=False)
    assert (report.distinct, report.orders) == (6, 6)
    assert report.transitions == {("task", "RUNNING", "DONE"): 4 * report.runs}
    timed = stress(lateness, runs=300, timing=False)
    assert (timed.distinct, timed.transitions["submission", "RUNNING", "COMPLETE"]) == (
        16,
        timed.runs,
    )
    assert timed.orders <= 2


def test_what_asyncio_and_the_gpu_promise_holds_in_every_run():
    async def correct():
        gpu, order, lock = Gpu(CARD), [], asyncio.Lock()

        async def take(number):
            async with lock:
                order.append(number)
                await asyncio.sleep(1 * us)

        await asyncio.gather(*map(take, range(4)))
        assert order == [0, 1, 2, 3]
        first, second = (gpu.graphics.submit(work_list(gpu, 10)) for _ in range(2))
        await gpu.compute.submit(work_list(gpu, 1), wait=second)
        assert first.state.name == "COMPLETE"

    stress(correct, runs=200, faults=[faults.Jitter(9 * us), faults.QueueStall(1 * ms)]).check()


def campaign_of(execute, runs, timing=False, **setup):
    options = dict.fromkeys(["time_limit", "stuck_after", "progress"])
    return Campaign(execute, Setup(late=timing, **setup), runs=runs, seed=0, **options)


def test_no_task_is_starved_for_ever():
    async def until_b_wins():
        while await finishing_order("a", "b") != ["b", "a"] and not gave_up():
            pass

    def gave_up():
        return not departs[-1] or next(rounds) < 0

    def execute(simulation):
        departs.append(len(departs) > 1)  # the plain schedule, which is run twice, never departs
        return attempt(until_b_wins, simulation)

    departs, rounds = [], itertools.count()
    search(campaign_of(execute, 40, limits=gpasim.Limits(steps=1000))).check()
    assert next(rounds) > 200


def test_a_certain_fault_always_strikes_and_an_impossible_one_never():
    async def scenario():
        session = new_session(Gpu(CARD))
        sampled_list(session, 0)

    assert stress(scenario, runs=8, faults=[faults.AllocationFailure(chance=1)]).failed == 8
    assert stress(scenario, runs=20, faults=[faults.AllocationFailure(chance=0)]).failed == 0


def test_a_frequent_fault_does_not_hide_a_bug_behind_it():
    async def scenario():
        gpu = Gpu(CARD)
        with contextlib.suppress(gpasim.DeviceLost):
            assert sum([await lateness(gpu) for _ in range(20)]) < 1000

    both = [faults.DeviceLoss(chance=0.7), faults.QueueStall(1 * ms)]
    assert errors(stress(scenario, runs=40, faults=both)) == ["AssertionError"]
    assert not any(gpasim.run(scenario, seed=n, faults=both, check=False).error for n in range(40))


def test_check_raises_the_scenarios_own_error_with_the_report():
    report = stress(two_bugs, runs=100)
    for _ in range(2):
        with pytest.raises(KeyError) as caught:
            report.check()
    notes = "\n".join(caught.value.__notes__)
    assert notes.count("runs failed") == 1
    assert all(failure.replay in notes for failure in report.failures)


def test_runs_part_at_the_first_of_the_events_of_one_instant_that_differs():
    calls = itertools.count()

    async def scenario():
        gpu = Gpu(CARD)
        await gpu.graphics.submit(work_list(gpu, 1, name=f"call {next(calls)}"))

    (failure,) = stress(scenario, runs=1).failures
    assert "Then in one:        at 0 ns, list 'call 0': RECORDING" in str(failure.error)


@pytest.mark.parametrize("outside", ["sleep", "work", "outcome"])
def test_a_scenario_that_is_not_deterministic_is_told_where_it_parts(outside):
    calls = itertools.count(1)

    async def scenario():
        gpu, call = Gpu(CARD), next(calls)
        await lateness(gpu)
        await asyncio.sleep(call * us if outside == "sleep" else 1 * us)
        await gpu.compute.submit(work_list(gpu, call if outside == "work" else 1, name="odd one"))
        assert outside != "outcome" or call != 2

    report = stress(scenario, runs=3)
    (message,) = [str(f.error) for f in report.failures if isinstance(f.error, NotDeterministic)]
    expected = {
        "sleep": ["at 100 us", "at 101 us", "at 102 us"],
        "work": ["'odd one' runs 1 commands, 1 us", "'odd one' runs 1 commands, 2 us"],
        "outcome": ["DONE", "FAILED"],
    }
    assert all(part in message for part in expected[outside]), message
    with pytest.raises((NotDeterministic, AssertionError)):
        report.check()


def test_a_failure_that_does_not_repeat_is_kept_and_called_into_doubt():
    calls = itertools.count()

    async def scenario():
        assert next(calls) != 9

    assert errors(stress(scenario, runs=12)) == ["AssertionError", "NotDeterministic"]


def test_a_note_may_differ_from_run_to_run():
    async def scenario():
        gpasim.note(os.urandom(8).hex())

    stress(scenario, runs=3).check()


def test_a_time_limit_stops_the_search_and_keeps_what_it_found():
    async def scenario():
        await asyncio.sleep(1)
        raise KeyError

    report = stress(scenario, runs=10**12, time_limit=0.05)
    assert (report.stopped, errors(report)) == ("time limit", ["KeyError"])
    assert report.runs == report.failures[0].count
    assert "stopped early" in str(report)


def test_ctrl_c_keeps_and_shrinks_what_was_found():
    def progress(done, failed):
        calls.append((done, failed))
        if done == 80:
            raise KeyboardInterrupt

    calls = []
    report = stress(two_bugs, runs=1000, progress=progress)
    assert (report.stopped, report.runs) == ("interrupt", 80)
    assert [done for done, _ in calls] == list(range(1, 81))
    assert calls[-1][1] == report.failed
    assert report.to_json()["failures"] == stress(two_bugs, runs=80).to_json()["failures"]


def test_an_interrupted_search_does_not_pass():
    async def scenario():
        if await lateness() > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="interrupted"):
        stress(scenario, runs=100).check()


def test_earlier_failures_are_tried_first_unless_they_no_longer_fit():
    def searched(scenario, runs, first, **setup):
        execute = functools.partial(attempt, scenario)
        return search(campaign_of(execute, runs, timing=True, **setup), first)

    async def another():
        await finishing_order("a", "b")

    stored = ["rubbish", stress(two_bugs, runs=100).failures[1].replay]
    report = searched(two_bugs, runs=1, first=stored)
    assert (report.runs, report.failures[0].replay) == (1, stored[1])
    assert not searched(two_bugs, runs=1, first=stored, faults=(faults.DeviceLoss(),)).failures
    assert searched(another, runs=7, first=stored).to_json() == stress(another, runs=7).to_json()


@pytest.mark.parametrize(
    "bad",
    [
        {"runs": 0},
        {"runs": 1.5},
        {"runs": True},
        {"seed": None},
        {"workers": 0},
        {"executor": 4},
        {"time_limit": -1},
        {"time_limit": float("nan")},
        {"stuck_after": "soon"},
        {"progress": True},
        {"limits": 5},
        {"faults": [faults.DeviceLoss]},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        stress(lateness, **{"runs": 1, **bad})


def test_misuse_is_an_error_and_not_a_finding():
    with pytest.raises(InputError, match="not async"):
        stress(lambda: None, runs=5)

    async def nested():
        stress(lateness, runs=1)

    with pytest.raises(UsageError, match="running already"):
        gpasim.run(nested)
