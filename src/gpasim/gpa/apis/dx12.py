"""DX12."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, Final

from gpasim.errors import InputError, Status
from gpasim.gpa.apis.device import ApiDevice
from gpasim.gpa.apis.driver import AMD, Driver, OpenStep
from gpasim.gpa.sample_type import SampleType
from gpasim.gpu.device import Gpu
from gpasim.gpu.execution.device import TIMESTAMP_HZ, Device
from gpasim.kernel.units import TICKS_PER_SECOND

_DISCRETE_ONLY_IDS: Final = (0x15BF, 0x15C8)


class Dx12Driver(Driver):
    """Offers every kind of session, on all but a few cards."""

    api = "dx12"
    STEPS: ClassVar = {
        "find_module": OpenStep(Status.DRIVER_NOT_SUPPORTED, "AMD's driver module is not loaded"),
        "find_entry_point": OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The driver has no extension entry point"
        ),
        "create_factory": OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The driver made no extension factory", "factory"
        ),
        "create_interface": OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The driver made no profiling interface", "interface"
        ),
        "read_properties": OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The perf-experiment properties cannot be read"
        ),
        "check_counters_feature": OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "The device's properties do not list counters"
        ),
    }

    def __init__(
        self, device: Device, fail: str | Iterable[str], vendor_id: int, timestamp_hz: int
    ) -> None:
        super().__init__(device, fail, vendor_id)
        if type(timestamp_hz) is not int or not 1 <= timestamp_hz <= 10**12:
            raise InputError(
                f"timestamp_hz is a whole number from 1 to 1e12, not {timestamp_hz!r}."
            )
        self.timestamp_hz = timestamp_hz
        self.timestamp_rate = timestamp_hz, TICKS_PER_SECOND

    def sample_types(self) -> tuple[SampleType, ...]:
        limited = self.device.card.device_id in _DISCRETE_ONLY_IDS
        return (SampleType.DISCRETE,) if limited else tuple(SampleType)

    def advice_on_sample_types(self) -> str:
        return "Use another card"


class Dx12Device(ApiDevice[Dx12Driver]):
    """A DX12 device. Make one to choose how its driver behaves, and pass it to `open_context`."""

    api = Dx12Driver.api

    def __init__(
        self,
        gpu: Gpu,
        *,
        fail: str | Iterable[str] = (),
        vendor_id: int = AMD,
        timestamp_hz: int = TIMESTAMP_HZ,
    ) -> None:
        super().__init__(Dx12Driver, gpu, fail, vendor_id, timestamp_hz)
