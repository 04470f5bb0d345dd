"""The one stream from which a run takes every decision that is left open.

At each decision, 0 is what the plain schedule does: first in first out, nominal latency, no
fault. Anything else is a *departure*. A run is fully described by its departures, which is what
makes it possible to replay and to shrink it.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

LEVELS: Final = 16
"""The number of options of a delay: level 0 adds nothing, and the top level adds the most."""

FAULT: Final = "fault:"
"""Starts the kind of each decision that belongs to a fault."""


class Choice(NamedTuple):
    """One decision that was taken."""

    kind: str
    """What was decided, such as "timer order", "submit latency" or "fault:Jitter"."""
    actors: tuple[str, ...]
    """The contenders of an ordering, or the one task or queue that an amount applies to."""
    options: int
    picked: int
    ticks: int
    delay: int = 0
    """The ticks that an amount came to."""


class Strategy(Protocol):
    """A way to decide."""

    def first(self, kind: str, actors: tuple[str, ...]) -> int:
        """Return the index of the actor that goes first."""

    def level(self, kind: str, actor: str) -> int:
        """Return how much `actor` is delayed, from 0 to LEVELS - 1."""

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        """Tell whether a fault strikes now; `chance` is how often it should."""


def _source(seed: int) -> Callable[[], float]:
    # Random(-n) is Random(n), so fold the sign in. Only random() is handed out, because it alone
    # is promised to give the same numbers in every Python.
    return random.Random(2 * abs(seed) + (seed < 0)).random


class Uniform:
    """Takes every option equally often. With `faults_only`, all else stays plain."""

    def __init__(self, seed: int, *, faults_only: bool = False) -> None:
        self._random = _source(seed)
        self._faults_only = faults_only

    def first(self, kind: str, actors: tuple[str, ...]) -> int:
        return 0 if self._faults_only else int(self._random() * len(actors))

    def level(self, kind: str, actor: str) -> int:
        if self._faults_only and not kind.startswith(FAULT):
            return 0
        return int(self._random() * LEVELS)

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        return self._random() < chance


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
        self._weights: dict[str, float] = {}
        self._taken = 0

    def first(self, kind: str, actors: tuple[str, ...]) -> int:
        if self._plain(kind):
            return 0
        if not self._ranked:
            return int(self._random() * len(actors))
        ranks = [self._rank(actor) for actor in actors]
        best = ranks.index(max(ranks))
        if self._taken in self._changes:
            self._ranks[actors[best]] = ranks[best] = -self._taken
            best = ranks.index(max(ranks))
        return best

    def level(self, kind: str, actor: str) -> int:
        if self._plain(kind):
            return 0
        if self._ranked:
            if self._taken in self._changes:
                self._ranks[actor] = -self._taken if self._rank(actor) > 0.5 else 1 + self._taken
            # The top 40% of ranks are never delayed, and the bottom 35% always by the most.
            return max(0, min(LEVELS - 1, int((0.6 - self._rank(actor)) * 4 * LEVELS)))
        if self._extreme:
            return (LEVELS - 1) * (self._random() < 0.5)
        if self._density < 1 and self._random() < 0.5:
            return LEVELS - 1
        return int(self._random() * LEVELS)

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        self._step()
        weight = self._weight(kind)
        if weight < 0.35:
            return False
        if weight < 0.5:
            chance = min(chance, 1 / self._horizon)
        elif weight > 0.8:
            chance = max(chance, min(0.5, 5 * chance))
        return self._random() < chance

    def _plain(self, kind: str) -> bool:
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

    def _rank(self, actor: str) -> float:
        if actor not in self._ranks:
            self._ranks[actor] = self._random()
        return self._ranks[actor]

    def _weight(self, kind: str) -> float:
        if kind not in self._weights:
            fair = self._taken >= 200 + 10 * self._horizon
            self._weights[kind] = 0.6 if fair else self._random()
        return self._weights[kind]


class Choices:
    """Asks a strategy, and records what it answered in `log`."""

    def __init__(self, strategy: Strategy, clock: Callable[[], int]) -> None:
        self.log: list[Choice] = []
        self._strategy = strategy
        self._clock = clock

    def ordered(self, kind: str, items: Sequence[T], actor: Callable[[T], str]) -> list[T]:
        """Return `items`, which are all ready at one instant, in the order in which they go."""
        if len(items) > _WIDEST:
            # Each decision lists its contenders, so a crowd is ordered in halves to stay n log n.
            middle = len(items) // 2
            halves = [self.ordered(kind, part, actor) for part in (items[:middle], items[middle:])]
            return self._merged(kind, halves, actor)
        return self._merged(kind, [[item] for item in items], actor)

    def _merged(self, kind: str, lines: list[list[T]], actor: Callable[[T], str]) -> list[T]:
        order: list[T] = []
        for line in lines:
            line.reverse()
        while len(lines) > 1:
            actors = tuple([actor(line[-1]) for line in lines])
            picked = self._strategy.first(kind, actors)
            self.log.append(Choice(kind, actors, len(actors), picked, self._clock()))
            order.append(lines[picked].pop())
            if not lines[picked]:
                del lines[picked]
        return order + lines[0][::-1] if lines else order

    def delay(self, kind: str, actor: str, longest: int) -> int:
        """Return a delay for `actor`, from 0 to `longest` ticks."""
        picked = self._strategy.level(kind, actor)
        delay = longest * picked // (LEVELS - 1)
        self.log.append(Choice(kind, (actor,), LEVELS, picked, self._clock(), delay))
        return delay

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        """Tell whether a fault strikes `actor` at this opportunity."""
        if not 0 < chance < 1:  # nothing is left open, so no search may decide otherwise
            return chance >= 1
        struck = self._strategy.strikes(kind, actor, chance)
        self.log.append(Choice(kind, (actor,), 2, int(struck), self._clock()))
        return struck


_WIDEST: Final = 16
