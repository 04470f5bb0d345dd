"""Works out which events must be late, and by how much, for some to come before others.

An event comes at the latest of its causes plus their delays, unless it is *released* later. So
times only grow with the releases. An order that does not hold is mended by releasing one of the
causes of its second event just late enough, and trying each cause finds every least solution.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpasim.explore.proof.branches import Precedence
from gpasim.explore.proof.trace import START, Point, Rule, Trace

ANY_NUMBER: Final = 1 << 30


class OutOfTime(Exception):
    """The search's time limit has passed."""


class OutOfSteps(Exception):
    """A question has not been settled in the steps that it was given."""


class Solution(NamedTuple):
    """Some late events, and the time of every event that follows from them."""

    releases: Mapping[int, float]
    """The times of the late events, by their columns."""
    pushed_by: Mapping[int, frozenset[int]]
    """For each, those that had to be late for it to be so late, and itself."""
    times: NDArray[np.float64]


class Rules(NamedTuple):
    """Many of a `Rule`."""

    before: NDArray[np.int64]
    after: NDArray[np.int64]
    gap: NDArray[np.int64]

    @classmethod
    def of(cls, orders: Sequence[Precedence], *, safe: bool) -> Rules:
        table = np.array(orders, np.int64).reshape(-1, len(Precedence._fields)).T
        return cls(table[0], table[1], table[3 if safe else 2])

    def first(self, count: int) -> Rules:
        return Rules(self.before[:count], self.after[:count], self.gap[:count])

    def broken(self, times: NDArray[np.float64]) -> Rule | None:
        """Return the first that these times break."""
        fails = times[self.before] + self.gap > times[self.after]
        if not len(fails) or not fails[at := fails.argmax()]:
            return None
        return Rule(int(self.before[at]), int(self.after[at]), int(self.gap[at]))


class Delays:
    """Solves for one trace. Its methods raise `OutOfTime` after `deadline`."""

    def __init__(self, trace: Trace, deadline: float) -> None:
        self._events, self._deadline = trace.events, deadline
        self._late = [START, *(at for at, e in enumerate(trace.events) if e.point is not None)]
        columns = {at: column for column, at in enumerate(self._late)}
        # How long after each event that can be late every other one comes, at the least.
        self._reach = reach = np.full((len(trace.events), len(self._late)), -np.inf)
        for at, event in enumerate(trace.events):
            for cause, delay in event.causes:
                np.maximum(reach[at], reach[cause] + delay, out=reach[at])
            if at in columns:
                reach[at, columns[at]] = 0
        self.on_time = Solution({}, {}, reach[:, 0])

    def solutions(
        self,
        start: Solution,
        rules: Rules,
        orders: Sequence[Rule],
        most: int,
        steps: int = ANY_NUMBER,
    ) -> Iterator[Solution]:
        """Yield the least solutions that are no earlier than `start`, with `most` late events."""
        stack = [start]
        tried: set[frozenset[tuple[int, float]]] = set()
        while stack:
            solution = stack.pop()
            if (rule := self._broken(solution, rules, orders)) is None:
                yield solution
                continue
            if time.monotonic() > self._deadline:
                raise OutOfTime
            if len(tried) > steps:
                raise OutOfSteps
            for mended in self._mend(solution, rule, most):
                if (key := frozenset(mended.releases.items())) not in tried:
                    tried.add(key)
                    stack.append(mended)

    def amounts(self, solution: Solution) -> dict[Point, int]:
        """Return the ticks by which each late event is late."""
        found = {}
        for column, release in solution.releases.items():
            event = self._events[self._late[column]]
            due = max(solution.times[cause] + delay for cause, delay in event.causes)
            if release > due and event.point is not None:
                found[event.point] = int(release - due)
        return found

    def _broken(self, solution: Solution, rules: Rules, orders: Sequence[Rule]) -> Rule | None:
        times = solution.times
        conditions = (rule for column in solution.releases for rule in self._conditions(column))
        own = next((rule for rule in (*conditions, *orders) if not rule.holds(times)), None)
        return own or rules.broken(times)

    def _conditions(self, column: int) -> Sequence[Rule]:
        return self._events[self._late[column]].conditions

    def _mend(self, solution: Solution, rule: Rule, most: int) -> Iterator[Solution]:
        """Yield each way to make a rule hold, the likeliest last."""
        releases, pushed_by, times = solution
        to_before, to_after = self._reach[rule.before], self._reach[rule.after]
        helps = (to_after >= to_before + rule.gap) & (to_after > -np.inf)
        helps[START] = False
        if most == ANY_NUMBER:
            yield from self._taken_back(solution, rule)
            columns = self._nearest(helps, rule.after, times)
        else:
            others = helps.nonzero()[0].tolist() if len(releases) < most else []
            columns = [c for c in others if c not in releases] + [c for c in releases if helps[c]]
        pushers = (c for c, at in releases.items() if at + to_before[c] == times[rule.before])
        pushed = pushed_by.get(next(pushers, START), frozenset())
        for column in columns:
            if column not in pushed:  # or the two would push each other on for ever
                release = float(times[rule.before] + rule.gap - to_after[column])
                later = np.maximum(times, release + self._reach[:, column])
                yield Solution(
                    {**releases, column: release}, {**pushed_by, column: pushed | {column}}, later
                )

    # With any number of late events, the one that is nearest to the effect does least harm.

    def _nearest(
        self, helps: NDArray[np.bool_], after: int, times: NDArray[np.float64]
    ) -> list[int]:
        """Leave out each that works only through a later one, which could do the same alone."""
        found, to_after = [], self._reach[after]
        while len(left := helps.nonzero()[0]):
            found.append(column := int(left[-1]))
            helps[column] = False
            if all(rule.holds(times) for rule in self._conditions(column)):
                if any(cause == self._late[column] for cause, _ in self._events[after].causes):
                    return [column]
                helps &= self._reach[self._late[column]] + to_after[column] < to_after
        return found[::-1]

    def _taken_back(self, solution: Solution, rule: Rule) -> Iterator[Solution]:
        """Yield it without the event that can be late only under `rule`, if there is one."""
        releases = {c: at for c, at in solution.releases.items() if rule not in self._conditions(c)}
        if len(releases) < len(solution.releases):
            times = (self._reach[:, [START, *releases]] + [0, *releases.values()]).max(axis=1)
            yield Solution(releases, {c: solution.pushed_by[c] for c in releases}, times)
