"""Changes what a function does in place. Checked on CPython 3.11 to 3.14.

Unlike a patch of a module or a class, that also holds for whoever has the function already.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Final

from gpasim.compat.patches import Patch

FOLLOWED: Final = "followed call"
"""The `co_name` of the frame that `Followed` puts between a function and its caller."""

_SOURCE: Final = """\
def outer({cells}):
    def inner(*args, **options):
        __tracebackhide__ = True
        if 0:
            [{cells}]
        try:
            result = {delegate} "real".__call__(*args, **options)
        except "error".kind:
            "after".__call__()
            raise
        "after".__call__()
        return result
"""


class _Errors:
    kind = Exception  # the function's own module can mean something else by that name


@functools.cache
def _template(cells: int, is_generator: bool) -> CodeType:
    """Return code that fits a function with so many cells. Its strings stand for other objects."""
    names = ", ".join(f"cell{number}" for number in range(cells))
    code = compile(
        _SOURCE.format(cells=names, delegate="yield from" * is_generator), __file__, "exec"
    )
    for _ in range(2):
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code


class Followed(Patch):
    """Has a function call `after` once it has returned or raised an `Exception`."""

    def __init__(self, function: FunctionType, after: Callable[[], object]) -> None:
        self._function = function
        self._code = code = function.__code__
        real = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        real.__kwdefaults__ = function.__kwdefaults__
        self._copy = functools.update_wrapper(real, function, updated=())
        del real.__wrapped__  # type: ignore[attr-defined]
        self._wraps_nothing = "__wrapped__" not in vars(function)
        template = _template(len(code.co_freevars), inspect.isgeneratorfunction(function))
        objects: dict[object, object] = {"real": real, "after": after, "error": _Errors}
        self._followed = template.replace(
            co_consts=tuple(objects.get(each, each) for each in template.co_consts),
            co_name=FOLLOWED,
            co_qualname=FOLLOWED,
        )

    def put_in(self) -> None:
        self._function.__code__ = self._followed
        if self._wraps_nothing:  # which is where `inspect` then finds the signature
            vars(self._function)["__wrapped__"] = self._copy

    def take_out(self) -> None:
        self._function.__code__ = self._code
        if self._wraps_nothing:
            del vars(self._function)["__wrapped__"]
