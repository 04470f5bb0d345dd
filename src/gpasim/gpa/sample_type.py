"""What a session can record."""

from __future__ import annotations

import enum

from gpasim._messages import Message
from gpasim.errors import GpaError, Status


class SampleType(enum.IntEnum):
    """The kinds of session, with the real library's numbers. Their names work too, in any case."""

    DISCRETE = 0
    STREAMING = 1
    SQTT = 2
    STREAMING_AND_SQTT = 3


def checked_sample_type(value: object) -> SampleType:
    """Return the type that `value` names, or raise the status that the real library gives."""
    try:
        if isinstance(value, bool):
            raise ValueError
        kind = SampleType[value.upper()] if isinstance(value, str) else SampleType(value)  # type: ignore[arg-type]
    except (KeyError, ValueError):
        names = ", ".join(repr(member.name.lower()) for member in SampleType)
        problem = Message(
            "unknown-sample-type",
            "{given} is no sample type. Use one of {names}.",
            given=repr(value),
            names=names,
        )
        raise GpaError(Status.INVALID_PARAMETER, problem) from None
    return kind
