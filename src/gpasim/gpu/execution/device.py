"""The simulated card: what its queues, lists and fences share."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from typing import Final, Protocol

from gpasim._components import HasComponents
from gpasim.counters.cards import Card
from gpasim.errors import GpaError, Status, UsageError
from gpasim.gpu.execution.device_clock import DeviceClockImpl
from gpasim.gpu.execution.engine import Engine
from gpasim.gpu.model.cost import cost_model
from gpasim.kernel.hangs.reasons import Blocker
from gpasim.kernel.subjects import Actor, State, Subject
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.timeline.records import SubmissionRecord
from gpasim.world.entity import Entity
from gpasim.world.world import World

TIMESTAMP_HZ: Final = 100_000_000


class GpuState(State):
    """Whether the device works. Only a fault takes it out of READY."""

    READY = enum.auto()
    HUNG = enum.auto()
    LOST = enum.auto()


class DeviceLost(GpaError):
    """The GPU is gone. Its work will never finish, and it takes no more."""

    def __init__(self, message: str) -> None:
        super().__init__(Status.FAILED, message)


class DeviceQueue(Protocol):
    """What a device, its fences and its faults need of a queue."""

    @property
    def actor(self) -> Actor: ...
    @property
    def kind(self) -> str: ...

    def submissions(self) -> Iterable[tuple[Blocker, SubmissionRecord]]:
        """Yield what has not finished, in order."""

    def stall_until(self, ticks: int) -> None:
        """Start no submission before then."""

    def abort(self) -> None:
        """Drop all work."""


class Timer:
    """The GPU's tick counter, as a driver shows it."""

    timestamp_rate = TIMESTAMP_HZ, TICKS_PER_SECOND
    """The counter goes up by the first of these in as many ticks as the second."""

    def timestamp(self, ticks: int) -> int:
        """Return what the counter reads at a time."""
        return ticks * self.timestamp_rate[0] // self.timestamp_rate[1]

    def valid_bits(self, kind: str) -> int:
        """Return how many of its bits a queue of this kind writes."""
        return 64


class Devices(list["Device"]):
    """The GPUs of one world, oldest first."""

    def __init__(self, world: World) -> None:
        super().__init__()


class Device(Entity[GpuState], HasComponents):
    """What a `Gpu` stands for."""

    FINAL = (GpuState.LOST,)

    def __init__(
        self, world: World, card: Card, latency: int, latency_spread: int, ordered_submissions: bool
    ) -> None:
        HasComponents.__init__(self)
        devices = world.component(Devices)
        devices.append(self)
        self.card = card
        self.latency = latency
        self.latency_spread = latency_spread
        self.ordered_submissions = ordered_submissions
        self.suffix = "" if len(devices) == 1 else f" #{len(devices)}"
        """Tells the names of its parts from those of other GPUs."""
        self.queues: list[DeviceQueue] = []
        self.timer = Timer()
        """That of the driver that was made or opened last."""
        self.on_loss: list[Callable[[], None]] = []
        self.lost = ""
        """How it was lost, if it was."""
        super().__init__(world, Subject("gpu", card.name + self.suffix), GpuState.READY)
        self.model = cost_model(card)
        self.engine = Engine(world, Actor("gpu", "gpu" + self.suffix), self.model.clocks)
        self.clock = DeviceClockImpl(world, self.subject, card, self.engine, self.loss)
        world.kernel.reporters.append(self._unfinished)

    def check_usable(self, user: object) -> None:
        """Refuse `user` a device that is lost, or that belongs to another simulation."""
        if not self.kernel.is_current():
            raise UsageError(f"{self} belongs to another simulation. Make it anew for each run.")
        if self.lost:
            raise DeviceLost(f"{user} cannot be used: {self.lost}")

    def loss(self, victim: object) -> DeviceLost | None:
        """Return the error for those who wait for `victim`, if the device is lost."""
        return DeviceLost(f"{victim} will never finish: {self.lost}") if self.lost else None

    def abort_error(self, victim: object) -> Exception:
        """Return the error for those who wait for `victim`, which was aborted."""
        cancelled = f"{victim} was aborted, because the task of a queue was cancelled."
        return self.loss(victim) or UsageError(cancelled)

    def hang(self) -> None:
        if self.state is GpuState.READY:
            self.engine.hang()
            self.enter(GpuState.HUNG)

    def lose(self, cause: str) -> None:
        if self.lost:
            return
        self.lost = f"the device was lost at {format_ticks(self.kernel.ticks)} ({cause})."
        self.enter(GpuState.LOST)
        for queue in self.queues:
            queue.abort()
        for abort in self.on_loss:
            abort()
        self.engine.close_probes()
        self.world.wake_everyone()

    def _unfinished(self) -> Iterator[Blocker]:
        for queue in self.queues:
            assert isinstance(queue, Blocker)
            yield queue
            yield from (submission for submission, _ in queue.submissions())
