"""The private workings of anyio's asyncio backend. Checked on anyio 4.6 and 4.16."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, Final

_DELIVERY: Final = "_deliver_cancellation"
"""The method with which a scope cancels its tasks, and which it schedules again on every turn."""


def cancelling_scope(callback: Any) -> object | None:
    """Return the cancel scope for which `callback` cancels tasks, if it does."""
    is_delivery = getattr(callback, "__name__", None) == _DELIVERY
    return callback.__self__ if is_delivery else None


def caller_is_cancel_scope() -> bool:
    """Tell whether the caller was called by a scope that is cancelling its tasks."""
    return sys._getframe(2).f_code.co_name == _DELIVERY


def lock_owner(lock: Any) -> Any:
    """Return the task that holds an `anyio.Lock`, or None."""
    return lock._owner_task


@contextlib.contextmanager
def detected_as_asyncio() -> Iterator[None]:
    """Have anyio use its asyncio backend, even while a run of trio is suspended on this thread."""
    sniffio = sys.modules.get("sniffio")  # anyio asks it only where it is installed
    if sniffio is None:
        yield
        return
    before, sniffio.thread_local.name = sniffio.thread_local.name, "asyncio"
    try:
        yield
    finally:
        sniffio.thread_local.name = before
