import asyncio
import ctypes
import select
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from gpasim import Limits, RunStuck, UsageError, stress
from gpasim.explore.distributed.workers import Workers
from gpasim.explore.trials import SearchConfig, trials_of
from gpasim.explore.watchdog import Watchdog
from gpasim.kernel import stopwatch
from gpasim.runner.replay import Setup
from gpasim.runner.run import attempt
from tests.explore.cases import errors, lateness


async def spins():
    late = await lateness()
    while late == 28: pass  # fmt: skip  # noqa: E701
    assert late != 30


async def blocks():
    late = await lateness()
    if late == 28:
        select.select([], [], [])
    assert late != 30


@pytest.mark.parametrize(
    ("scenario", "threads", "line"),
    [(spins, 0, "while late == 28"), (spins, 1, "while late == 28"), (blocks, 0, "select.select(")],
)
def test_a_stuck_run_is_reported_with_its_line_and_the_search_goes_on(scenario, threads, line):
    with ThreadPoolExecutor(1) as pool:
        report = stress(scenario, runs=60, stuck_after=0.7, executor=pool if threads else None)
    assert (report.runs, errors(report)) == (60, ["AssertionError", "RunStuck"])
    (stuck,) = [failure for failure in report.failures if isinstance(failure.error, RunStuck)]
    assert line in str(stuck.error)
    assert "test_stuck.py:" in str(stuck.error)
    assert "takes 28 us longer" in stuck.story
    with pytest.raises(UsageError, match="never ends"):
        stuck.save_html("unwritten.html")


def test_a_tracer_still_works_after_a_stuck_run_on_another_thread():
    code = """
import sys, gpasim
from collections import defaultdict
from functools import partial
from concurrent.futures import ThreadPoolExecutor

async def spins():
    while True: pass

ThreadPoolExecutor().submit(gpasim.stress, spins, runs=1, stuck_after=0.2).result()
sys.settrace(lambda *_: None)
print((lambda: "traced")())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.stdout == "traced\n", done.stderr


def test_a_search_gives_up_when_run_after_run_is_stuck():
    async def scenario():
        while True:
            select.select([], [], [], 60)

    report = stress(scenario, runs=1000, stuck_after=0.05)
    assert (report.stopped, report.runs, errors(report)) == ("lost runs", 20, ["RunStuck"])


def test_runs_that_spin_up_to_a_high_limit_count_as_lost_and_others_do_not():
    async def scenario():
        while True:
            await asyncio.sleep(0)

    def execute(simulation):
        return attempt(scenario, simulation)

    for spins, lost in ((100, False), (100_000, True)):
        terms = SearchConfig(Setup(limits=Limits(spins=spins)), 0, None)
        with trials_of(execute, terms) as trials:
            assert trials.run(None).is_lost == lost


def test_the_watchdog_leaves_nothing_behind():
    def state():
        names = [thread.name for thread in threading.enumerate() if "gpasim" in thread.name]
        return names, [signal.getsignal(number) for number in signal.valid_signals()]

    before = state()
    stress(lateness, runs=3).check()
    assert state() == before


def busy(monkeypatch, gets):
    """Have every thread seem ready to run, and get so many seconds of a processor at each look."""
    seconds = defaultdict(float)

    def usage_of(thread):
        seconds[thread] += gets
        return stopwatch.Usage(True, seconds[thread])

    monkeypatch.setattr(stopwatch, "usage_of", usage_of)


async def is_held_up():
    select.select([], [], [], 0.6)


def hold_the_interpreter(seconds):
    with Watchdog(0.05):
        select.select([], [], [], 0.1)
        ctypes.PyDLL(None).usleep(int(seconds * 1e6))


@pytest.mark.parametrize(("gets", "found"), [(0, []), (1, ["RunStuck"])])
def test_waiting_for_a_processor_does_not_count_and_computing_does(gets, found, monkeypatch):
    busy(monkeypatch, gets)
    assert errors(stress(is_held_up, runs=1, stuck_after=0.1)) == found


@pytest.mark.parametrize(("gets", "killed"), [(0, False), (1, True)])
def test_nor_does_it_count_for_a_worker_whose_watchdog_cannot_run(gets, killed, monkeypatch):
    busy(monkeypatch, gets)
    with Workers(1) as workers:
        error = workers.submit(partial(hold_the_interpreter, 30 if killed else 2.5)).exception()
    assert isinstance(error, RunStuck) if killed else error is None


def test_a_function_that_has_been_stuck_still_gets_its_time_at_other_lines():
    stuck = [False, True]

    async def scenario():
        if stuck.pop():
            select.select([], [], [])
        select.select([], [], [], 0.5)

    def execute(simulation):
        return attempt(scenario, simulation)

    with trials_of(execute, SearchConfig(Setup(), 0, 1.5)) as trials:
        assert isinstance(trials.run(None).error, RunStuck)
        assert trials.run(None).error is None
