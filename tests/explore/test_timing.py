"""`faults.timing`, and the search that aims it."""

import asyncio
import functools
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpasim
from gpasim import Gpu, InputError, ms, now, us
from gpasim.faults import timing
from tests.benchmarks import timing_bugs
from tests.helpers import CARD, new_session, sampled_list
from tests.reference import REFERENCE

SHARED_BUGS = REFERENCE.parent / "bugs"
NAMES = [
    "async_compute_leaks_into_sample",
    "empty_job_queue_taken_for_done",
    "hud_polls_half_recorded_pass",
    "log_writer_loses_wake_up",
    "out_of_memory_path_skips_gpu_wait",
    "recording_threads_share_sample_id",
    "results_filed_under_wrong_frame",
    "session_ring_reused_too_soon",
]


def shared_bug(name):
    if not (file := SHARED_BUGS / f"{name}.py").exists():
        pytest.skip("the realistic bugs are not beside the reference")
    module = runpy.run_path(str(file))
    return module["buggy"], module["fixed"], module["FAULTS"]


async def late_collector():
    async def collect():
        await asyncio.sleep(9.4 * ms)
        assert frame == 1

    frame, collector = 1, asyncio.create_task(collect(), name="collector")
    await asyncio.sleep(16.6 * ms)
    frame = 2
    gpasim.note("begun frame 2")
    await collector


def test_each_thing_varies_within_its_bounds_and_nothing_is_early():
    async def scenario():
        gpu, order = Gpu(CARD, latency_spread=0), []
        await asyncio.sleep(1 * ms)
        woke, session = now(), new_session(gpu)
        sent = gpu.graphics.submit(sampled_list(session, 0))
        session.end()
        for number in range(5):
            asyncio.get_running_loop().call_soon(order.append, number)
        await session.wait_results()
        assert order == list(range(5))
        _, start, end = (step.time for step in sent.history)
        return woke - 1 * ms, start - woke, session.passes[0].history[2].time - end, end - start

    runs = [gpasim.run(scenario, seed=seed, faults=timing(2 * ms)).value for seed in range(200)]
    *delays, work = ([round(value, 9) for value in column] for column in zip(*runs, strict=True))
    assert all(min(column) == 0 and 1.8 * ms < max(column) <= 2 * ms for column in delays)
    assert 90e-6 <= min(work) < 92 * us < 108 * us < max(work) <= 110e-6


def test_a_delay_is_shrunk_to_about_the_least_and_told_in_the_users_terms():
    (failure,) = gpasim.stress(late_collector, runs=30, faults=timing()).failures
    assert "* task 'collector' wakes 7.3 ms late, after task 'late_collector': begun frame 2" in (
        failure.story
    )
    assert failure.departures == 1
    with pytest.raises(AssertionError):
        gpasim.run(late_collector, replay=failure.replay)
    assert gpasim.stress(late_collector, runs=60, faults=timing(up_to=7 * ms)).failures == ()


@pytest.mark.parametrize("faults", [(), timing()], ids=["by default", "under timing"])
@pytest.mark.parametrize("bug", timing_bugs.BUGS)
def test_our_own_bugs_are_found_and_their_twins_pass(bug, faults):
    buggy, fixed = functools.partial(bug, False), functools.partial(bug, True)
    gpasim.run(buggy)
    assert gpasim.stress(buggy, runs=300, faults=faults, max_failures=1).failures
    gpasim.stress(fixed, runs=30, faults=faults).check()


@pytest.mark.parametrize("name", NAMES)
def test_a_realistic_bug_is_found_shrunk_and_found_again_after_an_edit(name, tmp_path):
    buggy, fixed, faults = shared_bug(name)

    async def edited():
        await asyncio.sleep(3 * us)
        await buggy()

    found = gpasim.stress(buggy, runs=300, faults=faults, max_failures=1, corpus=tmp_path)
    assert found.failures[0].departures <= 3
    again = gpasim.stress(edited, runs=1, faults=faults, corpus=tmp_path)
    assert (again.runs, again.failures[0].cause) == (1, found.failures[0].cause)
    gpasim.stress(fixed, runs=40, faults=faults, corpus=tmp_path).check()


@pytest.mark.parametrize("faults", [(), timing()], ids=["by default", "under timing"])
def test_the_report_is_the_same_however_the_runs_are_split(faults):
    options = {"runs": 130, "faults": faults}
    with ThreadPoolExecutor(3) as pool:
        split = gpasim.stress(late_collector, executor=pool, **options)
    assert split.to_json() == gpasim.stress(late_collector, **options).to_json()


def test_max_failures_stops_at_that_many_causes():
    async def scenario():
        await asyncio.sleep(1 * ms)
        assert now() < 40 * ms
        assert now() < 1.1 * ms

    reports = [
        gpasim.stress(scenario, runs=200, faults=timing(), max_failures=n) for n in (1, 2, 3)
    ]
    assert [(len(r.failures), r.stopped) for r in reports] == [
        (1, "max failures"),
        (2, "max failures"),
        (2, None),
    ]
    with pytest.raises(InputError, match="max_failures must be a whole number"):
        gpasim.stress(scenario, runs=1, max_failures=0)


@pytest.mark.parametrize("bad", [-1, "5ms", None, float("nan")])
def test_a_bad_bound_is_refused(bad):
    with pytest.raises(InputError, match=r"timing\(up_to=\)"):
        timing(bad)
