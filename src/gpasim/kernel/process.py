"""What is changed in the whole process while any simulation runs, and put back afterwards.

None of it alters the behaviour of code outside a simulation, such as that of other threads.
"""

from __future__ import annotations

import abc
import contextlib
import gc
import threading
from collections.abc import Callable, Iterator
from typing import Final

from gpasim.compat import patches
from gpasim.compat.anyio_ import check_backend
from gpasim.compat.asyncio_ import running_loop
from gpasim.compat.threading_ import allocate_lock, real_acquire, real_release
from gpasim.compat.versions import UnsupportedVersion
from gpasim.kernel.outside import Sealed
from gpasim.kernel.threads import anyio_jobs, clocks, locks, loops, pools, spins, starting
from gpasim.kernel.threads.calls import watched_faces, watched_functions
from gpasim.kernel.threads.thread import running_in
from gpasim.kernel.threads.threads import Threads

# A run keeps most of what it makes, for its timeline and its samples. At its usual rate, the cycle
# collector would spend up to half of the run's time looking through all that.
_YOUNG_OBJECTS: Final = 100_000
_YOUNG_COLLECTIONS: Final = 30


def _in_simulation() -> bool:
    return isinstance(running_loop(), Sealed)


class _Shared(abc.ABC):
    """A `with` block that several threads can be in. The last to leave puts everything back."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._users = 0

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *exc_info: object) -> None:
        self._count(-1)

    def _count(self, change: int) -> None:
        real_acquire(self._lock)
        try:
            self._users += change
            if self._users == 0:
                self._put_back()
            elif self._users == change:
                self._set_up()
        finally:
            real_release(self._lock)

    @abc.abstractmethod
    def _set_up(self) -> None: ...

    @abc.abstractmethod
    def _put_back(self) -> None: ...


class _LazyCollector(_Shared):
    def _set_up(self) -> None:
        self._thresholds = gc.get_threshold()
        if 0 < self._thresholds[0] < _YOUNG_OBJECTS:  # 0 is off
            gc.set_threshold(_YOUNG_OBJECTS, _YOUNG_COLLECTIONS)

    def _put_back(self) -> None:
        gc.set_threshold(*self._thresholds)


class _Patched(_Shared):
    def __init__(self, find: Callable[[], list[patches.Patch]]) -> None:
        super().__init__()
        self._find = find
        self._in_place: dict[patches.Patch, None] = {}

    def _set_up(self) -> None:
        self._put_in(self._find())

    def _put_back(self) -> None:
        while self._in_place:
            self._in_place.popitem()[0].take_out()

    def add(self, more: list[patches.Patch]) -> None:
        """From inside the block, put in those of `more` that are not in, until it ends."""
        real_acquire(self._lock)
        try:
            self._put_in(more)
        finally:
            real_release(self._lock)

    def _put_in(self, more: list[patches.Patch]) -> None:
        for patch in more:
            if patch not in self._in_place:
                self._in_place[patch] = None
                patch.put_in()


_ALWAYS: Final = [
    patches.ordered_as_completed(_in_simulation),
    patches.as_completed_of_generators(_in_simulation),
    patches.recorded_lock_holders(),
    *anyio_jobs.patches(),
    *clocks.patches(),
    *locks.patches(),
    *loops.patches(),
    *pools.patches(),
    *starting.patches(),
]
_IMPORTED: Final = clocks.ImportedByName()
_WITH_THREADS: Final = _Patched([watched_faces(), *spins.announced_looks()].copy)

lazy_collector: Final = _LazyCollector()
"""Whoever drops a run while in this spares the collector a look at it while it is alive."""

patched: Final = _Patched(lambda: [*_ALWAYS, *_IMPORTED.patches()])
"""Whoever makes many runs stays in this, to spare each of them putting the patches in."""


@contextlib.contextmanager
def _with_threads(threads: Threads) -> Iterator[None]:
    if threads.kernel.decisions.strategy is not None:  # or else no thread ever loses its turn
        patched.add(watched_functions())
    with _WITH_THREADS:
        yield


@contextlib.contextmanager
def as_loops_thread(threads: Threads) -> Iterator[None]:
    """Make the caller the loop's thread among `threads`."""
    with lazy_collector, patched, running_in(threads), contextlib.ExitStack() as stack:
        threads.main.ident = threading.get_ident()
        threads.once_there_are_any(lambda: stack.enter_context(_with_threads(threads)))
        try:
            yield
            threads.settle()
        finally:
            try:
                check_backend()  # only now is it known whether the run has used anyio
            except UnsupportedVersion as error:
                threads.kernel.fail(error)
