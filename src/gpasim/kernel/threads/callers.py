"""Tells from the stack whose code has called a lock, a clock or gpasim, and what for."""

from __future__ import annotations

import enum
import inspect
import opcode
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Final

from gpasim.compat.functions import FOLLOWED
from gpasim.compat.threading_ import PRIVATE_TOOLS
from gpasim.kernel.source import Site, site_of


class Caller(enum.Enum):
    """Whose code a frame runs."""

    USER = enum.auto()
    """Installed or not. Only its calls let a thread lose its turn: Python's own modules take
    locks to fill caches, so the first run of a process would differ from the second."""
    GPASIM = enum.auto()
    THREADING = enum.auto()
    """Builds other primitives out of locks."""
    LIBRARY = enum.auto()
    REAL_TIME = enum.auto()
    """Deals with the world outside, and keeps the real clock."""
    TOOL = enum.auto()
    """No part of the program, which must run the same without it. All that it does stays real."""


_PACKAGES: Final = {
    Caller.GPASIM: "gpasim",
    Caller.THREADING: "threading queue contextlib",
    Caller.LIBRARY: "anyio tqdm",  # a bar takes its lock as often as its monitor has it redrawn
    Caller.REAL_TIME: "logging multiprocessing selectors socket ssl subprocess",
    Caller.TOOL: f"importlib bdb pdb coverage debugpy pluggy execnet {PRIVATE_TOOLS}",
}
_OF_PACKAGE: Final = {name: kind for kind, names in _PACKAGES.items() for name in names.split()}
_OF_PREFIX: Final = {
    "pydevd": Caller.TOOL,
    "_pydev": Caller.TOOL,
    "tqdm._monitor": Caller.TOOL,  # a thread that is started once, for the whole process
    "multiprocessing.pool": Caller.LIBRARY,  # its threads call what the user gives them
}
_ENTERING: Final = (opcode.opmap["RESUME"], opcode.opmap["YIELD_VALUE"])
_FARTHEST: Final = 4
"""Frames between a user's call and the place where gpasim notices it."""


class _OfModule(dict[object, Caller]):
    def __missing__(self, module: object) -> Caller:
        package = str(module).partition(".")[0]
        other = Caller.LIBRARY if package in sys.stdlib_module_names else Caller.USER
        kinds = (kind for prefix, kind in _OF_PREFIX.items() if str(module).startswith(prefix))
        self[module] = next(kinds, None) or _OF_PACKAGE.get(package, other)
        return self[module]


_OF_MODULE: Final = _OfModule()


def caller_in(module: str) -> Caller:
    """Return whose code a module has."""
    return _OF_MODULE[module]


def caller_of(frame: FrameType) -> Caller:
    """Return whose code `frame` runs."""
    return _OF_MODULE[frame.f_globals.get("__name__")]


def caller_of_lock(frame: FrameType) -> Caller:
    """Do as `caller_of` does, but see a tracer that is written in C, such as coverage's.

    It has no frame, so its locks seem to be taken by the function that is being entered.
    """
    if sys.gettrace() is not None and frame.f_code.co_code[frame.f_lasti] in _ENTERING:
        return Caller.TOOL
    return caller_of(frame)


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield `frame` and its callers."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def entry_from_user(frame: FrameType, through: Caller) -> FrameType | None:
    """Return the frame that the user's code called, if only code of `through` lies in between."""
    for _ in range(_FARTHEST):
        if (back := frame.f_back) is None or caller_of(frame) not in (through, Caller.THREADING):
            return None
        if caller_of(back) is Caller.USER:
            return frame
        frame = back
        if frame.f_code.co_name == FOLLOWED and (back := frame.f_back) is not None:
            if caller_of(back) is Caller.USER:  # that frame is not one of those that count
                return frame
            frame = back
    return None


def is_called_back(users: FrameType) -> bool:
    """Tell whether the user's frame runs in the middle of something that must stay in one piece.

    That is an import, or a call of gpasim's, such as the change of state that runs an `always`.
    """
    for frame in outwards(users):
        if (caller := caller_of(frame)) is Caller.TOOL:
            return True
        if caller is Caller.GPASIM:
            awaits = frame.f_code.co_flags & inspect.CO_COROUTINE
            return not awaits and not frame.f_globals["__name__"].startswith("gpasim.kernel.")
    return False


def users_site(frame: FrameType | None) -> Site | None:
    """Return the innermost line of the user's that led to `frame`."""
    users = next((each for each in outwards(frame) if caller_of(each) is Caller.USER), None)
    return None if users is None else site_of(users)


def variable_of(thing: object, frame: FrameType) -> str | None:
    """Return what the user's code that led to `frame` calls `thing`, as in "self.lock"."""
    users = next((each for each in outwards(frame) if caller_of(each) is Caller.USER), None)
    if users is None:
        return None
    used, in_module = users.f_code.co_names, users.f_globals
    variables = {name: in_module[name] for name in used if name in in_module}
    variables.update(users.f_locals)
    for name, value in variables.items():
        if value is thing:
            return name
    for name, value in variables.items():
        fields = getattr(value, "__dict__", None) if type(value).__dictoffset__ else None
        for field in used if fields else ():
            if fields is not None and fields.get(field) is thing:
                return f"{name}.{field}"
    return None
