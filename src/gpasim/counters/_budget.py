"""Picks the counters that fit a budget of passes."""

from __future__ import annotations

from collections.abc import Sequence

from gpasim.counters._planner import Planner
from gpasim.counters.counter import Counter
from gpasim.errors import GpaError


def pick(planner: Planner, wanted: Sequence[Counter], passes: int) -> list[Counter]:
    """Return those of `wanted` that fit, in order, taking each in turn if there is room for it.

    No counter that is left out could be added to the answer within the budget.
    """

    def fits(positions: Sequence[int]) -> bool:
        try:
            return len(planner.plan([wanted[i] for i in positions])) <= passes
        except GpaError:  # a counter that fits no pass fits no budget
            return False

    if fits(range(len(wanted))):
        return list(wanted)
    chosen: list[int] = []
    waiting = list(range(len(wanted)))
    # A new counter can raise the cap or reshuffle the passes, and so make room for one that was
    # refused before. Hence the rounds.
    while True:
        refused = []
        for position in waiting:
            trial = sorted([*chosen, position])
            if fits(trial):
                chosen = trial
            else:
                refused.append(position)
        if refused == waiting:
            return [wanted[i] for i in chosen]
        waiting = refused
