"""The schedule that a proof has worked out for one run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

import attrs

from gpasim.explore.proof.trace import Point
from gpasim.gpu.execution.engine import COMPLETION_ORDER
from gpasim.gpu.execution.queue import SUBMIT_LATENCY
from gpasim.kernel.decisions import LEVELS, Delay, Kind, Order, Span, Strike
from gpasim.kernel.scheduler import TIMER_ORDER
from gpasim.kernel.subjects import Actor
from gpasim.kernel.waitable import WAKE_ORDER
from gpasim.runner.schedules import tag_of

TASKS_TIES: Final = (TIMER_ORDER, WAKE_ORDER)
TIES: Final = (*TASKS_TIES, COMPLETION_ORDER)


class Points:
    """Names decisions by how many steps their actors have taken.

    A `Place` would not do. It counts decisions, and a wait has one only if it blocks.
    """

    def __init__(self) -> None:
        self.steps: Counter[int] = Counter()
        self._taken: Counter[int] = Counter()

    def next(self, kind: Kind, actors: Sequence[Actor]) -> Point:
        """Return the point of a decision that is about to be taken."""
        return hash((stem := self._stem(kind, actors), self._taken[stem]))

    def take(self, kind: Kind, actors: Sequence[Actor]) -> Point:
        """Return it for one that has just been taken, and count that."""
        point = self.next(kind, actors)
        self._taken[self._stem(kind, actors)] += 1
        return point

    def victories(self, winner: Actor, actors: Sequence[Actor]) -> list[Point]:
        """Return a point for each task that `winner` passes in a tie.

        A tie is another decision once one of its contenders is late, but these stay the same.
        """
        passed = (each for each in actors if each is not winner and is_task(each))
        return [
            hash((winner.identity, each.identity, self.steps[each.identity])) for each in passed
        ]

    def _stem(self, kind: Kind, actors: Sequence[Actor]) -> int:
        # Integers, and tuples of them, hash alike in every process.
        return hash(
            tuple([(tag_of(kind.name, a.identity), self.steps[a.identity]) for a in actors])
        )


class Usual(NamedTuple):
    """What the plain run tells about all the others."""

    steps: Mapping[int, int]
    """How many each actor takes."""
    ordered_lanes: frozenset[int]


@attrs.frozen
class RunPlan:
    """The plain schedule, but for some late events and choices."""

    late: Mapping[Point, int] = attrs.field(factory=dict)
    choices: Mapping[Point, int] = attrs.field(factory=dict)
    order: Sequence[int] = ()
    """Who is to take each of the first steps, as far as ties among tasks decide that."""
    usual: Usual | None = None
    slow_driver: bool = False
    """Whether each submission takes as long to get through the driver as it can."""

    def strategy(self) -> Follower:
        return Follower(self)


class Follower:
    """Takes the decisions of a plan. A `Tracer` must keep its `points` up to date."""

    def __init__(self, plan: RunPlan) -> None:
        self.points, self.usual = Points(), plan.usual
        self._amounts = {**plan.choices, **plan.late}
        self._latency = (LEVELS - 1) * plan.slow_driver
        self._ranks: dict[tuple[int, int], int] = {}
        counts: Counter[int] = Counter()
        for rank, actor in enumerate(plan.order):
            self._ranks[actor, counts[actor]] = rank
            counts[actor] += 1

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        if picked := self._take(kind, actors):
            return min(picked, len(actors) - 1)
        for at, actor in enumerate(actors if self._amounts and kind in TIES else ()):
            if any(each in self._amounts for each in self.points.victories(actor, actors)):
                return at
        if kind not in TASKS_TIES or not is_task(actors[0]):
            return 0
        steps = self.points.steps
        ranks = [self._ranks.get((a.identity, steps[a.identity]), math.inf) for a in actors]
        return ranks.index(min(ranks))

    def level(self, kind: Delay, actor: Actor) -> int:
        return self._latency if kind == SUBMIT_LATENCY else self._take(kind, [actor])

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        return bool(self._take(kind, [actor]))

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        return min(self._take(kind, [actor]), most)

    def _take(self, kind: Kind, actors: Sequence[Actor]) -> int:
        return self._amounts.pop(self.points.next(kind, actors), 0) if self._amounts else 0


def is_task(actor: Actor) -> bool:
    """Tell whether `actor` is one of the scenario's tasks."""
    return actor.kind == "task" and not actor.on_device
