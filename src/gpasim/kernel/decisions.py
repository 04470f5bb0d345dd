"""Every decision that a run leaves open is taken here, and logged.

At each decision, 0 is what the plain schedule does: first in first out, nominal latency, no
fault. Anything else is a *departure*. A run is fully described by its departures, which is what
makes it possible to replay and to shrink it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Final, NamedTuple, Protocol, TypeVar

import attrs

from gpasim.kernel.instruments import Instruments
from gpasim.kernel.subjects import Actor

T = TypeVar("T")

LEVELS: Final = 16
"""The number of options of a delay: level 0 adds nothing, and the top level adds the most."""

_WIDEST: Final = 16


@attrs.frozen(cache_hash=True)
class Kind:
    """A kind of decision. Declare each once, as an `Order`, `Delay`, `Span` or `Strike`."""

    name: str
    """Part of digests and replay strings, so it never changes."""
    among_threads: bool = attrs.field(default=False, kw_only=True)
    """Whether it says which thread runs."""

    @property
    def of_fault(self) -> bool:
        """Whether only a fault brings it up."""
        return self.name.startswith("fault:")

    def __str__(self) -> str:
        return self.name


@attrs.frozen(cache_hash=True)
class Order(Kind):
    """Which of several actors that are due at one instant goes first."""

    wording: str
    """Tells a departure, with the fields `winner` and `passed`."""
    once: bool = attrs.field(default=False, kw_only=True)
    """Whether only the first is picked, so that the others are not put in any order."""


class Delay(Kind):
    """How much longer something takes, in `LEVELS` steps."""


@attrs.frozen(cache_hash=True)
class Span(Kind):
    """An amount that can be any whole number up to a bound, so that a search can aim it."""

    in_ticks: bool = True
    """Whether it makes an event late by so many ticks."""


class Strike(Kind):
    """Whether a fault strikes at this opportunity, or a thread loses its turn."""


class Decision(NamedTuple):
    """One decision that was taken."""

    kind: Kind
    names: tuple[str, ...]
    """The contenders of an order, or else the one actor, as they were called then."""
    identities: tuple[int, ...]
    picked: int
    ticks: int
    delay: int = 0
    """The ticks that a delay came to."""
    most: int = 0
    """The bound of a span."""
    due: int = 0
    """When the event of a span would come without it."""

    def renamed(self, actors: Mapping[int, Actor]) -> Decision:
        """Return it with the present names of those of its actors that are given, by identity."""
        known = zip(self.identities, self.names, strict=True)
        return self._replace(
            names=tuple(actors[each].name if each in actors else name for each, name in known)
        )

    @property
    def options(self) -> int:
        """How many values `picked` can have."""
        if isinstance(self.kind, Order):
            return len(self.names)
        return {Delay: LEVELS, Strike: 2}.get(type(self.kind), self.most + 1)


class Strategy(Protocol):
    """A way to decide."""

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        """Return the index of the actor that goes first."""

    def level(self, kind: Delay, actor: Actor) -> int:
        """Return how much `actor` is delayed, from 0 to LEVELS - 1."""

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        """Tell whether a fault strikes now; `chance` is how often it should."""

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        """Return an amount for `actor`, from 0 to `most`."""


class Decisions:
    """Asks a strategy, and records what it answered in `log`. With none, all stays plain."""

    def __init__(
        self, strategy: Strategy | None, clock: Callable[[], int], instruments: Instruments
    ) -> None:
        self.strategy = strategy
        self.log: list[Decision] = []
        self._clock = clock
        self._instruments = instruments

    def order(self, kind: Order, items: list[T], actor_of: Callable[[T], Actor]) -> list[T]:
        """Return `items`, which are all due at one instant, in the order in which they go."""
        if len(items) < 2 or self.strategy is None:
            return items
        lines = [[item] for item in items]
        if len(items) > _WIDEST:
            # Each decision lists its contenders, so a crowd is ordered in halves to stay n log n.
            middle = len(items) // 2
            halves = items[:middle], items[middle:]
            lines = [self.order(kind, half, actor_of)[::-1] for half in halves]
        merged: list[T] = []
        while len(lines) > 1:
            picked = self.first(kind, [actor_of(line[-1]) for line in lines])
            merged.append(lines[picked].pop())
            if not lines[picked]:
                del lines[picked]
        return merged + lines[0][::-1]

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        """Return the index of the one of several `actors` that goes first."""
        if self.strategy is None:
            return 0
        picked = self.strategy.first(kind, actors)
        names = tuple([actor.name for actor in actors])
        identities = tuple([actor.identity for actor in actors])
        self._add(Decision(kind, names, identities, picked, self._clock()), actors)
        return picked

    def delay(self, kind: Delay, actor: Actor, longest: int) -> int:
        """Return a delay for `actor`, from 0 to `longest` ticks."""
        if self.strategy is None:
            return 0
        picked = self.strategy.level(kind, actor)
        delay = longest * picked // (LEVELS - 1)
        self._record(kind, actor, picked, delay)
        return delay

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        """Tell whether a fault strikes `actor` at this opportunity."""
        # With a chance of 0 or 1 nothing is left open, so no search may decide otherwise.
        if not 0 < chance < 1 or self.strategy is None:
            return chance >= 1
        struck = self.strategy.strikes(kind, actor, chance)
        self._record(kind, actor, int(struck))
        return struck

    def span(self, kind: Span, actor: Actor, most: int, due: int) -> int:
        """Return an amount from 0 to `most` for an event of `actor` that is `due` at that time."""
        if not most or self.strategy is None:
            return 0
        picked = self.strategy.span(kind, actor, most)
        self._record(kind, actor, picked, 0, most, due)
        return picked

    def _record(self, kind: Kind, actor: Actor, picked: int, *rest: int) -> None:
        now = self._clock()
        self._add(Decision(kind, (actor.name,), (actor.identity,), picked, now, *rest), (actor,))

    def _add(self, decision: Decision, actors: Sequence[Actor]) -> None:
        self.log.append(decision)
        for decided in self._instruments.decided:
            decided(decision, actors)
