"""Schedules that say how much of a search's default lateness a run gets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

import attrs

from gpasim.explore.trial import Miss
from gpasim.faults.default_lateness import KINDS, ON_GPU
from gpasim.faults.late_events import WAKE_UP
from gpasim.faults.lazy_gpu import LAZY
from gpasim.kernel.decisions import Delay, Order, Span, Strategy, Strike
from gpasim.kernel.subjects import Actor
from gpasim.runner.schedules import Schedule, Scripted

_MOST_ACTORS: Final = 8
_MOST_RETRIES: Final = 3
_LEAST_CAP: Final = 500_000
_GOLDEN: Final = 0.6180339887


@attrs.frozen
class Extreme:
    """The plain schedule, but for the actors with these identities.

    A queue among them is lazy, and a task or a thread always wakes as late as it can.
    """

    actors: frozenset[int]

    def strategy(self) -> Strategy:
        return self

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        return 0

    def level(self, kind: Delay, actor: Actor) -> int:
        return 0

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        return kind == LAZY and actor.identity in self.actors

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        return most if kind == WAKE_UP and actor.identity in self.actors else 0


def lazy_extremes(queues: Sequence[int]) -> tuple[Extreme, ...]:
    """Return the lazy GPU, then each queue lazy with the others prompt, and then the reverse."""
    every, each = frozenset(queues), [frozenset([queue]) for queue in queues[:_MOST_ACTORS]]
    choices = dict.fromkeys([every, *each, *(every - one for one in each)])
    return tuple(Extreme(lazy) for lazy in choices if lazy)


def slow_extremes(actors: Sequence[int]) -> tuple[Extreme, ...]:
    """Return each of the youngest few tasks and threads slow, with all others prompt."""
    return tuple(Extreme(frozenset([actor])) for actor in actors[::-1][:_MOST_ACTORS])


class Cap(NamedTuple):
    """No event is later than `ticks` in the decisions from number `start` up to `stop`."""

    ticks: int
    start: int = 0
    stop: float = math.inf


ON_TIME: Final = Cap(0)


def nth_scale(count: int) -> Cap:
    """Return a scale for a whole run. A bug shows where lateness is about as long as its waits.

    A fifth of the runs are on time, for lateness breaks ties and hides a deadline that a fault
    breaks. A fifth have all of it, and the others are spread evenly over the powers of ten.
    """
    share = ((0.9 + count * _GOLDEN) % 1 - 0.2) / 0.6  # even a few runs cover the range
    return ON_TIME if share < 0 else Cap(int(_LEAST_CAP * (ON_GPU / _LEAST_CAP) ** min(share, 1)))


@attrs.frozen
class Capped:
    """Another schedule, with less default lateness. No queue is lazy under a cap."""

    inner: Schedule
    caps: tuple[Cap, ...]

    def strategy(self) -> Strategy:
        return _Capping(self.inner.strategy(), self.caps, isinstance(self.inner, Scripted))


class _Capping:
    def __init__(self, inner: Strategy, caps: Sequence[Cap], is_script: bool) -> None:
        self._inner = inner
        self._caps = caps
        self._is_script = is_script
        """Then it must be asked each time, for it counts its decisions."""
        self._taken = 0

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        self._taken += 1
        return self._inner.first(kind, actors)

    def level(self, kind: Delay, actor: Actor) -> int:
        self._taken += 1
        return self._inner.level(kind, actor)

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        is_free = self._next_cap() >= ON_GPU or kind not in KINDS
        return (is_free or self._is_script) and self._inner.strikes(kind, actor, chance) and is_free

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        most = min(most, self._next_cap())
        return self._inner.span(kind, actor, most) if most or self._is_script else 0

    def _next_cap(self) -> int:
        taken, self._taken = self._taken, self._taken + 1
        return min([ticks for ticks, start, stop in self._caps if start <= taken < stop] + [ON_GPU])


def within_deadline(
    schedule: Schedule, miss: Miss, retries: int, horizon: int, draw: Callable[[], float]
) -> Capped:
    """Return what to try in place of a schedule that has missed a deadline, after so many tries.

    It is less late, to look for a bug within the deadline, or it is on time until then, to look
    for one behind it. The last try is on time throughout, so it cannot miss.
    """
    capped = schedule if isinstance(schedule, Capped) else Capped(schedule, ())
    less = int(miss.overdue * (0.1 + 0.8 * draw()) / 4**retries)
    if retries >= _MOST_RETRIES:
        cap = ON_TIME
    elif isinstance(capped.inner, Scripted):
        cap = Cap(less, stop=miss.decisions)
    elif isinstance(capped.inner, Extreme) or draw() < 0.5:
        # Each frame may have that deadline, so a later try goes past more than one.
        ahead = max(horizon - miss.decisions, 0) * draw() * bool(retries)
        cap = Cap(0, stop=miss.decisions + ahead)
    else:
        cap = Cap(less)
    return Capped(capped.inner, (*capped.caps, cap))
