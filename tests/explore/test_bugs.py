"""A quick form of tests/benchmarks/bug_finding.py."""

import asyncio
import math
import runpy

import pytest

import gpasim
from tests.benchmarks.bug_finding import BUGS, runs_under_stress, runs_under_uniform

EXPECTED = {
    "cancelled_session": "GpaError OTHER_SESSION_ACTIVE",
    "check_then_begin": "GpaError OTHER_SESSION_ACTIVE",
    "device_loss_hang": "Hang",
    "early_poll": "hazard early-poll",
    "list_reused_in_flight": "UsageError",
    "lock_order": "Hang",
    "lost_signal": "Hang",
    "missing_fence": "hazard queue-overlap",
    "retry_without_abort": "hazard deleted-while-active",
    "shared_planner": "hazard shared-planner",
    "starved_reader": "GpaError SESSION_NOT_FOUND",
    "three_orderings": "GpaError SESSION_NOT_FOUND",
    "tight_timeout": "GpaTimeout TIMEOUT",
}


def load(name):
    (path,) = [path for path in BUGS if path.stem == name]
    bug = runpy.run_path(str(path))
    return bug["scenario"], bug["fixed"], bug.get("FAULTS", ())


@pytest.mark.parametrize("name", [path.stem for path in BUGS])
def test_the_bug_hides_on_the_plain_schedule_and_is_found_and_its_twin_passes(name):
    scenario, fixed, faults = load(name)
    gpasim.run(scenario)
    runs = runs_under_stress(scenario, faults, 0, 1000)
    assert 1 < runs <= 1000
    (failure,) = gpasim.stress(scenario, runs=runs, faults=faults).failures
    assert failure.cause.startswith(f"{EXPECTED[name]} at {name}.py:")
    assert name != "three_orderings" or failure.departures == 3
    assert str(gpasim.run(scenario, replay=failure.replay, check=False).error) == str(failure.error)
    gpasim.stress(fixed, runs=max(runs, 100), faults=faults).check()


@pytest.mark.parametrize("name", [path.stem for path in BUGS])
def test_the_corpus_brings_it_back_after_a_leading_sleep(name, tmp_path):
    scenario, _, faults = load(name)

    async def edited():
        await asyncio.sleep(3 * gpasim.ms)
        await scenario()

    found = gpasim.stress(scenario, runs=1000, faults=faults, max_failures=1, corpus=tmp_path)
    again = gpasim.stress(edited, runs=1, faults=faults, corpus=tmp_path)
    assert [each.cause for each in again.failures] == [found.failures[0].cause]


def test_priorities_find_what_uniform_choice_misses():
    scenario, _, faults = load("starved_reader")
    assert runs_under_stress(scenario, faults, 0, 200) <= 200
    assert runs_under_uniform(scenario, faults, 0, 200) == math.inf
