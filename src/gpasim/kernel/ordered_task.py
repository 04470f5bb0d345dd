"""A task that behaves the same in every run, even where a library keeps it in a set."""

from __future__ import annotations

import asyncio
from bisect import bisect
from collections.abc import Coroutine
from typing import Any, TypeVar

from gpasim.compat.anyio_ import caller_is_cancel_scope
from gpasim.compat.asyncio_ import gather_future_of_caller
from gpasim.kernel.failures import Failures
from gpasim.kernel.scheduler import Scheduler
from gpasim.kernel.subjects import Actor

T = TypeVar("T")


class TaskOrder:
    """Numbers tasks, and sorts the wake-ups of those that one cancel scope cancels."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.ready = scheduler.ready
        self._scheduler = scheduler
        self._made = 0
        self._iteration: object = None
        self._last: object = None
        self._numbers: list[int] = []
        """For an unbroken run of wake-ups at the end of what is ready, the tasks' numbers."""

    def next_number(self) -> int:
        self._made += 1
        return self._made

    def sort_in(self, number: int, start: int) -> None:
        """Move the callbacks from `start` on, which wake the task `number`, to their place."""
        ready, numbers, iteration = self.ready, self._numbers, self._scheduler.iteration()
        added = [ready.pop() for _ in range(len(ready) - start)]
        if self._iteration != iteration or not ready or ready[-1] is not self._last:
            self._iteration = iteration
            numbers.clear()
        place = bisect(numbers, number)
        for handle in added:
            ready.insert(start - len(numbers) + place, handle)
        numbers[place:place] = [number] * len(added)
        self._last = ready[-1] if ready else None


class OrderedTask(asyncio.Task[T]):
    """Hashes as its number in the simulation, where asyncio's own task hashes as its address.

    That fixes the order in which `asyncio.TaskGroup` cancels, and that of the sets from
    `asyncio.wait` and `asyncio.all_tasks`.
    """

    __slots__ = ("_failures", "_number", "_order", "actor")

    def __init__(
        self,
        coro: Coroutine[Any, Any, T],
        actor: Actor,
        order: TaskOrder,
        failures: Failures,
        **options: Any,
    ) -> None:
        self.actor = actor
        self._order = order
        self._failures = failures
        self._number = order.next_number()
        super().__init__(coro, name=actor.name, **options)

    def __hash__(self) -> int:
        return self._number

    def set_name(self, value: object) -> None:
        super().set_name(value)
        self.actor.name = self.get_name()

    def cancel(self, msg: Any | None = None) -> bool:
        # anyio walks a set of cancel scopes, whose hashes are not ours to choose. So the tasks
        # that one such walk cancels are woken oldest first, whatever order it found them in.
        if not caller_is_cancel_scope():
            return super().cancel(msg)
        start = len(self._order.ready)
        cancelled = super().cancel(msg)
        self._order.sort_in(self._number, start)
        return cancelled

    def exception(self) -> BaseException | None:
        error = super().exception()
        # gather passes it on to a future of its own, which may in turn never be awaited.
        if error is not None and (outer := gather_future_of_caller()) is not None:
            self._failures.watch(outer, str(self.actor))
        return error
