"""Which tests are simulated, and how the others are left as they were.

pytest loads this module in every run, so `compat` is imported only where it is needed.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterable, Iterator
from typing import Any, Final

import pytest

_FIXTURE: Final = type(pytest.fixture(lambda: None))
_LOOP_FIXTURES: Final = ("event_loop_policy", "anyio_backend")


def is_simulated(test: pytest.Function) -> bool:
    """Tell whether `test` asks for the simulated clock, rightly or not.

    A sync test that only shares a marked class or module is an ordinary test.
    """
    if any(mark.name == "gpasim" for mark in test.own_markers):
        return True
    if "gpu" in test.fixturenames and any(map(_is_our_gpu, definitions_in_use(test, "gpu"))):
        return True
    return test.get_closest_marker("gpasim") is not None and _is_async(test.obj)


def definitions_in_use(test: pytest.Function, name: str) -> Iterator[pytest.FixtureDef[Any]]:
    """Yield the fixture that `name` means for `test`, then each that it overrides and uses."""
    from gpasim.compat.pytest_ import definitions_of

    for definition in reversed(definitions_of(test, name)):
        yield definition
        if name not in definition.argnames:
            return


def has_gpu_fixture(plugin: object) -> bool:
    """Tell whether `plugin` defines a fixture named `gpu`."""
    members = [*getattr(plugin, "__dict__", {}).values(), *vars(type(plugin)).values()]
    return any(type(member) is _FIXTURE and member.name == "gpu" for member in members)


@contextlib.contextmanager
def one_loop_only(metafunc: pytest.Metafunc) -> Iterator[None]:
    """Keep a test from being repeated for each real loop of the project: it runs on none."""
    from gpasim.compat.pytest_ import LOOP_FACTORY_FIXTURE

    parametrize = metafunc.parametrize

    def filtered(argnames: Any, argvalues: Iterable[Any], *args: Any, **options: Any) -> None:
        __tracebackhide__ = True
        if argnames == LOOP_FACTORY_FIXTURE:
            metafunc.fixturenames.remove(LOOP_FACTORY_FIXTURE)
        elif argnames in _LOOP_FIXTURES and not args:  # fixtures may ask for these, so keep one
            parametrize(argnames, [*argvalues][:1], **{**options, "ids": [pytest.HIDDEN_PARAM]})
        else:
            parametrize(argnames, argvalues, *args, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metafunc, "parametrize", filtered)
        yield


def _is_our_gpu(definition: pytest.FixtureDef[Any]) -> bool:
    return getattr(definition.func, "__module__", None) == __package__


def _is_async(function: Any) -> bool:
    function = getattr(getattr(function, "hypothesis", None), "inner_test", function)
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
