"""The Vulkan objects of one process, by their handles."""

from __future__ import annotations

from typing import NoReturn, TypeVar

from gpasim._faces import impl_of
from gpasim.errors import UsageError
from gpasim.native.process.process import Process
from gpasim.native.vulkan.commands import CommandBuffer
from gpasim.native.vulkan.device import LogicalDevice
from gpasim.native.vulkan.pipelines import Pipeline
from gpasim.native.vulkan.queries import QueryPool
from gpasim.native.vulkan.resources import Buffer, Image, Subpass
from gpasim.native.vulkan.swapchain import Swapchain
from gpasim.native.vulkan.sync import Event, Semaphore, Signal

T = TypeVar("T")


class Live(dict[int, T]):
    """The objects of one type that have been created and not destroyed."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __missing__(self, handle: int) -> NoReturn:
        raise UsageError(
            f"The program used a {self._kind} that it has destroyed, or never created. Khronos's "
            "validation layer says more: set VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation."
        )


class Objects:
    """A handle may come again once its object is gone, and then stands for a new one."""

    def __init__(self, process: Process) -> None:
        self.gpu = impl_of(process.gpu)
        self.devices = Live[LogicalDevice]("VkDevice")
        self.pools: dict[int, dict[int, CommandBuffer]] = {}
        self.commands = Live[CommandBuffer]("VkCommandBuffer")
        self.fences = Live[Signal]("VkFence")
        self.semaphores = Live[Semaphore]("VkSemaphore")
        self.events = Live[Event]("VkEvent")
        self.query_pools = Live[QueryPool]("VkQueryPool")
        self.buffers = Live[Buffer]("VkBuffer")
        self.bound: dict[int, dict[Buffer, None]] = {}
        """The buffers in each VkDeviceMemory."""
        self.images = Live[Image]("VkImage")
        self.modules = Live[bytes]("VkShaderModule")
        self.render_passes = Live[list[Subpass]]("VkRenderPass")
        self.pipelines = Live[Pipeline]("VkPipeline")
        self.swapchains = Live[Swapchain]("VkSwapchainKHR")
