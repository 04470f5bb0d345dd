"""Tells more of where a task or thread stands. Checked on CPython 3.11 to 3.14."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from types import FrameType

from gpasim.compat.versions import require

require(asyncio.tasks, "__sleep0 _wait.return_when")


def is_bare_yield(innermost: FrameType) -> bool:
    """Tell whether a task with this frame has yielded as `asyncio.sleep(0)` does."""
    return innermost.f_code.co_name == "__sleep0"


def waits_for_any(frames: Iterable[FrameType]) -> bool:
    """Tell whether these frames are in an `asyncio.wait` that can end before all its tasks do."""
    waits = (frame for frame in frames if frame.f_code.co_qualname == "_wait")
    return any(frame.f_locals.get("return_when") != asyncio.ALL_COMPLETED for frame in waits)


def awaited_signal(inside_out: Iterable[FrameType]) -> object:
    """Return the outermost event or semaphore for which these frames wait, or None."""
    functions = ("Event.wait", "Semaphore.acquire")
    waits = [frame for frame in inside_out if frame.f_code.co_qualname in functions]
    return waits[-1].f_locals.get("self") if waits else None
