"""Finds every function and method that a user can call, from the public names and their types."""

from __future__ import annotations

import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Final

from gpasim.kernel.outside import Sealed

_PACKAGE: Final = "gpasim"
_MODULES: Final = ("", ".faults", ".gpa.flat", ".opencl", ".opencl.flat")
_OPERATORS: Final = frozenset(
    f"__{name}__"
    for name in "init call enter exit getitem iter len contains str add mul rmul".split()  # noqa: SIM905
)
"""Not those that sets and dicts call, as often as hashes happen to collide."""


def public_functions() -> list[FunctionType]:
    """Return them, but for coroutines, which no thread can run, and the methods of the loop.

    This imports all that is public, so that no run depends on what those before it have used.
    """
    found: dict[object, None] = {}
    left = [thing for module in _MODULES for thing in _exported(_PACKAGE + module)]
    while left:
        if _is_ours(thing := left.pop()) and thing not in found:
            found[thing] = None
            left += _members(thing) if isinstance(thing, type) else _results(thing)
    return [
        each
        for each in found
        if isinstance(each, FunctionType)
        and not inspect.iscoroutinefunction(each)
        and not inspect.isasyncgenfunction(each)
    ]


def _exported(name: str) -> list[object]:
    module = importlib.import_module(name)
    own = (key for key, each in vars(module).items() if getattr(each, "__module__", "") == name)
    return [
        getattr(module, key) for key in getattr(module, "__all__", None) or own if key[0] != "_"
    ]


def _is_ours(thing: object) -> bool:
    if not isinstance(thing, type | FunctionType):
        return False
    is_loop = isinstance(thing, type) and issubclass(thing, Sealed)
    return str(thing.__module__).startswith(f"{_PACKAGE}.") and not is_loop


def _members(kind: type) -> Iterator[object]:
    yield from (*kind.__bases__, type(kind))
    for name, member in vars(kind).items():
        if name[0] != "_" or name in _OPERATORS:
            if isinstance(member, property):
                yield from (member.fget, member.fset)
            else:
                yield getattr(member, "__func__", member)
    for name, annotation in inspect.get_annotations(kind).items():
        if name[0] != "_":
            yield from _named_in(annotation, kind.__module__)


def _results(function: object) -> Iterator[object]:
    annotations = getattr(function, "__annotations__", {})
    return _named_in(annotations.get("return"), function.__module__)


def _named_in(annotation: object, module: str) -> Iterator[object]:
    """Yield the classes that an annotation names."""
    variables = vars(sys.modules[module])
    for word in re.findall(r"\w+", str(annotation)):
        if isinstance(kind := variables.get(word), type):
            yield kind
