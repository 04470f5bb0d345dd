"""What turns a Python function into a call of the C library: a status, and the log."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Final, ParamSpec, TypeAlias

from gpasim.errors import GpaError, InputError, Status, UsageError
from gpasim.gpa.context import Context
from gpasim.gpa.flat._constants import kGpaLoggingError, kGpaLoggingNone, kGpaLoggingTrace
from gpasim.kernel.loop import running_kernel
from gpasim.kernel.source import caller_site
from gpasim.world.world import World, current_world

P = ParamSpec("P")
LoggingCallback: TypeAlias = Callable[[int, str], object]

_REFUSALS: Final = (GpaError, InputError, UsageError)


class Library:
    """What the real library keeps in globals. Each simulation has its own."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.initialized = False
        self.contexts: list[Context] = []
        self.logging_type: int = kGpaLoggingNone
        self.callback: LoggingCallback | None = None

    def log(self, kind: int, message: str) -> None:
        """Hand a message to the callback, if it asked for this kind."""
        if self.logging_type & kind and self.callback is not None:
            self.callback(kind, message)

    def refused(self, call: str, error: Exception) -> Status:
        """Report why a call failed, and return its status."""
        if not isinstance(error, GpaError):
            status = Status.INVALID_PARAMETER if isinstance(error, InputError) else Status.FAILED
            error = GpaError(status, str(error))
        text = f"{call}: {error}"
        # A status is easily dropped, so the cause also goes where a failure report will show it.
        self.world.mark_task("call", text, caller_site())
        self.log(kGpaLoggingError, text)
        return error.status

    def entered(self, call: str) -> None:
        """Trace the start of a call."""
        if self.logging_type & kGpaLoggingTrace:
            self.log(kGpaLoggingTrace, f"{call} entered")

    def returned(self, call: str, status: Status | None) -> Status:
        """Trace the end of a call, and return its status."""
        status = Status.OK if status is None else status
        if self.logging_type & kGpaLoggingTrace:
            self.log(kGpaLoggingTrace, f"{call} returned {status.name}")
        return status


def library(user: str = "gpasim.gpa.flat") -> Library:
    """Return the library of the running simulation, or say that `user` needs one."""
    return current_world(user).part(Library)


def initialized() -> Library:
    """Return the library, which must be between GpaInitialize and GpaDestroy."""
    found = library()
    if not found.initialized:
        raise GpaError(Status.GPA_NOT_INITIALIZED, "Call GpaInitialize first.")
    return found


def call(body: Callable[P, Status | None]) -> Callable[P, Status]:
    """Make `body` return the status of what it raises, and OK for None."""
    name = body.__name__

    @functools.wraps(body)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Status:
        state = library(name)
        state.entered(name)
        try:
            status = body(*args, **kwargs)
        except _REFUSALS as error:
            status = state.refused(name, error)
        return state.returned(name, status)

    return wrapper


def blocking_call(body: Callable[P, Awaitable[None]]) -> Callable[P, Coroutine[Any, Any, Status]]:
    """Do as `call` does, for a function that blocks in C."""
    name = body.__name__

    @functools.wraps(body)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> Status:
        state = library(name)
        state.entered(name)
        try:
            await body(*args, **kwargs)
        except _REFUSALS as error:
            return state.returned(name, state.refused(name, error))
        return state.returned(name, None)

    return wrapper


def stateless_call(body: Callable[P, None]) -> Callable[P, Status]:
    """Do as `call` does, for a function that also works outside a simulation."""
    logged = call(body)

    @functools.wraps(body)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Status:
        if running_kernel() is not None:
            return logged(*args, **kwargs)
        try:
            body(*args, **kwargs)
        except GpaError as error:
            return error.status
        return Status.OK

    return wrapper
