"""Turns the Vulkan handles that a program gives the library into gpasim's objects."""

from __future__ import annotations

from typing import Final

from gpasim.gpa.apis.vulkan import VulkanDevice
from gpasim.native.gpa.client import CALLER, Client, Unknown
from gpasim.native.vulkan.handles import Handles

_NO_PROPERTIES2: Final = (
    "Enable VK_KHR_get_physical_device_properties2 in vkCreateInstance. AMD's library looks up its "
    "functions in GpaOpenContext, and fails where the loader does not give them."
)


def device_of(client: Client, open_info: tuple[int, ...]) -> VulkanDevice | None:
    """Return the device for an instance, a physical device and a device."""
    if not open_info:
        return None
    _, physical_device, device = open_info
    handles = client.process.component(Handles)
    gpu = handles.gpu(device)
    if gpu is None or not all(open_info):
        return VulkanDevice(client.process.gpu, fail="load_entry_points")
    facts = client.opening_on = handles.facts[device]
    if not facts.has_gpa_interface:
        return VulkanDevice(gpu, fail="find_extension")
    if not facts.has_properties2:
        CALLER.get().owner.note(_NO_PROPERTIES2, _NO_PROPERTIES2)
    # The real library allows one context for each physical device, however many devices it has.
    if physical_device not in client.devices:
        client.devices[physical_device] = VulkanDevice(gpu)
    return client.devices[physical_device]


def command_list_of(client: Client, handle: int) -> object:
    """Return the list that a VkCommandBuffer stands for."""
    if not handle:
        return None
    found = client.process.component(Handles).command_list(handle)
    return Unknown() if found is None else found
