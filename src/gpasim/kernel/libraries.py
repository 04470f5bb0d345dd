"""What makes the modules that are loaded behave the same in every run.

A module can have bound a clock before the run, and a library can keep its objects in a set, whose
order is that of their addresses.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from types import FunctionType, ModuleType
from typing import Any, Final, Self

from gpasim.compat.patches import Patch
from gpasim.kernel.source import is_installed
from gpasim.kernel.threads.callers import Caller, caller_in
from gpasim.kernel.threads.clocks import is_clock, stand_in_for
from gpasim.kernel.threads.thread import here

_ALSO: Final = ("sched", "tqdm")
"""The packages that bind clocks, of those whose code is not taken for the user's."""


class OrderedSet(set[Any]):
    """Gives its items in the order in which they came, if any of them hashes as its address."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        super().__init__()
        self._order: dict[Any, None] = {}
        self.update(items)

    def __iter__(self) -> Iterator[Any]:
        if not any(map(_hashes_as_address, super().__iter__())):
            return super().__iter__()
        known = [item for item in self._order if item in self]
        self._order = dict.fromkeys([*known, *super().__iter__()])
        return iter(list(self._order))

    def add(self, item: Any) -> None:
        super().add(item)
        self._order[item] = None

    def update(self, *others: Iterable[Any]) -> None:
        for item in [item for other in others for item in other]:
            self.add(item)

    def discard(self, item: Any) -> None:
        super().discard(item)
        self._order.pop(item, None)

    def remove(self, item: Any) -> None:
        super().remove(item)
        self._order.pop(item, None)

    def pop(self) -> Any:
        for item in self:
            self.remove(item)
            return item
        return super().pop()

    def clear(self) -> None:
        super().clear()
        self._order.clear()

    def copy(self) -> Self:
        return type(self)(self)


def _hashes_as_address(item: object) -> bool:
    method: object = type(item).__hash__
    return method is object.__hash__


def _ordering_sets(real: Callable[..., None]) -> object:
    @wraps(real)
    def initialize(thing: object, /, *args: Any, **options: Any) -> None:
        real(thing, *args, **options)
        fields = getattr(thing, "__dict__", {}) if here.threads is not None else {}
        for name in [name for name in fields if type(fields[name]) is set and not fields[name]]:
            if sys.getrefcount(fields[name]) == 2:  # nothing else has it
                fields[name] = OrderedSet()

    return initialize


class _Defaults(Patch):
    """Stands in for the clocks among the defaults of a function, as in `timer=time.monotonic`."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function
        self._own = by_place, by_name = function.__defaults__, function.__kwdefaults__
        self._others = (
            by_place and tuple(map(stand_in_for, by_place)),
            by_name and {name: stand_in_for(value) for name, value in by_name.items()},
        )

    def put_in(self) -> None:
        self._function.__defaults__, self._function.__kwdefaults__ = self._others

    def take_out(self) -> None:
        self._function.__defaults__, self._function.__kwdefaults__ = self._own


class Libraries:
    """Finds the patches for the modules that are loaded."""

    def __init__(self) -> None:
        self._sizes = (0, 0)
        self._patches: list[Patch] = []
        self._modules: dict[str, _Module] = {}

    def has_news(self) -> bool:
        """Tell whether there are new modules, or new names in the script."""
        return self._sizes != _sizes()

    def patches(self) -> list[Patch]:
        """Return them."""
        if self.has_news():
            self._sizes = _sizes()
            before, self._modules = self._modules, {}
            for name, module in list(sys.modules.items()):
                if type(module) is ModuleType and _is_simulated(module, name):
                    known = before.get(name)
                    is_same = known is not None and known.module is module
                    self._modules[name] = known if known and is_same else _Module(module)
            self._patches = [patch for each in self._modules.values() for patch in each.patches()]
        return self._patches


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self.module = module
        self._size = 0
        self._patches: dict[object, Patch] = {}

    def patches(self) -> Iterable[Patch]:
        if self._size != len(vars(self.module)):
            self._size = len(vars(self.module))
            self._patches = {**dict(self._find()), **self._patches}
        return self._patches.values()

    def _find(self) -> Iterator[tuple[object, Patch]]:
        module, variables = self.module, dict(vars(self.module))
        file = variables.get("__file__")
        is_library = isinstance(file, str) and is_installed(file)
        clocks = [name for name, value in variables.items() if is_clock(value)]
        for name in clocks:
            # The user's own `real_sleep = time.sleep` is meant to stay real.
            if is_library or name == variables[name].__name__:
                yield name, Patch(module, name, stand_in_for)
        has_tasks = is_library and ("asyncio" in variables or "anyio" in variables)
        for owner, function in (
            _functions(module) if clocks or has_tasks or "time" in variables else ()
        ):
            defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
            if any(map(is_clock, defaults)):
                yield function, _Defaults(function)
            is_initializer = vars(owner).get("__init__") is function
            if has_tasks and is_initializer and "set" in function.__code__.co_names:
                yield owner.__qualname__, Patch(owner, "__init__", _ordering_sets)


def _sizes() -> tuple[int, int]:
    return len(sys.modules), len(vars(sys.modules["__main__"]))


def _is_simulated(module: ModuleType, name: str) -> bool:
    if vars(module).get("__name__") != name:  # it is also there under its own
        return False
    return caller_in(name) is Caller.USER or name.partition(".")[0] in _ALSO


def _functions(module: ModuleType) -> Iterator[tuple[Any, FunctionType]]:
    """Yield the functions and methods that `module` defines, each with what holds it."""
    things = list(vars(module).values())
    kinds = [each for each in things if issubclass(type(each), type)]
    for owner in (
        module,
        *(kind for kind in kinds if vars(kind).get("__module__") == module.__name__),
    ):
        for thing in list(vars(owner).values()):
            if type(thing) is FunctionType and thing.__globals__ is vars(module):
                yield owner, thing
