"""Fences: how queues and the host wait for each other."""

from __future__ import annotations

import asyncio
import enum
import operator
from collections.abc import Generator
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


class Fence(Stateful[FenceState]):
    """A value that only rises, until it is reset. Get one from `Gpu.fence`.

    On its own it stands for the value 1, which makes it a plain on-or-off fence. `fence.at(n)`
    stands for a later value, as with a DX12 fence or a Vulkan timeline semaphore.
    """

    __slots__ = ("_gpu", "_levels", "_value", "_waits")

    def __init__(self, gpu: Gpu, name: str) -> None:
        self._gpu = gpu
        self._value = self._waits = 0
        # A heap of the sleepers by value and age, so that a signal need not look at them all.
        self._levels: list[tuple[int, int, asyncio.Future[None]]] = []
        super().__init__(gpu._timeline, Subject("fence", name, gpu._subject), FenceState.UNSIGNALED)

    @property
    def value(self) -> int:
        """The highest value that has been signalled."""
        return self._value

    def at(self, value: int) -> FenceValue:
        """Return this fence at `value`, for `wait=` and `signal=`, or to await."""
        if not is_whole(value) or value < 0:
            raise InputError(f"A fence value is a whole number from 0 up, not {value!r}.")
        return FenceValue(self, operator.index(value))

    def signal(self, value: int = 1) -> None:
        """Raise the fence to `value` from the host."""
        self.at(value)._signal()

    def reset(self) -> None:
        """Set the value back to 0."""
        self._value = 0
        self._enter(FenceState.UNSIGNALED)

    async def wait(self, value: int = 1, *, timeout: float | None = None) -> None:
        """Wait until the fence has reached `value`."""
        await self.at(value)._wait(timeout)

    def __await__(self) -> Generator[Any, None, None]:
        return self.wait().__await__()

    def _asleep(self, future: asyncio.Future[None], level: int) -> None:
        sleepers = self._sleepers or {}
        if len(self._levels) > 2 * len(sleepers):  # most have timed out or been cancelled
            self._levels = sorted(entry for entry in self._levels if entry[2] in sleepers)
        self._waits += 1
        heappush(self._levels, (level, self._waits, future))

    def _due(self, sleepers: Sleepers) -> list[asyncio.Future[None]]:
        reached = []
        while self._levels and (self._levels[0][0] <= self._value or self._gpu._lost):
            reached.append(heappop(self._levels))
        due = []
        for entry in sorted(reached, key=operator.itemgetter(1)):
            if (future := entry[2]) in sleepers:
                if sleepers[future].ready():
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
        return self._wait(None).__await__()

    def __str__(self) -> str:
        plain = self.value == 1
        return f"{self.fence}" + (
            "" if plain else f" to reach {self.value} from {self.fence.value}"
        )

    @property
    def _subject(self) -> Subject:
        return self.fence._subject

    def _signal(self) -> None:
        if self.value > self.fence._value:
            self.fence._value = self.value
            self.fence._enter(FenceState.SIGNALED)

    def _is_met(self) -> bool:
        return self.fence._value >= self.value

    async def _wait(self, timeout: float | None, *, is_host: bool = True) -> None:
        fence = self.fence
        met = False

        def ready() -> bool:
            nonlocal met  # a reset straight after the signal must not undo the wake-up
            met = met or self._is_met()
            return met or fence._dead_end() is not None

        await fence._until(ready, self._why_unfinished, timeout, is_host=is_host, level=self.value)
        if not met and (error := fence._dead_end()) is not None:
            raise error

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
