"""The one way in which anything in a simulation is waited for."""

from __future__ import annotations

import math
import types
from collections.abc import Callable, Generator
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar, Final

from gpasim.errors import GpaTimeout, UsageError
from gpasim.kernel.deadlines import LAST_RESORT
from gpasim.kernel.decisions import Order
from gpasim.kernel.hangs.reasons import Blocker, Reason, spelled_out
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.source import caller_site
from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.units import format_ticks, to_ticks
from gpasim.kernel.waits import Wait, resolve

WAKE_ORDER: Final = Order("wake order", "{winner} wakes before {passed}")

_ACTOR: Final = attrgetter("actor")


class Waitable(Blocker):
    """An object on whose conditions actors can sleep. Call `wake` when one may have come true."""

    __slots__ = ("kernel", "subject", "waits")

    LONGEST_WAIT: ClassVar[float] = math.inf
    """The seconds after which the real library gives up on it."""

    def __init__(self, kernel: Kernel, subject: Subject) -> None:
        self.kernel = kernel
        self.subject = subject
        self.waits: dict[Wait, None] = {}
        """Oldest first."""

    def __str__(self) -> str:
        return str(self.subject)

    def mark(self, category: str, text: str) -> None:
        """Put a mark about it on the timeline, with the user's line."""
        self.kernel.note(self.subject, Mark(category, text, caller_site()))

    @types.coroutine
    def wait_until(
        self,
        ready: Callable[[], bool],
        why: Callable[[], Reason],
        timeout: float | None = None,
        level: int = 0,
    ) -> Generator[Any, None, None]:
        """Sleep until `ready()`, or raise `GpaTimeout`. No polling, so no time is lost.

        A condition that comes true exactly at the deadline is in time.
        """
        kernel = self.kernel
        deadline = None if timeout is None else kernel.ticks + to_ticks(timeout, "timeout")
        if not kernel.is_current():
            raise UsageError(f"{self} belongs to another simulation. Make it anew for each run.")
        actor = kernel.tasks.current()
        if ready():
            if not actor.on_device:
                kernel.count_poll(in_vain=False)
            return
        future = kernel.create_future()
        wait = Wait(actor, ready, why, future, kernel.ticks, deadline, level)
        self.waits[wait] = None
        kernel.waits[future] = self, wait
        if len(self.waits) > 1:
            self._joined(wait)
        for began in kernel.instruments.wait_began:
            began(wait)
        if deadline is not None:
            what = LAST_RESORT if (timeout or 0) >= self.LONGEST_WAIT else self.subject.kind
            timer = kernel.set_deadline(
                deadline, partial(self._expire, wait), actor, what, last=True
            )
        try:
            yield from future
        except GpaTimeout:
            self.mark("timeout", f"after {format_ticks((deadline or 0) - wait.since)}")
            raise
        finally:
            self.waits.pop(wait, None)
            del kernel.waits[future]
            if deadline is not None:
                timer.cancel()
            for ended in kernel.instruments.wait_ended:
                ended((actor, self.subject, wait.since, deadline, kernel.ticks, wait.ended_by))

    def wake(self) -> None:
        """Wake each actor whose condition now holds."""
        waits, kernel = self.waits, self.kernel
        if len(waits) == 1:
            (wait,) = waits
            if not wait.ready():
                return
            due = [wait]
        else:
            due = kernel.decisions.order(WAKE_ORDER, self._due(), _ACTOR)
        for wait in due:
            if wait in waits:  # lateness marks the timeline, which can lead back here
                del waits[wait]
                wait.ended_by = kernel.tasks.current()
                if kernel.lateness and (late := kernel.how_late(wait.actor, kernel.ticks)):
                    wake = partial(resolve, wait.future)
                    kernel.call_at_tick(kernel.ticks + late, wake, wait.actor)
                else:
                    resolve(wait.future)

    def _joined(self, wait: Wait) -> None:
        """Take note of a wait that is not the only one."""

    def _due(self) -> list[Wait]:
        """Return those of several waits whose condition holds, oldest first."""
        return [wait for wait in self.waits if wait.ready()]

    def _expire(self, wait: Wait) -> None:
        if wait in self.waits and not wait.future.done():
            now = self.kernel.ticks
            text = f"gave up after {format_ticks(now - wait.since)}, at {format_ticks(now)}."
            who = "thread" if wait.actor.kind == "thread" else "task"
            wait.future.set_exception(GpaTimeout(f"{text} The {who} {spelled_out(wait.why())}"))


@types.coroutine
def awaitable(steps: Generator[Any, None, None]) -> Generator[Any, None, None]:
    """Let `await` take a wait that is a plain generator, which is what `__await__` must return."""
    yield from steps
