"""Every attribute that is replaced while a simulation runs, by when. `process` puts them in.

The two that depend on what is loaded are found by `libraries`: clocks that a module has imported
by name, and the sets of anyio. The stand-ins are in `threads`, and in `compat` where they need
Python's private names.
"""

from __future__ import annotations

import asyncio
import functools
import os
import queue
import select
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent import futures
from datetime import datetime
from functools import partial
from typing import Any

from gpasim._faces import IMPL_SLOT, Face
from gpasim.compat import anyio_, multiprocessing_, patches, threading_
from gpasim.compat.asyncio_ import running_loop
from gpasim.compat.functions import Followed
from gpasim.compat.imports import after_each_import
from gpasim.compat.patches import Patch, TypePatch
from gpasim.kernel.outside import Sealed
from gpasim.kernel.threads import (
    anyio_threads,
    calls,
    clocks,
    locks,
    loops,
    pools,
    spins,
    starting,
    system,
)
from gpasim.kernel.threads.public import public_functions
from gpasim.kernel.threads.thread import running_in


def in_every_run(after_import: Callable[[], object]) -> list[Patch]:
    """Return those that are in place for as long as any simulation runs."""
    return [
        *_asyncio(),
        *_clocks(),
        *_locks(),
        *_threads(),
        *_new_pipes(),
        after_each_import(after_import),
    ]


def _in_simulation() -> bool:
    return isinstance(running_loop(), Sealed)


def _asyncio() -> list[Patch]:
    return [
        patches.ordered_as_completed(_in_simulation),
        patches.as_completed_of_generators(_in_simulation),
        patches.recorded_lock_holders(),
        Patch(asyncio.BaseEventLoop, "run_forever", loops.running),  # a thread's own loop
        anyio_.backend_of_to_thread(anyio_threads.finding),
    ]


def _clocks() -> list[Patch]:
    monotonic = clocks.WRAPS["monotonic"]
    return [
        *(Patch(time, name, wrap) for name, wrap in clocks.WRAPS.items()),
        *(Patch(module, name, monotonic) for module, name in threading_.CLOCKS_OF_TIMEOUTS),
        TypePatch(
            datetime, {"now": partial(clocks.dating, False), "utcnow": partial(clocks.dating, True)}
        ),
    ]


def _locks() -> list[Patch]:
    wraps: dict[str, Callable[[Any], object]] = {
        "acquire": locks.acquiring,
        "__enter__": locks.acquiring,
        "release": locks.releasing,
        "__exit__": locks.releasing,
    }
    of_conditions: dict[str, Callable[[Any], object]] = {
        threading_.RELEASE_SAVE: locks.saving,
        threading_.ACQUIRE_RESTORE: locks.restoring,
    }
    simple = {"get": locks.getting, "put": locks.putting, "put_nowait": locks.putting}
    return [
        TypePatch(threading_.Lock, {**wraps, "locked": locks.polling}),
        TypePatch(threading_.RLock, {**wraps, **of_conditions}),
        TypePatch(
            queue.SimpleQueue, {**simple, "get_nowait": locks.polling, "empty": locks.polling}
        ),
        Patch(threading.Event, "is_set", locks.polling),
        *threading_.late_bound_conditions(),
    ]


def _threads() -> list[Patch]:
    return [
        Patch(threading.Thread, "start", starting.starting),
        Patch(threading.Thread, "join", starting.joining),
        Patch(threading.Thread, "is_alive", starting.looking),
        threading_.numbered_thread_names(starting.next_number),
        Patch(futures.ThreadPoolExecutor, "__init__", pools.making),
        Patch(futures.ThreadPoolExecutor, "submit", pools.submitting),
        Patch(futures.ThreadPoolExecutor, "shutdown", pools.shutting_down),
    ]


def _new_pipes() -> list[Patch]:
    if not hasattr(select, "poll"):
        return []
    return [
        Patch(os, "pipe", partial(system.making, _with_pipes)),
        Patch(socket, "socketpair", partial(system.making, _with_pipes)),
        *multiprocessing_.watched_semaphores(
            lambda semaphore: system.made(_with_pipes, [semaphore]), system.wait_for_semaphore
        ),
    ]


@functools.cache
def _with_pipes() -> list[Patch]:
    """Return those that follow in a run which makes a pipe."""
    with running_in(None):  # these are slow to import, and few runs need them
        from multiprocessing.connection import Connection
        from multiprocessing.process import BaseProcess

    names = ("SelectSelector", "PollSelector", "EpollSelector", "KqueueSelector")
    kinds = [getattr(selectors, name) for name in names if hasattr(selectors, name)]
    poll = Connection.poll
    return [
        Patch(os, "read", system.reading),
        Patch(os, "write", system.writing),
        Patch(select, "select", system.selecting),
        *(Patch(kind, "select", partial(system.selector_selecting, kind)) for kind in kinds),
        Patch(socket.socket, "recv", partial(system.receiving, "recv", 1)),
        Patch(socket.socket, "recv_into", partial(system.receiving, "recv_into", 2)),
        Patch(socket.socket, "sendall", lambda _: system.send_all),
        *multiprocessing_.connections_using(system.reading(os.read), system.writing(os.write)),
        Patch(Connection, "poll", lambda _: system.polling(poll)),
        Patch(os, "fork", system.sharing_all),
        Patch(BaseProcess, "start", system.sharing_all),
        Patch(subprocess.Popen, "__init__", system.sharing_given),
    ]


def with_threads() -> list[Patch]:
    """Return what announces the looks that take no lock, or none where the user's code asks."""
    looks = ("done", "running", "cancelled")
    return [
        *(TypePatch(kind, {"done": spins.announced}) for kind in (asyncio.Future, asyncio.Task)),
        *(Patch(futures.Future, name, spins.announced) for name in looks),
        TypePatch(queue.SimpleQueue, {"qsize": spins.announced}),
    ]


def with_threads_or_a_proof() -> list[Patch]:
    """Return what sees each call of gpasim's own objects, at no cost to other runs."""
    return [Patch(Face, IMPL_SLOT, calls.watching_faces)]


@functools.cache
def with_threads_in_a_search() -> list[Patch]:
    """Return what sees the calls of gpasim that need no simulation, such as `results.to_csv()`."""
    return [Followed(function, calls.leaving_gpasim) for function in public_functions()]
