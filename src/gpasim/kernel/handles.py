"""Scheduled callbacks. They are made for every step of every task, so they carry little."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING, Any

from gpasim.kernel.units import TICKS_PER_SECOND

if TYPE_CHECKING:
    from gpasim.kernel.scheduler import Scheduler


class Callback(asyncio.Handle):
    """A callback that is ready to run. The scheduler fills the fields in."""

    __slots__ = ("args", "callback", "context")
    __init__ = object.__init__

    callback: Callable[..., object] | None
    args: tuple[Any, ...]
    context: Context

    def cancel(self) -> None:
        self.callback = None
        self.args = ()

    def cancelled(self) -> bool:
        return self.callback is None

    def get_context(self) -> Context:
        return self.context

    def __repr__(self) -> str:
        return f"<Callback {self.callback!r}>"


class Timer(asyncio.TimerHandle):
    """A callback that is set for a time. The scheduler fills the fields in."""

    __slots__ = ("actor", "args", "callback", "context", "key", "scheduler")
    __init__ = object.__init__
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    callback: Callable[..., object] | None
    args: tuple[Any, ...]
    context: Context
    scheduler: Scheduler
    key: int
    """Twice the deadline in ticks, plus one if it goes after all else at that instant."""
    actor: str
    """Who set it. Filled in only where a seed orders ties."""

    def cancel(self) -> None:
        if self.callback is not None:
            self.callback = None
            if self.key > self.scheduler._key:
                self.args = ()
                self.scheduler._count_cancelled()

    def cancelled(self) -> bool:
        return self.callback is None

    def get_context(self) -> Context:
        return self.context

    def when(self) -> float:
        return (self.key >> 1) / TICKS_PER_SECOND

    _when = property(when)  # what TimerHandle orders by

    def __repr__(self) -> str:
        return f"<Timer when={self.when()} {self.callback!r}>"
