"""Turns the handles that a program gives GPUPerfAPI into gpasim's objects."""

from __future__ import annotations

import attrs

from gpasim.checks.hazards import Step
from gpasim.gpu.device import CommandList, Gpu
from gpasim.native.process.process import Process


@attrs.define
class DeviceFacts:
    """What GPUPerfAPI has to know of a VkDevice. A context keeps it beyond the device's end."""

    has_gpa_interface: bool
    has_properties2: bool
    """Whether its instance has VK_KHR_get_physical_device_properties2."""
    destroyed: Step | None = None


class Handles:
    """The live devices and command buffers of one process. Get it from `process.part`."""

    def __init__(self, process: Process) -> None:
        self.devices: dict[int, Gpu] = {}
        self.facts: dict[int, DeviceFacts] = {}
        self.command_lists: dict[int, CommandList] = {}

    def gpu(self, device: int) -> Gpu | None:
        """Return the GPU under a VkDevice, or None if the layer knows no such device."""
        return self.devices.get(device)

    def command_list(self, command_buffer: int) -> CommandList | None:
        """Return the list that a VkCommandBuffer records into, or None if there is no such buffer.

        A buffer keeps its list from allocation on. To begin or reset the buffer resets the list.
        """
        return self.command_lists.get(command_buffer)
