"""The guide of `prove`, and what it has come to."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Final

import attrs

from gpasim._words import counted, listing
from gpasim.errors import InputError, is_whole
from gpasim.explore.config import SearchConfig
from gpasim.explore.findings import Proof
from gpasim.explore.proof.frontier import Frontier
from gpasim.explore.proof.plan import RunPlan
from gpasim.explore.proof.tracer import MOST_EVENTS
from gpasim.explore.tally import Tally
from gpasim.faults.busy_machine import Timing

_FEWEST_AT_ONCE, _MOST_AT_ONCE = 8, 256
RUNS_AFTER_FAILURE: Final = 2000
"""A proof that has failed looks so much further for other causes, unless it is given `runs`."""


class Prover:
    """Hands out the plans of a frontier, and tells it of their runs."""

    def __init__(self, late: int | None, *, has_budget: bool) -> None:
        self.is_exhausted = False
        self._late = checked_late(late, "late")
        self._frontier = Frontier(self._late)
        self._has_budget = has_budget
        self._first_failure: int | None = None
        self._told = 0

    def begin(self, config: SearchConfig) -> SearchConfig:
        return attrs.evolve(config, planned={0: RunPlan()})

    def go_on(self, tally: Tally, config: SearchConfig, most: int) -> tuple[SearchConfig, int]:
        frontier = self._frontier
        for index in range(self._told, tally.runs):
            frontier.tell(index, tally.surveys.pop(index, None))
        self._told = first = tally.runs
        if tally.failed and not self._has_budget:
            self._first_failure = self._first_failure or first
            most = self._first_failure + RUNS_AFTER_FAILURE
        count = min(max(first // 4, _FEWEST_AT_ONCE), _MOST_AT_ONCE, most - first)
        # With no run left it asks for one all the same, to learn whether there is any.
        plans = frontier.plans(first, count or 1, time.monotonic() + config.seconds_left)[:count]
        is_astray = frontier.is_too_long or tally.lost or frontier.missed() > len(frontier.courses)
        self.is_exhausted = frontier.is_empty and not is_astray
        return attrs.evolve(config, planned=dict(enumerate(plans, first))), first + len(plans)

    def runs_left(self) -> int:
        return self._frontier.estimate()

    def proof(self) -> Proof:
        """Return how far it has got."""
        frontier = self._frontier
        late, departures = (
            (-1, -1)
            if frontier.is_too_long or (frontier.is_empty and not self.is_exhausted)
            else frontier.complete()
        )
        return Proof(
            late=self._late,
            complete=self._late if self.is_exhausted else late if late >= 0 else None,
            departures=max(departures, 0),
            orders=len(frontier.courses),
            runs_left=frontier.estimate(),
        )

    def unchecked(self, config: SearchConfig) -> Iterator[str]:
        """Yield a line for each kind of order that it has left out."""
        if loopers := list(self._frontier.loopers):
            yield (
                f"Not checked: the later rounds of {listing(loopers[:3])}, in a loop that goes on "
                "for as long as something is late."
            )
        if missed := self._frontier.missed():
            yield (
                f"Not checked: {counted(missed, 'order')} that seemed possible, and that no run "
                "took, as when queues that overlap change each other's times."
            )
        if self._frontier.is_too_long:
            yield f"Not checked: the orders after the first {MOST_EVENTS:,} events of a run."
        if any(isinstance(each, Timing) for each in config.setup.faults):
            yield "Not checked: work that takes more or less time than stated, as under timing()."


def checked_late(late: object, what: str) -> int | None:
    """Return a bound on late events, or say why `what` cannot have it."""
    if late is not None and not (is_whole(late) and late >= 0):  # type: ignore[operator]
        bound = "how many events may be late, such as 2, or None for any number"
        raise InputError(f"{what} is {bound}, not {late!r}.")
    return None if late is None else int(late)  # type: ignore[call-overload]
