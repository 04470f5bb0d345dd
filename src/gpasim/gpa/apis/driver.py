"""What the library needs of a graphics API's driver, and the steps by which it opens one."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import Any, ClassVar, Final, NamedTuple

import attrs

from gpasim._messages import Message
from gpasim.errors import GpaError, InputError, Status, did_you_mean
from gpasim.gpa.sample_type import SampleType
from gpasim.gpu.execution.device import TIMESTAMP_HZ, Device, Timer
from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.units import TICKS_PER_SECOND

AMD: Final = 0x1002
SET_CLOCK_MODE: Final = "set_clock_mode"


@attrs.frozen
class DriverCall:
    """One call that the library made to the driver."""

    time: float
    name: str
    argument: str | None
    ok: bool


class OpenStep(NamedTuple):
    """One driver call that opening a context takes, and what it means if that fails."""

    status: Status
    problem: str
    takes: str | None = None
    """The driver object that the library holds from this step on."""


class Driver(Timer, abc.ABC):
    """One API's driver on one GPU. All that differs between the APIs is in its subclasses."""

    api: ClassVar[str]
    STEPS: ClassVar[dict[str, OpenStep]]

    def __init__(self, device: Device, fail: str | Iterable[str], vendor_id: int) -> None:
        if type(vendor_id) is not int or not 0 <= vendor_id < 2**32:
            raise InputError(f"vendor_id is a PCI id, such as {AMD:#06x}, not {vendor_id!r}.")
        self.face: Any = None
        self.device = device
        self.set_failing(fail)
        self.subject = Subject("device", self.api + device.suffix, device.subject)
        self.calls: list[DriverCall] = []
        self.held: list[str] = []
        self.is_open = False
        self.timestamp_hz = TIMESTAMP_HZ
        """The frequency as the library works it out."""
        self._vendor_id = vendor_id

    @abc.abstractmethod
    def sample_types(self) -> tuple[SampleType, ...]:
        """Return the kinds of session that a context offers."""

    @abc.abstractmethod
    def advice_on_sample_types(self) -> str:
        """Say how to get a kind of session that is not offered."""

    def diagnosis(self) -> list[str]:
        """Return what the library logs about the device when it opens."""
        return []

    def answers(self, call: str) -> bool:
        """Tell whether a call works, faults aside."""
        return call not in self.failing

    def details(self, step: str) -> str:
        """Return what else there is to say about a step that failed."""
        return ""

    def set_failing(self, calls: str | Iterable[str]) -> None:
        self.failing = checked_calls(calls, [*self.STEPS, SET_CLOCK_MODE])

    def call(self, name: str, argument: str | None = None) -> bool:
        """Make a call to the driver, and tell whether it worked."""
        world = self.device.world
        ok = self.answers(name) and not world.hooks.fails_driver_call(self.subject, name)
        self.calls.append(DriverCall(world.kernel.ticks / TICKS_PER_SECOND, name, argument, ok))
        text = f"{name}({argument or ''}){'' if ok else ' failed'}"
        world.kernel.note(self.subject, Mark("driver", text))
        return ok

    def open(self) -> None:
        """Take what a context needs, or give it all back and raise the real status."""
        card = self.device.card
        if self.is_open:
            raise GpaError(
                Status.CONTEXT_ALREADY_OPEN,
                f"{self.device.name} has a {self.api} context open already. Share that one, or "
                "close it.",
            )
        if self._vendor_id != AMD:
            problem = f"The vendor id is {self._vendor_id:#06x}, and only AMD ({AMD:#06x}) works."
            raise GpaError(Status.HARDWARE_NOT_SUPPORTED, problem)
        if not card.supported:
            raise GpaError(Status.HARDWARE_NOT_SUPPORTED, f"{card.why_unsupported}.")
        self.is_open = True
        for name, step in self.STEPS.items():
            if not self.call(name):
                self.close()
                problem = Message(
                    f"cannot-{name.replace('_', '-')}",
                    "{problem} (at the step {step!r}).{details}",
                    problem=step.problem,
                    step=name,
                    details=self.details(name),
                )
                raise GpaError(step.status, problem)
            if step.takes:
                self.held.append(step.takes)
        self.device.timer = self

    def close(self) -> None:
        self.held.clear()
        self.is_open = False


def checked_calls(calls: str | Iterable[str], known: Iterable[str]) -> tuple[str, ...]:
    """Return the names of driver calls as a tuple, or say which of them is not `known`."""
    known = list(known)
    names = tuple(calls) if isinstance(calls, Iterable) and not isinstance(calls, str) else (calls,)
    for name in names:
        if name not in known:
            hint = did_you_mean(str(name), known) or f" The calls are {', '.join(known)}."
            raise InputError(f"The driver has no call {name!r}.{hint}")
    return names
