"""The APIs by name, and the device that a GPU has for each unless the user makes one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

from gpasim._faces import face_of
from gpasim.errors import GpaError, Status
from gpasim.gpa.apis.device import ApiDevice
from gpasim.gpa.apis.driver import SET_CLOCK_MODE
from gpasim.gpa.apis.dx12 import Dx12Device, Dx12Driver
from gpasim.gpa.apis.vulkan import VulkanDevice, VulkanDriver
from gpasim.gpu.device import Gpu
from gpasim.gpu.execution.device import Device

ALL_CALLS: Final = tuple(dict.fromkeys([*Dx12Driver.STEPS, *VulkanDriver.STEPS, SET_CLOCK_MODE]))

_BY_NAME: Final[dict[str, Callable[[Gpu], ApiDevice[Any]]]] = {
    VulkanDevice.api: VulkanDevice,
    Dx12Device.api: Dx12Device,
}


class DefaultDevices:
    """The devices that `open_context(gpu)` uses."""

    def __init__(self, device: Device) -> None:
        self._gpu = face_of(Gpu, device)
        self._made: dict[str, ApiDevice[Any]] = {}

    def of(self, api: object) -> ApiDevice[Any]:
        """Return the GPU's own device for an API."""
        name = str(api).lower()
        if name not in _BY_NAME:
            raise GpaError(
                Status.API_NOT_SUPPORTED, f'api must be "vulkan" or "dx12", not {api!r}.'
            )
        if name not in self._made:
            self._made[name] = _BY_NAME[name](self._gpu)
        return self._made[name]
