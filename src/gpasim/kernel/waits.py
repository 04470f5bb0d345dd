"""A wait: who waits, for what, until when, and who ended it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TypeAlias

from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Actor, Subject


class Wait:
    """One actor's wait for a condition of one object."""

    __slots__ = ("actor", "deadline", "ended_by", "future", "level", "ready", "since", "why")

    def __init__(
        self,
        actor: Actor,
        ready: Callable[[], bool],
        why: Callable[[], Reason],
        future: asyncio.Future[None],
        since: int,
        deadline: int | None,
        level: int,
    ) -> None:
        self.actor = actor
        self.ready = ready
        self.why = why
        """Says what is still missing, for reports."""
        self.future = future
        self.since = since
        self.deadline = deadline
        self.level = level
        """For an object that counts up, the value below which `ready` need not be tried."""
        self.ended_by: Actor | None = None
        """Who made the condition hold. It stays None if the wait times out or is cancelled."""


WaitRow: TypeAlias = tuple[Actor, Subject, int, int | None, int, Actor | None]
"""A wait that is over: who waited, for what, its start, deadline and end, and who ended it."""


def resolve(future: asyncio.Future[None]) -> None:
    """Wake the waiter of `future`, unless it has been cancelled."""
    if not future.done():
        future.set_result(None)
