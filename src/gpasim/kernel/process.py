"""What is changed in the whole process while any simulation runs, and put back afterwards.

None of it alters the behaviour of code outside a simulation, such as that of other threads.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from typing import Final

from gpasim.compat import patches
from gpasim.compat.asyncio_ import running_loop
from gpasim.errors import UsageError
from gpasim.kernel.outside import THREAD_ADVICE, Sealed

# A run keeps most of what it makes, for its timeline and its samples. At its usual rate, the cycle
# collector would spend up to half of the run's time looking through all that.
_YOUNG_OBJECTS: Final = 100_000
_YOUNG_COLLECTIONS: Final = 30


def _in_simulation() -> bool:
    return isinstance(running_loop(), Sealed)


def _refusing_threads(start: Callable[[threading.Thread], None]) -> object:
    # A loop hears of a thread only when the thread calls back, and by then the clock may have run
    # past a timeout. Refusing at the start is the one way to give the same answer every time.
    def checked_start(thread: threading.Thread) -> None:
        of_debugger = getattr(thread, "is_pydev_daemon_thread", False)
        if _in_simulation() and not of_debugger:
            raise UsageError(f"A thread cannot be started in a simulation. {THREAD_ADVICE}")
        start(thread)

    return checked_start


def _refuse_thread_future() -> None:
    if _in_simulation():
        raise UsageError(f"A thread's future cannot be awaited in a simulation. {THREAD_ADVICE}")


class _Settings:
    """A `with` block that several threads can be in. The last to leave puts everything back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._thresholds = gc.get_threshold()
        self._patches = [
            patches.Patch(threading.Thread, "start", _refusing_threads),
            patches.checked_wrap_future(_refuse_thread_future),
            patches.ordered_as_completed(_in_simulation),
            patches.as_completed_of_generators(_in_simulation),
            patches.recorded_lock_holders(),
        ]

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._thresholds = gc.get_threshold()
                if 0 < self._thresholds[0] < _YOUNG_OBJECTS:  # 0 is off
                    gc.set_threshold(_YOUNG_OBJECTS, _YOUNG_COLLECTIONS)
                for patch in self._patches:
                    patch.put_in()

    def __exit__(self, *exc_info: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                gc.set_threshold(*self._thresholds)
                for patch in self._patches:
                    patch.take_out()


simulation_settings = _Settings()
