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


class Strategy(Protocol):
    """A way to decide."""

    def first(self, kind: str, actors: tuple[str, ...]) -> int:
        """Return the index of the actor that goes first."""

    def level(self, kind: str, actor: str) -> int:
        """Return how much `actor` is delayed, from 0 to LEVELS - 1."""

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        """Tell whether a fault strikes now; `chance` is how often it should."""


class Uniform:
    """Takes every option equally often. With `faults_only`, all else stays plain."""

    def __init__(self, seed: int, *, faults_only: bool = False) -> None:
        # Random(-n) is Random(n), so fold the sign in. Only random() is used below, because it
        # alone is promised to give the same numbers in every Python.
        self._random = random.Random(2 * abs(seed) + (seed < 0)).random
        self._faults_only = faults_only

    def first(self, kind: str, actors: tuple[str, ...]) -> int:
        return 0 if self._faults_only else int(self._random() * len(actors))

    def level(self, kind: str, actor: str) -> int:
        if self._faults_only and not kind.startswith(FAULT):
            return 0
        return int(self._random() * LEVELS)

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        return self._random() < chance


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
        self.log.append(Choice(kind, (actor,), LEVELS, picked, self._clock()))
        return longest * picked // (LEVELS - 1)

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        """Tell whether a fault strikes `actor` at this opportunity."""
        struck = self._strategy.strikes(kind, actor, chance)
        self.log.append(Choice(kind, (actor,), 2, int(struck), self._clock()))
        return struck


_WIDEST: Final = 16
