"""`threading.Thread`, when a thread of a simulation uses it."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable
from functools import wraps
from types import FrameType

from gpasim.kernel.source import is_installed
from gpasim.kernel.threads.callers import Caller, caller_of
from gpasim.kernel.threads.clocks import ticks_of
from gpasim.kernel.threads.locks import polling
from gpasim.kernel.threads.spins import switch_point
from gpasim.kernel.threads.thread import here, running_in


def starting(real: Callable[[threading.Thread], None]) -> object:
    @wraps(real)
    def start(thread: threading.Thread) -> None:
        threads = here.threads
        if getattr(thread, "is_pydev_daemon_thread", False) or thread.ident is not None:
            threads = None  # a debugger's; or one that has been started, which Python refuses
        if threads is None or caller_of(sys._getframe(1)) is Caller.TOOL:
            with running_in(None):
                real(thread)
        else:
            threads.run_at_once(threads.start(thread, _name_in_run(thread, sys._getframe(1))))

    return start


def _name_in_run(thread: threading.Thread, starter: FrameType) -> str:
    """Leave out the number that a library gives its thread, which counts on from run to run."""
    is_library = caller_of(starter) is Caller.USER and is_installed(starter.f_code.co_filename)
    if not is_library or thread.name.startswith("Thread-"):  # which is numbered for each run
        return thread.name
    return re.sub(r"[-_ #]*\d+", "", thread.name)


def joining(real: Callable[[threading.Thread, float | None], None]) -> object:
    @wraps(real)
    def join(thread: threading.Thread, timeout: float | None = None) -> None:
        threads = here.threads
        simulated = None if threads is None else threads.alive.get(thread)
        if simulated is None or simulated is threads.current:
            with running_in(None):
                return real(thread, timeout)
        if timeout is None or timeout > 0:
            return threads.join(simulated, timeout and max(1, ticks_of(timeout, threads)))  # type: ignore[no-any-return]
        return switch_point(threads, sys._getframe(1), poll=True)

    return join


def looking(real: Callable[[threading.Thread], bool]) -> object:
    def is_alive(thread: threading.Thread) -> bool:
        with running_in(None):  # before Python 3.13 it tries a lock
            return real(thread)

    return polling(is_alive)


def next_number(template: str) -> int | None:
    if (threads := here.threads) is None:
        return None
    threads.counts[template] += 1
    return int(threads.counts[template])
