"""A VkQueue, over a queue of the simulated GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, Protocol

from gpasim._faces import impl_of
from gpasim.errors import UsageError
from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.fence import FenceLevel
from gpasim.gpu.execution.queue import QueueImpl, QueueKind
from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.commands import CommandBuffer, Shared
from gpasim.native.vulkan.executor import Executor
from gpasim.native.vulkan.knowledge import Knowledge
from gpasim.native.vulkan.misuse import Misuse
from gpasim.native.vulkan.sync import Signal
from gpasim.native.vulkan.wording import in_vulkan

_FAMILIES: Final[tuple[QueueKind, ...]] = ("graphics", "compute", "copy")
"""In the order in which c/card.c lists them."""


class Shown(Protocol):
    """What a queue needs of a swapchain."""

    def show_finished(self) -> None:
        """Present the images whose work has ended."""


class Parent(Protocol):
    """What a queue needs of its device."""

    shared: Shared
    executor: Executor
    knowledge: Knowledge
    misuse: Misuse
    swapchains: dict[Shown, None]


class _FreeQueues(dict[str, list[QueueImpl]]):
    """The queues of a GPU that no VkDevice has, by kind. One device must not hold another up."""

    def __init__(self, device: Device) -> None:
        super().__init__({kind: [impl_of(getattr(device.face, kind))] for kind in _FAMILIES})


class Queue:
    """Submits batches, and has each really run at the end of its simulated time.

    One runs sooner where its results are needed: by a host that has learnt of an event or a query
    in it, or by the simulation, for the counts of its indirect work.
    """

    def __init__(self, device: Parent, family: int) -> None:
        gpu, kind = device.shared.gpu, _FAMILIES[family]
        self._free = impl_of(gpu).component(_FreeQueues)[kind]
        self.simulated = self._free.pop() if self._free else impl_of(gpu.create_queue(kind))
        self.device = device
        self.last: Batch | None = None

    def destroy(self) -> None:
        """Leave the simulated queue to the next device."""
        self._free.append(self.simulated)

    def submit(
        self,
        waits: Sequence[FenceLevel],
        buffers: Sequence[CommandBuffer],
        signals: Sequence[FenceLevel],
        binds: int = 0,
        wait_stages: Sequence[int] = (),
    ) -> Batch:
        """Queue a batch."""
        batch = Batch(self, self.device.executor, waits, buffers, signals, binds)
        try:
            batch.submit()
        except UsageError as error:
            raise in_vulkan(error) from None
        self.last = batch
        self.device.knowledge.in_flight[batch] = None
        self.device.executor.add(batch)
        self.device.knowledge.races.submitted(batch)
        for fence, value in signals:
            assert isinstance(fence, Signal)
            fence.comes_after(value, [batch])
        if witness := self.device.executor.witness:
            witness.submitted(batch, wait_stages)
        return batch

    def started(self, batch: Batch) -> None:
        """Take note that the simulated queue has begun a batch."""
        self.device.shared.running[self.simulated.actor] = batch.step_reached

    def ended(self, batch: Batch) -> None:
        """Take note that the simulated queue has finished a batch, and is about to signal."""
        device = self.device
        device.misuse.check_signals_rise(batch)
        if batch.is_learnt and device.executor.witness:
            device.executor.witness.learnt_early(batch)
        device.executor.run(batch)
        for swapchain in device.swapchains:
            swapchain.show_finished()
