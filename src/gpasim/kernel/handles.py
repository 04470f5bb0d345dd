"""Scheduled callbacks, with the methods of asyncio's handles.

One is made for every step of every task, so they carry little and have no `__init__`: the
scheduler fills the fields in.
"""

from __future__ import annotations

from contextvars import Context
from typing import Any

from gpasim.kernel.units import TICKS_PER_SECOND


class Callback:
    """A callback that is ready to run."""

    __slots__ = ("call", "context")

    call: tuple[Any, ...]
    """The function and then its arguments. Empty once it is cancelled."""
    context: Context

    def cancel(self) -> None:
        self.call = ()

    def cancelled(self) -> bool:
        return not self.call

    def get_context(self) -> Context:
        return self.context

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.call!r}>"


class Timer(Callback):
    """A callback that is set for a time."""

    __slots__ = ("actor", "key")

    key: int
    """Twice the deadline in ticks, plus one if it goes after all else at that instant."""
    actor: str
    """Who set it. Filled in only where a seed orders ties."""

    def when(self) -> float:
        return (self.key >> 1) / TICKS_PER_SECOND

    def __lt__(self, other: Timer) -> bool:
        return self.key < other.key
