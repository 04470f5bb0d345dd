"""The calls about the library itself: its life, its version, its log and its statuses."""

# ruff: noqa: N802

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Final

from gpasim._faces import impl_of
from gpasim._pointers import Out
from gpasim.errors import GpaError, Status
from gpasim.gpa.flat import _constants as k
from gpasim.gpa.flat._arguments import given, pointer, unsigned
from gpasim.gpa.flat._calls import call, stateless_call
from gpasim.gpa.flat.instance import LoggingCallback, initialized, library, major as called_major
from gpasim.gpa.session.context import ContextState

_VERSIONS: Final = {3: (3, 17, 0, 0), 4: (4, 3, 0, 0)}
_INITIALIZE_FLAGS: Final[dict[int, tuple[int, ...]]] = {
    3: (k.kGpaInitializeDefaultBit, k.kGpaInitializeSimultaneousQueuesEnableBit)
}
_INITIALIZE_FLAGS[4] = (*_INITIALIZE_FLAGS[3], k.kGpaInitializeEnableSqttBit)


@stateless_call
def GpaGetVersion(
    major: Out[int] | None, minor: Out[int] | None, build: Out[int] | None, update: Out[int] | None
) -> None:
    """Give the release of GPUPerfAPI whose functions these are."""
    names = ("major", "minor", "build", "update")
    outs = list(map(pointer, (major, minor, build, update), names))
    for out, number in zip(outs, _VERSIONS[called_major()], strict=True):
        out.value = number


@stateless_call
def GpaGetFuncTable(table: Out[ModuleType] | None) -> None:
    """Give an object that has every function as an attribute, which is `gpasim.gpa.flat`."""
    pointer(table, "table").value = importlib.import_module("gpasim.gpa.flat")


@call
def GpaRegisterLoggingCallback(logging_type: int, callback: LoggingCallback | None) -> None:
    """From now on call `callback(kind, message)` for the kinds in `logging_type`."""
    kinds = unsigned(logging_type, "logging_type")
    if kinds != k.kGpaLoggingNone and not callable(given(callback, "callback")):
        problem = f"callback is a function of a kind and a message, not {type(callback).__name__}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    state = library()
    state.logging_type, state.callback = kinds, callback
    state.log(k.kGpaLoggingMessage, "The logging callback is registered.")


@call
def GpaInitialize(flags: int) -> None:
    """Start the library. The flags are checked, and change nothing in a simulation."""
    state = library()
    if state.initialized:
        problem = "GpaInitialize has been called, and GpaDestroy has not."
        raise GpaError(Status.GPA_ALREADY_INITIALIZED, problem)
    if unsigned(flags, "flags") not in _INITIALIZE_FLAGS[state.major]:
        problem = f"flags is one of the kGpaInitialize constants, not {flags:#x}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    state.initialized = True


@call
def GpaDestroy() -> None:
    """Close the contexts that GpaOpenContext left open, and forget the logging callback."""
    state = initialized()
    for context in state.contexts:
        if context.state is ContextState.OPEN:
            state.log(k.kGpaLoggingMessage, f"GpaDestroy closes {context}, which was still open.")
            impl_of(context).close(frees=False)  # the real library only forgets it
    state.contexts.clear()
    state.stated_secondary.clear()
    state.initialized = False
    state.logging_type, state.callback = k.kGpaLoggingNone, None


def GpaGetStatusAsStr(status: int) -> str:
    """Return a status in words, such as "GPA Error: Null Pointer."."""
    try:
        known = Status(status)
    except ValueError:
        is_error = not isinstance(status, int) or status < 0
        return "GPA Error: Unknown Error." if is_error else "GPA Status: Unknown Status."
    words = (word if word in ("GPA", "API") else word.title() for word in known.name.split("_"))
    return f"GPA {'Error' if known < 0 else 'Status'}: {' '.join(words)}."
