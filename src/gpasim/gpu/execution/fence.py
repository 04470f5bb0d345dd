"""Fences: how queues and the host wait for each other."""

from __future__ import annotations

import enum
import operator
from collections.abc import Generator, Iterable
from heapq import heappop, heappush
from typing import Any, NamedTuple

from gpasim._words import listing
from gpasim.gpu.execution.device import Device
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import State, Subject
from gpasim.kernel.waits import Wait
from gpasim.timeline.records import Link
from gpasim.world.entity import Entity


class FenceState(State):
    """Whether a fence's value is above 0."""

    UNSIGNALED = enum.auto()
    SIGNALED = enum.auto()


_UNSIGNALED, _SIGNALED = FenceState


class FenceImpl(Entity[FenceState]):
    """A value that only rises, until it is reset."""

    __slots__ = ("_age", "_levels", "device", "value")

    def __init__(self, device: Device, name: str | None) -> None:
        self.device = device
        self.value = self._age = 0
        # A heap of the waits by value and age, so that a signal need not look at them all.
        self._levels: list[tuple[int, int, Wait]] = []
        subject = Subject("fence", device.world.name("fence", name), device.subject)
        super().__init__(device.world, subject, _UNSIGNALED)

    def signal(self, value: int) -> None:
        if value > self.value:
            self.value = value
            self.enter(_SIGNALED)

    def reset(self) -> None:
        self.value = 0
        self.enter(_UNSIGNALED)

    def terminal_error(self) -> Exception | None:
        return self.device.loss(self)

    def _joined(self, wait: Wait) -> None:
        fresh: Iterable[Wait] = (wait,)
        # The first wait is not on the heap yet, and those that gave up are on it still.
        if len(self.waits) == 2 or len(self._levels) > 2 * len(self.waits):
            self._levels, fresh = [], self.waits
        for each in fresh:
            self._age += 1
            heappush(self._levels, (each.level, self._age, each))

    def _due(self) -> list[Wait]:
        reached = []
        while self._levels and (self._levels[0][0] <= self.value or self.device.lost):
            reached.append(heappop(self._levels))
        due = []
        for entry in sorted(reached, key=operator.itemgetter(1)):
            if (wait := entry[2]) in self.waits:
                if wait.ready():
                    due.append(wait)
                else:  # it waits for a state
                    heappush(self._levels, entry)
        return due


class FenceLevel(NamedTuple):
    """A fence at one value."""

    fence: FenceImpl
    value: int

    def __str__(self) -> str:
        plain = self.value == 1
        return f"{self.fence}" + (
            "" if plain else f" to reach {self.value} from {self.fence.value}"
        )

    def link(self) -> Link:
        return self.fence.subject, self.value

    def is_met(self) -> bool:
        return self.fence.value >= self.value

    def join(self, timeout: float | None = None) -> Generator[Any, None, None]:
        """Wait until the fence has reached the value. See `awaitable`."""
        fence, value = self
        met = False

        def ready() -> bool:
            nonlocal met  # a reset straight after the signal must not undo the wake-up
            met = met or fence.value >= value
            return met or bool(fence.device.lost)

        yield from fence.wait_until(ready, self.why_unfinished, timeout, value)
        if not met and (error := fence.terminal_error()) is not None:
            raise error

    def why_unfinished(self) -> Reason:
        signallers = [
            submission
            for queue in self.fence.device.queues
            for submission, record in queue.submissions()
            if any(of is self.fence.subject and to >= self.value for of, to in record.signals)
        ]
        if not signallers:
            return Reason(f"waits for {self}, which nothing that was submitted signals")
        names = listing([str(submission) for submission in signallers])
        return Reason(f"waits for {self}, to be signalled by {names}", signallers)
