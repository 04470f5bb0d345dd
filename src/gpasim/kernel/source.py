"""Finds the user's own lines among the frames of gpasim, asyncio and anyio."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import linecache
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import (
    AsyncGeneratorType,
    CodeType,
    CoroutineType,
    FrameType,
    GeneratorType,
    TracebackType,
)
from typing import Any, NamedTuple, TypeAlias

import anyio

_LIBRARIES = (
    f"{Path(__file__).parents[1]}{os.sep}",
    f"{Path(asyncio.__file__).parent}{os.sep}",
    f"{Path(anyio.__file__).parent}{os.sep}",
    contextlib.__file__,
)
_LINKS: dict[type, tuple[str, str]] = {
    CoroutineType: ("cr_frame", "cr_await"),
    GeneratorType: ("gi_frame", "gi_yieldfrom"),
    AsyncGeneratorType: ("ag_frame", "ag_await"),
}


class _IsLibrary(dict[str, bool]):
    def __missing__(self, file: str) -> bool:
        self[file] = answer = file.startswith(_LIBRARIES)
        return answer


_IS_LIBRARY = _IsLibrary()


Place: TypeAlias = tuple[CodeType, int]
"""Some code, and the offset of an instruction in it. It is quicker to take than a `Site`."""


class Site(NamedTuple):
    """A line of the user's program."""

    file: str
    line: int

    def __str__(self) -> str:
        path = Path(self.file)
        with contextlib.suppress(ValueError, OSError):
            path = path.relative_to(Path.cwd())
        return f"{path}:{self.line}"

    @property
    def code(self) -> str:
        """The text of the line, or "" if the file cannot be read."""
        return linecache.getline(self.file, self.line).strip()

    def quoted(self) -> str:
        """Return the place and, if it can be read, the line."""
        return f"{self}: {code}" if (code := self.code) else str(self)


def is_users(frame: FrameType) -> bool:
    """Tell whether `frame` runs the user's code rather than a library's."""
    return not _IS_LIBRARY[frame.f_code.co_filename]


def site_of(frame: FrameType) -> Site:
    """Return the line at which `frame` stands."""
    return Site(frame.f_code.co_filename, frame.f_lineno)


def caller_site(skip: int = 0) -> Site:
    """Return the innermost line of the user's code that led to this call.

    Each frame that is looked at costs an object, so a hot caller says how many are gpasim's own.
    """
    frame = users_frame(sys._getframe(skip + 1))
    return tuple.__new__(Site, (frame.f_code.co_filename, frame.f_lineno))


def users_frame(frame: FrameType) -> FrameType:
    """Return `frame`, or else the innermost of its callers, that runs the user's code."""
    while _IS_LIBRARY[frame.f_code.co_filename] and frame.f_back is not None:
        frame = frame.f_back
    return frame


def site_at(place: Place) -> Site:
    """Return the line of an instruction."""
    code, offset = place
    line = next((line for _, end, line in code.co_lines() if offset < end), None)
    return Site(code.co_filename, line or code.co_firstlineno)


def caller_traceback() -> TracebackType:
    """Return a traceback that points at `caller_site`, for an error that is raised later."""
    frame = users_frame(sys._getframe(1))
    return TracebackType(None, frame, frame.f_lasti, frame.f_lineno)


def await_chain(task: asyncio.Task[Any]) -> Iterator[tuple[object, FrameType]]:
    """Yield each coroutine in which `task` is suspended, with its frame, outermost first."""
    link: object = task.get_coro()
    while link is not None:
        names = _LINKS.get(type(link))
        if names is not None:
            if (frame := getattr(link, names[0])) is None:
                return
            yield link, frame
            link = getattr(link, names[1])
        else:  # the wrappers made by __await__ and __anext__ show what they wrap only this way
            link = next((part for part in gc.get_referents(link) if type(part) in _LINKS), None)


def traceback_of(task: asyncio.Task[Any]) -> TracebackType | None:
    """Return a traceback through the user's lines at which `task` is suspended."""
    traceback = None
    for _, frame in reversed(list(await_chain(task))):
        if is_users(frame):
            traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno)
    return traceback
