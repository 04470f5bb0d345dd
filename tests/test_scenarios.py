import runpy
from pathlib import Path

import pytest

import gpasim

SCENARIOS = sorted((Path(__file__).parents[1] / "scenarios").glob("*.py"))


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_a_scenario_passes_on_the_plain_schedule_and_on_others(path):
    module = runpy.run_path(str(path))
    assert module["__doc__"]
    for seed in (None, *range(10)):
        run = gpasim.run(module["scenario"], seed=seed)
        assert run.hazards == ()
        assert run.elapsed > 0
