"""The private workings of anyio's asyncio backend. Checked on anyio 4.6 to 4.17."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Awaitable, Callable
from types import FunctionType, ModuleType
from typing import Any, Final

import anyio.to_thread

from gpasim.compat.patches import Patch
from gpasim.compat.versions import missing, names_in, require

_BACKEND: Final = "anyio._backends._asyncio"
"""anyio imports it at its first use."""
_DELIVERY: Final = "_deliver_cancellation"
"""The method with which a scope cancels its tasks, and which it schedules in every iteration."""


def check_backend() -> None:
    """Raise if anyio is in use, and lacks a name by which its scopes, locks or groups are known."""
    if hasattr(module := sys.modules.get(_BACKEND), "backend_class"):  # which is set last
        _check(module)


@functools.cache
def _check(module: ModuleType) -> None:
    names = f"CancelScope.{_DELIVERY} CancelScope._timeout Lock._owner_task TaskGroup._tasks"
    require(module, names, "anyio")


def backend() -> Any:
    """Return the class that does anyio's work on asyncio."""
    try:
        return importlib.import_module(_BACKEND).backend_class
    except (ImportError, AttributeError) as error:
        raise missing("anyio", f"{_BACKEND}.backend_class") from error


def backend_of_to_thread(wrap: Callable[[Any], object]) -> Patch:
    """Return a patch of the function with which `anyio.to_thread` finds the backend.

    Where there is none, `run_sync` itself is wrapped, so that `with_own_workers` gets to say so.
    """
    name = "get_async_backend" if hasattr(anyio.to_thread, "get_async_backend") else "run_sync"
    return Patch(anyio.to_thread, name, wrap)


def with_own_workers() -> Callable[..., Awaitable[Any]]:
    """Return the backend's `run_sync_in_worker_thread`, with workers that nothing else shares."""
    require(anyio.to_thread, "get_async_backend run_sync.run_sync_in_worker_thread", "anyio")
    run: Any = backend().run_sync_in_worker_thread
    names = set(names_in(run))
    if "_threadpool_workers" in names:  # up to 4.16, each loop has its own
        return functools.partial(run)
    if "_threadpool" not in names:
        raise missing("anyio", f"{_BACKEND}._threadpool")
    # The process has one pool. A copy of the function sees another, which sets no idle timers.
    require(kind := type(run.__globals__["_threadpool"]), "max_idle_time", "anyio")
    variables = {**run.__globals__, "_threadpool": kind(max_idle_time=None)}
    copy = FunctionType(run.__code__, variables, None, run.__defaults__, run.__closure__)
    copy.__kwdefaults__ = run.__kwdefaults__
    return functools.partial(copy, backend())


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
