"""The private state of asyncio's loops, tasks and futures. Checked on CPython 3.11 to 3.14."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, Final, TypeAlias

from gpasim.compat.versions import require

require(asyncio, "_get_running_loop _set_running_loop _enter_task _leave_task")
require(asyncio.futures, "_set_result_unless_cancelled")
require(asyncio.Task, "_fut_waiter _log_destroy_pending _log_traceback _exception _callbacks")
require(asyncio.tasks, "gather._done_callback gather.outer")
require(asyncio.Timeout, "_on_timeout")
require(asyncio.selector_events.BaseSelectorEventLoop, "_selector _write_to_self")

Task: TypeAlias = asyncio.Task[Any]

running_loop: Callable[[], asyncio.AbstractEventLoop | None] = asyncio._get_running_loop

running_task: Callable[[asyncio.AbstractEventLoop], Task | None] = asyncio.current_task
if sys.version_info < (3, 12):  # in which that is not a builtin yet, and takes four times as long
    running_task = asyncio.tasks._current_tasks.get  # type: ignore[attr-defined]

END_SLEEP: Final = vars(asyncio.futures)["_set_result_unless_cancelled"]
"""The callback of the timer of `asyncio.sleep`."""

_TIMEOUTS: Final = ("_on_timeout", "_handle_timeout", "_release_waiter", "_timeout")


def is_timeout(callback: object) -> bool:
    """Tell whether `callback` is that of the timer of one of asyncio's or anyio's timeouts."""
    return getattr(callback, "__name__", None) in _TIMEOUTS


@contextlib.contextmanager
def as_running(loop: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    """Make `loop` the one that asyncio and anyio find, and set aside any other with its task."""
    outer = running_loop()
    # From 3.14 the running task belongs to the thread, and no other can start until it leaves.
    with contextlib.nullcontext() if outer is None or outer is loop else task_set_aside(outer):
        asyncio._set_running_loop(loop)
        try:
            with contextlib.nullcontext() if loop is None else _detected_as_asyncio():
                yield
        finally:
            asyncio._set_running_loop(outer)


@contextlib.contextmanager
def _detected_as_asyncio() -> Iterator[None]:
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


@contextlib.contextmanager
def task_set_aside(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Let other tasks take steps in the middle of the step of the one that `loop` is running."""
    if (task := running_task(loop)) is not None:
        asyncio._leave_task(loop, task)
    try:
        yield
    finally:
        if task is not None:
            asyncio._enter_task(loop, task)


@contextlib.contextmanager
def waiting_by(
    loop: Any, wait: Callable[[float | None], None], wake: Callable[[], None]
) -> Iterator[None]:
    """Have one of asyncio's own loops call `wait(timeout)` when idle, and `wake` to end that."""
    selector = loop._selector

    def select(timeout: float | None = None) -> list[object]:
        wait(timeout)
        return []

    selector.select, loop._write_to_self = select, wake
    try:
        yield
    finally:
        del selector.select, loop._write_to_self


def watches_files(loop: Any) -> bool:
    """Tell whether one of asyncio's own loops waits for more than the socket that wakes it."""
    return len(loop._selector.get_map()) > 1


def awaited_future(task: Task) -> asyncio.Future[Any] | None:
    """Return the future for which `task` is suspended, or None if it is ready to run."""
    future: asyncio.Future[Any] | None = task._fut_waiter  # type: ignore[attr-defined]
    return None if future is None or future.done() else future


def has_unretrieved_error(future: asyncio.Future[Any]) -> bool:
    """Tell whether asyncio would say that the exception of `future` "was never retrieved"."""
    return future._log_traceback


def has_failed(future: asyncio.Future[Any]) -> bool:
    """Tell whether `future` has an exception. Unlike `exception()`, this does not retrieve it."""
    return future._exception is not None


def silence_destruction(task: Task) -> None:
    """Keep asyncio from logging that `task` was destroyed while it was pending."""
    task._log_destroy_pending = False  # type: ignore[attr-defined]


def gather_future_of_caller() -> asyncio.Future[Any] | None:
    """Return the future of the `gather` that called the caller, if one did."""
    frame = sys._getframe(2)
    if frame.f_code.co_qualname != "gather.<locals>._done_callback":
        return None
    outer: asyncio.Future[Any] = frame.f_locals["outer"]
    return outer
