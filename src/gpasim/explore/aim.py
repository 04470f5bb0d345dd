"""Aims delays. One matters only if it carries an event past another, so that is what is tried.

Each aimed schedule is an earlier run, its *parent*, with a change or two. A run becomes a parent if
two of its events came in an order that no run before it had.
"""

from __future__ import annotations

import math
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Final, NamedTuple, TypeVar

from gpasim.kernel.decisions import LEVELS, Decision, Delay, Order, Span
from gpasim.kernel.subjects import Mark, Row
from gpasim.runner.schedules import GOES, Place, Scripted, draws_for, with_options

T = TypeVar("T")

_FIRST_GENERATION: Final = 8
_OBSERVED: Final = 32
"""How many runs at the start of each generation can become parents."""
_MOST_PARENTS: Final = 64
_MOST_OPENINGS: Final = 2000
_MOST_INSTANTS: Final = 20_000


class Opening(NamedTuple):
    """A decision of a run that could have gone another way."""

    places: Sequence[Place]
    """Its own, or for a tie, that of each contender."""
    most: int
    due: int | None
    """For a delay in ticks, when its event came without it. Else `most` is simply taken."""


class Observation(NamedTuple):
    """What aiming needs to know of one run."""

    departures: Mapping[Place, int]
    openings: Sequence[Sequence[Opening]]
    """By kind of decision, so that a frequent kind does not crowd a rare one out."""
    instants: Sequence[int]
    """The times at which anything happened, in order."""
    orders: frozenset[int]
    """A hash for each two events of different subjects of which one came right after the other."""


def generation_end(index: int) -> int:
    """Return the first run of the generation after that of run `index`. Each is twice the last."""
    generation = ((index - 1) // _FIRST_GENERATION + 1).bit_length()
    return _FIRST_GENERATION * ((1 << generation) - 1) + 1


def is_observed(index: int) -> bool:
    """Tell whether run `index` is one that can become a parent."""
    start = (generation_end(index) - 1 - _FIRST_GENERATION) // 2 + 1
    return index - start < _OBSERVED


def observe(log: Sequence[Decision], rows: Sequence[Row]) -> Observation:
    """Return what a run with these decisions and this timeline has to teach."""
    events = [(at, str(who), what.name) for at, who, what in rows if not isinstance(what, Mark)]
    by_kind: dict[object, list[Opening]] = {}
    for decision, options in with_options(log):
        if len(options) == 1 or options[-1][1] == GOES:  # a tie counts by its first decision
            places = [place for place, _ in options]
            by_kind.setdefault(decision.kind, []).append(_opening(decision, places))
        if isinstance(decision.kind, Span) and decision.kind.in_ticks:
            # A task that wakes only to poll leaves no entry on the timeline.
            events.append((decision.due + decision.picked, decision.names[0], decision.kind.name))
    events.sort(key=lambda event: event[0])
    openings = [found[:: len(found) // _MOST_OPENINGS + 1] for found in by_kind.values()]
    instants = list(dict.fromkeys(at for at, _, _ in events))
    instants = instants[:: len(instants) // _MOST_INSTANTS + 1]
    return Observation(Scripted.of(log).departures, openings, instants, _orders(events))


def _opening(decision: Decision, places: Sequence[Place]) -> Opening:
    kind = decision.kind
    if isinstance(kind, Span):
        return Opening(places, decision.most, decision.due if kind.in_ticks else None)
    most = GOES if isinstance(kind, Order) else LEVELS - 1 if isinstance(kind, Delay) else 1
    return Opening(places, most, None)


def _orders(events: Sequence[tuple[int, str, str]]) -> frozenset[int]:
    counts: Counter[tuple[str, str]] = Counter()
    named = []
    for _, who, what in events[:_MOST_INSTANTS]:
        counts[who, what] += 1
        named.append((who, f"{who} {what} {counts[who, what]}".encode(errors="replace")))
    return frozenset(zlib.crc32(a + b) for (one, a), (other, b) in pairwise(named) if one != other)


class Parents:
    """The runs that are worth changing further. The first is the plain one."""

    def __init__(self) -> None:
        self.kept: tuple[Observation, ...] = ()
        self._seen: set[int] = set()

    def consider(self, observations: Mapping[int, Observation]) -> None:
        """Keep those of a generation's runs, by their indices, that gave a new order."""
        kept = list(self.kept)
        for _, observation in sorted(observations.items()):
            if not kept or not observation.orders <= self._seen:
                self._seen |= observation.orders
                kept.append(observation._replace(orders=frozenset()))
        self.kept = (*kept[:1], *kept[1:][1 - _MOST_PARENTS :])


def aimed(parents: Sequence[Observation], seed: int, index: int) -> Scripted:
    """Return schedule number `index` of the search that starts from `seed`."""
    draw = draws_for(seed, index)
    parent = parents[0]
    if draw() < 0.5:  # those with few departures are nearest to a run that really happens
        weights = list(accumulate(1 / (1 + len(each.departures)) for each in parents))
        parent = parents[bisect_left(weights, draw() * weights[-1])]
    departures = dict(parent.departures)
    if not parent.openings:
        return Scripted(departures)
    for found in parent.openings:
        if found[0].most == 1 and draw() < 0.4:  # an error path has races of its own
            departures[_any(found, draw).places[0]] = 1
        elif found[0].most == GOES and draw() < 0.3:  # a bug may need several ties to go its way
            departures.update((_any(tie.places, draw), GOES) for tie in found)
    kinds = list(accumulate(3 if found[0].due is not None else 1 for found in parent.openings))
    for _ in range(1 + int(4 * draw() ** 2)):
        found = parent.openings[bisect_left(kinds, draw() * kinds[-1])]
        places, most, due = _any(found, draw)
        place = _any(places[1:] or places, draw)
        departures[place] = most if due is None else _delay(parent.instants, due, most, draw)
    return Scripted(departures)


def _any(options: Sequence[T], draw: Callable[[], float]) -> T:
    return options[int(draw() * len(options))]


def _delay(instants: Sequence[int], due: int, most: int, draw: Callable[[], float]) -> int:
    """Return a delay that carries the event at `due`, or one of its effects, just past another."""

    def among(count: int) -> int:  # near ones most often, but any can come up
        return int(math.exp(draw() * math.log(count + 1))) - 1

    at = bisect_left(instants, due)
    first = due
    if draw() < 0.4 and (effects := min(len(instants) - at, 8)):
        first = instants[at := at + among(effects)]
    if within_reach := bisect_left(instants, first + most) - at:
        passed = among(within_reach) if draw() < 0.5 else int(draw() * within_reach)
        if draw() < 0.9:
            return instants[at + passed] - first + 1
    return most  # for what has left no event, such as a timeout that never fired
