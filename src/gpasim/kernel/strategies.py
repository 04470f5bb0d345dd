"""The random ways to decide, each of which a seed fixes."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence

from gpasim.kernel.decisions import LEVELS, Delay, Kind, Order, Span, Strike
from gpasim.kernel.subjects import Actor


def _source(seed: int) -> Callable[[], float]:
    # Random(-n) is Random(n), so fold the sign in. Only random() is handed out, because it alone
    # is promised to give the same numbers in every Python.
    return random.Random(2 * abs(seed) + (seed < 0)).random


class Uniform:
    """Takes every option equally often. With `faults_only`, all else stays plain."""

    def __init__(self, seed: int, *, faults_only: bool = False) -> None:
        self._random = _source(seed)
        self._faults_only = faults_only

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        return 0 if self._faults_only else int(self._random() * len(actors))

    def level(self, kind: Delay, actor: Actor) -> int:
        if self._faults_only and not kind.of_fault:
            return 0
        return int(self._random() * LEVELS)

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        return (kind.of_fault or not self._faults_only) and self._random() < chance

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        # Half are on time, or else every two events would be far apart.
        return max(0, int((2 * self._random() - 1) * (most + 1)))


class Biased:
    """Decides with a bias that lasts for the whole run, and that the seed picks.

    `horizon` is about how many decisions the run takes. Any run could also come from `Uniform`,
    only far more rarely. The biases:

    - *Priorities*, as in PCT. Each actor has a rank, the higher one wins every tie, and each is
      delayed by the same amount every time. At up to three change points the actor whose turn
      it is goes from fast to slow or back.
    - *Extremes.* Each delay is nothing or the most, which also keeps ties alive.
    - *Sparse.* Only a few decisions depart from the plain schedule.

    On top of each, a *swarm* turns some kinds of decision off, and faults up or down, so that a
    frequent fault cannot hide what a rare one does.
    """

    def __init__(self, seed: int, horizon: int) -> None:
        self._random = draw = _source(seed)
        self._horizon = horizon = max(horizon, 2)
        style = draw()
        self._ranked = style < 0.6
        self._extreme = 0.6 <= style < 0.8
        self._density = min(0.5, (1 + 3 * draw()) / horizon) if style >= 0.9 else 1.0
        changes = int(4 * draw()) if self._ranked else 0
        self._changes = {1 + int(horizon * draw()) for _ in range(changes)}
        self._ranks: dict[str, float] = {}
        self._weights: dict[Kind, float] = {}
        self._taken = 0

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        if self._plain(kind):
            return 0
        if not self._ranked:
            return int(self._random() * len(actors))
        ranks = [self._rank(actor) for actor in actors]
        best = ranks.index(max(ranks))
        if self._taken in self._changes:
            self._ranks[actors[best].name] = ranks[best] = -self._taken
            best = ranks.index(max(ranks))
        return best

    def level(self, kind: Delay, actor: Actor) -> int:
        if self._plain(kind):
            return 0
        if self._ranked:
            if self._taken in self._changes:
                self._ranks[actor.name] = (
                    -self._taken if self._rank(actor) > 0.5 else 1 + self._taken
                )
            # The top 40% of ranks are never delayed, and the bottom 35% always by the most.
            return max(0, min(LEVELS - 1, int((0.6 - self._rank(actor)) * 4 * LEVELS)))
        if self._extreme:
            return (LEVELS - 1) * (self._random() < 0.5)
        if self._density < 1 and self._random() < 0.5:
            return LEVELS - 1
        return int(self._random() * LEVELS)

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        self._step()
        weight = self._weight(kind)
        if weight < 0.35:
            return False
        if weight < 0.5:
            chance = min(chance, 1 / self._horizon)
        elif weight > 0.8:
            chance = max(chance, min(0.5, 5 * chance))
        return self._random() < chance

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        # For the whole run, one actor is mostly on time and another is seldom.
        if self._plain(kind) or self._random() > self._rank(actor) ** 4:
            return 0
        return most if self._extreme else int(most * self._random() ** 3)

    def _plain(self, kind: Kind) -> bool:
        self._step()
        if self._weight(kind) < 0.2:
            return True
        return self._density < 1 and self._random() >= self._density

    def _step(self) -> None:
        self._taken += 1
        if self._taken == 200 + 10 * self._horizon:
            # No real machine is unfair for ever, and a correct retry loop relies on that.
            self._ranked = self._extreme = False
            self._density = 1.0
            self._weights.clear()

    def _rank(self, actor: Actor) -> float:
        if actor.name not in self._ranks:
            self._ranks[actor.name] = self._random()
        return self._ranks[actor.name]

    def _weight(self, kind: Kind) -> float:
        if kind not in self._weights:
            fair = self._taken >= 200 + 10 * self._horizon
            self._weights[kind] = 0.6 if fair else self._random()
        return self._weights[kind]
