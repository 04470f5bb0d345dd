"""C's kinds of argument: pointers, handles, unsigned numbers and buffers."""

from __future__ import annotations

import reprlib
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpasim._faces import impl_of
from gpasim._messages import Message
from gpasim._pointers import Out
from gpasim.errors import GpaError, Status
from gpasim.gpa.context import CaptureSession, Context, Session
from gpasim.gpa.flat.instance import usable
from gpasim.gpa.recording import Recorder

_WHOLE = (int, np.integer)

T = TypeVar("T")
Handle = TypeVar("Handle", Context, CaptureSession, Recorder)


def given(value: T | None, name: str) -> T:
    """Return an argument that may not be NULL."""
    if value is None:
        raise GpaError(Status.NULL_POINTER, Message("null-argument", "{name} is None.", name=name))
    return value


def pointer(out: Out[T] | None, name: str) -> Out[T]:
    """Return an output argument."""
    if not isinstance(given(out, name), Out):
        problem = f"{name} is an output. Pass an Out() and read its .value, not {_brief(out)}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    assert out is not None
    return out


def unsigned(value: Any, name: str, bits: int = 32) -> int:
    """Return an argument that is a GpaUInt32, an enum or, with 64 bits, a size_t."""
    if isinstance(value, bool) or not isinstance(value, _WHOLE) or not 0 <= int(value) < 2**bits:
        problem = f"{name} is an unsigned {bits}-bit number, not {_brief(value)}.{_hint(value)}"
        raise GpaError(Status.INVALID_PARAMETER, problem)
    return int(value)


def text(value: str | bytes | None, name: str) -> str:
    """Return an argument that is a `const char*`."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(given(value, name), str):
        problem = f"{name} is a string, not {_brief(value)}.{_hint(value)}"
        raise GpaError(Status.INVALID_PARAMETER, problem)
    return str(value)


def memory(buffer: Any, name: str) -> NDArray[np.uint8]:
    """Return the bytes of an argument that is a `void*` to write to."""
    given(buffer, name)
    try:
        view = np.frombuffer(buffer, np.uint8)
    except (TypeError, ValueError, BufferError):
        view = None
    if view is None or not view.flags.writeable:
        raise GpaError(
            Status.INVALID_PARAMETER,
            f"{name} is writable, contiguous memory, such as bytearray(size) or "
            f"numpy.empty(count), not {_brief(buffer)}.",
        )
    return view


def context_of(handle: Context | None) -> Context:
    """Return the open context that a GpaContextId stands for."""
    context = _handle(handle, Context, "context", Status.CONTEXT_NOT_FOUND)
    impl_of(context).check_open()
    return context


def session_of(handle: Session | None) -> CaptureSession:
    """Return the living session that a GpaSessionId stands for."""
    session = _handle(handle, CaptureSession, "session", Status.SESSION_NOT_FOUND)
    impl_of(session).check_exists()
    return session


def recorder_of(handle: Recorder | None) -> Recorder:
    """Return the recorder that a GpaCommandListId stands for."""
    recorder = _handle(handle, Recorder, "command list", Status.COMMAND_LIST_NOT_FOUND)
    impl_of(recorder).check_exists()
    return recorder


def _handle(value: object, kind: type[Handle], noun: str, missing: Status) -> Handle:
    world = usable().world
    given(value, f"The {noun} id")
    if not isinstance(value, kind):
        maker = {Context: "GpaOpenContext", CaptureSession: "GpaCreateSession"}.get(kind)
        hint = _hint(value) or f" Pass the id that {maker or 'GpaBeginCommandList'} gave."
        raise GpaError(missing, f"{_brief(value)} is no {noun} id.{hint}")
    if impl_of(value).world is not world:
        raise GpaError(missing, f"{value} belongs to another simulation. Make it anew each run.")
    return value


def _hint(value: object) -> str:
    return " Pass the .value of an Out, not the Out." if isinstance(value, Out) else ""


def _brief(value: object) -> str:
    # The default repr holds an address, which would make the timelines of equal runs differ.
    shown = repr(value)
    if " at 0x" in shown:
        return f"a {type(value).__name__}"
    return shown if len(shown) <= 80 else reprlib.repr(value)
