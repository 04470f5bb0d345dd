"""The Vulkan objects of one process, by their handles."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn, TypeVar

from gpasim._faces import impl_of
from gpasim.errors import UsageError
from gpasim.native.process.process import Process
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.commands import CommandBuffer
from gpasim.native.vulkan.descriptors import DescriptorSet, SetLayout
from gpasim.native.vulkan.device import LogicalDevice
from gpasim.native.vulkan.knowledge import Knowledge
from gpasim.native.vulkan.memory import Allocations
from gpasim.native.vulkan.misuse import Misuse
from gpasim.native.vulkan.pipelines import Pipeline
from gpasim.native.vulkan.queries import QueryPool
from gpasim.native.vulkan.queue import Queue
from gpasim.native.vulkan.resources import Buffer, Image, Subpass
from gpasim.native.vulkan.swapchain import Swapchain
from gpasim.native.vulkan.sync import Event, Fence, Semaphore
from gpasim.native.vulkan.tracked import Tracked

T = TypeVar("T")


class Live(dict[int, T]):
    """The objects of one type that have been created and not destroyed."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __missing__(self, handle: int) -> NoReturn:
        raise UsageError(
            f"The program used a {self._kind} that it has destroyed, or never created."
        )


class Objects:
    """A handle may come again once its object is gone, and then stands for a new one."""

    def __init__(self, process: Process) -> None:
        self.gpu = impl_of(process.gpu)
        self.knowledge = process.component(Knowledge)
        self.misuse = process.component(Misuse)
        self.tracked = Live[Tracked]("Vulkan object")
        """Of all types, as lavapipe's handles are unique across them."""
        self.memory = Allocations()
        self.queues = Live[Queue]("VkQueue")
        self.devices = Live[LogicalDevice]("VkDevice")
        self.pools: dict[int, dict[int, CommandBuffer]] = {}
        self.commands = Live[CommandBuffer]("VkCommandBuffer")
        self.fences = Live[Fence]("VkFence")
        self.semaphores = Live[Semaphore]("VkSemaphore")
        self.events = Live[Event]("VkEvent")
        self.query_pools = Live[QueryPool]("VkQueryPool")
        self.buffers = Live[Buffer]("VkBuffer")
        self.images = Live[Image]("VkImage")
        self.view_formats = Live[int]("VkImageView")
        self.structure_bytes = Live[int]("VkAccelerationStructureKHR")
        self.modules = Live[bytes]("VkShaderModule")
        self.render_passes = Live[list[Subpass]]("VkRenderPass")
        self.pipelines = Live[Pipeline]("VkPipeline")
        """Shader objects are among them."""
        self.swapchains = Live[Swapchain]("VkSwapchainKHR")
        self.set_layouts = Live[SetLayout]("VkDescriptorSetLayout")
        self.sets = Live[DescriptorSet]("VkDescriptorSet")
        self.descriptor_pools: dict[int, dict[int, None]] = {}

    def track(
        self, thread: Thread, handle: int, kind: str, refers_to: Iterable[int] = ()
    ) -> Tracked:
        """Take note of an object that `thread` is making."""
        others = list(filter(None, map(self.tracked.get, refers_to)))
        self.tracked[handle] = tracked = Tracked(kind, (thread.caller, thread.callers), others)
        return tracked

    def use(self, commands: int, *handles: int) -> None:
        """Take note that a command refers to objects."""
        self.commands[commands].use(filter(None, map(self.tracked.get, handles)))

    def buffer_at(self, address: int, size: int) -> tuple[int, int]:
        """Return a buffer that has the bytes at a device address, and their offset in it."""
        for handle, buffer in self.buffers.items():
            if buffer.address and 0 <= address - buffer.address <= buffer.size - size:
                return handle, address - buffer.address
        raise UsageError(f"The program used the device address {address:#x}, which no buffer has.")

    def reset(self, buffer: CommandBuffer, verb: str, simultaneous: bool = False) -> None:
        """Empty a command buffer. lavapipe is about to, so it first runs what has to."""
        buffer.reset(simultaneous)
        self.misuse.check_unused(buffer.tracked, verb)
        for device in self.devices.values():
            for batch in [each for each in device.executor.unrun if each.has_ended]:
                if batch.uses(buffer.tracked):
                    device.executor.run(batch)

    def forget(self, handle: int, verb: str = "destroys") -> Tracked | None:
        """Take note that an object is gone, which no batch in flight may use."""
        if tracked := self.tracked.pop(handle, None):
            self.misuse.check_unused(tracked, verb)
        return tracked
