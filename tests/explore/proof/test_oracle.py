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


EXACT_TIES = {
    "two tasks with the GPU, of which one becomes late": (503, "poll", 2),
    "two timeouts": (513, "timeout", 2),
    "work that ends at its deadline": (807, "timeout", 1),
    "a queue's next start with the task that it wakes": (832, "timeout poll await", 1),
}


@pytest.mark.parametrize("tie", EXACT_TIES)
def test_an_exact_tie_hides_no_order(tie):
    seed, kinds, late = EXACT_TIES[tie]
    program = random_program(seed, kinds.split(), tasks=2)
    assert outcomes(program, late, with_ties=False) <= proved(program, late)


@pytest.mark.parametrize("kinds", KINDS)
def test_no_bound_gives_all_that_a_bound_of_every_event_gives(kinds):
    for seed in range(2 - ("poll" in kinds)):
        program = random_program(seed, kinds.split(), tasks=2)
        assert proved(program, 2) <= proved(program, None) == proved(program, 12), program
