"""The settings of streaming and SQTT sessions, and which sessions have them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Self, overload

from gpasim._faces import impl_of
from gpasim.errors import GpaError, InputError, Status
from gpasim.gpa.capture.sessions import Capturing, as_kind
from gpasim.gpa.session.calls import SessionCalls
from gpasim.gpu.model.fields import whole


class CaptureSetting:
    """A whole number that sessions of one kind have. A capture takes it when it is begun."""

    def __init__(self, kind: type[Capturing], low: int, high: int) -> None:
        self._kind = kind
        self._range = low, high

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, session: None, owner: type) -> Self: ...
    @overload
    def __get__(self, session: SessionCalls, owner: type) -> int: ...
    def __get__(self, session: SessionCalls | None, owner: type) -> Self | int:
        if session is None:
            return self
        value: int = getattr(as_kind(impl_of(session), self._kind, self._name), self._name)
        return value

    def __set__(self, session: SessionCalls, value: int) -> None:
        owner = as_kind(impl_of(session), self._kind, self._name)
        with as_invalid_parameter():
            setattr(owner, self._name, whole(self._name, value, *self._range))


@contextlib.contextmanager
def as_invalid_parameter() -> Iterator[None]:
    """Give a refused value the status that the real library gives it."""
    try:
        yield
    except InputError as error:
        raise GpaError(Status.INVALID_PARAMETER, str(error)) from None
