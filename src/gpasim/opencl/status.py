"""OpenCL's statuses, and the errors that carry them."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpasim._faces import impl_of
from gpasim._messages import Message
from gpasim.errors import GpasimError, InputError
from gpasim.gpu.device import Gpu
from gpasim.gpu.execution.device import Device, DeviceLost
from gpasim.gpu.model.fields import whole


class ClStatus(enum.IntEnum):
    """The standard codes that the simulated calls can give."""

    CL_SUCCESS = 0
    CL_OUT_OF_RESOURCES = -5
    CL_OUT_OF_HOST_MEMORY = -6
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST = -14
    CL_INVALID_VALUE = -30
    CL_INVALID_DEVICE = -33
    CL_INVALID_CONTEXT = -34
    CL_INVALID_COMMAND_QUEUE = -36
    CL_INVALID_MEM_OBJECT = -38
    CL_INVALID_KERNEL = -48
    CL_INVALID_WORK_DIMENSION = -53
    CL_INVALID_WORK_GROUP_SIZE = -54
    CL_INVALID_EVENT_WAIT_LIST = -57
    CL_INVALID_OPERATION = -59
    CL_INVALID_BUFFER_SIZE = -61
    CL_INVALID_GLOBAL_WORK_SIZE = -63


class ClError(GpasimError):
    """A call or a command failed with the `status` that AMD's runtime gives."""

    def __init__(self, status: ClStatus, message: str) -> None:
        code = status.name.lower().replace("_", "-")
        GpasimError.__init__(
            self, Message(code, "{status}: {why}", status=status.name, why=message)
        )
        self.status = status
        self.message = message


class ClDeviceLost(ClError, DeviceLost):  # type: ignore[misc]  # the status is OpenCL's
    """The GPU is gone. Both `except ClError` and `except DeviceLost` catch this."""

    def __init__(self, loss: DeviceLost) -> None:
        super().__init__(ClStatus.CL_OUT_OF_RESOURCES, loss.message)


def loss_of(device: Device, victim: object) -> ClError | None:
    """Return the error for those who wait for `victim`, if the device is lost."""
    loss = device.loss(victim)
    return None if loss is None else ClDeviceLost(loss)


def check_usable(device: Device, user: object) -> None:
    """Refuse a device that is lost, or that belongs to another simulation."""
    try:
        device.check_usable(user)
    except DeviceLost as loss:
        raise ClDeviceLost(loss) from None


def checked_device(gpu: object) -> Device:
    """Return what is behind the `Gpu` that stands for an OpenCL device."""
    if not isinstance(gpu, Gpu):
        problem = f'A device is a Gpu, such as Gpu("RX 6800 XT"), not {gpu!r}.'
        raise ClError(ClStatus.CL_INVALID_DEVICE, problem)
    check_usable(impl_of(gpu), gpu)
    return impl_of(gpu)


def checked_number(
    name: str,
    value: Any,
    low: int = 0,
    high: int = 2**32 - 1,
    status: ClStatus = ClStatus.CL_INVALID_VALUE,
) -> int:
    """Return a whole number in a range, which is that of a `cl_uint` unless it is given."""
    try:
        return whole(name, value, low, high)
    except InputError as error:
        raise ClError(status, str(error)) from None


class Counted(NamedTuple):
    """An array as C passes it: a pointer, which may be null, and a count."""

    items: Sequence[object] | None
    length: int

    def checked(self, name: str, status: ClStatus) -> Sequence[object] | None:
        """Return the first `length` items, or None for a null pointer."""
        length = checked_number(f"The count of {name}", self.length, status=status)
        if self.items is None:
            return None
        if not isinstance(self.items, Sequence) or length > len(self.items):
            raise ClError(status, f"Give a list of {length} as {name}, not {self.items!r}.")
        return self.items[:length]
