"""asyncio's handles, with open fields for a loop to run them by. Checked on CPython 3.11 to 3.14.

They are made for every step of every task, so they skip the debugging state of asyncio's own.
"""

from __future__ import annotations

# mypy cannot see that the fields are slots of asyncio's classes, under other names.
# mypy: disable-error-code=misc
import asyncio
from contextvars import Context
from typing import Any

from gpasim.compat.versions import require

require(asyncio, "Handle._callback Handle._args Handle._context Handle._loop TimerHandle._when")

_SLOTS = vars(asyncio.Handle)


class Handle(asyncio.Handle):
    """A callback that is ready to run."""

    __slots__ = ()

    callback: Any = _SLOTS["_callback"]
    """None once it is cancelled."""
    args: tuple[Any, ...] = _SLOTS["_args"]
    context: Context = _SLOTS["_context"]
    cause: int = _SLOTS["_loop"]
    """Unset, unless whoever traces the run has noted which event brought it about."""

    _repr = _source_traceback = None

    def __init__(self, callback: Any, args: tuple[Any, ...], context: Context) -> None:
        self.callback = callback
        self.args = args
        self.context = context

    def cancel(self) -> None:
        self.callback, self.args = None, ()

    def get_context(self) -> Context:
        return self.context

    @property
    def _cancelled(self) -> bool:  # type: ignore[override]
        return self.callback is None

    def __repr__(self) -> str:
        name = getattr(self.callback, "__qualname__", type(self.callback).__name__)
        return f"<{type(self).__name__} {'cancelled' if self.cancelled() else name}>"


class TimerHandle(Handle, asyncio.TimerHandle):
    """A callback that is set for a time."""

    __slots__ = ("actor", "key")

    deadline: float = vars(asyncio.TimerHandle)["_when"]
    """What `when()` answers."""
    key: int
    """Its place in the loop's order of timers, once it is set."""

    def __init__(
        self, callback: Any, args: tuple[Any, ...], context: Context, deadline: float, actor: Any
    ) -> None:
        self.callback = callback
        self.args = args
        self.context = context
        self.deadline = deadline
        self.actor = actor
