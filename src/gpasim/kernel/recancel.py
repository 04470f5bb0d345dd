"""Lets time pass while anyio keeps cancelling a task that keeps waiting.

A cancelled anyio scope cancels its tasks again on every turn of the loop. Some asyncio code
shrugs that off and waits on: a task group for its children, a condition for its lock. On a real
loop the two spin until the wait ends. Here time would stand still, so the wait never would.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from gpasim.kernel.handles import Handle

if TYPE_CHECKING:
    from gpasim.kernel.scheduler import Scheduler

DELIVERY: Final = "_deliver_cancellation"
"""The method with which an anyio scope cancels its tasks, and which it schedules again."""


def hold_repeaters(loop: Scheduler, earlier: list[object]) -> list[object]:
    """Put off until the next timer each scope that was at it in the `earlier` look too.

    Returns the scopes that are at it now, for the next look.
    """
    scopes = []
    for handle in list(loop._ready):
        if handle.call and getattr(handle.call[0], "__name__", None) == DELIVERY:
            scopes.append(scope := handle.call[0].__self__)
            if scope in earlier:
                loop._ready.remove(handle)
                _hold(loop, handle)
    return scopes


def _hold(loop: Scheduler, handle: Handle) -> None:
    def release() -> None:
        loop._ready.append(handle)

    def find_next_timer() -> None:
        if (key := loop.next_key()) is not None:
            loop.call_at_tick(key >> 1, release, "a cancel scope", last=True)

    loop.call_at_tick(loop.ticks, find_next_timer, "a cancel scope", last=True)
