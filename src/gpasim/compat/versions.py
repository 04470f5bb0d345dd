"""Says which private name is missing, in a version that is later than those that were checked."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class UnsupportedVersion(RuntimeError):
    """Python or a package lacks something private that gpasim needs."""


def missing(package: str, name: str) -> UnsupportedVersion:
    """Return the error for a `name` that is gone from `package`, which can be "Python"."""
    from importlib.metadata import version  # which is slow to import

    found = sys.version.split()[0] if package == "Python" else version(package)
    return UnsupportedVersion(
        f"gpasim does not work with {package} {found}: it needs {name}, which is private and is "
        f"not in this version. Upgrade gpasim, or use an earlier {package}."
    )


def require(owner: object, names: str, package: str = "Python") -> None:
    """Raise unless `owner` has each of `names`, each of which can be a dotted path.

    A class also has what its `__init__` sets, and a function all that its code names.
    """
    for path in names.split():
        found = owner
        for name in path.split("."):
            if not hasattr(found, name) and name not in names_in(found):
                raise missing(package, f"{getattr(owner, '__name__', owner)}.{path}")
            found = getattr(found, name, found)


def names_in(function: object) -> Iterator[str]:
    """Yield the variables, attributes and inner functions that the code of `function` names."""
    function = vars(function).get("__init__") if isinstance(function, type) else function
    if callable(function):
        function = getattr(inspect.unwrap(function), "__code__", None)
    if isinstance(function, CodeType):
        yield from (*function.co_names, *function.co_varnames, *function.co_cellvars)
        for inner in function.co_consts:
            yield from names_in(inner)


def uses_private(package: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Have a function say so, if a private attribute that it reads itself is not there."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def checked(*args: P.args, **options: P.kwargs) -> T:
            __tracebackhide__ = True
            try:
                return function(*args, **options)
            except AttributeError as error:
                inside = error.__traceback__ and error.__traceback__.tb_next
                if inside is None or inside.tb_next or not (error.name or "").startswith("_"):
                    raise
                owner = getattr(error.obj, "__name__", type(error.obj).__name__)
                raise missing(package, f"{owner}.{error.name}") from None

        return checked

    return decorate
