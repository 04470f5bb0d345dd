"""The hooks for simulated tests. They are registered when the first such test is about to run."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any, Final

import pytest

from gpasim.compat import pytest_
from gpasim.errors import InputError
from gpasim.pytest_plugin import fixtures, reporting
from gpasim.pytest_plugin.item import SimulatedTest, check_shape, refuse
from gpasim.pytest_plugin.settings import settings_of
from gpasim.pytest_plugin.stressing import stress
from gpasim.pytest_plugin.tracebacks import keep_users_frames

__tracebackhide__ = True
_REFUSAL: Final = pytest.StashKey[str]()
_CRASH: Final = pytest.StashKey[BaseException]()

Wrapper = Generator[None, object, object]


def prepare(test: pytest.Function) -> None:
    """Make `test` a simulated one. If it is stressed or has a corpus, find the run to report."""
    plugins = test.config.pluginmanager
    if not plugins.has_plugin(__name__):
        plugins.register(sys.modules[__name__], __name__)
    try:
        check_shape(test)
        settings = settings_of(test)
        if settings.is_searched and "subtests" in test.fixturenames:
            raise InputError(
                "A stressed test cannot use subtests, which report themselves in every run. "
                "Parametrize the test, or give it runs=1."
            )
    except InputError as error:
        test.stash[_REFUSAL] = str(error)
        return
    # In place and this late, so that the marker may come from any hook, and whatever other
    # plugins have attached to the item stays.
    test.__class__ = SimulatedTest
    assert isinstance(test, SimulatedTest)
    test.settings = settings
    can_search = settings.replay is None and "subtests" not in test.fixturenames
    if can_search and not test.config.getoption("setuponly", False):
        try:
            stress(test)
        except pytest.exit.Exception:
            raise
        except (Exception, pytest.fail.Exception) as error:
            test.abandon_run()
            test.stash[_CRASH] = error  # raised from here, it would end the whole session


@pytest.hookimpl(specname="pytest_runtest_setup")
def pytest_runtest_setup_refusal(item: pytest.Item) -> None:
    if _REFUSAL in item.stash:
        refuse(item.stash[_REFUSAL])
    if _CRASH in item.stash:
        raise item.stash[_CRASH]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Wrapper:
    test = pytest_.requesting_test(request)
    if not isinstance(test, SimulatedTest) or test.trial is None:
        return (yield)
    with fixtures.setting_up(fixturedef, request, test.trial):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Wrapper:
    return (yield from _judged(item, "setup"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    return (yield from _judged(item, "call"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Wrapper:
    return (yield from _judged(item, "teardown"))


def _judged(test: pytest.Item, phase: str) -> Wrapper:
    """Run one phase of a test, and raise the simulation's verdict on it."""
    if not isinstance(test, SimulatedTest):
        return (yield)
    result = None
    error: BaseException | None = None
    try:
        result = yield
    except (KeyboardInterrupt, pytest.exit.Exception, GeneratorExit):
        raise
    except BaseException as raised:
        error = raised
    if (trial := test.trial) is not None:
        if error is not None or phase != "setup":  # a hazard in a fixture fails the test itself
            error = trial.verdict(error)
        if error is None and trial.error is None and test.finding is not None:
            error = test.finding.unrepeated(phase)
        if error is None and trial.error is None and test.replay is None and test.searching is None:
            error = trial.unused_fault(test.settings.faults.own)
        if trial.error is None:
            trial.error = error
    if error is None:
        return result
    if not test.config.getoption("fulltrace", False):
        keep_users_frames(error, test)
    raise error


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if isinstance(item, SimulatedTest) and item.searching is None:
        reporting.annotate(item, report, None if call.excinfo is None else call.excinfo.value)
        if report.when == "teardown":  # items live as long as the session, and timelines are big
            item.trial = None
    return report
