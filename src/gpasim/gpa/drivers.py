"""The DX12 and Vulkan devices on which a context opens, and the steps by which it does."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Final, NamedTuple

import attrs
import numpy as np

from gpasim.errors import GpaError, InputError, Status, did_you_mean
from gpasim.gpu.device import TIMESTAMP_HZ, Gpu
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.timeline.entries import Subject

if TYPE_CHECKING:
    from gpasim.gpa.context import Context

AMD: Final = 0x1002
SET_CLOCK_MODE: Final = "set_clock_mode"


@attrs.frozen
class DriverCall:
    """One call that the library made to the driver."""

    time: float
    name: str
    argument: str | None
    ok: bool


class _OpenStep(NamedTuple):
    status: Status
    problem: str
    takes: str | None = None
    """The driver object that the library holds from this step on."""


class ApiDevice:
    """A graphics API's device on a GPU. It carries one context at a time."""

    api: ClassVar[str]
    _STEPS: ClassVar[dict[str, _OpenStep]]

    def __init__(self, gpu: Gpu, fail: str | Iterable[str], vendor_id: int) -> None:
        if not isinstance(gpu, Gpu):
            raise InputError(f"A device is made on a Gpu, not on {gpu!r}.")
        if type(vendor_id) is not int or not 0 <= vendor_id < 2**32:
            raise InputError(f"vendor_id is a PCI id, such as {AMD:#06x}, not {vendor_id!r}.")
        self._gpu = gpu
        self.fail = fail
        self._vendor_id = vendor_id
        self._subject = Subject("device", self.api + gpu._suffix, gpu._subject)
        self._calls: list[DriverCall] = []
        self._held: list[str] = []
        self._context: Context | None = None
        self._references = 1
        self._tick: tuple[int, int] = (TIMESTAMP_HZ, TICKS_PER_SECOND)
        self._timestamp_hz = TIMESTAMP_HZ

    @property
    def gpu(self) -> Gpu:
        """The GPU under the device."""
        return self._gpu

    @property
    def fail(self) -> tuple[str, ...]:
        """The driver calls that fail. Assign to it to break or mend the driver."""
        return self._fail

    @fail.setter
    def fail(self, calls: str | Iterable[str]) -> None:
        self._fail = checked_calls(calls, [*self._STEPS, SET_CLOCK_MODE])

    @property
    def ref_count(self) -> int:
        """1 for the application, and 1 more while a context is open."""
        return self._references

    @property
    def held(self) -> tuple[str, ...]:
        """The driver objects that the library has taken and not given back."""
        return tuple(self._held)

    @property
    def calls(self) -> tuple[DriverCall, ...]:
        """Every call to the driver so far. They are on the timeline too."""
        return tuple(self._calls)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self._gpu.name}>"

    def _call(self, name: str, argument: str | None = None) -> bool:
        gpu = self._gpu
        ok = self._answers(name) and not gpu._mishaps.fails_driver_call(self._subject, name)
        timeline = gpu._timeline
        self._calls.append(DriverCall(timeline._loop.ticks / TICKS_PER_SECOND, name, argument, ok))
        timeline._mark(
            self._subject, "driver", f"{name}({argument or ''}){'' if ok else ' failed'}"
        )
        return ok

    def _answers(self, call: str) -> bool:
        return call not in self._fail

    def _open(self) -> None:
        """Take what a context needs, or give it all back and raise the real status."""
        card = self._gpu.card
        if self._vendor_id != AMD:
            problem = f"The vendor id is {self._vendor_id:#06x}, and only AMD ({AMD:#06x}) works."
            raise GpaError(Status.HARDWARE_NOT_SUPPORTED, problem)
        if not card.supported:
            raise GpaError(Status.HARDWARE_NOT_SUPPORTED, f"{card.why_unsupported}.")
        self._references += 1
        for name, step in self._STEPS.items():
            if not self._call(name):
                self._close()
                raise GpaError(
                    step.status, f"{step.problem} (at the step {name!r}).{self._details(name)}"
                )
            if step.takes:
                self._held.append(step.takes)

    def _details(self, step: str) -> str:
        """Return what else there is to say about a step that failed."""
        return ""

    def _close(self) -> None:
        self._held.clear()
        self._references -= 1

    def _timestamp(self, ticks: int) -> int:
        """Return what the GPU's timestamp counter reads at a time."""
        return ticks * self._tick[0] // self._tick[1]


class Dx12Device(ApiDevice):
    """A DX12 device. Make one to choose how its driver behaves, and pass it to `open_context`."""

    api = "dx12"
    _STEPS: ClassVar = {
        "find_module": _OpenStep(Status.DRIVER_NOT_SUPPORTED, "AMD's driver module is not loaded"),
        "find_entry_point": _OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The driver has no extension entry point"
        ),
        "create_factory": _OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The driver made no extension factory", "factory"
        ),
        "create_interface": _OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The driver made no profiling interface", "interface"
        ),
        "read_properties": _OpenStep(
            Status.DRIVER_NOT_SUPPORTED, "The perf-experiment properties cannot be read"
        ),
        "check_counters_feature": _OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "The device's properties do not list counters"
        ),
    }

    def __init__(
        self,
        gpu: Gpu,
        *,
        fail: str | Iterable[str] = (),
        vendor_id: int = AMD,
        timestamp_hz: int = TIMESTAMP_HZ,
    ) -> None:
        super().__init__(gpu, fail, vendor_id)
        if type(timestamp_hz) is not int or not 1 <= timestamp_hz <= 10**12:
            raise InputError(
                f"timestamp_hz is a whole number from 1 to 1e12, not {timestamp_hz!r}."
            )
        self._timestamp_hz = timestamp_hz
        self._tick = timestamp_hz, TICKS_PER_SECOND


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


class VulkanDevice(ApiDevice):
    """A Vulkan device. Make one to choose how its driver behaves, and pass it to `open_context`.

    `timestamp_period` is the nanoseconds in one tick, which the driver gives as a 32-bit float.
    """

    api = "vulkan"
    _STEPS: ClassVar = {
        "load_entry_points": _OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "Vulkan's entry points are not loaded"
        ),
        "find_extension": _OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "The device lacks AMD's profiling extension"
        ),
        "check_queue_families": _OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "Queue family 0 is missing or has no timestamp bits"
        ),
        "check_counters_feature": _OpenStep(
            Status.HARDWARE_NOT_SUPPORTED, "The perfCounters feature is off"
        ),
        "list_perf_blocks": _OpenStep(Status.FAILED, "The device lists no perf blocks", "blocks"),
    }

    def __init__(
        self,
        gpu: Gpu,
        *,
        fail: str | Iterable[str] = (),
        vendor_id: int = AMD,
        queue_families: Iterable[QueueFamily] = _FAMILIES,
        timestamp_period: float = 10.0,
    ) -> None:
        super().__init__(gpu, fail, vendor_id)
        many = isinstance(queue_families, Iterable)
        self._families = tuple(queue_families) if many else ()
        if not many or not all(isinstance(family, QueueFamily) for family in self._families):
            raise InputError(
                'queue_families is a list such as [QueueFamily("graphics", timestamp_bits=64)], '
                f"not {queue_families!r}."
            )
        period = timestamp_period
        is_number = isinstance(period, int | float | np.floating) and not isinstance(period, bool)
        if not is_number or not 1e-3 <= period <= 1e9:
            raise InputError(f"timestamp_period is from 0.001 to 1e9 nanoseconds, not {period!r}.")
        period32 = np.float32(period)
        self._timestamp_hz = math.trunc(float(np.float32(1e9) / period32))
        nanoseconds, ticks = float(period32).as_integer_ratio()
        self._tick = ticks, nanoseconds

    @property
    def queue_families(self) -> tuple[QueueFamily, ...]:
        """The families, in the driver's order."""
        return self._families

    def diagnose_queue_families(self) -> str:
        """Return a line for each graphics or compute family, saying if it can be profiled."""
        return "\n".join(
            f"queue family {index} ({family.kind}): {family.timestamp_bits} valid timestamp bits"
            + ("" if family.timestamp_bits else ", so it cannot be profiled")
            for index, family in enumerate(self._families)
            if family.kind != "copy"
        )

    def _details(self, step: str) -> str:
        lines = self.diagnose_queue_families().splitlines()
        return "".join(f"\n  {line}" for line in lines) if step == "check_queue_families" else ""

    def _answers(self, call: str) -> bool:
        if call == "check_queue_families" and not (
            self._families and self._families[0].timestamp_bits
        ):
            return False
        return super()._answers(call)


ALL_CALLS: Final = tuple(dict.fromkeys([*Dx12Device._STEPS, *VulkanDevice._STEPS, SET_CLOCK_MODE]))


def checked_calls(calls: str | Iterable[str], known: Iterable[str]) -> tuple[str, ...]:
    """Return the names of driver calls as a tuple, or say which of them is not `known`."""
    known = list(known)
    names = tuple(calls) if isinstance(calls, Iterable) and not isinstance(calls, str) else (calls,)
    for name in names:
        if name not in known:
            hint = did_you_mean(str(name), known) or f" The calls are {', '.join(known)}."
            raise InputError(f"The driver has no call {name!r}.{hint}")
    return names


class Devices:
    """The devices that `open_context(gpu)` uses, and the contexts that are open on the GPU."""

    def __init__(self, gpu: Gpu) -> None:
        self.contexts: list[Context] = []
        self._gpu = gpu
        self._by_api: dict[str, ApiDevice] = {}

    def default(self, api: object) -> ApiDevice:
        """Return the GPU's own device for an API."""
        name = str(api).lower()
        if name not in ("vulkan", "dx12"):
            raise GpaError(
                Status.API_NOT_SUPPORTED, f'api must be "vulkan" or "dx12", not {api!r}.'
            )
        if name not in self._by_api:
            self._by_api[name] = (VulkanDevice if name == "vulkan" else Dx12Device)(self._gpu)
        return self._by_api[name]
