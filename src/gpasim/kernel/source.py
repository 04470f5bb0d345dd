"""Finds the user's own lines among the frames of gpasim, asyncio and anyio."""

from __future__ import annotations

import asyncio
import contextlib
import linecache
import os
import queue
import sys
import sysconfig
import threading
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any, NamedTuple

import anyio

from gpasim.compat.frames import await_chain

_LIBRARIES = (
    f"{Path(__file__).parents[1]}{os.sep}",
    f"{Path(asyncio.__file__).parent}{os.sep}",
    f"{Path(anyio.__file__).parent}{os.sep}",
    f"{Path(futures.__file__).parent}{os.sep}",
    contextlib.__file__,
    queue.__file__,
    threading.__file__,
)
_LOOP = "Scheduler._run"
_INSTALLED = tuple(
    {sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")}
)


class _IsLibrary(dict[str, bool]):
    def __missing__(self, file: str) -> bool:
        self[file] = answer = file.startswith(_LIBRARIES)
        return answer


_IS_LIBRARY = _IsLibrary()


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

    @property
    def origin(self) -> Site:
        """The place that tells this call from others, which for a helper is its caller's."""
        return self

    def brief(self) -> str:
        """Return the place in few words, for the middle of a sentence."""
        return f"{Path(self.file).name}:{self.line}"

    def quoted(self) -> str:
        """Return the place and, if it can be read, the line."""
        return f"{self}: {code}" if (code := self.code) else str(self)


_SITES: dict[tuple[str, int, bytes, int], Site] = {}
_MOST_SITES = 4096


def is_users(frame: FrameType) -> bool:
    """Tell whether `frame` runs the user's code rather than a library's."""
    return not _IS_LIBRARY[frame.f_code.co_filename]


_STAND_INS: dict[str, Callable[[FrameType], Site]] = {}


def stand_in(file: str, site_at: Callable[[FrameType], Site]) -> None:
    """Let the frames of `file` count as the user's, for a program that is not Python."""
    _IS_LIBRARY[file] = False
    _STAND_INS[file] = site_at


def is_installed(file: str) -> bool:
    """Tell whether `file` belongs to Python or to an installed package."""
    return file.startswith(_INSTALLED) or "site-packages" in file or "dist-packages" in file


def site_of(frame: FrameType) -> Site:
    """Return the line at which `frame` stands."""
    # Python finds a line by reading the function's table from its start, so do that only once.
    code = frame.f_code
    place = code.co_filename, code.co_firstlineno, code.co_linetable, frame.f_lasti
    if (site := _SITES.get(place)) is None:
        if code.co_filename in _STAND_INS:
            return _STAND_INS[code.co_filename](frame)
        if len(_SITES) >= _MOST_SITES:
            _SITES.clear()
        site = _SITES[place] = Site(code.co_filename, frame.f_lineno)
    return site


def caller_site(skip: int = 0) -> Site:
    """Return the innermost line of the user's code that led to this call.

    Each frame that is looked at costs an object, so a hot caller says how many are gpasim's own.
    """
    return site_of(users_frame(sys._getframe(skip + 1)))


def users_frame(frame: FrameType) -> FrameType:
    """Return `frame`, or else the innermost of its callers, that runs the user's code."""
    while _IS_LIBRARY[frame.f_code.co_filename] and frame.f_back is not None:
        frame = frame.f_back
    return frame


def own_frame(frame: FrameType | None) -> FrameType | None:
    """Return the innermost frame that the user wrote, within the callback that is running."""
    while frame is not None and frame.f_code.co_qualname != _LOOP:
        file = frame.f_code.co_filename
        if not _IS_LIBRARY[file] and (file in _STAND_INS or not is_installed(file)):
            return frame
        frame = frame.f_back
    return None


def caller_traceback() -> TracebackType:
    """Return a traceback that points at `caller_site`, for an error that is raised later."""
    frame = users_frame(sys._getframe(1))
    return TracebackType(None, frame, frame.f_lasti, frame.f_lineno)


def traceback_to(frame: FrameType | None) -> TracebackType | None:
    """Return a traceback through the user's lines that led to `frame`, within one callback."""
    inside_out = []
    while frame is not None and frame.f_code.co_qualname != _LOOP:
        inside_out.append(frame)
        frame = frame.f_back
    return _users_traceback(inside_out)


def traceback_of(task: asyncio.Task[Any]) -> TracebackType | None:
    """Return a traceback through the user's lines at which `task` is suspended."""
    return _users_traceback([frame for _, frame in await_chain(task.get_coro())][::-1])


def _users_traceback(inside_out: list[FrameType]) -> TracebackType | None:
    traceback = None
    for frame in filter(is_users, inside_out):
        traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno)
    return traceback
