"""Tells the loop's callbacks and timers apart: which are the program's, and which only pass on."""

from __future__ import annotations

import asyncio
from typing import Final, TypeGuard

from gpasim.compat.asyncio_ import END_SLEEP, Task
from gpasim.compat.handles import Handle, TimerHandle
from gpasim.kernel.deadlines import LAST_RESORT
from gpasim.kernel.kernel import Kernel

_PASSING_ON: Final = ("asyncio.", "anyio.", "concurrent.", "gpasim.kernel.", "gpasim.gpu.")
_ON_HOST: Final = ("task", "thread", "callback", "fault")


def task_of(handle: Handle) -> Task | None:
    """Return the task of which a callback is a step."""
    task = getattr(handle.callback, "__self__", None)
    return task if isinstance(task, asyncio.Task) and not is_timer(handle) else None


def is_timer(handle: Handle) -> TypeGuard[TimerHandle]:
    """Tell whether a callback was set for a later time."""
    return hasattr(handle, "key")


def only_passes_on(handle: Handle) -> bool:
    """Tell whether a callback that is no timer is a library's, such as that of `gather`."""
    callback = handle.callback
    module = getattr(getattr(callback, "func", callback), "__module__", None)
    return str(module).startswith(_PASSING_ON)


def only_watches(handle: Handle) -> bool:
    """Tell whether a timer looks, at the end of an instant, for what the steps in it have done."""
    return is_timer(handle) and bool(handle.key & 1) and not is_of_host(handle)


def is_of_queues(timer: TimerHandle) -> bool:
    """Tell whether a timer only takes a queue to its next move."""
    return timer.actor.kind in ("gpu", "queue")


def is_of_host(timer: TimerHandle) -> bool:
    """Tell whether a timer is one of the program's or of a fault's."""
    return timer.actor.kind in _ON_HOST and not timer.actor.on_device


def acts(timer: TimerHandle, kernel: Kernel) -> bool:
    """Tell whether a timer of the host does more than wake somebody, as a timeout does."""
    callback = timer.callback
    is_timeout = timer.key & 1 or getattr(callback, "func", None) == kernel.deadlines.expire
    is_users = timer.context is not kernel.own_context and callback is not END_SLEEP
    return bool(is_timeout) or is_users or timer.actor.kind == "fault"


def is_last_resort(timer: TimerHandle) -> bool:
    """Tell whether a timer ends a wait that only a GPU which has hung can make so long."""
    return LAST_RESORT in getattr(timer.callback, "args", ())
