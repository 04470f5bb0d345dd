"""Notices a task that is stuck while others go on for ever, as behind a render loop.

No limit can tell such a run from a long one that is right. But a search has the plain run to
compare with, so it need not wait for `Limits.steps`.
"""

from __future__ import annotations

from typing import Final

from gpasim.compat.asyncio_ import Task
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits, Stuck
from gpasim.kernel.units import TICKS_PER_SECOND

_TIMES_THE_PLAIN_RUN: Final = 100
_FEWEST_STEPS: Final = 20_000
_SHORTEST: Final = 60 * TICKS_PER_SECOND


def runaway_steps(plain_steps: int) -> int:
    """Return the steps past which a run is far longer than the plain one."""
    return max(_TIMES_THE_PLAIN_RUN * plain_steps, _FEWEST_STEPS)


def says_how_long(limits: Limits) -> bool:
    """Tell whether the user has set how long a run may be, which then is the only bound."""
    return limits.steps != DEFAULT_LIMITS.steps or limits.time is not None


class RunawayGuard:
    """Ends a run that is past so many steps and a simulated minute, and has a stuck task."""

    def __init__(self, kernel: Kernel, steps: int) -> None:
        self.has_struck = False
        self._kernel = kernel
        self._next_look = steps
        kernel.instruments.stepped += (self._look,)

    def _look(self) -> None:
        kernel = self._kernel
        if kernel.steps < self._next_look or kernel.ticks < _SHORTEST:
            return
        self._next_look = kernel.steps + max(kernel.steps // 16, len(kernel.tasks.host))
        if _stuck_tasks(kernel):
            self.has_struck = True
            raise Stuck(
                f"the run has gone on far longer than the plain schedule ({kernel.steps:,} moves "
                "of the clock), and a task with no deadline has waited for most of it",
                "steps",
            )


def _stuck_tasks(kernel: Kernel) -> list[Task]:
    """Return the tasks that have waited for most of the run, with nothing in sight to end it."""
    census = kernel.census()
    awaits = {task: census.joined_tasks(task) for task in kernel.tasks.alive()}
    # A task's deadline, be it a sleep, a timeout or a cancel scope, is a timer that it has set.
    # It also bounds the tasks that this one waits for.
    timed = {timer.actor for timer in kernel.pending_timers()}
    bounded = _reachable([task for task in awaits if kernel.tasks.host[task] in timed], awaits)
    moving = [
        task for task in awaits if (since := census.since(task)) is None or 2 * since > kernel.ticks
    ]
    awaited_by: dict[Task, list[Task]] = {}
    for task, others in awaits.items():
        for other in others:
            awaited_by.setdefault(other, []).append(task)
    # To wait for a task that is getting on, or soon will, is not to be stuck.
    hopeful = _reachable([*moving, *bounded], awaited_by)
    return [task for task in awaits if task not in hopeful]


def _reachable(start: list[Task], edges: dict[Task, list[Task]]) -> set[Task]:
    found, unseen = set(start), list(start)
    while unseen:
        fresh = set(edges.get(unseen.pop(), ())) - found
        found |= fresh
        unseen += fresh
    return found
