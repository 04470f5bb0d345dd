"""What a search says of what it has and has not reached."""

import asyncio
import contextlib
import functools

import pytest

import gpasim
from gpasim import Copy, Gpu, Inconclusive, InputError, ms, sometimes, stress

CARD = "RX 6800 XT"


async def upload(timeout=None):
    gpu = Gpu(CARD)
    await gpu.copy.submit(gpu.command_list().add(Copy(duration=1 * ms))).wait(timeout=timeout)


async def is_slow():
    await upload()
    sometimes(gpasim.now() > 10 * ms, "slow")


@pytest.mark.parametrize("workers", [None, 2])
def test_a_sometimes_that_comes_true_passes_and_is_counted(workers):
    report = stress(is_slow, runs=20, workers=workers)
    assert report.verdict == "passed"
    assert 0 < report.sometimes["slow"] < 20
    assert report.to_json()["sometimes"] == report.sometimes


def test_one_that_never_does_makes_the_search_inconclusive():
    gpasim.run(is_slow)
    with pytest.raises(Inconclusive, match=r"sometimes 'slow' at test_reach.py:\d+ never came"):
        stress(is_slow, runs=20, timing=False).check()


def test_a_proof_looks_for_it_too():
    assert gpasim.prove(is_slow, late=0).verdict == "inconclusive"
    assert gpasim.prove(is_slow, late=1).verdict == "passed"


def test_one_that_no_run_gets_to_counts_unless_it_may_be_for_another_setting():
    async def scenario():
        try:
            await upload()
        except gpasim.DeviceLost:
            sometimes(True, "lost")

    assert "No run got to the sometimes" in stress(scenario, runs=5).why_inconclusive[0]
    stress(scenario, runs=40, faults=gpasim.faults.DeviceLoss()).check()
    report = stress(functools.partial(scenario), runs=5)
    assert (report.verdict, "No run got to the sometimes" in str(report)) == ("passed", True)


@pytest.mark.parametrize("arguments", [(lambda: True, "name"), (True, ""), ("name", True)])
def test_a_sometimes_that_could_not_mean_what_it_says(arguments):
    with pytest.raises(InputError, match="sometimes"):
        sometimes(*arguments)


@pytest.mark.parametrize("timing", [True, False])
def test_a_pass_names_the_timeouts_that_never_fired(timing):
    async def scenario():
        async with asyncio.timeout(60):
            with gpasim.within(30):
                await upload(timeout=20)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 1)

    report, first = stress(scenario, runs=10, timing=timing), scenario.__code__.co_firstlineno
    lines = [upload.__code__.co_firstlineno + 2, first + 1, first + 2]
    assert report.to_json()["unreached"]["timeouts"] == [f"test_reach.py:{n}" for n in lines]
    assert f"Not reached: no timeout fired at test_reach.py:{lines[0]}, " in str(report)


def test_a_pass_names_the_states_that_no_run_entered():
    async def scenario():
        gpasim.open_context(Gpu(CARD)).create_session()

    report = stress(scenario, runs=5)
    assert "no session was ever STARTED or ENDED_PENDING_RESULTS or RESULT_COLLECTED" in str(report)
    assert report.to_json()["unreached"]["states"]["gpu"] == ["HUNG", "LOST"]


@pytest.mark.parametrize("workers", [None, 2])
def test_stress_stops_once_it_has_tried_every_schedule(workers):
    report = stress(upload, runs=1000, timing=False, workers=workers)
    assert (report.verdict, report.exhausted, report.distinct) == ("passed", True, 16)
    assert report.runs < 50
    assert "Nothing is left to try" in str(report)


def test_it_never_claims_that_where_things_can_be_late_or_runs_were_too_few():
    assert not stress(upload, runs=100).exhausted
    assert not stress(upload, runs=12, timing=False).exhausted
    assert stress(lambda: asyncio.sleep(0), runs=3).exhausted
