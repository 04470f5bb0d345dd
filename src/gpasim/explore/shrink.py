"""Takes departures out of a failing run, and lessens the rest, while it fails the same way."""

from __future__ import annotations

import contextlib
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from typing import Final

from gpasim.explore.late_schedules import ON_TIME, Capped
from gpasim.explore.trial import Trial
from gpasim.explore.trials import Trials
from gpasim.faults.late_events import SUBMISSION
from gpasim.faults.lazy_gpu import LAZY
from gpasim.kernel.decisions import LEVELS, Decision, Kind, Span
from gpasim.runner.schedules import (
    GOES,
    Place,
    Schedule,
    Scripted,
    Searched,
    places_of,
    tag_of,
    with_options,
)

_MOST_RUNS: Final = 1500
_LOST_COST, _NATIVE_COST = 375, 25
"""How many runs one counts as if it gets stuck, or starts a program."""
_MOST_SINGLES: Final = 64
_FEW: Final = 8
_SHORT_ENOUGH: Final = 2
_MOST_SWITCHES: Final = 100
_MOST_ON_TIME: Final = 40
_ANY_SPAN: Final = 1 << 62  # a script's span is cut down to its bound
_PROBE_EVERY: Final = 16
_LARGEST_SHARE: Final = 100  # larger amounts are ticks
_ROUND_AMOUNTS: Final = [*range(1, 10), *(n * 10**e for e in range(18) for n in range(10, 100))]


class _Spent(Exception):
    """The runs or the time for shrinking are used up."""


def shrink(trials: Trials, failing: Trial, keep: Callable[[Trial], None]) -> None:
    """Call `keep` with each simpler run that has the cause of `failing`.

    Simpler means fewer departures, or as many and smaller ones. Unless time runs out first, the
    result depends on `failing` alone.
    """
    with trials.quick(failing.cause in trials.quick_causes), contextlib.suppress(_Spent):
        _Shrinker(trials, failing, keep).run()


class _Shrinker:
    def __init__(self, trials: Trials, failing: Trial, keep: Callable[[Trial], None]) -> None:
        self._trials = trials
        self._cause = failing.cause
        self._failures_are_slow = failing.is_lost
        self._keep = keep
        self._best = Scripted.of(failing.log).departures
        self._spans = _span_tags(failing)
        self._lazy = {
            tag_of(LAZY.name, each.identities[0]): tag_of(SUBMISSION.name, each.identities[0])
            for each in failing.log
            if each.kind == LAZY
        }
        self._has_threads = any(map(_is_of_threads, failing.log))
        self._kinds = {
            tag: decision.kind
            for decision, ways in with_options(failing.log)
            for (tag, _), _ in ways
        }
        self._tried: set[int] = set()
        self._runs_left = _MOST_RUNS

    def run(self) -> None:
        self._faults_first()
        if self._failures_are_slow:
            self._keep_a_start()
        before = None
        while self._best and self._best is not before:
            before = self._best
            self._remove()
            self._say_how_late()
            self._concentrate()
            self._lower()
            if self._best is before and self._has_threads and not self._failures_are_slow:
                self._switch_elsewhere()
        if not self._failures_are_slow:
            self._break_ties_instead()

    def _faults_first(self) -> None:
        """Try the strikes of faults alone, and then each half of those, with all else plain."""
        strikes = [each for each in self._best.items() if _is_a_strike(self._kinds[each[0][0]])]
        if strikes and (len(strikes) == len(self._best) or self._accepts(dict(strikes))):
            while len(items := list(self._best.items())) > 1:
                halves = items[: len(items) // 2], items[len(items) // 2 :]
                if not any(self._accepts(dict(half)) for half in halves):
                    return

    def _keep_a_start(self) -> None:
        """Try the first departures alone, and then ever longer starts. Runs that pass are quick.

        A run that got stuck has most of its departures after that.
        """
        items, size = list(self._best.items()), 2
        if len(items) > 1 and any(self._accepts(dict([item])) for item in items[:_MOST_SINGLES]):
            return
        while size < len(items) and not self._accepts(dict(items[:size])):
            size *= 2

    def _remove(self) -> None:
        """Drop stretches of departures, from all at once down to one at a time."""
        size = len(self._best)
        while size:
            end = len(self._best)
            while end > 0:
                items = list(self._best.items())
                start = max(0, end - size)
                self._accepts(dict(items[:start] + items[end:]))
                end = min(start, len(self._best))
            size //= 2
        for tag in dict.fromkeys(tag for tag, _ in self._best):
            self._accepts({place: v for place, v in self._best.items() if place[0] != tag})

    def _say_how_late(self) -> None:
        """Make a lazy submission a late one, whose lateness can then be lessened."""
        for tag, count in list(self._best):
            if tag in self._lazy and (tag, count) in self._best:
                rest = {place: v for place, v in self._best.items() if place != (tag, count)}
                self._accepts({**rest, (self._lazy[tag], count): _ANY_SPAN})

    def _concentrate(self) -> None:
        """Let fewer and stronger departures do the work of many weak ones."""
        for gone in list(self._best):
            if gone in self._best and len(self._best) > 1:
                any(map(self._accepts, self._ways_without(gone)))

    def _ways_without(self, gone: Place) -> Iterator[dict[Place, int]]:
        spans = {place: value for place, value in self._best.items() if place[0] in self._spans}
        levels = {place: value for place, value in self._best.items() if place not in spans}
        if gone in levels:
            yield from ({**spans, **way} for way in _without(levels, gone))
        lost = spans.pop(gone, 0)
        rest = {place: value for place, value in self._best.items() if place != gone}
        yield rest | dict.fromkeys(spans, _ANY_SPAN)
        for place, value in spans.items() if len(spans) <= _FEW else ():
            # Delays in a row matter by their sum, and two that race by their difference.
            for other in (value + lost, max(value - lost, 0), value + value // 16, _ANY_SPAN):
                yield {**rest, place: other}

    def _switch_elsewhere(self) -> None:
        """Look for one switch between threads that does the work of many.

        Each switch changes what the later ones mean, so taking some out seldom leads there.
        """
        kept = [{place: value} for place, value in self._best.items()]
        for base in [{}, *kept[:_FEW]]:
            if len(self._best) > len(base) + _SHORT_ENOUGH:
                log = self._trials.run(Scripted(base)).log
                ways = [ways[-1] for each, ways in with_options(log) if _is_of_threads(each)]
                ways = ways[:: len(ways) // _MOST_SWITCHES + 1]
                any(self._accepts({**base, place: value or 1}) for place, value in ways)

    def _break_ties_instead(self) -> None:
        """If an event is one tick late, only to lose a tie, look for a run that says just that."""
        if not any(tag in self._spans and n == 1 for (tag, _), n in self._best.items()):
            return
        for index in range(1, 2 * _MOST_ON_TIME, 2):
            trial = self._run(Capped(Searched(0, index, 0), (ON_TIME,)))
            if trial.cause == self._cause:
                other = _Shrinker(self._trials, trial, lambda _: None)
                other.run()
                self._accepts(other._best)
                return

    def _lower(self) -> None:
        # Failing is not monotonic in a delay, so go up from the bottom rather than bisect.
        for place in list(self._best):
            value = self._best.get(place, 0)
            if place[0] in self._spans:
                self._lower_span(place, value)
                continue
            for less in range(GOES if value >= GOES else 1, value):
                if self._accepts({**self._best, place: less}):
                    break

    def _lower_span(self, place: Place, value: int) -> None:
        """Find about the least amount, to two digits, with which the run still fails."""
        amounts = _ROUND_AMOUNTS[: bisect_left(_ROUND_AMOUNTS, value)]

        def fails(at: int) -> bool:
            # A tick less must do too, or the story would hang on a tie and not on being late.
            less = amounts[at] - (amounts[at] > _LARGEST_SHARE)
            sure = less == amounts[at] or self._failing_run({**self._best, place: less}) is not None
            return sure and self._accepts({**self._best, place: amounts[at]})

        # It fails in windows. So look for an earlier one with a few probes, and then for its edge.
        probes = [at for at in range(len(amounts)) if amounts[at] >= value // 100][::_PROBE_EVERY]
        high = next((at for at in probes if fails(at)), len(amounts))
        low = max((at + 1 for at in probes if at < high), default=0)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if fails(middle) else (middle + 1, high)
        rounded = _ROUND_AMOUNTS[min(high, len(_ROUND_AMOUNTS) - 1)]
        if self._best.get(place, 0) not in (0, rounded):
            self._accepts({**self._best, place: rounded})

    def _failing_run(self, departures: Mapping[Place, int]) -> Trial | None:
        """Return the run of a script that has not been tried, if it fails in the same way."""
        key = hash(frozenset(departures.items()))
        if key in self._tried:
            return None
        self._tried.add(key)
        trial = self._run(Scripted(departures))
        return trial if trial.cause == self._cause else None

    def _run(self, schedule: Schedule) -> Trial:
        if self._runs_left <= 0 or time.monotonic() > self._trials.deadline:
            raise _Spent
        trial = self._trials.run(schedule)
        self._runs_left -= _LOST_COST if trial.is_lost else _NATIVE_COST if trial.programs else 1
        return trial

    def _accepts(self, departures: Mapping[Place, int]) -> bool:
        if (trial := self._failing_run(departures)) is None:
            return False
        taken = Scripted.of(trial.log).departures
        self._spans |= _span_tags(trial)
        if self._size(taken) >= self._size(self._best):
            return False
        self._best = taken
        self._keep(trial)
        return True

    def _size(self, departures: Mapping[Place, int]) -> tuple[int, ...]:
        # An amount counts as the next round one, which is simpler than any below it but its own.
        spans = [value for (tag, _), value in departures.items() if tag in self._spans]
        ranks = [bisect_left(_ROUND_AMOUNTS, value) for value in spans]
        uneven = sum(
            value not in _ROUND_AMOUNTS[at : at + 1] for value, at in zip(spans, ranks, strict=True)
        )
        lazy = sum(tag in self._lazy for tag, _ in departures)
        amounts = sum(departures.values()) - sum(spans) + sum(ranks)
        return len(departures), lazy, len(spans), amounts, uneven


def _is_a_strike(kind: Kind) -> bool:
    return kind.of_fault and kind != LAZY and not isinstance(kind, Span)


def _is_of_threads(decision: Decision) -> bool:
    return decision.kind.among_threads


def _span_tags(trial: Trial) -> set[int]:
    if not any(isinstance(decision.kind, Span) for decision in trial.log):
        return set()  # and spare a second naming of every decision
    found = zip(trial.log, places_of(trial.log), strict=True)
    return {tag for decision, (tag, _) in found if isinstance(decision.kind, Span)}


def _without(departures: Mapping[Place, int], gone: Place) -> Iterator[dict[Place, int]]:
    """Yield ways to make up for the loss of one departure."""
    rest = {place: value for place, value in departures.items() if place != gone}
    delays = {place: value for place, value in rest.items() if value < GOES}
    top, lost = LEVELS - 1, departures[gone]
    if lost >= GOES:
        for place in rest if len(rest) <= _FEW else ():
            if rest[place] > GOES:
                yield {**rest, place: GOES}
        return
    yield rest | dict.fromkeys(delays, top)
    # Two delays that race matter only by their difference, and two in a row only by their sum.
    yield rest | {place: max(value - lost, 0) for place, value in delays.items()}
    for place, value in delays.items() if len(delays) <= _FEW else ():
        yield {**rest, place: min(value + lost, top)}
        yield {**rest, place: max(value - lost, 0)}
