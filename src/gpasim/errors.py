"""The statuses and errors that every layer speaks in."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from gpasim._messages import Message, Wording, worded


class Status(enum.IntEnum):
    """What a GPUPerfAPI call returns, with the real library's numbers."""

    OK = 0
    RESULT_NOT_READY = 1
    NULL_POINTER = -1
    CONTEXT_NOT_OPEN = -2
    CONTEXT_ALREADY_OPEN = -3
    INDEX_OUT_OF_RANGE = -4
    COUNTER_NOT_FOUND = -5
    ALREADY_ENABLED = -6
    NO_COUNTERS_ENABLED = -7
    NOT_ENABLED = -8
    COMMAND_LIST_ALREADY_ENDED = -9
    COMMAND_LIST_ALREADY_STARTED = -10
    COMMAND_LIST_NOT_ENDED = -11
    NOT_ENOUGH_PASSES = -12
    SAMPLE_NOT_STARTED = -13
    SAMPLE_ALREADY_STARTED = -14
    SAMPLE_NOT_ENDED = -15
    CANNOT_CHANGE_COUNTERS_WHEN_SAMPLING = -16
    SESSION_NOT_FOUND = -17
    SAMPLE_NOT_FOUND = -18
    CONTEXT_NOT_FOUND = -19
    COMMAND_LIST_NOT_FOUND = -20
    READING_SAMPLE_RESULT = -21
    VARIABLE_NUMBER_OF_SAMPLES_IN_PASSES = -22
    FAILED = -23
    HARDWARE_NOT_SUPPORTED = -24
    DRIVER_NOT_SUPPORTED = -25
    API_NOT_SUPPORTED = -26
    INVALID_PARAMETER = -27
    LIB_LOAD_FAILED = -28
    LIB_LOAD_MAJOR_VERSION_MISMATCH = -29
    LIB_LOAD_MINOR_VERSION_MISMATCH = -30
    GPA_NOT_INITIALIZED = -31
    GPA_ALREADY_INITIALIZED = -32
    SAMPLE_IN_SECONDARY_COMMAND_LIST = -33
    INCOMPATIBLE_SAMPLE_TYPES = -34
    SESSION_ALREADY_STARTED = -35
    SESSION_NOT_STARTED = -36
    SESSION_NOT_ENDED = -37
    INVALID_DATA_TYPE = -38
    INVALID_COUNTER_EQUATION = -39
    TIMEOUT = -40
    LIB_ALREADY_LOADED = -41
    OTHER_SESSION_ACTIVE = -42
    EXCEPTION = -43
    INVALID_COUNTER_GROUP_DATA = -44


class GpasimError(Exception):
    """The base of every error that gpasim raises on purpose."""

    wording: ClassVar[Wording] = {}
    """The terms in which all of them print. The command line sets its own."""

    @property
    def code(self) -> str:
        """What kind of mistake it is, such as "reset-in-flight". Unlike the message, it stays."""
        if isinstance(message := self._reason, Message):
            return message.code
        return re.sub(r"(?<=.)(?=[A-Z])", "-", type(self).__name__).lower()

    @property
    def fields(self) -> Mapping[str, Any]:
        """The values that its message is made of, if its code has any."""
        return dict(self._reason.fields) if isinstance(self._reason, Message) else {}

    @property
    def _reason(self) -> object:
        return self.args[0] if self.args else None

    def __str__(self) -> str:
        is_worded = len(self.args) == 1 and isinstance(self.args[0], Message)
        return worded(self.args[0], self.wording) if is_worded else super().__str__()

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors cross processes under stress, and subclasses have constructors of their own.
        return _rebuild, (type(self), self.args), self.__dict__


def _rebuild(kind: type[GpasimError], args: tuple[object, ...]) -> GpasimError:
    error = kind.__new__(kind)
    error.args = args
    return error


class InputError(GpasimError, ValueError):
    """A value cannot be used: an unknown card, a negative duration, a malformed file."""


class UsageError(GpasimError, RuntimeError):
    """A call is not allowed here or now, such as adding work to a list that was submitted."""


class GpaError(GpasimError):
    """A call failed with the `status` that the real library gives."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(Message("status", "{status}: {why}", status=status.name, why=message))
        self.status = status
        self.message = message

    @property
    def code(self) -> str:
        if isinstance(self.message, Message):
            return self.message.code
        return self.status.name.lower().replace("_", "-")

    @property
    def _reason(self) -> object:
        return self.message


class GpaTimeout(GpaError, TimeoutError):
    """A wait ran out of simulated time. The message says what was still missing."""

    def __init__(self, message: str) -> None:
        super().__init__(Status.TIMEOUT, message)


def is_whole(value: object) -> bool:
    """Tell whether `value` is an integer, Python's or numpy's. A bool is taken for a mistake."""
    return hasattr(value, "__index__") and not isinstance(value, bool)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the nearest known names, or "" if none is near."""
    import difflib

    by_key = {candidate.casefold(): candidate for candidate in known}
    key = name.casefold()[:100]
    near = difflib.get_close_matches(key, by_key, n=3, cutoff=0.6)
    near = near or [candidate for candidate in by_key if key and key in candidate][:3]
    names = " or ".join(repr(by_key[each]) for each in near)
    return Message("near-name", " Did you mean {names}?", names=names) if near else ""
