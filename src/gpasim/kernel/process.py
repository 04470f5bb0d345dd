"""What is changed in the whole process while any simulation runs, and put back afterwards.

The guards do nothing for code that is outside a simulation, such as that of other threads.
"""

from __future__ import annotations

import asyncio
import gc
import threading
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Final

from gpasim.errors import UsageError
from gpasim.kernel.outside import THREAD_ADVICE, Sealed

# A run keeps most of what it makes, for its timeline and its samples. At its usual rate, the cycle
# collector would spend up to half of the run's time looking through all that.
_YOUNG_OBJECTS: Final = 100_000


def _start_thread(real: Callable[..., None], thread: threading.Thread) -> None:
    # A loop hears of a thread only when the thread calls back, and by then the clock may have run
    # past a timeout. Refusing at the start is the one way to give the same answer every time.
    if not getattr(thread, "is_pydev_daemon_thread", False):  # a debugger's
        raise UsageError(f"A thread cannot be started in a simulation. {THREAD_ADVICE}")
    real(thread)


def _wrap_future(real: Callable[..., Any], future: Any, **options: Any) -> Any:
    if not asyncio.isfuture(future):
        raise UsageError(f"A thread's future cannot be awaited in a simulation. {THREAD_ADVICE}")
    return real(future, **options)


def _as_completed(real: Callable[..., Any], fs: Iterable[Awaitable[Any]], **options: Any) -> Any:
    # asyncio puts them in a set first, and would start coroutines in the order of their addresses.
    if isinstance(fs, Iterable) and not asyncio.isfuture(fs):
        fs = [asyncio.ensure_future(each) for each in dict.fromkeys(fs)]
    return real(fs, **options)


class _Guard:
    """Stands in for one function, and sends the calls that come from a simulation to `inside`."""

    def __init__(self, owner: object, name: str, inside: Callable[..., Any]) -> None:
        self._owner, self._name = owner, name
        self._real = getattr(owner, name)

        def guard(*args: Any, **kwargs: Any) -> Any:
            if isinstance(asyncio._get_running_loop(), Sealed):
                return inside(self._real, *args, **kwargs)
            return self._real(*args, **kwargs)

        self._guard = guard

    def put_in(self) -> None:
        if (present := getattr(self._owner, self._name)) is not self._guard:
            self._real = present
            setattr(self._owner, self._name, self._guard)

    def take_out(self) -> None:
        if getattr(self._owner, self._name) is self._guard:
            setattr(self._owner, self._name, self._real)


class _Settings:
    """A `with` block that several threads can be in. The last to leave puts everything back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._thresholds = gc.get_threshold()
        self._guards = [
            _Guard(threading.Thread, "start", _start_thread),
            _Guard(asyncio, "wrap_future", _wrap_future),
            _Guard(asyncio, "as_completed", _as_completed),
        ]

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._thresholds = gc.get_threshold()
                if 0 < self._thresholds[0] < _YOUNG_OBJECTS:  # 0 is off
                    gc.set_threshold(_YOUNG_OBJECTS)
                for guard in self._guards:
                    guard.put_in()

    def __exit__(self, *exc_info: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                gc.set_threshold(*self._thresholds)
                for guard in self._guards:
                    guard.take_out()


simulation_settings = _Settings()
