"""Puts a simulated test's function-scoped fixtures inside its simulation."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from gpasim.compat import pytest_
from gpasim.compat.asyncio_ import as_running
from gpasim.counters.cards import find_card
from gpasim.errors import InputError, UsageError
from gpasim.gpu.device import Gpu
from gpasim.pytest_plugin.item import SimulatedTest, is_async_fixture, refuse, too_wide
from gpasim.pytest_plugin.trial import SimulatedRunner, as_exception

__tracebackhide__ = True


def make_gpu(request: pytest.FixtureRequest) -> Gpu:
    """Return the value of the `gpu` fixture."""
    test = request.node
    if not isinstance(test, SimulatedTest):
        refuse(
            "The gpu fixture lasts for one simulated test. Name it as an argument of an async "
            "test, or mark the test @pytest.mark.gpasim, and give it no wider scope."
        )
    if hasattr(request, "param"):
        source, card = "The gpu fixture's parameter", request.param
    else:
        source, card = "gpasim_card", test.settings.card or test.config.getini("gpasim_card")
    try:
        found = find_card(card)
    except InputError as error:
        refuse(f"{source}: {error}")
    return Gpu(found)


@contextlib.contextmanager
def setting_up(
    definition: pytest.FixtureDef[Any], request: pytest.FixtureRequest, trial: SimulatedRunner
) -> Iterator[None]:
    """Arrange for pytest to set a fixture up in the right place: in `trial`, or outside it."""
    name = definition.argname
    if request.scope != "function":
        if is_async_fixture(definition):
            pytest_.drop_finalizers(definition)  # it stays usable for tests on the real clock
            refuse(too_wide(name, request.scope))
        advice = f"To use the test's simulation, the fixture {name!r} needs function scope."
        with as_running(None), _advising(UsageError, "needs a running simulation", advice):
            yield
    elif is_async_fixture(definition) or _belongs_inside(definition, trial):
        trial.fixtures.add(name)
        trial.adopt_finalizers(request, f"teardown of {name}")
        advice = (
            f"The fixture {name!r} is inside the test's simulation. Make it async and await, "
            "or give it a wider scope to keep it outside."
        )
        with (
            trial.inside(f"fixture {name}"),
            _synchronized(definition, request, trial),
            _advising(RuntimeError, "asyncio.run() cannot be called", advice),
        ):
            yield
    else:
        with as_running(None):
            yield


def _belongs_inside(definition: pytest.FixtureDef[Any], trial: SimulatedRunner) -> bool:
    # An installed plugin's fixture may start a loop of its own, or refuse to work in one.
    if definition.argname == "gpu" or not trial.fixtures.isdisjoint(definition.argnames):
        return True
    code = getattr(inspect.unwrap(definition.func), "__code__", None)
    folders = Path(code.co_filename).parts if code is not None else ()
    return {"site-packages", "dist-packages"}.isdisjoint(folders)


@contextlib.contextmanager
def _synchronized(
    definition: pytest.FixtureDef[Any], request: pytest.FixtureRequest, trial: SimulatedRunner
) -> Iterator[None]:
    """Show other plugins a bare sync function, so that none moves the fixture to its own loop."""
    if is_async_fixture(definition):
        synchronized = pytest_.synchronized_fixture(definition, trial, request)

        def bare(*_instance: object, **arguments: object) -> object:
            if trial.loop.is_running():
                refuse(
                    f"getfixturevalue() cannot await the async fixture {definition.argname!r} "
                    "from async code. Name the fixture as an argument instead."
                )
            with as_exception(f"fixture {definition.argname}"):
                return synchronized(**arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(definition, "func", bare)
            yield
    else:
        with pytest_.unclaimed(definition):  # @pytest_asyncio.fixture on a def
            yield


@contextlib.contextmanager
def _advising(kind: type[Exception], symptom: str, advice: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        if symptom in str(error):
            error.add_note(advice)
        raise
