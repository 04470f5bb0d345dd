"""Notices a task or thread that waits or polls for ever while others go on, as a render loop does.

No limit can tell such a run from a long one that is right. But a search has the plain run to
compare with, so it need not wait for `Limits.steps`. A run is ended once

- it is far longer than the plain one, counted from the last event that the search made late;
- somebody has got nowhere for the later half of that;
- nothing is under way that will end by itself, and may then help: a long sleep or timeout, a long
  job, a backlog of work;
- and every timer that was set at that point has had its turn.
"""

from __future__ import annotations

from typing import Any, Final

from gpasim.compat.handles import TimerHandle
from gpasim.kernel.hangs.census import Census, title
from gpasim.kernel.hangs.reasons import Node
from gpasim.kernel.hangs.stalls import Stall, Suspicion, stalls
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits, Stuck
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.world.entity import JobImpl

_TIMES_THE_PLAIN_RUN: Final = 30
_FEWEST_STEPS: Final = 5_000
_SHORTEST: Final = 60 * TICKS_PER_SECOND
_DENSE: Final = 6
"""A run with this many times the steps needs only this fraction of the time."""
_PATIENCE: Final = 5
"""How many times as long a run may be where there is doubt."""


def runaway_steps(plain_steps: int) -> int:
    """Return the steps past which a run is far longer than the plain one."""
    return max(_TIMES_THE_PLAIN_RUN * plain_steps, _FEWEST_STEPS)


def says_how_long(limits: Limits) -> bool:
    """Tell whether the user has set how long a run may be, which then is the only bound."""
    return limits.steps != DEFAULT_LIMITS.steps or limits.time is not None


class RunawayGuard:
    """Ends a run that is past so many steps, and in which somebody is stuck."""

    def __init__(self, kernel: Kernel, steps: int) -> None:
        self.has_struck = False
        self._kernel = kernel
        self._steps = steps
        self._late_until = self._first_step = self._next_look = 0
        self._prospects: _Prospects | None = None
        kernel.instruments.stepped += (self._look,)

    def _look(self) -> None:
        kernel = self._kernel
        if kernel.ticks <= kernel.late_until or self._late_until != kernel.late_until:
            self._late_until, self._first_step = kernel.late_until, kernel.steps
            self._prospects = None
        if kernel.steps < self._next_look or not self._is_long(1):
            return
        pause = (kernel.steps - self._first_step) // 32
        self._next_look = kernel.steps + max(pause, len(kernel.tasks.host))
        census = kernel.census()
        if (stuck := self._stuck(census)) is None:
            self._prospects = None
            return
        self._prospects = self._prospects or _Prospects(kernel)
        if not self._prospects.remain(census):
            self.has_struck = True
            raise Stuck(
                f"the run has gone on far longer than the plain schedule ({kernel.steps:,} moves "
                f"of the clock), and {title(stuck.node)} has "
                f"{'polled' if stuck.poll else 'waited with no deadline'} for much of it",
                "steps",
            )

    def _is_long(self, times: int) -> bool:
        kernel = self._kernel
        steps = (kernel.steps - self._first_step) // times
        ticks = (kernel.ticks - self._late_until) // times
        is_dense = steps >= _DENSE * _FEWEST_STEPS
        return steps >= self._steps and ticks * (_DENSE if is_dense else 1) >= _SHORTEST

    def _stuck(self, census: Census) -> Stall | None:
        kernel = self._kernel
        found = stalls(census, kernel.activity, (self._late_until + kernel.ticks) // 2)
        if not found or found[0].suspicion is Suspicion.NONE:
            return None
        stuck = found[0]
        is_sure = stuck.suspicion is Suspicion.STRONG and not _count_may_help(census, stuck.node)
        return stuck if is_sure or self._is_long(_PATIENCE) else None


def _count_may_help(census: Census, stuck: Node) -> bool:
    """Tell whether a loop counts, and so is likely to end, and its end would lead to more."""
    awaited = {
        other
        for node in census.actors
        if (joined := census.joined(node))
        and not (stuck in joined and (reason := census.reason_of(node)) and reason.needs_all)
        for other in joined
    }
    return any(
        loop.counts and (node in awaited or census.has_sequel(node))
        for node in census.actors
        if (loop := census.loop_of(node))
    )


class _Prospects:
    """Compares one look with the next, to see what is under way."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._backlog = self._jobs()
        self._running: list[JobImpl[Any]] = []
        self._timers: set[tuple[int, object]] = set()
        self._last_round: list[tuple[TimerHandle, int]] | None = None

    def remain(self, census: Census) -> bool:
        """Tell whether anything may yet end a wait."""
        kernel = self._kernel
        if self._work_goes_on() | self._one_waits_long(census):
            self._last_round = None
            return True
        if self._last_round is None:
            self._last_round = [(timer, timer.key) for timer in kernel.pending_timers()]
            return True
        return any(
            not timer.cancelled() and key >> 1 >= kernel.ticks for timer, key in self._last_round
        )

    def _jobs(self) -> list[JobImpl[Any]]:
        unfinished = (each for reporter in self._kernel.reporters for each in reporter())
        return [job for job in unfinished if isinstance(job, JobImpl) and job.FRESH is not None]

    def _work_goes_on(self) -> bool:
        is_long = any(job.state in job.BUSY for job in self._running)
        self._running = [job for job in self._jobs() if job.state in job.BUSY]
        before, self._backlog = self._backlog, [job for job in self._backlog if not job.is_over()]
        return is_long or len(self._backlog) < len(before)

    def _one_waits_long(self, census: Census) -> bool:
        """Tell whether a timer of the last look is still set, and is not one of an endless row."""
        once = {
            actor
            for node, actor in census.actors.items()
            if (loop := census.loop_of(node)) is None or loop.counts
        }
        timers = self._kernel.pending_timers()
        before = self._timers
        self._timers = {(timer.key, timer.actor) for timer in timers if timer.actor in once}
        return not before.isdisjoint(self._timers)
