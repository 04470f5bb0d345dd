"""Aims delays. One matters only if it carries an event past another, so that is what is tried.

Each aimed schedule is a known run, such as the plain one, with a change or two.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Final, NamedTuple, TypeVar

from gpasim.kernel.decisions import LEVELS, Decision, Delay, Order, Span
from gpasim.kernel.subjects import Mark, Row
from gpasim.runner.schedules import GOES, Place, Scripted, draws_for, with_options

T = TypeVar("T")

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


def observe(log: Sequence[Decision], rows: Iterable[Row]) -> Observation:
    """Return what a run with these decisions and this timeline has to teach."""
    times = {at for at, _, what in rows if not isinstance(what, Mark)}
    by_kind: dict[object, list[Opening]] = {}
    for decision, options in with_options(log):
        if len(options) == 1 or options[-1][1] == GOES:  # a tie counts by its first decision
            places = [place for place, _ in options]
            by_kind.setdefault(decision.kind, []).append(_opening(decision, places))
        if isinstance(decision.kind, Span) and decision.kind.in_ticks:
            # A task that wakes only to poll leaves no entry on the timeline.
            times.add(decision.due + decision.picked)
    openings = [found[:: len(found) // _MOST_OPENINGS + 1] for found in by_kind.values()]
    instants = sorted(times)[:: len(times) // _MOST_INSTANTS + 1]
    return Observation(Scripted.of(log).departures, openings, instants)


def _opening(decision: Decision, places: Sequence[Place]) -> Opening:
    kind = decision.kind
    if isinstance(kind, Span):
        return Opening(places, decision.most, decision.due if kind.in_ticks else None)
    most = GOES if isinstance(kind, Order) else LEVELS - 1 if isinstance(kind, Delay) else 1
    return Opening(places, most, None)


def aimed(known: Observation, seed: int, index: int) -> Scripted:
    """Return schedule number `index` of the search that starts from `seed`."""
    draw = draws_for(seed, index)
    departures = dict(known.departures)
    if not known.openings:
        return Scripted(departures)
    for found in known.openings:
        if found[0].most == 1 and draw() < 0.4:  # an error path has races of its own
            departures[_any(found, draw).places[0]] = 1
        elif found[0].most == GOES and draw() < 0.4:  # a bug may need several ties to go its way
            departures.update((_any(tie.places, draw), GOES) for tie in found)
            if draw() < 0.7:  # and a delay would break them
                return Scripted(departures)
    kinds = list(accumulate(3 if found[0].due is not None else 1 for found in known.openings))
    for _ in range(1 + int(4 * draw() ** 2)):
        found = known.openings[bisect_left(kinds, draw() * kinds[-1])]
        places, most, due = _any(found, draw)
        place = _any(places[1:] or places, draw)
        departures[place] = most if due is None else _delay(known.instants, due, most, draw)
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
