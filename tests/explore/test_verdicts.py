"""A search has passed, has failed, or is inconclusive."""

import asyncio
import functools
import itertools

import pytest

import gpasim
from gpasim import DeviceLost, Gpu, Inconclusive, Limits, faults, ms, stress
from gpasim.checks.scope import Scope
from gpasim.explore import time_limit
from gpasim.world.world import current_world
from tests.helpers import CARD, work_list


async def frame():
    gpu = Gpu(CARD)
    try:
        await gpu.graphics.submit(work_list(gpu, 1000))
    except DeviceLost:
        return


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (faults.DeviceLoss(at=20), "The run is over at 1 ms. Give it an earlier time"),
        (faults.QueueStall(1 * ms, queue="grafics"), "no queue 'grafics'. Did you mean 'graphics'"),
        (faults.QueueStall(1 * ms, queue="copy"), "a submission to a queue that it may stall"),
        (faults.LateResults(1 * ms), "a list that a session profiles, and there was none"),
        (faults.AllocationFailure(), "an allocation"),
        (faults.DriverFailure(), "a call to the driver"),
    ],
)
def test_a_fault_with_no_opportunity_makes_it_inconclusive(fault, cause):
    report = stress(frame, runs=20, faults=fault)
    assert (report.verdict, report.failures, set(report.strikes.values())) == (
        "inconclusive",
        (),
        {0},
    )
    assert report.to_json()["verdict"] == "inconclusive"
    assert str(report).startswith("frame: inconclusive, after 20 runs")
    with pytest.raises(Inconclusive, match=f"never had an opportunity.*{cause}"):
        report.check()


def test_so_does_an_injected_one():
    async def scenario(after):
        await asyncio.sleep(1 * ms)
        faults.inject(faults.DeviceLoss(at=gpasim.now() + after))
        await frame()

    assert stress(functools.partial(scenario, 20), runs=20).verdict == "inconclusive"
    assert stress(functools.partial(scenario, 0), runs=20).strikes == {"injected DeviceLoss": 20}


@pytest.mark.parametrize("workers", [None, 2])
def test_each_faults_strikes_are_counted(workers):
    given = [faults.DeviceLoss(at=0.5 * ms), faults.GpuHang(chance=0), faults.Jitter(1 * ms, at=0)]
    report = stress(frame, runs=20, faults=given, workers=workers)
    strikes = {"DeviceLoss(at=500us)": 20, "GpuHang(chance=0)": 0, "Jitter(at=0ns, up_to=1ms)": 20}
    assert (report.verdict, report.to_json()["strikes"]) == ("passed", strikes)
    assert "DeviceLoss(at=500us) 20 times, GpuHang(chance=0) 0 times" in str(report)


def test_a_failure_comes_before_any_doubt():
    async def scenario():
        raise KeyError

    report = stress(scenario, runs=2, faults=faults.DeviceLoss(at=20))
    assert (report.verdict, report.why_inconclusive) == ("failed", ())


def test_an_entry_with_merge_markers_makes_it_inconclusive(tmp_path):
    (tmp_path / "failure-1.json").write_text("<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> main\n")
    with pytest.raises(Inconclusive, match=r"(?s)failure-1\.json.*Restore or delete it"):
        stress(frame, runs=5, corpus=tmp_path).check()


async def sometimes_longer(steps):
    gpu = Gpu(CARD)
    await gpu.copy.submit()
    for _ in range(steps if gpasim.now() else 200):
        await gpu.copy.submit()
        await asyncio.sleep(1 * ms)


@pytest.mark.parametrize(("steps", "verdict"), [(200, "passed"), (10**9, "inconclusive")])
def test_a_run_that_is_cut_short_matters_if_it_was_far_longer(monkeypatch, steps, verdict):
    looks = itertools.count()
    monkeypatch.setattr(time_limit, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(time_limit, "monotonic", lambda: 1e18 * (next(looks) > 20))
    scenario = functools.partial(sometimes_longer, steps)
    report = stress(scenario, runs=50, time_limit=1000, timing=False, limits=Limits(steps=10**9))
    assert (report.verdict, report.stopped) == (verdict, "time limit")
    assert ("far longer than the plain one" in str(report)) == (verdict == "inconclusive")


def test_costly_checks_run_in_some_runs_and_in_every_one_that_fails():
    async def scenario(fails):
        scope = current_world("a test").component(Scope)
        scope.leave_unchecked("Something was not checked.")
        made.append(scope.wants_costly_check())
        await asyncio.sleep(1 * ms)
        if fails and len(made) > 10 and gpasim.now() > 1 * ms:
            raise KeyError if made[-1] else ValueError

    made = []
    report = stress(functools.partial(scenario, False), runs=70)
    assert (made[0], 10 < sum(made) < 20) == (True, True)
    assert "Something was not checked." in str(report).splitlines()
    failures = stress(functools.partial(scenario, True), runs=70).failures
    assert [type(failure.error) for failure in failures] == [KeyError]


def test_a_skip_never_stands_in_for_a_failure():
    async def scenario():
        await asyncio.sleep(1 * ms)
        assert gpasim.now() == 1 * ms
        pytest.skip()

    assert type(stress(scenario, runs=10).failures[0].error) is AssertionError


def test_what_a_library_sets_up_once_is_no_failure():
    async def scenario():
        if not started:
            started.append(await asyncio.create_task(asyncio.sleep(0)))
        await frame()

    started = []
    stress(scenario, runs=10).check()
