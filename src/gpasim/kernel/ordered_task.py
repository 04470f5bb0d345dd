"""A task that behaves the same in every run, even where a library keeps it in a set."""

from __future__ import annotations

import asyncio
import sys
from bisect import bisect
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from gpasim.kernel.recancel import DELIVERY

if TYPE_CHECKING:
    from gpasim.kernel.loop import SimLoop

T = TypeVar("T")


class OrderedTask(asyncio.Task[T]):
    """Hashes as its number in the simulation, where asyncio's own task hashes as its address.

    That fixes the order in which `asyncio.TaskGroup` cancels, and that of the sets from
    `asyncio.wait` and `asyncio.all_tasks`.
    """

    __slots__ = ("_number",)
    _loop: SimLoop

    def __init__(self, coro: Coroutine[Any, Any, T], loop: SimLoop, **options: Any) -> None:
        loop.tasks.made += 1
        self._number = loop.tasks.made
        super().__init__(coro, loop=loop, **options)

    def __hash__(self) -> int:
        return self._number

    def cancel(self, msg: Any | None = None) -> bool:
        # anyio walks a set of cancel scopes, whose hashes are not ours to choose. So the tasks
        # that one such walk cancels are woken oldest first, whatever order it found them in.
        if sys._getframe(1).f_code.co_name != DELIVERY:
            return super().cancel(msg)
        ready = self._loop._ready
        start = len(ready)
        cancelled = super().cancel(msg)
        self._loop.tasks.wake_ups.sort_in(self._number, ready, start)
        return cancelled

    def exception(self) -> BaseException | None:
        error = super().exception()
        if error is not None:
            # gather passes it on to a future of its own, which may in turn never be awaited.
            caller = sys._getframe(1)
            if caller.f_code.co_qualname == "gather.<locals>._done_callback":
                self._loop.tasks.watch(caller.f_locals["outer"], f"task {self.get_name()!r}")
        return error


class WakeUps:
    """An unbroken run of wake-ups at the end of the ready list, in the order of their tasks."""

    def __init__(self) -> None:
        self._ready: list[Any] | None = None
        self._start = 0
        self._numbers: list[int] = []

    def sort_in(self, number: int, ready: list[Any], start: int) -> None:
        """Move the callbacks from `start` on, which wake the task `number`, to their place."""
        if ready is not self._ready or start != self._start + len(self._numbers):
            self._ready, self._start, self._numbers = ready, start, []
        added = ready[start:]
        del ready[start:]
        place = bisect(self._numbers, number)
        self._numbers[place:place] = [number] * len(added)
        ready[self._start + place : self._start + place] = added
