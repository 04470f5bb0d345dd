"""What is known of the past of tasks and threads: since when each has waited, or gone round."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Mapping
from typing import Any, Final

from gpasim.compat.asyncio_ import awaited_future
from gpasim.compat.bytecode import Loop
from gpasim.kernel.hangs.census import Census
from gpasim.kernel.scheduler import Scheduler
from gpasim.kernel.subjects import Actor, Row, Subject
from gpasim.kernel.tasks import Tasks, TaskState
from gpasim.kernel.waits import WaitRow

_LOOPS_FROM: Final = 256
"""Steps. A shorter run spares itself the look at frames."""


class Activity:
    """Looks at the actors, but ever more rarely, so that it adds little to any run."""

    def __init__(self, scheduler: Scheduler, tasks: Tasks) -> None:
        self.first_seen: Mapping[asyncio.Future[Any], int] = {}
        """For waits of asyncio's own, which do not say when they began."""
        self._scheduler, self._tasks = scheduler, tasks
        self._next_sample = 0
        self._loops: dict[Subject, tuple[Loop, int]] = {}
        self._worked: dict[Subject, int] = {}
        self._births: dict[Subject, tuple[Actor, int]] = {}
        self._is_listening = False

    def is_due(self) -> bool:
        """Tell whether it is time for `sample`."""
        return self._scheduler.steps >= max(self._next_sample, 4 * len(self._tasks.host))

    def sample(self, census: Census) -> None:
        """Note the waits and the loops that are new."""
        steps, ticks, tasks = self._scheduler.steps, self._scheduler.ticks, self._tasks.host
        self._next_sample = steps + max(steps // 2, 4 * len(tasks))
        futures = (future for future in map(awaited_future, tasks) if future is not None)
        seen = {future: self.first_seen.get(future, ticks) for future in futures}
        self.first_seen = weakref.WeakKeyDictionary(seen)
        if steps >= _LOOPS_FROM:
            before, self._loops = self._loops, {}
            for node, actor in census.actors.items():
                if (loop := census.loop_of(node)) is not None:
                    earlier, since = before.get(actor, (None, ticks))
                    self._loops[actor] = loop, since if earlier == loop else ticks
            if any(loop.has_exit and not loop.iterates for loop, _ in self._loops.values()):
                self.listen()

    def idle_since(self, actor: Actor, loop: Loop) -> int | None:
        """Return since when `actor` has gone round `loop` and done no work, if that is known."""
        seen, since = self._loops.get(actor, (None, 0))
        is_known = seen == loop and self._is_listening
        return max(since, self.worked_at(actor)) if is_known else None

    def worked_at(self, actor: Actor) -> int:
        """Return when `actor` last gave the GPU work, woke another, or began a task that did."""
        return self._worked.get(actor, -1)

    def listen(self) -> None:
        """Keep `worked_at` from now on."""
        if not self._is_listening:
            self._is_listening, instruments = True, self._scheduler.instruments
            instruments.submitted += (self._submitted,)
            instruments.wait_ended += (self._wait_ended,)
            instruments.noted += (self._noted,)

    def _submitted(self, _: Subject) -> None:
        actor, ticks = self._tasks.current(), self._scheduler.ticks
        self._worked[actor] = ticks
        while actor in self._births:
            actor, ticks = self._births.pop(actor)
            self._worked[actor] = max(ticks, self.worked_at(actor))

    def _wait_ended(self, row: WaitRow) -> None:
        if (waker := row[5]) is not None and not waker.on_device and row[1].kind != "lock":
            self._worked[waker] = row[4]

    def _noted(self, row: Row) -> None:
        ticks, subject, what = row
        if what is TaskState.RUNNING:
            self._births[subject] = self._tasks.current(), ticks
        elif type(what) is TaskState:
            self._births.pop(subject, None)
            self._worked.pop(subject, None)
