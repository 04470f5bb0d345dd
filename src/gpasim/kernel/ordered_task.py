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
        start = len(self._loop._ready)
        cancelled = super().cancel(msg)
        self._loop.tasks.wake_ups.sort_in(self._number, self._loop, start)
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
    """An unbroken run of wake-ups at the end of what is ready, in the order of their tasks."""

    def __init__(self) -> None:
        self._turn: object = None
        self._last: object = None
        self._numbers: list[int] = []

    def sort_in(self, number: int, loop: SimLoop, start: int) -> None:
        """Move the callbacks from `start` on, which wake the task `number`, to their place."""
        ready, numbers = loop._ready, self._numbers
        added = [ready.pop() for _ in range(len(ready) - start)]
        if self._turn != loop.turn() or not ready or ready[-1] is not self._last:
            self._turn = loop.turn()
            numbers.clear()
        place = bisect(numbers, number)
        for handle in added:
            ready.insert(start - len(numbers) + place, handle)
        numbers[place:place] = [number] * len(added)
        self._last = ready[-1] if ready else None
