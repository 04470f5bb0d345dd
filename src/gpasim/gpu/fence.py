"""Fences: how queues and the host wait for each other."""

from __future__ import annotations

import asyncio
import enum
import operator
import types
from collections.abc import Generator, Iterable
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any

import attrs

from gpasim.errors import InputError, is_whole
from gpasim.kernel.waits import Reason, listing
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.stateful import Sleepers, Stateful

if TYPE_CHECKING:
    from gpasim.gpu.device import Gpu


class FenceState(State):
    """Whether a fence's value is above 0."""

    UNSIGNALED = enum.auto()
    SIGNALED = enum.auto()


_UNSIGNALED, _SIGNALED = FenceState


class Fence(Stateful[FenceState]):
    """A value that only rises, until it is reset. Get one from `Gpu.fence`.

    On its own it stands for the value 1, which makes it a plain on-or-off fence. `fence.at(n)`
    stands for a later value, as with a DX12 fence or a Vulkan timeline semaphore.
    """

    __slots__ = ("_age", "_gpu", "_levels", "_value")

    def __init__(self, gpu: Gpu, name: str) -> None:
        self._gpu = gpu
        self._value = self._age = 0
        # A heap of the sleepers by value and age, so that a signal need not look at them all.
        self._levels: list[tuple[int, int, asyncio.Future[None]]] = []
        Stateful.__init__(self, gpu._timeline, Subject("fence", name, gpu._subject), _UNSIGNALED)

    @property
    def value(self) -> int:
        """The highest value that has been signalled."""
        return self._value

    def at(self, value: int) -> FenceValue:
        """Return this fence at `value`, for `wait=` and `signal=`, or to await."""
        return FenceValue(self, _checked(value))

    def signal(self, value: int = 1) -> None:
        """Raise the fence to `value` from the host."""
        self.at(value)._signal()

    def reset(self) -> None:
        """Set the value back to 0."""
        self._value = 0
        self._enter(_UNSIGNALED)

    async def wait(self, value: int = 1, *, timeout: float | None = None) -> None:
        """Wait until the fence has reached `value`."""
        await self._reach(_checked(value), timeout)

    def __await__(self) -> Generator[Any, None, None]:
        yield from self._reach(1, None)

    @types.coroutine
    def _reach(
        self, value: int, timeout: float | None, is_host: bool = True
    ) -> Generator[Any, None, None]:
        met = False

        def ready() -> bool:
            nonlocal met  # a reset straight after the signal must not undo the wake-up
            met = met or self._value >= value
            return met or bool(self._gpu._lost)

        def why() -> Reason:
            return FenceValue(self, value)._why_unfinished()

        yield from self._until(ready, why, timeout, is_host=is_host, level=value)
        if not met and (error := self._dead_end()) is not None:
            raise error

    def _joined(self, sleepers: Sleepers, future: asyncio.Future[None]) -> None:
        fresh: Iterable[asyncio.Future[None]] = (future,)
        # The first sleeper is not on the heap yet, and those that gave up are on it still.
        if len(sleepers) == 2 or len(self._levels) > 2 * len(sleepers):
            self._levels, fresh = [], sleepers
        for each in fresh:
            self._age += 1
            heappush(self._levels, (sleepers[each][3], self._age, each))

    def _due(self, sleepers: Sleepers) -> list[asyncio.Future[None]]:
        reached = []
        while self._levels and (self._levels[0][0] <= self._value or self._gpu._lost):
            reached.append(heappop(self._levels))
        due = []
        for entry in sorted(reached, key=operator.itemgetter(1)):
            if (future := entry[2]) in sleepers:
                if sleepers[future][0]():
                    due.append(future)
                else:  # it waits for a state
                    heappush(self._levels, entry)
        return due

    def _dead_end(self) -> Exception | None:
        return self._gpu._loss(self)


@attrs.frozen
class FenceValue:
    """A fence at one value."""

    fence: Fence
    value: int

    def __await__(self) -> Generator[Any, None, None]:
        yield from self.fence._reach(self.value, None)

    def __str__(self) -> str:
        plain = self.value == 1
        return f"{self.fence}" + (
            "" if plain else f" to reach {self.value} from {self.fence.value}"
        )

    def _signal(self) -> None:
        if self.value > self.fence._value:
            self.fence._value = self.value
            self.fence._enter(_SIGNALED)

    def _is_met(self) -> bool:
        return self.fence._value >= self.value

    async def _wait(self, timeout: float | None, *, is_host: bool) -> None:
        await self.fence._reach(self.value, timeout, is_host)

    def _why_unfinished(self) -> Reason:
        signallers = [
            submission
            for queue in self.fence._gpu.queues
            for submission in queue._pending
            if any(s.fence is self.fence and s.value >= self.value for s in submission._signals)
        ]
        if not signallers:
            return Reason(f"waits for {self}, which nothing that was submitted signals")
        names = listing([str(submission) for submission in signallers])
        return Reason(f"waits for {self}, to be signalled by {names}", signallers)


def _checked(value: int) -> int:
    if not is_whole(value) or value < 0:
        raise InputError(f"A fence value is a whole number from 0 up, not {value!r}.")
    return operator.index(value)
