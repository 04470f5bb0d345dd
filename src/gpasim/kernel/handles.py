"""Scheduled callbacks, with the methods of asyncio's handles."""

from __future__ import annotations

from contextvars import Context
from typing import Any, ClassVar

from gpasim.kernel.units import TICKS_PER_SECOND


class Handle:
    """A callback that is ready to run, or is set for a time.

    One is made for every step of every task, so it has no `__init__`: the scheduler fills the
    fields in. Timers are no subclass, because Python speeds up code that meets only one class.
    """

    __slots__ = ("actor", "call", "context", "key")

    call: tuple[Any, ...]
    """The function and then its arguments. Empty once it is cancelled."""
    context: Context
    key: int
    """For a timer, twice the deadline in ticks, plus one if it goes last at that instant."""
    actor: str
    """Who set the timer. Filled in only where a seed orders ties."""

    def cancel(self) -> None:
        self.call = ()

    def cancelled(self) -> bool:
        return not self.call

    def get_context(self) -> Context:
        return self.context

    def when(self) -> float:
        return (self.key >> 1) / TICKS_PER_SECOND

    def __lt__(self, other: Handle) -> bool:
        return self.key < other.key

    def __repr__(self) -> str:
        return f"<Handle {self.call!r}>"


class Tie(list[Handle]):
    """Timers with one deadline, in the order in which they were set."""

    __slots__ = ()

    call: ClassVar[tuple[()]] = ()
    """As for a cancelled timer, so that one test sends both off the hot path."""


def live(filed: Handle | Tie) -> list[Handle]:
    """Return the timers that have not been cancelled, out of what is filed for one deadline."""
    if isinstance(filed, Tie):
        return [timer for timer in filed if timer.call]
    return [filed] if filed.call else []
