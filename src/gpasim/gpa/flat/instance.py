"""One instance of the library: a simulation's own, or that of a native program in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import ClassVar, Final, TypeAlias

from gpasim._messages import Wording, worded
from gpasim.errors import GpaError, InputError, Status
from gpasim.gpa.context import Context
from gpasim.gpa.flat._constants import kGpaLoggingError, kGpaLoggingNone, kGpaLoggingTrace
from gpasim.kernel.source import caller_site
from gpasim.world.world import World, current_world

LoggingCallback: TypeAlias = Callable[[int, str], object]

CALLED: Final[ContextVar[Library | None]] = ContextVar("gpasim library", default=None)
"""The instance that calls go to, where that is not the simulation's own."""

_ADDRESS: Final = re.compile(r" at 0x[0-9A-Fa-f]+")


class Library:
    """What the real library keeps in globals."""

    checks_list_type = True
    """Whether a list's stated type must be its true one. The real library takes it on trust."""
    wording: ClassVar[Wording] = {}
    """The terms in which the caller is to read why a call was refused."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.major = 4
        """The release whose rules apply: 3 or 4."""
        self.initialized = False
        self.contexts: list[Context] = []
        self.logging_type: int = kGpaLoggingNone
        self.callback: LoggingCallback | None = None
        self.stated_secondary: dict[object, bool] = {}
        """For each recorder whose list was stated to be of the other type, what was stated."""

    def log(self, kind: int, message: str) -> None:
        """Hand a message to the callback, if it asked for this kind."""
        if self.logging_type & kind and self.callback is not None:
            self.callback(kind, message)

    def refused(self, call: str, error: Exception) -> Status:
        """Report why a call failed, and return its status."""
        if not isinstance(error, GpaError):
            status = Status.INVALID_PARAMETER if isinstance(error, InputError) else Status.FAILED
            error = GpaError(status, error.args[0])
        # An object's default repr holds an address, which would make equal runs differ.
        text = _ADDRESS.sub("", f"{call}: {worded(error.args[0], self.wording)}")
        # A status is easily dropped, so the cause also goes where a failure report will show it.
        self.world.mark_task("call", text, caller_site())
        self.log(kGpaLoggingError, text)
        return error.status

    def entered(self, call: str, arguments: Sequence[object]) -> None:
        """Trace the start of a call. A subclass may also refuse it here."""
        if self.logging_type & kGpaLoggingTrace:
            self.log(kGpaLoggingTrace, f"{call} entered")

    def returned(self, call: str, status: Status | None) -> Status:
        """Trace the end of a call, and return its status."""
        status = Status.OK if status is None else status
        if self.logging_type & kGpaLoggingTrace:
            self.log(kGpaLoggingTrace, f"{call} returned {status.name}")
        return status


def library(user: str = "gpasim.gpa.flat") -> Library:
    """Return the library that is being called, or say that `user` needs a simulation."""
    return CALLED.get() or current_world(user).component(Library)


def initialized() -> Library:
    """Return the library, which must be between GpaInitialize and GpaDestroy."""
    found = library()
    if not found.initialized:
        raise GpaError(Status.GPA_NOT_INITIALIZED, "Call GpaInitialize first.")
    return found


def usable() -> Library:
    """Return the library for a call about a context, which only 4.x refuses before it starts."""
    found = library()
    return found if found.initialized or found.major == 3 else initialized()


def major() -> int:
    """Return the major version of the library that is being called, even outside a simulation."""
    return found.major if (found := CALLED.get()) else 4
