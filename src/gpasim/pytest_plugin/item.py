"""The pytest item of a simulated test."""

from __future__ import annotations

import contextlib
import contextvars
import inspect
import unittest
import warnings
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from gpasim.compat import pytest_
from gpasim.errors import InputError
from gpasim.pytest_plugin.selection import definitions_in_use
from gpasim.pytest_plugin.settings import Settings, pages_folder
from gpasim.pytest_plugin.trial import SimulatedRunner
from gpasim.runner.simulation import Simulation

if TYPE_CHECKING:
    from gpasim.pytest_plugin.finding import Finding
    from gpasim.runner.replay import Replay

__tracebackhide__ = True


def refuse(message: str) -> NoReturn:
    """Fail the test with `message` alone: the mistake is in how it is written."""
    __tracebackhide__ = False  # with every frame hidden, pytest adds a remark about that
    raise pytest.fail.Exception(message, pytrace=False) from None


def is_async_fixture(definition: pytest.FixtureDef[Any]) -> bool:
    """Tell whether a fixture needs an event loop."""
    function = definition.func
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def check_shape(test: pytest.Function) -> None:
    """Raise `InputError` unless `test` is of a kind that can be simulated."""
    name = test.originalname
    own_run = "Call gpasim.run(scenario) in a sync test, without the marker or the gpu fixture."
    if test.cls is not None and issubclass(test.cls, unittest.TestCase):
        raise InputError(f"unittest runs {name} itself, on the real clock. {own_run}")
    if hasattr(test.obj, "hypothesis"):
        raise InputError(f"Each of Hypothesis's examples needs its own simulation. {own_run}")
    if inspect.isasyncgenfunction(test.obj):
        raise InputError(f"{name} yields, so it cannot be a test. Remove the yield.")
    if not inspect.iscoroutinefunction(test.obj):
        marked = any(mark.name == "gpasim" for mark in test.own_markers)
        raise InputError(
            f"{name} {'is marked gpasim' if marked else 'uses the gpu fixture'}, but is not "
            f"async, and simulated time passes only while a test awaits. Write `async def {name}`."
        )
    for fixture in test.fixturenames:
        for definition in definitions_in_use(test, fixture):
            if is_async_fixture(definition) and definition.scope != "function":
                raise InputError(too_wide(definition.argname, definition.scope))


def too_wide(fixture: str, scope: str) -> str:
    """Return why a simulated test cannot have an async fixture of `scope`."""
    return (
        f"The async fixture {fixture!r} has {scope} scope, but each simulated test has a clock "
        "and an event loop of its own. Give the fixture function scope. If it only prepares data, "
        "make it a plain def, which may call gpasim.run or asyncio.run."
    )


class SimulatedTest(pytest_.AsyncTest):
    """A pytest-asyncio test whose runner is a `SimulatedRunner`."""

    settings: Settings
    trial: SimulatedRunner | None = None
    """The run in progress."""
    searching: Simulation | None = None
    """The simulation to use, in a run of a stress search. Such a run is not reported."""
    finding: Finding | None = None
    """What the stress search came to."""
    replay: Replay | None = None
    """The run that the search picked to be reported."""

    def setup(self) -> None:
        if self.finding is not None and self.finding.unshowable is not None:
            return
        simulation = self.searching
        if simulation is None:
            picked = self.replay
            simulation = Simulation(replay=picked) if picked else self.settings.simulation()
            if pages_folder(self.config) is not None:
                simulation.timeline.watch()
        self.trial = trial = SimulatedRunner(self.originalname, simulation)
        self.addfinalizer(trial.end)  # the first to be added runs last
        trial.adopt_finalizers(pytest_.request_of(self), f"teardown of {self.originalname}")
        pytest.Function.setup(self)
        self._check_fixtures_fetched_by_name()

    def runtest(self) -> None:
        if self.finding is not None and self.finding.unshowable is not None:
            raise self.finding.unshowable
        trial: Any = self.trial
        # Plain async fixtures work here in strict mode, so pytest-asyncio's warning is untrue.
        warnings.filterwarnings("ignore", r"asyncio test .* requested async @pytest\.fixture")
        function = self.obj
        self.obj = pytest_.synchronized_test(function, trial, contextvars.copy_context())
        passed = False
        try:
            pytest.Function.runtest(self)
            self._check_fixtures_fetched_by_name()
            passed = True
        finally:
            self.obj = function
            trial.test_returned(passed)

    def _check_fixtures_fetched_by_name(self) -> None:
        # No hook sees getfixturevalue() hand out a value that an earlier test made.
        for definition in pytest_.fixtures_fetched(self):
            if is_async_fixture(definition) and definition.scope != "function":
                refuse(too_wide(definition.argname, definition.scope))

    def reset(self) -> None:
        """Forget the last run, so that the next gets new fixtures and a new `self`."""
        self.trial = self.searching = None
        pytest_.renew(self)

    def abandon_run(self) -> None:
        """Tear down what is left of a run of the search that was cut short."""
        with contextlib.suppress(Exception, pytest.fail.Exception):  # the cause is reported
            pytest_.tear_down(self)
        self.reset()

    def wants_traceback(self) -> bool:
        return self.searching is None  # formatting one takes longer than most runs
