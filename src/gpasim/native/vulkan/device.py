"""A VkDevice with its one queue, which is all that lavapipe has."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from gpasim._faces import impl_of
from gpasim.errors import UsageError
from gpasim.gpu.device import Gpu
from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.queue import QueueImpl, SubmissionImpl
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.waitable import Waitable, awaitable
from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.commands import Shared
from gpasim.native.vulkan.wording import in_vulkan


class Progress(NamedTuple):
    """What the layer's C is to do before its call returns."""

    batches: int = 0
    """Wait until lavapipe has run this many more."""
    start: int = 0
    size: int = 0
    """Then send this part of the scratch buffer."""


class _FreeQueues(list[QueueImpl]):
    """The graphics queues of a GPU that no VkDevice has. One device must not hold another up."""

    def __init__(self, device: Device) -> None:
        super().__init__([impl_of(device.face.graphics)])


class LogicalDevice(Waitable):
    """Submits batches, and keeps track of which of them lavapipe cannot run yet."""

    def __init__(self, gpu: Gpu) -> None:
        free = impl_of(gpu).part(_FreeQueues)
        self._queue = free.pop() if free else impl_of(gpu.create_queue("graphics"))
        super().__init__(self._queue.kernel, self._queue.subject)
        self.shared = Shared(gpu)
        self.held: deque[Batch] = deque()
        """The first waits for the host, and the rest are behind it."""
        self.is_stuck = False
        """Whether one can never start. lavapipe's submit would block, so it is given no more."""
        self._unread: list[Batch] = []
        self._last: SubmissionImpl | None = None

    def destroy(self) -> None:
        """Leave its queue to the next device."""
        self._queue.device.part(_FreeQueues).append(self._queue)

    def submit(self, batch: Batch) -> Progress:
        """Queue a batch, both for lavapipe and in the simulation."""
        self.held.append(batch)
        self.is_stuck |= batch.can_never_start
        progress = self.advance()
        try:
            self._last = batch.submit(self._queue)
        except UsageError as error:
            raise in_vulkan(error) from None
        return progress

    def advance(self) -> Progress:
        """Let go of the batches that nothing holds any more."""
        finished = []
        while self.held and self.held[0].run_really():
            finished.append(self.held.popleft())
        if self.waits:
            self.wake()
        self._unread = [batch for batch in finished if batch.indirect]
        commands = [command for batch in self._unread for command in batch.indirect]
        start = min((command.start for command in commands), default=0)
        end = max((command.start + command.size for command in commands), default=0)
        return Progress(len(finished), start, end - start)

    def read_arguments(self, start: int, scratch: bytes) -> None:
        """Take the part of the scratch buffer that `advance` asked for."""
        while self._unread:
            self._unread.pop().read_arguments(start, memoryview(scratch))

    async def until_idle(self, timeout: float | None) -> None:
        """Wait until the simulated queue has run all that this device submitted."""
        if self._last is not None and not self._last.is_met():
            await awaitable(self._last.join(timeout))

    async def until_nothing_is_held(self, timeout: float | None) -> None:
        """Wait until lavapipe is idle. Some of its calls would block for that, unseen."""
        device = self._queue.device

        def why() -> Reason:
            return Reason(f"waits for {self._queue}", [self._queue])

        while self.held and not device.lost:
            await self.wait_until(lambda: not self.held or bool(device.lost), why, timeout)
