"""Lets time pass for tasks that poll with `await asyncio.sleep(0)`, as it would on a real loop.

Code takes no simulated time, so such a loop would keep the clock from ever reaching what it waits
for. The clock moves only while all that is ready is in such a loop. A plain poll gets strides that
grow, and that never pass the next timer. A loop that may be at work instead first gets many
iterations for nothing, and then each iteration takes about as long as a real one. A poll with no
await at all blocks the loop meanwhile.
"""

from __future__ import annotations

import asyncio
from types import FrameType
from typing import Final

from gpasim.compat.bytecode import Loop, loop_around
from gpasim.compat.frames import await_chain
from gpasim.compat.handles import Handle
from gpasim.compat.waits import is_bare_yield
from gpasim.kernel.hangs.activity import Activity
from gpasim.kernel.hangs.report import users_callback
from gpasim.kernel.instruments import without
from gpasim.kernel.limits import Stuck
from gpasim.kernel.scheduler import OWN_CODE, Scheduler
from gpasim.kernel.source import is_users, users_frame
from gpasim.kernel.subjects import Actor
from gpasim.kernel.tasks import CALLBACK, Tasks

_FREE_ITERATIONS_OF_WHILE: Final = 25_000
_FREE_ITERATIONS_OF_COUNTING: Final = 250_000
_TICKS_OF_ITERATION: Final = 10_000
_ITERATIONS_TO_NOTICE: Final = 2
"""What polls get after anything else has run, before the clock moves again."""
_ITERATIONS_OF_STRIDE: Final = 16
"""What a stride counts as towards `Limits.spins`, because it costs as much."""
_MILLISECOND: Final = 1_000_000


class Polling:
    """Follows one stretch of iterations in which the same actors go round the same loops."""

    def __init__(self, scheduler: Scheduler, tasks: Tasks, activity: Activity) -> None:
        self._scheduler, self._tasks, self._activity = scheduler, tasks, activity
        self._loops: dict[Actor, Loop | None] = {}
        self._askers: set[Actor] = set()
        """Those that have looked at how far something has got."""
        self._is_listening = False
        self._step = -1
        self._since = self._iterations = self._quiet_iterations = 0

    def look(self, iterations: int) -> bool:
        """Count `iterations` with no rest, and maybe move the clock. True: look again after one."""
        scheduler = self._scheduler
        if self._step != scheduler.steps:  # the loop has rested since
            self._step, self._loops = scheduler.steps, {}
            self._askers.clear()
        if (loops := self._spinning()) is None:
            self._quiet_iterations = 0
            return False
        if loops != self._loops or self._last_work() > self._since:
            self._loops, self._since = loops, scheduler.ticks
            self._iterations = self._quiet_iterations = 0
        self._iterations += iterations
        free = [self._free_iterations(actor, loop) for actor, loop in loops.items()]
        if None in free or self._iterations < (most := max(filter(None, free), default=0)):
            return False
        reads_clock = any(loop is not None and loop.reads_clock for loop in loops.values())
        if not reads_clock and scheduler.next_key() is None:
            return False
        if most:
            self._pass(iterations * _TICKS_OF_ITERATION)
            return False
        self._quiet_iterations += 1
        if self._quiet_iterations == 1 and reads_clock:
            scheduler.creep_fully()  # enough if it finds the time only a hair short
        elif self._quiet_iterations > _ITERATIONS_TO_NOTICE:
            self._iterations += _ITERATIONS_OF_STRIDE
            age = scheduler.ticks - self._since
            fine = min(max(age // 64, _TICKS_OF_ITERATION), _MILLISECOND)
            self._pass(fine if reads_clock else max(age // 4, 10 * _TICKS_OF_ITERATION))
        return True

    def pause_of_busy_wait(self, polls: int, frame: FrameType) -> int:
        """Return for how many ticks to block a task that has made `polls` with no await at all."""
        scheduler, users = self._scheduler, users_frame(frame)
        loop = loop_around([users])
        if polls <= _FREE_ITERATIONS_OF_COUNTING and (loop is None or not loop.is_plain_poll):
            return 0
        if any(OWN_CODE in handle.context for handle in scheduler.ready):
            return 1
        if (key := scheduler.next_key()) is None:
            return 0
        ticks = (key >> 1) - scheduler.ticks + 1  # so that all at that instant has happened
        return min(ticks, 10 * _TICKS_OF_ITERATION) if loop and loop.reads_clock else ticks

    def _pass(self, ticks: int) -> None:
        scheduler = self._scheduler
        if self._iterations >= (most := scheduler.limits.spins):
            raise Stuck(f"a poll has kept the loop from resting for {most:,} iterations", "spins")
        self._activity.listen()
        if scheduler.move_on(ticks):
            self._quiet_iterations = 0
        self._step = scheduler.steps

    def _last_work(self) -> int:
        return max(map(self._activity.worked_at, self._loops), default=-1)

    def _spinning(self) -> dict[Actor, Loop | None] | None:
        """Return the loop of each that is ready, or None if one has been woken, and not yielded."""
        loops: dict[Actor, Loop | None] = {}
        for handle in self._scheduler.ready:
            if handle.callback is not None:
                if (spinner := self._spinner(handle)) is None:
                    return None
                loops[spinner[0]] = spinner[1]
        return loops or None

    def _spinner(self, handle: Handle) -> tuple[Actor, Loop | None] | None:
        callback = users_callback(handle)
        task = getattr(callback, "__self__", None)
        if not isinstance(task, asyncio.Task):
            is_own = handle.context is self._scheduler.own_context
            return None if callback is None or is_own else (CALLBACK, None)
        if (actor := self._tasks.host.get(task)) is None or actor in self._tasks.native:
            return None
        inside_out = [frame for _, frame in await_chain(task.get_coro())][::-1]
        if not inside_out or not is_bare_yield(inside_out[0]):
            return None
        return actor, loop_around(filter(is_users, inside_out))

    def _free_iterations(self, actor: Actor, loop: Loop | None) -> int | None:
        """Return how many iterations take no time. None: all do, for it waits for nothing."""
        if actor in self._askers:
            return 0 if loop is None or not loop.counts or loop.asks else _FREE_ITERATIONS_OF_WHILE
        if loop is not None and (loop.asks or (loop.is_plain_poll and loop.pauses)):
            return 0
        if not self._is_listening:
            self._is_listening = True
            self._scheduler.instruments.polled += (self._polled,)
        if loop is None or not loop.has_exit:
            return None
        return _FREE_ITERATIONS_OF_COUNTING if loop.counts else _FREE_ITERATIONS_OF_WHILE

    def _polled(self) -> None:
        scheduler = self._scheduler
        if self._step == scheduler.steps:
            self._askers.add(self._tasks.current())
        else:
            self._is_listening = False
            scheduler.instruments.polled = without(scheduler.instruments.polled, self._polled)
