"""The pytest plugin: `@pytest.mark.gpasim`, the `gpu` fixture and the `--gpasim-*` options.

pytest loads this module in every run, so the simulator is imported only for a test that uses it.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, TypeGuard

import pytest

from gpasim.pytest_plugin import selection

if TYPE_CHECKING:
    from gpasim.explore.unread import Report
    from gpasim.gpu.device import Gpu


class _Fixtures:
    @pytest.fixture
    def gpu(self, request: pytest.FixtureRequest) -> Gpu:
        """A simulated GPU. An async test that uses it runs on the simulated clock.

        Its card is the indirect parameter, the marker's `card=`, or the `gpasim_card` ini option.
        """
        __tracebackhide__ = True
        from gpasim.pytest_plugin.fixtures import make_gpu

        return make_gpu(request)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # The `gpu` of a plugin that loads later overrides ours. That of an earlier one must too.
    if not any(map(selection.has_gpu_fixture, pluginmanager.get_plugins())):
        pluginmanager.register(_Fixtures(), "gpasim-fixtures")
    group = parser.getgroup("gpasim", "tests on a simulated GPU")
    group.addoption(
        "--gpasim-replay", metavar="STRING", help="repeat the run for which a failure gave STRING"
    )
    group.addoption(
        "--gpasim-seed",
        metavar="N",
        type=int,
        help="take the schedule, or the start of a stress search, from this seed",
    )
    group.addoption(
        "--gpasim-runs",
        metavar="N",
        type=int,
        help="stress each simulated test with N runs; 1 turns stress off",
    )
    group.addoption(
        "--gpasim-prove",
        metavar="N",
        help="try every order of each simulated test with up to N late events, or with all",
    )
    group.addoption(
        "--gpasim-html", metavar="DIR", help="save each failing test's timeline page in DIR"
    )
    group.addoption(
        "--gpasim-fault",
        metavar="FAULT",
        action="append",
        help="add a fault, such as DeviceLoss, to each simulated test; none drops its own",
    )
    group.addoption(
        "--gpasim-no-timing",
        action="store_true",
        help="in a stress search, let no wake-up, work or result be late",
    )
    group.addoption(
        "--gpasim-max-failures",
        metavar="N",
        type=int,
        help="stop each stress search at N causes of failure",
    )
    group.addoption(
        "--gpasim-time-limit", metavar="TIME", help="the real time for each search, as in 30s"
    )
    parser.addini("gpasim_runs", "stress each simulated test that does not say with so many runs")
    parser.addini("gpasim_faults", "faults to add to each stressed test", type="linelist")
    parser.addini("gpasim_timing", "whether a search makes things late", type="bool", default=True)
    parser.addini("gpasim_time_limit", "the real time for each stress search, as in 30s")
    parser.addini("gpasim_corpus", "a folder for stressed tests' failures, in place of the cache")
    parser.addini("gpasim_card", "the card of the `gpu` fixture", default="RX 6800 XT")


def pytest_load_initial_conftests(parser: pytest.Parser) -> None:
    # pytest-asyncio comes with gpasim, and warns in every run until this is set, which fails a
    # suite that has warnings as errors. This default is the behaviour that it has when unset.
    parser.addini(
        "asyncio_default_fixture_loop_scope",
        "default scope of the asyncio event loop used to execute async fixtures",
        default="fixture-scope",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "gpasim(seed=, replay=, runs=, prove=, faults=, timing=, allow_hazards=, limits=, card=, "
        "stuck_after=, time_limit=, max_failures=): "
        "run an async test and its fixtures on the simulated clock.",
    )
    config.pluginmanager.import_plugin(f"{__name__}.live_warnings")
    checked = ("replay", "runs", "prove", "html", "fault", "max_failures", "time_limit")
    if any(config.getoption(f"gpasim_{name}") is not None for name in checked):
        from gpasim.pytest_plugin.settings import check_options

        check_options(config)


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Generator[None, object, object]:
    __tracebackhide__ = True
    if not selection.is_simulated(metafunc.definition):
        return (yield)
    with selection.one_loop_only(metafunc):
        return (yield)


def pytest_collection_finish(session: pytest.Session) -> None:
    # Now, so that the import does not count against the first test's wall-clock timeout.
    if not session.config.option.collectonly and any(map(_is_simulated, session.items)):
        importlib.import_module(f"{__name__}.hooks")


def _is_simulated(item: pytest.Item) -> TypeGuard[pytest.Function]:
    return isinstance(item, pytest.Function) and selection.is_simulated(item)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    if _is_simulated(item):
        from gpasim.pytest_plugin.hooks import prepare

        prepare(item)
    return (yield)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call() -> Generator[None, object, object]:
    __tracebackhide__ = True
    try:
        try:
            result = yield
        finally:
            unread = sys.modules.get("gpasim.explore.unread")  # or no search has been made
            reports = [] if unread is None else unread.take()
        _check(reports)
    except BaseException as error:
        _tell_once(error)
        raise
    return result


def _check(reports: list[Report]) -> None:
    __tracebackhide__ = True
    try:
        for report in reports:
            report.check()
    except BaseException as error:
        error.add_note("The test called stress(), and never looked at this report. Call check().")
        raise


def _tell_once(error: BaseException) -> None:
    """Take out of a report's note what pytest prints just above it."""
    notes = getattr(error, "__notes__", None)
    if isinstance(notes, list) and any(getattr(note, "code", "") == "report" for note in notes):
        from gpasim._messages import worded

        kept = (note for note in notes if not str(note).startswith("gpasim: failed at"))
        notes[:] = [worded(note, {"report": "gpasim: {without_error}"}) for note in kept]


@pytest.hookimpl(wrapper=True)
def pytest_exception_interact(
    node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object]
) -> Generator[None, object, object]:
    if not (node.config.getoption("usepdb", False) and "gpasim.runner.run" in sys.modules):
        return (yield)
    from gpasim.pytest_plugin.debugging import in_failed_simulation

    with in_failed_simulation(node, call):
        return (yield)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    passed = terminalreporter.stats.get("passed", [])
    if stressed := [report for report in passed if hasattr(report, "gpasim_runs")]:
        from gpasim.pytest_plugin.summary import write_summary

        write_summary(terminalreporter, stressed)
