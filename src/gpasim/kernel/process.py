"""What is changed in the whole process while any simulation runs, and put back afterwards.

None of it alters the behaviour of code outside a simulation, such as that of other threads.
"""

from __future__ import annotations

import abc
import contextlib
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Final

from gpasim.compat import patches
from gpasim.compat.anyio_ import check_backend
from gpasim.compat.imports import is_import
from gpasim.compat.threading_ import allocate_lock, real_acquire, real_release
from gpasim.compat.versions import UnsupportedVersion
from gpasim.kernel import patch_list
from gpasim.kernel.libraries import Libraries
from gpasim.kernel.threads.callers import outwards
from gpasim.kernel.threads.imports import is_loading
from gpasim.kernel.threads.thread import here, running_in
from gpasim.kernel.threads.threads import Threads

# A run keeps most of what it makes, for its timeline and its samples. At its usual rate, the cycle
# collector would spend up to half of the run's time looking through all that.
_YOUNG_OBJECTS: Final = 100_000
_YOUNG_COLLECTIONS: Final = 30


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

    def add(self, more: Callable[[], list[patches.Patch]]) -> None:
        """From inside the block, put in those that `more` finds, until the block ends."""
        real_acquire(self._lock)
        try:
            self._put_in(more())
        finally:
            real_release(self._lock)

    def _put_in(self, more: list[patches.Patch]) -> None:
        for patch in more:
            if patch not in self._in_place:
                self._in_place[patch] = None
                patch.put_in()


def _catch_up() -> None:
    """Put in the patches for the modules that were loaded since the others were."""
    if _LIBRARIES.has_news():
        patched.add(_LIBRARIES.patches)


def _catch_up_after_import() -> None:
    if here.threads is not None:
        importer = next((each for each in outwards(sys._getframe(2)) if not is_import(each)), None)
        if not is_loading(importer):  # or it is done once, after the outermost
            _catch_up()


_ALWAYS: Final = patch_list.in_every_run(_catch_up_after_import)
_FINDING: Final = allocate_lock()
_LIBRARIES: Final = Libraries()
_WITH_THREADS: Final = _Patched(patch_list.with_threads().copy)

faces_watched: Final = _Patched(patch_list.with_threads_or_a_proof().copy)
"""In this, a call of a public object can take a thread's turn, and is announced as `touched`."""

lazy_collector: Final = _LazyCollector()
"""Whoever drops a run while in this spares the collector a look at it while it is alive."""

patched: Final = _Patched(lambda: [*_ALWAYS, *_LIBRARIES.patches()])
"""Whoever makes many runs stays in this, to spare each of them putting the patches in."""


@contextlib.contextmanager
def _with_threads(threads: Threads) -> Iterator[None]:
    if threads.kernel.decisions.strategy is not None:  # or else no thread ever loses its turn
        with running_in(None), _FINDING:
            found = patch_list.with_threads_in_a_search()
        patched.add(found.copy)
    with faces_watched, _WITH_THREADS:
        yield


@contextlib.contextmanager
def as_loops_thread(threads: Threads) -> Iterator[None]:
    """Make the caller the loop's thread among `threads`."""
    with lazy_collector, patched, running_in(threads), contextlib.ExitStack() as stack:
        threads.main.ident = threading.get_ident()
        threads.put_in = lambda more: patched.add(more.copy)
        if threads.needed:
            threads.put_in(threads.needed)
        _catch_up()
        threads.once_there_are_any(lambda: stack.enter_context(_with_threads(threads)))
        try:
            yield
            threads.settle()
        finally:
            try:
                check_backend()  # only now is it known whether the run has used anyio
            except UnsupportedVersion as error:
                threads.kernel.fail(error)
