"""The settings of streaming and SQTT sessions, and which sessions have them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Final, Self, overload

from gpasim.errors import GpaError, InputError, Status
from gpasim.gpa.sample_type import SampleType
from gpasim.gpu.model.fields import whole

if TYPE_CHECKING:
    from gpasim.gpa.capture_session import CaptureSession

WITH_SPM: Final = (SampleType.STREAMING, SampleType.STREAMING_AND_SQTT)
WITH_SQTT: Final = (SampleType.SQTT, SampleType.STREAMING_AND_SQTT)


class Setting:
    """A whole number that sessions of some types have. A capture takes it when it is begun."""

    def __init__(self, kinds: tuple[SampleType, ...], default: int, low: int, high: int) -> None:
        self._kinds = kinds
        self._default = default
        self._range = low, high

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, session: None, owner: type) -> Self: ...
    @overload
    def __get__(self, session: CaptureSession, owner: type) -> int: ...
    def __get__(self, session: CaptureSession | None, owner: type) -> Self | int:
        if session is None:
            return self
        session._check_type(self._name, *self._kinds)
        return session._settings.get(self._name, self._default)

    def __set__(self, session: CaptureSession, value: int) -> None:
        session._check_type(self._name, *self._kinds)
        with as_invalid_parameter():
            session._settings[self._name] = whole(self._name, value, *self._range)


@contextlib.contextmanager
def as_invalid_parameter() -> Iterator[None]:
    """Give a refused value the status that the real library gives it."""
    try:
        yield
    except InputError as error:
        raise GpaError(Status.INVALID_PARAMETER, str(error)) from None
