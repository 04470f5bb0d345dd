"""A VkSwapchainKHR. The simulated swapchain chooses each image, and the real one follows it."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Final, NamedTuple

from gpasim._faces import impl_of
from gpasim.gpu.execution.fence import FenceLevel
from gpasim.gpu.execution.swapchain import PresentationImpl
from gpasim.kernel.hangs.reasons import Reason
from gpasim.native.vulkan.batch import Batch, batches_before
from gpasim.native.vulkan.device import LogicalDevice
from gpasim.native.vulkan.generated.enums import PresentModeKHR, Result
from gpasim.native.vulkan.queue import Queue
from gpasim.native.vulkan.sync import Signal

_FIFO_MODES: Final = (PresentModeKHR.FIFO_KHR, PresentModeKHR.FIFO_RELAXED_KHR)
_REFRESH: Final = 60
_NO_REFRESH: Final = 1e6  # so often that no image waits for one


class _Present(NamedTuple):
    image: int
    after: list[Batch]


class Swapchain:
    """An image is really presented as soon as it is drawn, and really acquired just before."""

    def __init__(
        self, device: LogicalDevice, handle: int, images: tuple[int, ...], present_mode: int
    ) -> None:
        self._refresh = _REFRESH if present_mode in _FIFO_MODES else _NO_REFRESH
        self.chain = impl_of(device.shared.gpu.swapchain(self._refresh, len(images)))
        self.device = device
        self.images = images
        self.status: int = Result.SUCCESS
        """What the last real present gave, such as that the window has changed its size."""
        self.acquired = 0
        """The image that `acquire` gave last."""
        self._handle = handle
        self._held = 0
        """A bit for each real image that has been acquired and not presented."""
        self._unshown: deque[_Present] = deque()
        self._drawn_by: dict[int, list[Batch]] = {}
        self._numbered: deque[tuple[int, PresentationImpl, list[Batch]]] = deque()
        """The presents that have ids, from the last one that has been shown on."""
        device.swapchains[self] = None

    async def acquire(self, timeout: float | None) -> None:
        """Wait for an image. One who can wait for a refresh may get the one on the screen."""
        early = timeout is None or timeout * self._refresh >= 1
        self.acquired = await self.chain.acquire(timeout, early=early)

    def signal_on_release(self, level: FenceLevel) -> None:
        """Signal a fence or a semaphore once the image that was acquired last is free."""
        signal, value = level
        assert isinstance(signal, Signal)
        signal.comes_after(value, self._drawn_by.get(self.acquired, ()))

        def release() -> None:
            signal.promised.pop(value, None)
            signal.signal(value)

        if successor := self.chain.when_released(self.acquired, release):
            signal.promised[value] = successor

    def present(
        self, queue: Queue, image: int, waits: Sequence[FenceLevel], present_id: int
    ) -> None:
        """Queue an image for the screen."""
        presentation = self.chain.present(image, waits)
        after = self._drawn_by[image] = (
            batches_before(waits) if waits else [*filter(None, [queue.last])]
        )
        self._unshown.append(_Present(image, after))
        if present_id:
            while len(self._numbered) > 1 and self._numbered[1][1].is_over():
                self._numbered.popleft()
            self._numbered.append((present_id, presentation, after))
        self.show_finished()

    async def until_shown(self, present_id: int, timeout: float | None) -> None:
        """Wait until a present with this id, or a higher one, is on the screen."""

        def shown() -> list[list[Batch]]:
            return [by for id_, each, by in self._numbered if id_ >= present_id and each.is_over()]

        def why() -> Reason:
            due = [each for id_, each, _ in self._numbered if id_ >= present_id]
            return Reason(f"waits for the present with id {present_id} of {self.chain}", due[:1])

        await self.chain.wait_until(lambda: bool(shown() or self.chain.device.lost), why, timeout)
        self.device.knowledge.learn(next(iter(shown()), ()))

    def show_finished(self) -> None:
        """Really present the images whose work has ended."""
        executor = self.device.executor
        while self._unshown and all(batch.has_ended for batch in self._unshown[0].after):
            image, after = self._unshown.popleft()
            for batch in after:
                executor.run(batch)
            if self.status >= 0:
                self.status, self._held = executor.present(self._handle, image, self._held)
