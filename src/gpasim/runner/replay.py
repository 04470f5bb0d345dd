"""All that it takes to repeat a run: its schedule, its set-up, and the course that it took."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Final, NamedTuple, TypeAlias

import attrs

from gpasim.errors import InputError
from gpasim.faults import Fault, checked_faults
from gpasim.kernel.choices import LEVELS, Biased, Choice, Strategy, Uniform
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits, checked_limits
from gpasim.kernel.waits import counted
from gpasim.timeline.hazards import allowed_hazards

Place: TypeAlias = tuple[int, int]
"""A tag for a kind of decision and an actor, and how many such decisions came before.

Unlike a position in the stream, it stays the same when other actors' decisions come and go.
"""

GOES: Final = LEVELS
"""In a tie, the departure `GOES + n` lets an actor go as soon as n others have gone."""

_HASH_MASK: Final = (1 << 21) - 1  # three bytes in a replay string
_LONGEST_SCRIPT: Final = 24


class ReplayMismatch(InputError):
    """The scenario no longer takes the course that a replay string recorded."""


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
    """The plain schedule but for `departures`: a delay's level, 1 to strike, or `GOES` and up."""

    departures: Mapping[Place, int]

    def strategy(self) -> Strategy:
        return _Follower(self.departures)

    @classmethod
    def of(cls, log: Sequence[Choice]) -> Scripted:
        """Return the script that takes exactly the decisions in `log`."""
        return cls(dict(_departures(log)))


Schedule: TypeAlias = Seeded | Searched | Scripted
PLAIN: Final = Scripted({})


class _Places:
    """Names decisions as they come. Actors whose tags collide share a count, which is harmless."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._passed: dict[int, int] = {}

    def next(self, kind: str, actor: str) -> Place:
        """Return the place of a decision about one actor."""
        tag = _tag(kind, actor)
        self._counts[tag] = count = self._counts.get(tag, -1) + 1
        return tag, count

    def contenders(self, kind: str, actors: tuple[str, ...]) -> list[tuple[Place, int]]:
        """Return for each of `actors` the departure that would let it go now."""
        found: dict[int, tuple[Place, int]] = {}
        for actor in actors:
            tag = _tag(kind, actor)
            while tag in found:  # tasks may share a name
                tag += 1
            found[tag] = (tag, self._counts.get(tag, 0)), GOES + self._passed.get(tag, 0)
        return list(found.values())

    def settle(self, contenders: list[tuple[Place, int]], picked: int) -> None:
        """Move on. A whole tie counts once for each actor, however many decisions order it."""
        for index, ((tag, count), value) in enumerate(contenders):
            if index == picked or len(contenders) == 2:
                self._counts[tag], self._passed[tag] = count + 1, 0
            else:
                self._passed[tag] = value - GOES + 1


class _Follower(_Places):
    def __init__(self, departures: Mapping[Place, int]) -> None:
        super().__init__()
        self._departures = departures

    def first(self, kind: str, actors: tuple[str, ...]) -> int:
        if not self._departures:
            return 0
        contenders = self.contenders(kind, actors)
        chosen = [self._departures.get(place) == value for place, value in contenders]
        picked = chosen.index(True) if True in chosen else 0
        self.settle(contenders, picked)
        return picked

    def level(self, kind: str, actor: str) -> int:
        return min(self._departures.get(self.next(kind, actor), 0), LEVELS - 1)

    def strikes(self, kind: str, actor: str, chance: float) -> bool:
        return self.next(kind, actor) in self._departures


def _departures(log: Sequence[Choice]) -> Iterator[tuple[Place, int]]:
    places = _Places()
    for choice in log:
        if len(choice.actors) > 1:
            contenders = places.contenders(choice.kind, choice.actors)
            places.settle(contenders, choice.picked)
            departure = contenders[choice.picked]
        else:
            departure = places.next(choice.kind, choice.actors[0]), choice.picked
        if choice.picked:
            yield departure


@functools.lru_cache(maxsize=4096)
def _tag(kind: str, actor: str) -> int:
    return _hash(f"{kind}\n{actor}")


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="backslashreplace")) & _HASH_MASK


@attrs.frozen
class Setup:
    """What a run is given besides its schedule."""

    faults: tuple[Fault, ...] = ()
    allowed: tuple[str, ...] = ()
    limits: Limits = DEFAULT_LIMITS

    @classmethod
    def checked(
        cls, faults: Fault | Iterable[Fault], allow_hazards: Iterable[str] | bool, limits: Limits
    ) -> Setup:
        """Return the set-up for a user's arguments, or say which of them is wrong."""
        limits = checked_limits(limits)
        return cls(checked_faults(faults), allowed_hazards(allow_hazards), limits)


@attrs.frozen
class Course:
    """A hash of which decisions came up, and when, up to the last departure.

    What follows is left out, so that a replay can show that a fix further on works.
    """

    length: int
    check: int

    @classmethod
    def of(cls, log: Sequence[Choice]) -> Course | None:
        """Return the course of a run, or None if it never departed: that fits any scenario."""
        length = next((n for n in range(len(log), 0, -1) if log[n - 1].picked), 0)
        return cls(length, _check(log[:length])) if length else None

    def mismatch(self, log: Sequence[Choice], ended: bool) -> ReplayMismatch | None:
        """Return the error for a run that has left this course."""
        if len(log) < self.length:
            if not ended:
                return None
            how = f"this run ended after {len(log):,}"
        elif _check(log[: self.length]) == self.check:
            return None
        else:
            how = "in this run they came at other times, or for other tasks or queues"
        return ReplayMismatch(
            "The replay string does not fit this scenario, so this run says nothing about the "
            f"one that was recorded. The string covers {counted(self.length, 'decision')} of the "
            f"scheduler, and {how}. The string is for another scenario, or the scenario or gpasim "
            "has changed, or the scenario is not deterministic. Run stress again for a new string."
        )


def _check(log: Sequence[Choice]) -> int:
    return _hash("\n".join(f"{c.kind} {' '.join(c.actors)} {c.picked} {c.ticks}" for c in log))


class Replay(NamedTuple):
    """One run, ready to be repeated. With no `schedule`, it is that of `run()` with no seed."""

    schedule: Schedule | None
    setup: Setup
    course: Course | None = None

    def as_taken(self, log: Sequence[Choice]) -> Replay:
        """Return the replay of a run of this one that took the decisions in `log`."""
        schedule = self.schedule
        few = sum(1 for choice in log if choice.picked) <= _LONGEST_SCRIPT
        if isinstance(schedule, Scripted) or (isinstance(schedule, Searched) and few):
            schedule = Scripted.of(log)
        return Replay(schedule, self.setup, Course.of(log))

    def under(self, given: Setup) -> Replay:
        """Return this replay with the hazards and limits that were given beside its string."""
        own = self.setup
        for fault in given.faults:
            if fault not in own.faults:
                raise ReplayMismatch(
                    f"The replay string does not fit: it was recorded without {fault!r}. It "
                    "carries its own faults, so leave this one out, or run stress again."
                )
        allowed = tuple(dict.fromkeys(own.allowed + given.allowed))
        limits = own.limits if given.limits == DEFAULT_LIMITS else given.limits
        return self._replace(setup=Setup(own.faults, allowed, limits))
