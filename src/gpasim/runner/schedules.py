"""Schedules: each fixes all the decisions of a run, by a seed or by a script of departures."""

from __future__ import annotations

import functools
import random
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Final, Protocol, TypeAlias

import attrs

from gpasim.kernel.decisions import LEVELS, Decision, Delay, Kind, Order, Span, Strategy, Strike
from gpasim.kernel.strategies import Biased, Uniform
from gpasim.kernel.subjects import Actor

Place: TypeAlias = tuple[int, int]
"""A tag for a kind of decision and an actor, and how many such decisions that actor has had.

Unlike a position in the stream, it stays the same when other actors' decisions come and go.
Replay strings hold places, so the way in which they are worked out never changes.
"""

GOES: Final = LEVELS
"""In a tie, the departure `GOES + n` lets an actor go as soon as n others have gone."""

_HASH_MASK: Final = (1 << 21) - 1  # three bytes in a replay string


class Schedule(Protocol):
    """Whatever fixes all the decisions of a run."""

    def strategy(self) -> Strategy:
        """Return a fresh way to take them, for one run."""


@attrs.frozen
class Seeded:
    """The schedule of `run(seed=)`."""

    seed: int

    def strategy(self) -> Strategy:
        return Uniform(self.seed)


@attrs.frozen
class Searched:
    """Schedule number `index` of the search that starts from `seed`.

    Every other one is uniform, so no bug takes over twice the runs that uniform search needs.
    """

    seed: int
    index: int
    horizon: int

    def strategy(self) -> Strategy:
        seed = (self.seed << 48) + self.index
        return Uniform(seed) if self.index % 2 else Biased(seed, self.horizon)


@attrs.frozen
class Scripted:
    """The plain schedule but for `departures`: a level, a span, 1 to strike, or `GOES` and up."""

    departures: Mapping[Place, int]

    def strategy(self) -> Strategy:
        return _Follower(self.departures)

    @classmethod
    def of(cls, log: Sequence[Decision]) -> Scripted:
        """Return the script that takes exactly the decisions in `log`."""
        return cls(dict(_departures(log)))


PLAIN: Final = Scripted({})


class _Places:
    """Names decisions as they come. Actors whose tags collide share a count, which is harmless."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._passed: dict[int, int] = {}

    def next(self, kind: Kind, actor: int) -> Place:
        """Return the place of a decision about one actor."""
        tag = tag_of(kind.name, actor)
        self._counts[tag] = count = self._counts.get(tag, -1) + 1
        return tag, count

    def contenders(self, kind: Kind, actors: Sequence[int]) -> list[tuple[Place, int]]:
        """Return for each of `actors` the departure that would let it go now."""
        found: dict[int, tuple[Place, int]] = {}
        for actor in actors:
            tag = tag_of(kind.name, actor)
            while tag in found:  # one task may have two timers
                tag += 1
            found[tag] = (tag, self._counts.get(tag, 0)), GOES + self._passed.get(tag, 0)
        return list(found.values())

    def settle(self, kind: Kind, contenders: list[tuple[Place, int]], picked: int) -> None:
        """Move on. A whole tie counts once for each actor, however many decisions order it."""
        is_whole = len(contenders) == 2 or (isinstance(kind, Order) and kind.once)
        for index, ((tag, count), value) in enumerate(contenders):
            if index == picked or is_whole:
                self._counts[tag], self._passed[tag] = count + 1, 0
            else:
                self._passed[tag] = value - GOES + 1


class _Follower(_Places):
    def __init__(self, departures: Mapping[Place, int]) -> None:
        super().__init__()
        self._departures = departures

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        if not self._departures:
            return 0
        contenders = self.contenders(kind, [actor.identity for actor in actors])
        chosen = [self._departures.get(place) == value for place, value in contenders]
        picked = chosen.index(True) if True in chosen else 0
        self.settle(kind, contenders, picked)
        return picked

    def level(self, kind: Delay, actor: Actor) -> int:
        return min(self._departures.get(self.next(kind, actor.identity), 0), LEVELS - 1)

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        return self.next(kind, actor.identity) in self._departures

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        return min(self._departures.get(self.next(kind, actor.identity), 0), most)


def places_of(log: Sequence[Decision]) -> Iterator[Place]:
    """Yield the place of each decision. For an order, it is that of the last contender."""
    return (options[-1][0] for _, options in with_options(log))


def _departures(log: Sequence[Decision]) -> Iterator[tuple[Place, int]]:
    for decision, options in with_options(log):
        if decision.picked:
            yield options[decision.picked if len(options) > 1 else 0]


def with_options(log: Sequence[Decision]) -> Iterator[tuple[Decision, list[tuple[Place, int]]]]:
    """Yield each decision with a departure for each of its actors."""
    places = _Places()
    for decision in log:
        if len(decision.identities) > 1:
            options = places.contenders(decision.kind, decision.identities)
            places.settle(decision.kind, options, decision.picked)
        else:
            options = [(places.next(decision.kind, decision.identities[0]), decision.picked)]
        yield decision, options


@functools.lru_cache(maxsize=4096)
def tag_of(kind: str, actor: int) -> int:
    """Return the tag of a kind of decision, by its name, and of an actor, by its identity."""
    return short_hash(f"{kind}\n{actor}")


def draws_for(*key: object) -> Callable[[], float]:
    """Return a source of numbers from 0 up to 1 that `key` fixes."""
    text = " ".join(f"{part:x}" if isinstance(part, int) else str(part) for part in key)
    return random.Random(text).random  # the one method that every Python keeps


def short_hash(text: str) -> int:
    """Return a hash that is the same in every process."""
    return zlib.crc32(text.encode(errors="backslashreplace")) & _HASH_MASK
