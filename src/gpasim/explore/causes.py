"""Tells which failures are the same bug: by what was raised where, never by times or numbers."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from types import FrameType

from gpasim.checks.hazards import HazardError
from gpasim.errors import GpaError, GpasimError, UsageError
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.source import Site, is_installed, is_users


class RunStuck(GpasimError):
    """A run stayed in plain Python, on the wall clock, and never came back to the event loop."""

    def __init__(self, message: str, function: str) -> None:
        super().__init__(message)
        self.function = function


class WorkerDied(GpasimError):
    """The process that ran a schedule ended, or was killed, before it could answer."""


class NotDeterministic(GpasimError):
    """Two runs of one schedule differed, so the scenario depends on something outside it."""


class Inconclusive(UsageError):
    """A search could not do what was asked, so it has not passed."""


def cause_of(error: BaseException) -> str:
    """Return a short text that is equal for two errors if they have one cause."""
    error = first_leaf(error)
    name = type(error).__name__
    if isinstance(error, WorkerDied | NotDeterministic):
        return name
    if isinstance(error, RunStuck):
        return f"{name} in {error.function}"
    if isinstance(error, HazardError):
        hazard = error.hazards[0]
        return f"hazard {hazard.name}{_at(step.site for step in hazard.steps)}"
    if isinstance(error, Hang):
        if error.limit:  # where the tasks stand when a limit is passed is chance
            return f"{name} past Limits.{error.limit}"
        culprits = [waiter for waiter in error.waiters if waiter.name in error.cycle]
        culprits = culprits or [w for w in error.waiters if w.name.startswith(("task", "thread"))]
        return name + _at(waiter.site for waiter in culprits)
    if isinstance(error, GpaError):
        name += f" {error.status.name}"
    if own := users_lines(traceback.walk_tb(error.__traceback__)):
        return name + _at([Site(own[-1][0].f_code.co_filename, own[-1][1])])
    if isinstance(error, GpasimError) and "place" in error.fields:  # in a native program
        return f"{name} at {error.fields['place']}"
    return f"{name} ({_in_general(headline(error).partition(': ')[2])[:200]})"


def _in_general(text: str) -> str:
    """Return a message without the names and numbers that differ between runs."""
    text = re.sub(r" ?'[^']*'", "", text)
    return re.sub(r"0x\w+|(?<![\w:])\d[\d,]*(\.\d+)?( [num]?s\b)?", "N", text)


def coded(error: BaseException) -> dict[str, object]:
    """Return the code and the fields of the first error in `error`, if it is gpasim's."""
    first = first_leaf(error)
    if isinstance(first, GpasimError):
        return {"code": first.code, "fields": first.fields}
    return {"code": None, "fields": {}}


def is_skip(error: BaseException | None) -> bool:
    """Tell whether `error` is one with which pytest or unittest skips a test, or gives it up."""
    return any(kind.__name__ in ("Skipped", "XFailed", "SkipTest") for kind in type(error).__mro__)


def users_lines(lines: Iterable[tuple[FrameType, int]]) -> list[tuple[FrameType, int]]:
    """Return those of `lines` that the user wrote, or failing that, those of other packages."""
    outside = [
        (frame, line)
        for frame, line in lines
        if is_users(frame) and "__tracebackhide__" not in frame.f_code.co_varnames
    ]
    own = [item for item in outside if not is_installed(item[0].f_code.co_filename)]
    return own or outside


def leaves_of(error: BaseException) -> Iterator[BaseException]:
    """Yield `error`, or the errors inside a group."""
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from leaves_of(each)
    else:
        yield error


def first_leaf(error: BaseException) -> BaseException:
    """Return the first error inside a group. Those after it are mostly its effects."""
    return next(leaves_of(error))


def message_of(error: BaseException) -> str:
    """Return the type and message of `error`, or of the first error in it."""
    error = first_leaf(error)
    try:
        text = str(error)
    except Exception:
        text = "<its __str__ failed>"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def headline(error: BaseException) -> str:
    """Return the first line of `message_of`."""
    return message_of(error).partition("\n")[0]


def _at(sites: Iterable[Site | None]) -> str:
    # Folders are left out, because they differ between the machines of a cluster.
    origins = (site.origin for site in sites if site)
    places = sorted({(PurePath(site.file).name, site.line) for site in origins})
    return " at " + ", ".join(f"{file}:{line}" for file, line in places) if places else ""
