"""Fences: how queues and the host wait for each other."""

from __future__ import annotations

import enum
import operator
from bisect import bisect_left
from collections.abc import Generator, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple

from gpasim._words import listing
from gpasim.gpu.execution.device import Device
from gpasim.kernel.hangs.reasons import Blocker, Reason
from gpasim.kernel.subjects import State, Subject
from gpasim.kernel.waits import Wait
from gpasim.timeline.records import Link
from gpasim.world.entity import Entity, Witness


class FenceState(State):
    """Whether a fence's value is above 0."""

    UNSIGNALED = enum.auto()
    SIGNALED = enum.auto()


class _Signal:
    """One rise of a fence, from `before` to `value`."""

    __slots__ = ("before", "stamp", "value")

    def __init__(self, before: int, value: int) -> None:
        self.before = before
        self.value = value
        self.stamp: Any = None


class FenceImpl(Entity[FenceState]):
    """A value that only rises, until it is reset."""

    __slots__ = ("_age", "_levels", "_signals", "device", "value")

    def __init__(self, device: Device, name: str | None, kind: str = "fence") -> None:
        self.device = device
        self.value = self._age = 0
        # A heap of the waits by value and age, so that a signal need not look at them all.
        self._levels: list[tuple[int, int, Wait]] = []
        self._signals: list[_Signal] = []
        """Since the last reset, and only while somebody listens."""
        subject = Subject(kind, device.world.name("fence", name), device.subject)
        super().__init__(device.world, subject, FenceState.UNSIGNALED)

    def signal(self, value: int) -> None:
        if value > self.value:
            if listeners := self.kernel.instruments.released:
                self._signals.append(signal := _Signal(self.value, value))
                for released in listeners:
                    released(signal, None)
            self.value = value
            self.enter(FenceState.SIGNALED)

    def reset(self) -> None:
        self.value = 0
        self._signals.clear()
        self.enter(FenceState.UNSIGNALED)

    def causes(self, value: int) -> Sequence[Witness]:
        """Return the signal that brought it to `value`. Later ones were not needed for that."""
        if not self._signals:
            return ()
        at = bisect_left(self._signals, value, key=operator.attrgetter("value"))
        return [signal for signal in self._signals[at : at + 1] if signal.before < value]

    def signallers(self, value: int) -> list[Blocker]:
        """Return what is on its way to bringing it to `value`."""
        return [
            submission
            for queue in self.device.queues
            for submission, record in queue.submissions()
            if any(of is self.subject and to >= value for of, to in record.signals)
        ]

    def witnesses(self, state: FenceState) -> Sequence[Witness]:
        return self.causes(1) if state is FenceState.SIGNALED else ()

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

    def causes(self) -> Sequence[Witness]:
        return self.fence.causes(self.value)

    def join(self, timeout: float | None = None) -> Generator[Any, None, None]:
        """Wait until the fence has reached the value. See `awaitable`."""
        fence, value = self
        causes: Sequence[Witness] | None = None

        def ready() -> bool:
            nonlocal causes  # a reset straight after the signal must not undo the wake-up
            if causes is None and fence.value >= value:
                causes = fence.causes(value)
            return causes is not None or bool(fence.device.lost)

        yield from fence.wait_until(ready, self.why_unfinished, timeout, value)
        if causes:
            fence.acquire(causes)
        elif causes is None and (error := fence.terminal_error()) is not None:
            raise error

    def why_unfinished(self) -> Reason:
        signallers = self.fence.signallers(self.value)
        if not signallers:
            return Reason(f"waits for {self}, which nothing that was submitted signals")
        names = listing([str(submission) for submission in signallers])
        return Reason(f"waits for {self}, to be signalled by {names}", signallers)
