"""Stresses a test: searches in runs that are not reported, and leaves one run for pytest to show.

That run is the shrunk failure, or else the plain schedule. pytest then treats it like any other
test, so tracebacks, captured output, xfail and the debugger need nothing from here.
"""

from __future__ import annotations

import functools
import sys
import time
import warnings

import pytest

from gpasim.compat import pytest_
from gpasim.explore.campaign import Campaign
from gpasim.explore.causes import RunStuck, is_skip
from gpasim.explore.findings import INTERRUPT
from gpasim.explore.proof.prover import Prover
from gpasim.explore.search import search
from gpasim.explore.watchdog import BreakIn
from gpasim.pytest_plugin.finding import Finding, Phase
from gpasim.pytest_plugin.item import SimulatedTest
from gpasim.pytest_plugin.memory import LastFailure, corpus_of
from gpasim.pytest_plugin.reporting import replay_command
from gpasim.pytest_plugin.settings import pages_folder
from gpasim.runner.outcome import Run
from gpasim.runner.replay import Replay
from gpasim.runner.replay_text import decode
from gpasim.runner.schedules import PLAIN
from gpasim.runner.simulation import Simulation


class _Unfit(BaseException):
    """The test is skipped, or cannot be set up, on every schedule. Its reported run says so."""


def stress(test: SimulatedTest) -> None:
    """Search, or for a single run try the corpus, and set `test` up for the run to report."""
    settings, started = test.settings, time.perf_counter()
    corpus, is_stressed = corpus_of(test, settings), settings.is_searched
    if not is_stressed and (corpus is None or not corpus.entries()):
        return
    setup, last_failure, rehearse = settings.search_setup(), LastFailure(test), _Rehearsals(test)
    prover = None
    if is_stressed and settings.prove is not False:
        prover = Prover(settings.prove, has_budget=settings.runs is not None)
    campaign = Campaign(
        rehearse,
        setup,
        runs=(settings.runs or sys.maxsize) if is_stressed else 0,
        seed=settings.seed or 0,
        time_limit=settings.time_limit,
        stuck_after=settings.stuck_after,
        progress=None,
        max_failures=settings.max_failures,
        corpus=corpus,
        of_suite=[fault for fault in setup.faults if fault not in settings.faults.own],
        prover=prover,
    )
    campaign.search_for(test.function, has_settings=hasattr(test, "callspec"))
    campaign.tally.name = test.originalname
    test.replay = Replay(PLAIN, setup) if is_stressed else None
    recalled, plain = last_failure.recall() if is_stressed else None, None
    with warnings.catch_warnings(record=True):  # the reported run gives them once
        try:
            report = search(campaign, first=() if recalled is None else (recalled,))
        except _Unfit:
            return
        failure = report.failures[0] if report.failures else None
        if report.stopped == INTERRUPT:
            if failure is None:
                raise KeyboardInterrupt
            last_failure.keep(failure.replay)
            command = replay_command(test, f"--gpasim-replay={failure.replay}")
            # pytest puts marks around the message, so the command needs a line of its own.
            raise KeyboardInterrupt(
                f"gpasim had found {failure.cause}. To replay it:\n{command}\nStopped"
            )
        if is_stressed and not report.runs:
            report.check()  # not even the plain run ended in time, so it cannot be shown
        if is_stressed:
            last_failure.keep(None if failure is None else failure.replay)
        if failure is not None:
            any_stuck = any(isinstance(each.error, RunStuck) for each in report.failures)
            if failure.departures and not any_stuck and pages_folder(test.config) is not None:
                simulation = Simulation(replay=Replay(PLAIN, setup))
                simulation.timeline.watch()
                plain = rehearse(simulation)
            test.replay = decode(failure.replay)._replace(fingerprint=None)
    test.finding = Finding(
        report=report,
        recalled=recalled is not None and report.runs == 1,
        phase="teardown" if rehearse.failed_in_teardown else "call",
        seconds=time.perf_counter() - started,
        plain=plain,
    )


class _Rehearsals:
    """Runs a test through all of pytest's phases, and leaves no trace of it in the report."""

    def __init__(self, test: SimulatedTest) -> None:
        self.failed_in_teardown = False
        self._test = test
        self._unfinished = False

    def __call__(self, simulation: Simulation) -> Run[None]:
        if self._unfinished:  # Ctrl-C left fixtures standing, so no further run would be fresh
            raise KeyboardInterrupt
        test = self._test
        sections, properties = len(pytest_.report_sections(test)), len(test.user_properties)
        self._unfinished, test.searching = True, simulation
        error = setup_error = self._phase("setup")
        if error is None:
            error = self._phase("call")
        skipped = simulation.is_skipped = is_skip(error)
        stuck = setup_error is not None and isinstance(setup_error.__context__, BreakIn)
        unfit = (skipped or setup_error is not None) and not stuck and not simulation.log
        # With its parent as the next item, only the test's own fixtures are torn down.
        late_error = self._phase("teardown", nextitem=test.parent)
        ticks = 0 if test.trial is None else test.trial.ticks
        del pytest_.report_sections(test)[sections:], test.user_properties[properties:]
        test.reset()
        self._unfinished = False

        if unfit:
            raise _Unfit
        if error is None or skipped:
            error = late_error
            self.failed_in_teardown |= error is not None
        return simulation.outcome(test.originalname, None, error, ticks)

    def _phase(self, when: Phase, **arguments: object) -> BaseException | None:
        test = self._test
        hook = getattr(test.ihook, f"pytest_runtest_{when}")
        call = pytest.CallInfo.from_call(
            functools.partial(hook, item=test, **arguments),
            when,
            reraise=(KeyboardInterrupt, pytest.exit.Exception),
        )
        test.ihook.pytest_runtest_makereport(item=test, call=call)  # fixtures rely on its effects
        error = None if call.excinfo is None else call.excinfo.value
        if isinstance(error, pytest.fail.Exception) and "from pytest-timeout" in str(error):
            raise error  # it is the search that is out of time, and the alarm rings only once
        return error
