"""The private names of pytest and pytest-asyncio, behind ordinary ones.

They were checked on pytest 8.4.0 and 9.2.0, with pytest-asyncio 1.5.0.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextvars import Context
from typing import Any, Final, Protocol, TypeVar, cast

import pytest
from pytest_asyncio import plugin

from gpasim.compat.versions import uses_private

T = TypeVar("T")
__tracebackhide__ = True

PACKAGES: Final = ("_pytest", "pluggy", "pytest_asyncio")
"""The packages whose frames stand between pytest and a test."""

LOOP_FACTORY_FIXTURE: Final = "_asyncio_loop_factory"
"""The fixture by which pytest-asyncio repeats a test for each of a project's loops."""

_CLAIM: Final = "_force_asyncio_fixture"


class Runner(Protocol):
    """As much of an `asyncio.Runner` as pytest-asyncio needs to run async code."""

    def run(self, coroutine: Coroutine[Any, Any, T], *, context: Context) -> T: ...


class AsyncTest(plugin.Coroutine):
    """An item that pytest-asyncio, and the plugins that ask it, take for an async test."""

    def wants_traceback(self) -> bool:
        """Tell whether a failure is worth formatting. If not, its report has only its type."""
        return True

    def _repr_failure_py(self, excinfo: Any, style: Any = None) -> Any:
        if not self.wants_traceback():
            return excinfo.typename
        return super()._repr_failure_py(excinfo, style)


@uses_private("pytest-asyncio")
def synchronized_test(
    function: Callable[..., Any], runner: Runner, context: Context
) -> Callable[..., object]:
    """Return a sync function that runs an async test on `runner`."""
    synchronize: Callable[..., Callable[..., object]] = plugin._synchronize_coroutine
    return synchronize(function, runner, context)


@uses_private("pytest-asyncio")
def synchronized_fixture(
    definition: pytest.FixtureDef[Any], runner: Runner, request: pytest.FixtureRequest
) -> Callable[..., object]:
    """Return a sync function that sets an async fixture up, and has it torn down, on `runner`."""
    return plugin._fixture_synchronizer(definition, cast("Any", runner), request)


@contextlib.contextmanager
def unclaimed(definition: pytest.FixtureDef[Any]) -> Iterator[None]:
    """Hide from pytest-asyncio that a sync fixture was made with its decorator, if it was."""
    function = definition.func
    if getattr(function, _CLAIM, False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(getattr(function, "__func__", function), _CLAIM, False)
            yield
    else:
        yield


@uses_private("pytest")
def drop_finalizers(definition: pytest.FixtureDef[Any]) -> None:
    """Forget the clean-up of a fixture whose set-up is refused, so that it can be set up later."""
    definition._finalizers.clear()


@uses_private("pytest")
def definitions_of(test: pytest.Function, name: str) -> Sequence[pytest.FixtureDef[Any]]:
    """Return the fixtures that `name` may mean for `test`. Each overrides those before it."""
    return test._fixtureinfo.name2fixturedefs.get(name, ())


@uses_private("pytest")
def fixtures_fetched(test: pytest.Function) -> Iterable[pytest.FixtureDef[Any]]:
    """Return the fixtures that `test` has had so far, as arguments or by `getfixturevalue`."""
    return test._request._fixture_defs.values()


@uses_private("pytest")
def request_of(test: pytest.Function) -> pytest.FixtureRequest:
    """Return what `test` gets as its `request`."""
    return test._request


@uses_private("pytest")
def requesting_test(request: pytest.FixtureRequest) -> pytest.Function:
    """Return the test for which a fixture is set up, whatever the fixture's scope."""
    return request._pyfuncitem


@uses_private("pytest")
def renew(test: pytest.Function) -> None:
    """Give a test that has run a new request, and if it is a method, a new `self`."""
    test._initrequest()
    if isinstance(test.parent, pytest.Class):
        test._instance = test.parent.newinstance()  # type: ignore[no-untyped-call]
        test.obj = getattr(test._instance, test.originalname)


@uses_private("pytest")
def tear_down(test: pytest.Item) -> None:
    """Run the test's own finalizers without any hook, and leave wider scopes standing."""
    test.session._setupstate.teardown_exact(cast("Any", test.parent))


@uses_private("pytest")
def report_sections(test: pytest.Item) -> list[tuple[str, str, str]]:
    """Return the very list in which the output captured from `test` is kept for its reports."""
    return test._report_sections
