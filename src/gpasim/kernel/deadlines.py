"""Which timeouts have fired in a run where things can be late."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from gpasim.compat.handles import TimerHandle
from gpasim.kernel.scheduler import Scheduler
from gpasim.kernel.source import Site, own_frame, site_of
from gpasim.kernel.subjects import Actor

LAST_RESORT: Final = "a GPU that has hung"
"""What a timeout waits for if it is the real library's own, or longer."""


class Timeout(NamedTuple):
    """Whose it is, and the kind of thing that it waits for. Both are alike in every schedule."""

    identity: int
    what: str


class Deadlines:
    """Every timeout fires through this, so that a search can tell why a run ended."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.expired: dict[Timeout, int] = {}
        """When each last fired."""
        self.fired: dict[tuple[Actor, Site], int] = {}
        """In a search, when each actor's timeout on each line last fired."""
        self.lifted: int | None = None
        """A time at which none fires, to see whether the wait would ever have ended."""
        self.sites: dict[Site, bool] | None = None
        """In a search, each line that has set a timeout, and whether one of those has fired."""
        self._scheduler = scheduler

    def announce(self) -> Site | None:
        """Take note that the caller sets a timeout, and return its line if that is wanted."""
        if self.sites is None or (frame := own_frame(sys._getframe(1))) is None:
            return None
        self.sites.setdefault(site := site_of(frame), False)
        return site

    def note(self, actor: Actor, what: str) -> None:
        """Record that a timeout of `actor` fires now."""
        self.expired[Timeout(actor.identity, what)] = self._scheduler.ticks

    def expire(
        self, actor: Actor, what: str, site: Site | None, give_up: Callable[..., object], *args: Any
    ) -> None:
        """Fire a timeout."""
        if self._scheduler.ticks != self.lifted:
            self.note(actor, what)
            if self.sites is not None and site is not None:
                self.sites[site], self.fired[actor, site] = True, self._scheduler.ticks
            give_up(*args)

    def watch(self, timer: TimerHandle) -> None:
        """Have the timer of one of asyncio's or anyio's timeouts fire through `expire`."""
        timer.args = (timer.actor, "asyncio", self.announce(), timer.callback, *timer.args)  # type: ignore[misc]
        timer.callback = self.expire
