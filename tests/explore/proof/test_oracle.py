"""A proof's outcomes, against those of a brute force that shares no code with it."""

import pytest

import gpasim
from tests.explore.proof.oracle import outcomes
from tests.explore.proof.programs import random_program, scenario_of

KINDS = [
    "sleep flag",
    "sleep await",
    "sleep poll",
    "sleep timeout",
    "sleep sleep_until past",
    "sleep flag await poll timeout sleep_until past",
]


def proved(program, late):
    found = set()
    report = gpasim.prove(scenario_of(program, found), late=late)
    report.check()
    assert report.exhausted
    return found


@pytest.mark.parametrize(("late", "seeds"), [(0, 12), (1, 12), (2, 2)])
def test_sleeping_tasks_give_exactly_the_oracles_outcomes(late, seeds):
    for seed in range(seeds):
        program = random_program(seed, ["sleep"])
        assert proved(program, late) == outcomes(program, late, with_ties=True), program


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize(("late", "tasks", "seeds"), [(1, 3, range(5)), (2, 2, [1, 12])])
def test_no_outcome_is_missed_and_none_is_made_up(kinds, late, tasks, seeds):
    for seed in seeds:
        program = random_program(seed, kinds.split(), tasks)
        certain, possible = (outcomes(program, late, with_ties=each) for each in (False, True))
        assert certain <= proved(program, late) <= possible, program


@pytest.mark.parametrize("seed", [503, 506])
def test_a_tie_with_the_gpu_goes_the_same_way_when_another_of_its_tasks_is_late(seed):
    program = random_program(seed, ["poll"], tasks=2)
    assert outcomes(program, 2, with_ties=False) <= proved(program, 2)


@pytest.mark.parametrize("kinds", KINDS)
def test_no_bound_gives_all_that_a_bound_of_every_event_gives(kinds):
    for seed in range(2 - ("poll" in kinds)):
        program = random_program(seed, kinds.split(), tasks=2)
        assert proved(program, 2) <= proved(program, None) == proved(program, 12), program
