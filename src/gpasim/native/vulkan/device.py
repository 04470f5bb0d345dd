"""A VkDevice."""

from __future__ import annotations

from collections.abc import Iterable

from gpasim.kernel.waitable import awaitable
from gpasim.native.ipc.channel import Channel
from gpasim.native.process.process import Process
from gpasim.native.vulkan.commands import Shared
from gpasim.native.vulkan.executor import Executor
from gpasim.native.vulkan.knowledge import Knowledge
from gpasim.native.vulkan.memory import Allocations
from gpasim.native.vulkan.misuse import Misuse
from gpasim.native.vulkan.queue import Queue, Shown


class LogicalDevice:
    """Its queues, and the executor that does their real work."""

    def __init__(
        self, process: Process, handle: int, channel: Channel, memory: Allocations
    ) -> None:
        self.shared = Shared(process.gpu)
        self.knowledge = process.component(Knowledge)
        self.executor = Executor(handle, channel, self.shared.scratch, memory, self.knowledge.races)
        self.misuse = process.component(Misuse)
        self.queues: list[Queue] = []
        self.swapchains: dict[Shown, None] = {}

    def destroy(self) -> None:
        """Leave its queues to the next device."""
        self.executor.close()
        for queue in reversed(self.queues):
            queue.destroy()
        for batch in [each for each in self.knowledge.in_flight if each.queue in self.queues]:
            del self.knowledge.in_flight[batch]  # a lost device has dropped it


async def until_idle(queues: Iterable[Queue], timeout: float | None) -> None:
    """Wait until the simulated queues have run all that has been submitted so far."""
    for queue, batch in [(queue, queue.last) for queue in queues if queue.last]:
        if not batch.submission.is_met():
            await awaitable(batch.submission.join(timeout))
        queue.device.knowledge.learn([batch])
