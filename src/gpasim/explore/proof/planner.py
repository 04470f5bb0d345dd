"""Turns the branches of one run into plans."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, NamedTuple

from gpasim.explore.proof.branches import Branch, Course
from gpasim.explore.proof.delays import ANY_NUMBER, Delays, OutOfSteps, Rules, Solution
from gpasim.explore.proof.plan import RunPlan, Usual
from gpasim.explore.proof.trace import Point, Rule, Trace

MOST_EXACT: Final = 3
"""Past this many late events the fewest are dear to find, so any within the bound will do."""
_STEPS_TO_RULE_OUT: Final = 300


class Planned(NamedTuple):
    """A plan for a branch."""

    plan: RunPlan
    needs_tie: bool
    """Whether it counts on a tie going its way, which the loop may not allow."""


class BranchPlanner:
    """Give it the branches in their order, for each builds on the solutions for those before."""

    def __init__(
        self,
        trace: Trace,
        most: int,
        *,
        avoids_ties: bool,
        usual: Usual | None,
        deadline: float,
    ) -> None:
        self.course = Course(trace)
        self._trace, self._most, self._usual = trace, most, usual
        self._avoids_ties = avoids_ties
        self._delays = Delays(trace, deadline)
        self._safe = Rules.of(self.course.orders, safe=True)
        self._least = self._safe if avoids_ties else Rules.of(self.course.orders, safe=False)
        self._solutions, self._kept = [self._delays.on_time], 0

    def plan(self, branch: Branch) -> Planned | None:
        """Return a plan with few late events, unless the branch needs too many."""
        if branch.choice is not None:
            before = self._trace.events[: branch.choice[0].at]
            late = {each.point: each.late for each in before if each.late and each.point}
            return Planned(self._plan(branch, late), needs_tie=False)
        if (found := self._solve(branch)) is None:
            return None
        safe = [Rule(each.before, each.after, each.safe) for each in branch.orders]
        most = ANY_NUMBER if self._most == ANY_NUMBER else len(found.releases)
        apart = next(self._delays.solutions(found, self._safe.first(branch.kept), safe, most), None)
        return Planned(self._plan(branch, self._delays.amounts(apart or found)), apart is None)

    def may_be_possible(self, branch: Branch) -> bool:
        """Tell whether some number of late events may do.

        To rule a branch out can take exponentially long, and only saves trying it again later.
        """
        try:
            return self._solve_freely(branch, _STEPS_TO_RULE_OUT) is not None
        except OutOfSteps:
            return True

    def _solve_freely(self, branch: Branch, steps: int = ANY_NUMBER) -> Solution | None:
        rules, own, delays = self._least.first(branch.kept), self._own(branch), self._delays
        return next(delays.solutions(delays.on_time, rules, own, ANY_NUMBER, steps), None)

    def _solve(self, branch: Branch) -> Solution | None:
        rules, delays = self._least.first(branch.kept), self._delays
        if self._most > MOST_EXACT:
            free = self._solve_freely(branch)
            if free is None or len(free.releases) <= self._most:
                return free
        if branch.kept > self._kept:
            found = (
                s for each in self._solutions for s in delays.solutions(each, rules, (), self._most)
            )
            distinct = {frozenset(each.releases.items()): each for each in found}
            self._solutions = sorted(distinct.values(), key=lambda each: len(each.releases))
            self._kept = branch.kept
        own = self._own(branch)
        for most in range(self._most + 1):
            for each in self._solutions:
                if len(each.releases) <= most and (
                    solution := next(delays.solutions(each, rules, own, most), None)
                ):
                    return solution
        return None

    def _own(self, branch: Branch) -> list[Rule]:
        return [
            Rule(o.before, o.after, o.safe if self._avoids_ties else o.least) for o in branch.orders
        ]

    def _plan(self, branch: Branch, late: Mapping[Point, int]) -> RunPlan:
        choices, order = (
            dict(self.course.choices[: branch.choices]),
            self.course.steps[: branch.steps],
        )
        if branch.choice is not None:
            choices[branch.choice[0].point] = branch.choice[1]
        if branch.actor is not None:
            order.append(branch.actor)
        return RunPlan(late, choices, order, self._usual)
