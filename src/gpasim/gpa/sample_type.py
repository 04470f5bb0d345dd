"""What a session can record, and where each kind is offered."""

from __future__ import annotations

import enum
from typing import Final

from gpasim.errors import GpaError, Status
from gpasim.gpa.drivers import ApiDevice

_DISCRETE_ONLY_IDS: Final = (0x15BF, 0x15C8)


class SampleType(enum.IntEnum):
    """The kinds of session, with the real library's numbers. Their names work too, in any case."""

    DISCRETE = 0
    STREAMING = 1
    SQTT = 2
    STREAMING_AND_SQTT = 3


def offered_by(device: ApiDevice) -> tuple[SampleType, ...]:
    """Return the kinds of session that a context on `device` offers."""
    if device.api == "dx12" and device.gpu.card.device_id not in _DISCRETE_ONLY_IDS:
        return tuple(SampleType)
    return (SampleType.DISCRETE,)


def checked_sample_type(value: object, device: ApiDevice) -> SampleType:
    """Return the type that `value` names, or raise the status that the real library gives."""
    try:
        if isinstance(value, bool):
            raise ValueError
        kind = SampleType[value.upper()] if isinstance(value, str) else SampleType(value)  # type: ignore[arg-type]
    except (KeyError, ValueError):
        names = ", ".join(repr(member.name.lower()) for member in SampleType)
        problem = f"{value!r} is no sample type. Use one of {names}."
        raise GpaError(Status.INVALID_PARAMETER, problem) from None
    if kind not in offered_by(device):
        fix = 'Open the context with api="dx12"' if device.api != "dx12" else "Use another card"
        raise GpaError(
            Status.INCOMPATIBLE_SAMPLE_TYPES,
            f"{device.gpu.card.name} offers only discrete sessions under {device.api}. "
            f"{fix} for {kind.name.lower()}.",
        )
    return kind
