"""Vulkan's fences, semaphores and events. They exist only here: lavapipe never waits for one."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from operator import itemgetter
from typing import Final

from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.fence import FenceImpl, FenceLevel
from gpasim.kernel.hangs.reasons import Blocker
from gpasim.kernel.subjects import Subject
from gpasim.kernel.waitable import Waitable
from gpasim.native.vulkan.places import Place, Submitted
from gpasim.native.vulkan.tracked import Tracked

_VALUE: Final = itemgetter(0)


class SignalWaiters(Waitable):
    """Is woken by each signal of one GPU, for those who wait for any of several."""

    def __init__(self, device: Device) -> None:
        super().__init__(device.kernel, Subject("fences", "any of several", device.subject))


class Signal(FenceImpl):
    """What the three have in common: a value, and the batches that each value comes after."""

    def __init__(self, device: Device, tracked: Tracked, value: int = 0) -> None:
        super().__init__(device, device.world.name(tracked.kind.split()[-1]), tracked.kind)
        self.tracked = tracked
        self.seen: int | None = None
        """The value that the last poll gave."""
        self.promised: dict[int, Blocker] = {}
        """The values that a swapchain is to signal, each with the presentation that is first."""
        self._after: dict[object, list[tuple[int, Submitted | None]]] = {}
        """For each queue, rising values with their batches. The host's have none."""
        self._known = value
        """Up to this value, it can tell the host nothing new."""
        self.signal(value)

    def signal(self, value: int) -> None:
        super().signal(value)
        if (signals := self.device.component(SignalWaiters)).waits:
            signals.wake()

    def reset(self) -> None:
        self._after, self._known = {}, 0
        super().reset()

    def signallers(self, value: int) -> list[Blocker]:
        shown = [each for to, each in self.promised.items() if to >= value]
        return [*super().signallers(value), *shown]

    def comes_after(self, value: int, batches: Iterable[Submitted]) -> None:
        """Take note that it gets to `value` only once `batches` have run."""
        self._forget_learnt()
        causes: list[Submitted | None] = [*batches]
        for batch in causes or [None]:
            row = self._after.setdefault(batch and batch.queue, [])
            insort(row, (value, batch), key=_VALUE)

    def batches_before(self, value: int) -> list[Submitted]:
        """Return the last batch of each queue that has run when it is at `value` or above."""
        if value <= self._known:
            return []
        rows = self._after.values()
        firsts = (row[bisect_left(row, value, key=_VALUE)] for row in rows if row[-1][0] >= value)
        reached = min(map(_VALUE, firsts), default=value)
        lasts = (row[bisect_right(row, reached, key=_VALUE) - 1] for row in rows)
        return [batch for to, batch in lasts if batch and to <= reached]

    def last_from(self, queue: object) -> int:
        """Return the highest value that a queue has been told to signal."""
        return self._after[queue][-1][0] if queue in self._after else 0

    def _forget_learnt(self) -> None:
        while self._after:
            queue, row = min(self._after.items(), key=lambda item: item[1][0][0])
            value, batch = row[0]
            if value > self.value or (batch and not batch.is_learnt):
                return
            del row[0]
            if not row:
                del self._after[queue]
            # Another queue's batch may be behind the same value.
            if all(other[0][0] > value for other in self._after.values()):
                self._known = max(self._known, value)


class Fence(Signal):
    """A VkFence."""

    batch: Submitted | None = None
    """The one that it was submitted with, since it was last reset."""


class Semaphore(Signal):
    """A timeline semaphore, or a binary one, whose nth wait is for its nth signal."""

    def __init__(self, device: Device, tracked: Tracked, is_timeline: bool, value: int) -> None:
        super().__init__(device, tracked, value)
        self.is_timeline = is_timeline
        self._signalled = self._waited = 0

    def next_signal(self, value: int = 0) -> FenceLevel:
        """Return what one more signal brings it to."""
        self._signalled += 1
        return FenceLevel(self, value if self.is_timeline else self._signalled)

    def next_wait(self, value: int = 0) -> FenceLevel:
        """Return what one more wait is for."""
        if self.is_timeline:
            return FenceLevel(self, value)
        if self._waited == self._signalled:
            # A binary semaphore's signal must be submitted first. A later one does not count.
            return FenceLevel(FenceImpl(self.device, self.name, self.tracked.kind), 1)
        self._waited += 1
        return FenceLevel(self, self._waited)


class Event(Signal):
    """A VkEvent."""

    will_be_set = False
    """Its state once all that has been submitted has run."""
    changed_at: Place | None = None
    """The command that gave it its state, unless the host did."""

    def change(self, is_set: bool, by: Place | None = None) -> None:
        """Set or reset it."""
        self.changed_at = by
        if is_set:
            self.signal(1)
        else:
            self.reset()
