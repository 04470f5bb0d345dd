"""Changes to Python's insides, for as long as a simulation runs. Checked on CPython 3.11 to 3.14.

They go below the public functions, so they also hold for code that imported those by name before.
"""

from __future__ import annotations

import asyncio
import ctypes
import gc
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, Final

from gpasim.compat.asyncio_ import Task, running_loop, running_task
from gpasim.compat.versions import require

require(asyncio.Lock, "_locked")

_ABSENT: Final = object()
_HOLDER: Final = "_gpasim_holder"
_AS_COMPLETED: Final = ("as_completed", "_AsCompletedIterator.__init__")
_FORGET_LOOK_UPS: Final = ctypes.PYFUNCTYPE(None, ctypes.py_object)(
    ("PyType_Modified", ctypes.pythonapi)
)


class Patch:
    """Stands in for one attribute of a class or a module. `wrap` is given what was there."""

    def __init__(self, owner: object, name: str, wrap: Callable[[Any], object]) -> None:
        self._owner, self._name, self._wrap = owner, name, wrap
        self._fields = vars(owner)
        self._real: object = None
        self._stand_in: object = None

    def put_in(self) -> None:
        if (found := self._fields.get(self._name, _ABSENT)) is not self._stand_in:
            if found is not self._real:
                self._real, self._stand_in = found, self._wrap(found)
            setattr(self._owner, self._name, self._stand_in)

    def take_out(self) -> None:
        if self._fields.get(self._name) is not self._stand_in:
            return  # somebody has patched over it, and will put it back
        if self._real is _ABSENT:
            delattr(self._owner, self._name)
        else:
            setattr(self._owner, self._name, self._real)


class TypePatch(Patch):
    """Stands in for methods of a type that is written in C, and so takes no `setattr`."""

    def __init__(self, kind: type, wraps: Mapping[str, Callable[[Any], object]]) -> None:
        self._kind = ctypes.py_object(kind)
        (self._methods,) = gc.get_referents(vars(kind))  # the dict behind the read-only view
        self._reals = {name: self._methods[name] for name in wraps}
        self._stand_ins = {name: wrap(self._methods[name]) for name, wrap in wraps.items()}

    def put_in(self) -> None:
        self._use(self._stand_ins)

    def take_out(self) -> None:
        self._use(self._reals)

    def _use(self, methods: Mapping[str, object]) -> None:
        self._methods.update(methods)
        _FORGET_LOOK_UPS(self._kind)


def ordered_as_completed(applies: Callable[[], bool]) -> Patch:
    """Have `as_completed` start coroutines in the order given, not in that of their addresses."""

    def distinct(*items: Any) -> Any:
        if sys._getframe(1).f_code.co_qualname in _AS_COMPLETED and applies():
            return dict.fromkeys(*items)
        return set(*items)

    return Patch(asyncio.tasks, "set", lambda _: distinct)


def as_completed_of_generators(applies: Callable[[], bool]) -> Patch:
    """Have `as_completed` take a generator, which Python 3.11 alone mistakes for a coroutine."""

    def wrap(as_completed: Callable[..., Any]) -> object:
        def lenient(fs: Any, **options: Any) -> Any:
            return as_completed(
                list(fs) if inspect.isgenerator(fs) and applies() else fs, **options
            )

        return lenient

    return Patch(asyncio, "as_completed", wrap)


def recorded_lock_holders() -> Patch:
    """Have each `asyncio.Lock`, and so each `Condition`, remember the task that took it."""

    def set_locked(lock: asyncio.Lock, locked: bool) -> None:
        loop = running_loop() if locked else None
        vars(lock).update({"_locked": locked, _HOLDER: loop and running_task(loop)})

    flag = property(lambda lock: vars(lock)["_locked"], set_locked)
    return Patch(asyncio.Lock, "_locked", lambda _: flag)


def lock_holder(lock: asyncio.Lock) -> Task | None:
    """Return the task that took `lock` under `recorded_lock_holders`, if it is still taken."""
    return vars(lock).get(_HOLDER) if lock.locked() else None
