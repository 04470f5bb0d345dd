"""Imports inside a simulation. A module is loaded once, so the first run must not differ by it."""

from __future__ import annotations

from itertools import takewhile
from types import FrameType
from typing import Any, Final

from gpasim.compat.imports import awaited_import, is_import
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.kernel.threads.callers import Caller, caller_of, outwards
from gpasim.kernel.threads.threads import Threads

_FREE_SLEEPS: Final = 100
"""A module that sleeps more often is polling for something, which needs time to pass."""


def is_loading(frame: FrameType | None) -> bool:
    """Tell whether `frame` runs because the simulation has imported a module."""
    inside = takewhile(lambda each: caller_of(each) is not Caller.GPASIM, outwards(frame))
    return any(map(is_import, inside))


def skips_sleep(threads: Threads, frame: FrameType) -> bool:
    """Tell whether a sleep is part of loading a module, and so takes no time."""
    if not is_loading(frame):
        return False
    threads.counts["sleeps of modules"] += 1
    return threads.counts["sleeps of modules"] <= _FREE_SLEEPS


def await_import(threads: Threads, lock: Any, frame: FrameType) -> None:
    """Block while `frame` would wait for `lock` until another of `threads` has loaded a module."""
    while (awaited := awaited_import(frame)) is not None and lock.locked():
        name, owner = awaited
        others = (each for each in (threads.main, *threads.alive.values()) if each.ident == owner)
        if (loader := next(others, None)) in (None, threads.current):
            return
        reason = Reason(f"waits for module {name!r}, which {loader} is loading", [loader])
        threads.wait_on(lock, Subject("module", name), lambda: reason)  # noqa: B023
