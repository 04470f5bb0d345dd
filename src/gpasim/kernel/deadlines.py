"""Which timeouts have fired in a run where things can be late."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from gpasim.compat.handles import TimerHandle
from gpasim.kernel.scheduler import Scheduler
from gpasim.kernel.subjects import Actor


class Timeout(NamedTuple):
    """Whose it is, and the kind of thing that it waits for. Both are alike in every schedule."""

    identity: int
    what: str


class Deadlines:
    """Every timeout fires through this, so that a search can tell why a run ended."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.expired: dict[Timeout, int] = {}
        """When each last fired."""
        self.lifted: int | None = None
        """A time at which none fires, to see whether the wait would ever have ended."""
        self._scheduler = scheduler

    def note(self, actor: Actor, what: str) -> None:
        """Record that a timeout of `actor` fires now."""
        self.expired[Timeout(actor.identity, what)] = self._scheduler.ticks

    def expire(self, actor: Actor, what: str, give_up: Callable[..., object], *args: Any) -> None:
        """Fire a timeout."""
        if self._scheduler.ticks != self.lifted:
            self.note(actor, what)
            give_up(*args)

    def watch(self, timer: TimerHandle) -> None:
        """Have the timer of one of asyncio's or anyio's timeouts fire through `expire`."""
        timer.args = (timer.actor, "asyncio", timer.callback, *timer.args)  # type: ignore[misc]
        timer.callback = self.expire
