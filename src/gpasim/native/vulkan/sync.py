"""Vulkan's fences, semaphores and events, each of which is a fence of the simulated GPU."""

from __future__ import annotations

import attrs

from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.fence import FenceImpl, FenceLevel
from gpasim.kernel.subjects import Subject
from gpasim.kernel.waitable import Waitable


class Signals(Waitable):
    """Is woken by each signal of one GPU, for those who wait for any of several."""

    def __init__(self, device: Device) -> None:
        super().__init__(device.kernel, Subject("fences", "any of several", device.subject))


class Signal(FenceImpl):
    """A VkFence, and what the other two are built on."""

    def __init__(self, device: Device, kind: str, value: int = 0) -> None:
        super().__init__(device, device.world.name(kind))
        self.real = value
        """Its value in lavapipe, which is ahead of the simulation."""
        self.seen: int | None = None
        """The value that the last poll gave."""
        self.signal(value)

    def signal(self, value: int) -> None:
        super().signal(value)
        if (signals := self.device.part(Signals)).waits:
            signals.wake()


class Semaphore(Signal):
    """A timeline semaphore, or a binary one, whose nth wait is for its nth signal."""

    def __init__(self, device: Device, is_timeline: bool, value: int) -> None:
        super().__init__(device, "semaphore", value)
        self._is_timeline = is_timeline
        self._signalled = self._waited = 0

    def next_signal(self, value: int = 0) -> FenceLevel:
        """Return what one more signal brings it to."""
        self._signalled += 1
        return FenceLevel(self, value if self._is_timeline else self._signalled)

    def next_wait(self, value: int = 0) -> FenceLevel:
        """Return what one more wait is for."""
        if self._is_timeline:
            return FenceLevel(self, value)
        if self._waited == self._signalled:
            # A binary semaphore's signal must be submitted first. A later one does not count.
            return FenceLevel(FenceImpl(self.device, self.name), 1)
        self._waited += 1
        return FenceLevel(self, self._waited)


def has_signal(level: FenceLevel) -> bool:
    """Tell a wait that can end from one for a binary semaphore whose signal was not submitted."""
    return isinstance(level.fence, Signal)


class Event(Signal):
    """A VkEvent."""

    def change(self, is_set: bool) -> None:
        """Set or reset it in the simulation."""
        if is_set:
            self.signal(1)
        else:
            self.reset()


@attrs.frozen
class EventChange:
    """A command that sets or resets an event."""

    event: Event
    is_set: bool

    def __call__(self) -> None:
        self.event.change(self.is_set)


@attrs.frozen
class EventWait:
    """A command that waits for an event."""

    event: Event
