import runpy
from pathlib import Path

import pytest

import gpasim

SCENARIOS = sorted((Path(__file__).parents[1] / "scenarios").glob("*.py"))
HAZARDS = sorted((Path(__file__).parents[1] / "scenarios/hazards").glob("*.py"))


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_a_scenario_passes_on_the_plain_schedule_and_on_others(path):
    module = runpy.run_path(str(path))
    assert module["__doc__"]
    for seed in (None, *range(10)):
        run = gpasim.run(module["scenario"], seed=seed)
        assert run.hazards == ()
        assert run.elapsed > 0


@pytest.mark.parametrize("path", SCENARIOS + HAZARDS, ids=lambda path: path.stem)
def test_a_correct_scenario_passes_a_default_search(path):
    module = runpy.run_path(str(path))
    correct = module["fixed" if path in HAZARDS else "scenario"]
    gpasim.stress(correct, runs=60, faults=module.get("FAULTS", ())).check()
