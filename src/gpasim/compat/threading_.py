"""The private workings of `threading`, `queue` and executors. Checked on CPython 3.11 to 3.14."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import queue
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import takewhile
from types import FrameType
from typing import Any, Final, NamedTuple

from gpasim.compat.patches import Patch
from gpasim.compat.versions import require, uses_private

require(threading, "_time _newname Thread._daemonic Condition._lock Condition._is_owned")
require(threading.Condition, "_release_save _acquire_restore")
require(_thread.RLock, "_release_save _acquire_restore")
require(queue, "time")
require(ThreadPoolExecutor, "_thread_name_prefix _max_workers _shutdown")
require(
    ThreadPoolExecutor,
    "_initializer _initargs" if sys.version_info < (3, 14) else "_create_worker_context",
)

allocate_lock: Final = _thread.allocate_lock
Lock: Final[Any] = _thread.LockType
RLock: Final[Any] = _thread.RLock
real_acquire: Final[Callable[..., bool]] = Lock.acquire
real_release: Final[Callable[[Any], None]] = Lock.release

RELEASE_SAVE: Final = "_release_save"
ACQUIRE_RESTORE: Final = "_acquire_restore"
"""How a condition lets go of a reentrant lock, and takes it again given (depth, owner)."""

PRIVATE_TOOLS: Final = "_frozen_importlib _pytest"
"""The packages that importlib and pytest really run in."""

CLOCKS_OF_TIMEOUTS: Final = ((threading, "_time"), (queue, "time"))
"""Where modules keep `time.monotonic` under a name of their own."""

_CONDITION: Final = vars(threading.Condition)
CONDITION_WAIT: Final = threading.Condition.wait.__code__
"""It makes a lock, takes it, and waits to take it again. `notify` releases it."""
CONDITION_NOTIFY: Final = threading.Condition.notify.__code__
INSIDE_CONDITION: Final = frozenset(
    _CONDITION[name].__code__
    for name in ("wait", "notify", "_is_owned", RELEASE_SAVE, ACQUIRE_RESTORE)
)
POLLS: Final = frozenset(
    getattr(queue.Queue, name).__code__ for name in ("empty", "full", "qsize", "get_nowait")
)

_WAITS: Final = {
    "Condition.wait": ("condition", "waits on {}, which nothing has notified"),
    "Event.wait": ("event", "waits for {}, which nothing has set"),
    "Semaphore.acquire": ("semaphore", "waits for {}, which nothing has released"),
    "Barrier.wait": ("barrier", "waits at {}, which too few threads have reached"),
    "Queue.get": ("queue", "waits for an item from {}, which is empty"),
    "Queue.put": ("queue", "waits for room in {}, which is full"),
    "Queue.join": ("queue", "waits for the items of {} to be marked done"),
    "Future.result": ("future", "waits for {}, which nothing has set"),
    "Future.exception": ("future", "waits for {}, which nothing has set"),
    "Condition.__enter__": ("condition", ""),
}
_FOR_FUTURES: Final = ("wait", "as_completed")
_MODULES: Final = (threading.__name__, queue.__name__, Future.__module__)


def primitive_of(frames: Iterable[FrameType], lock: object) -> tuple[object, str, str]:
    """Return what `frames`, innermost first, use `lock` for: the object, its kind and a wording."""
    found: tuple[object, str, str] = lock, "lock", ""
    for frame in takewhile(lambda each: each.f_globals.get("__name__") in _MODULES, frames):
        if (function := frame.f_code.co_qualname) in _WAITS:
            found = (frame.f_locals["self"], *_WAITS[function])
        elif function in _FOR_FUTURES:
            found = None, "set of futures", "waits for {} to finish"
    return found


def late_bound_conditions() -> list[Patch]:
    """Have conditions look up their lock's methods at each use.

    Each binds them when it is made, so one that is older than a patch of locks would miss it.
    """

    def late_bound(name: str, fallback: Any) -> property:
        def get(condition: Any) -> object:
            lock = condition._lock
            if isinstance(lock, Lock | RLock) and hasattr(lock, name):
                return getattr(lock, name)
            return vars(condition).get(name) or fallback.__get__(condition)

        return property(get, lambda condition, bound: vars(condition).update({name: bound}))

    names = ("acquire", "release", RELEASE_SAVE, ACQUIRE_RESTORE)
    return [Patch(threading.Condition, name, partial(late_bound, name)) for name in names]


def numbered_thread_names(number_for: Callable[[str], int | None]) -> Patch:
    """Have "Thread-%d" take its number from `number_for`, unless that gives None."""

    def wrap(real: Callable[[str], str]) -> object:
        def new_name(template: str) -> str:
            number = number_for(template)
            return real(template) if number is None else template % number

        return new_name

    return Patch(threading, "_newname", wrap)


_START: Final = threading.Thread.start


def start_as_daemon(thread: Any) -> None:
    """Really start a thread, so that it cannot keep the process alive, whatever `daemon` says."""
    before, thread.daemon = thread.daemon, True
    try:
        _START(thread)
    finally:
        thread._daemonic = before


def force_release(lock: Any) -> None:
    """Release a lock wholly, whichever thread holds it."""
    if isinstance(lock, Lock):
        if lock.locked():
            real_release(lock)
    elif lock._is_owned():
        lock._release_save()
    else:
        require(RLock, "_at_fork_reinit")
        lock._at_fork_reinit()


def raise_in(thread: int, kind: type[BaseException]) -> None:
    """Raise `kind` in `thread` at its next instruction."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(kind))


def withdraw_raise() -> None:
    """Drop what `raise_in` has yet to raise in the calling thread, by raising another in its place.

    Python's own way leaves a flag set in 3.11, with which any traced thread then loops for ever.
    """
    with contextlib.suppress(InterruptedError):
        raise_in(threading.get_ident(), InterruptedError)
        while True:
            pass


class PoolSettings(NamedTuple):
    """What a `ThreadPoolExecutor` was made with."""

    name: str
    size: int
    initialize: Callable[[], object]
    is_shut_down: bool


@uses_private("Python")
def size_of(executor: Any) -> int:
    """Return how many jobs a `ProcessPoolExecutor` runs at once."""
    return int(executor._max_workers)


def settings_of(executor: ThreadPoolExecutor) -> PoolSettings:
    """Return the settings of `executor`."""
    fields = vars(executor)
    if "_create_worker_context" in fields:  # from 3.14
        context = fields["_create_worker_context"]()
        initializer, arguments = context.initializer, context.initargs
    else:
        initializer, arguments = fields["_initializer"], fields["_initargs"]
    initialize = int if initializer is None else partial(initializer, *arguments)
    name, size = fields["_thread_name_prefix"], fields["_max_workers"]
    return PoolSettings(name, size, initialize, fields["_shutdown"])
