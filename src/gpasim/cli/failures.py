"""An error as its author wants to read it: their own lines, and the message."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from typing import Any

from gpasim.errors import GpasimError, InputError
from gpasim.explore.causes import coded
from gpasim.kernel.source import _LIBRARIES, Site

_HEADER = "Traceback (most recent call last):\n"


def users_traceback(error: BaseException) -> str:
    """Return the traceback of `error` and its causes without the frames of gpasim and asyncio."""
    report = traceback.TracebackException.from_exception(error)
    for part in _parts(report):
        own = [frame for frame in part.stack if _is_users(frame.filename)]
        for frame in own:
            frame.filename = _relative(frame)
        part.stack = traceback.StackSummary.from_list(own)
        part.__notes__ = _users_notes(part.__notes__)
    text = "".join(report.format())
    if isinstance(error, GpasimError):  # raised on purpose, so its module and header are noise
        kind = type(error)
        text = text.replace(_HEADER, "").replace(
            f"{kind.__module__}.{kind.__name__}", kind.__name__
        )
    return text.rstrip()


def called_exit(error: SystemExit) -> InputError:
    """Return the error for a scenario that exits, whose status must not pass for a verdict."""
    problem = "The scenario called exit, which leaves no result. Return, or raise an error."
    return InputError(f"{problem}\n{users_traceback(error)}")


def error_json(error: BaseException) -> dict[str, object]:
    """Return an error as JSON."""
    status = getattr(error, "status", None) if isinstance(error, GpasimError) else None
    lines = traceback.TracebackException(type(error), error, None)
    return {
        "type": type(error).__name__,
        "message": str(lines),  # which survives a __str__ that fails
        **coded(error),
        "status": getattr(status, "name", status),
        "traceback": users_traceback(error),
    }


def _parts(report: traceback.TracebackException) -> Iterator[traceback.TracebackException]:
    parts = [report]
    for part in parts:  # grows as causes and members turn up
        yield part
        parts += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])


def _is_users(file: str) -> bool:
    return not file.startswith((*_LIBRARIES, "<frozen ", "<attrs "))


def _relative(frame: traceback.FrameSummary) -> str:
    return str(Site(frame.filename, 0)).removesuffix(":0")


def _users_notes(notes: Any) -> Any:
    """Drop the library's note on replaying, which the command gives in its own terms."""
    if not isinstance(notes, list):
        return notes
    return [note for note in notes if not str(note).startswith("gpasim: ")]
