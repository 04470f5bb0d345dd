"""Vulkan."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import ClassVar, Final

import attrs
import numpy as np

from gpasim.errors import InputError, Status
from gpasim.gpa.apis.device import ApiDevice
from gpasim.gpa.apis.driver import AMD, Driver, OpenStep
from gpasim.gpa.sample_type import SampleType
from gpasim.gpu.device import Gpu
from gpasim.gpu.execution.device import Device


@attrs.frozen
class QueueFamily:
    """A Vulkan queue family: its kind, and how many bits of its timestamps are valid."""

    kind: str = attrs.field()
    timestamp_bits: int = attrs.field(default=64)

    @kind.validator
    def _check_kind(self, _: object, kind: object) -> None:
        if kind not in ("graphics", "compute", "copy"):
            raise InputError(f"A queue family is 'graphics', 'compute' or 'copy', not {kind!r}.")

    @timestamp_bits.validator
    def _check_bits(self, _: object, bits: object) -> None:
        if type(bits) is not int or not 0 <= bits <= 64:
            raise InputError(f"timestamp_bits is a whole number from 0 to 64, not {bits!r}.")


_FAMILIES: Final = (QueueFamily("graphics"), QueueFamily("compute"), QueueFamily("copy"))


class VulkanDriver(Driver):
    """Offers discrete sessions, and only if its first queue family has timestamps."""

    api = "vulkan"
    STEPS: ClassVar = {
        "load_entry_points": OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "Vulkan's entry points are not loaded"
        ),
        "find_extension": OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "The device lacks AMD's profiling extension"
        ),
        "check_queue_families": OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "Queue family 0 is missing or has no timestamp bits"
        ),
        "check_counters_feature": OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "The perfCounters feature is off"
        ),
        "list_perf_blocks": OpenStep(Status.FAILED, "The device lists no perf blocks", "blocks"),
    }

    def __init__(
        self,
        device: Device,
        fail: str | Iterable[str],
        vendor_id: int,
        queue_families: Iterable[QueueFamily],
        timestamp_period: float,
    ) -> None:
        super().__init__(device, fail, vendor_id)
        many = isinstance(queue_families, Iterable)
        self.families = tuple(queue_families) if many else ()
        if not many or not all(isinstance(family, QueueFamily) for family in self.families):
            raise InputError(
                'queue_families is a list such as [QueueFamily("graphics", timestamp_bits=64)], '
                f"not {queue_families!r}."
            )
        period = timestamp_period
        is_number = isinstance(period, int | float | np.floating) and not isinstance(period, bool)
        if not is_number or not 1e-3 <= period <= 1e9:
            raise InputError(f"timestamp_period is from 0.001 to 1e9 nanoseconds, not {period!r}.")
        period32 = np.float32(period)
        self.timestamp_hz = math.trunc(float(np.float32(1e9) / period32))
        nanoseconds, ticks = float(period32).as_integer_ratio()
        self.timestamp_rate = ticks, nanoseconds

    def valid_bits(self, kind: str) -> int:
        bits = (family.timestamp_bits for family in self.families if family.kind == kind)
        return next(bits, super().valid_bits(kind))

    def sample_types(self) -> tuple[SampleType, ...]:
        return (SampleType.DISCRETE,)

    def advice_on_sample_types(self) -> str:
        return 'Open the context with api="dx12"'

    def diagnosis(self) -> list[str]:
        return [
            f"queue family {index} ({family.kind}): {family.timestamp_bits} valid timestamp bits"
            + ("" if family.timestamp_bits else ", so it cannot be profiled")
            for index, family in enumerate(self.families)
            if family.kind != "copy"
        ]

    def details(self, step: str) -> str:
        lines = self.diagnosis() if step == "check_queue_families" else []
        return "".join(f"\n  {line}" for line in lines)

    def answers(self, call: str) -> bool:
        has_timestamps = bool(self.families and self.families[0].timestamp_bits)
        return (has_timestamps or call != "check_queue_families") and super().answers(call)


class VulkanDevice(ApiDevice[VulkanDriver]):
    """A Vulkan device. Make one to choose how its driver behaves, and pass it to `open_context`.

    `timestamp_period` is the nanoseconds in one tick, which the driver gives as a 32-bit float.
    """

    api = VulkanDriver.api

    def __init__(
        self,
        gpu: Gpu,
        *,
        fail: str | Iterable[str] = (),
        vendor_id: int = AMD,
        queue_families: Iterable[QueueFamily] = _FAMILIES,
        timestamp_period: float = 10.0,
    ) -> None:
        super().__init__(VulkanDriver, gpu, fail, vendor_id, queue_families, timestamp_period)

    @property
    def queue_families(self) -> tuple[QueueFamily, ...]:
        """The families, in the driver's order."""
        return self._impl.families

    def diagnose_queue_families(self) -> str:
        """Return a line for each graphics or compute family, saying if it can be profiled."""
        return "\n".join(self._impl.diagnosis())
