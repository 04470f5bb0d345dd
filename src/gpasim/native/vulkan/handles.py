"""Turns the handles that a program gives GPUPerfAPI into gpasim's objects."""

from __future__ import annotations

from gpasim.gpu.device import CommandList, Gpu
from gpasim.native.process.process import Process


class Handles:
    """The live devices and command buffers of one process. Get it from `process.part`."""

    def __init__(self, process: Process) -> None:
        self.devices: dict[int, Gpu] = {}
        self.command_lists: dict[int, CommandList] = {}

    def gpu(self, device: int) -> Gpu | None:
        """Return the GPU under a VkDevice, or None if the layer knows no such device."""
        return self.devices.get(device)

    def command_list(self, command_buffer: int) -> CommandList | None:
        """Return the list that a VkCommandBuffer records into, or None if there is no such buffer.

        A buffer keeps its list from allocation on. To begin or reset the buffer resets the list.
        """
        return self.command_lists.get(command_buffer)
