import ctypes
import functools
import importlib.util
import io
import json
import multiprocessing
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import gpasim
from gpasim import InputError, faults, stress, us
from gpasim.explore.distributed.cluster import cluster_executor
from tests.benchmarks.bug_finding import runs_under_stress
from tests.explore.cases import errors, lateness, two_bugs

OPTIONS = {"runs": 150, "seed": 5, "faults": [faults.Jitter(3 * us), faults.DeviceLoss()]}
SCHEDULER = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@functools.cache
def found_here():
    return stress(two_bugs, **OPTIONS).to_json()


def test_findings_do_not_depend_on_the_number_of_workers():
    progress = []
    report = stress(two_bugs, workers=2, progress=lambda *done: progress.append(done), **OPTIONS)
    assert report.to_json() == found_here()
    assert errors(report) == ["DeviceLost", "KeyError", "ValueError"]
    assert progress == sorted(progress)
    assert progress[-1] == (150, report.failed)
    assert all(failure.error.__traceback__ for failure in report.failures)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_find_the_same_and_need_no_pickling(threads):
    lock = threading.Lock()

    async def scenario():
        assert not lock.locked()

    with ThreadPoolExecutor(threads) as pool:
        assert stress(two_bugs, executor=pool, **OPTIONS).to_json() == found_here()
        stress(scenario, runs=5, executor=pool).check()
    with pytest.raises(InputError, match="takes no work"):
        stress(scenario, runs=5, executor=pool)
    with pytest.raises(InputError, match=r"cannot be sent.*lock"):
        stress(scenario, runs=5, workers=1)


def test_a_dask_cluster_finds_the_same():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": SCHEDULER}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:

        def take_the_workers_away(done, failed):
            if failed and cluster.workers:
                cluster.scale(0)
                cluster.sync(cluster._correct_state)

        with cluster_executor(
            cluster.scheduler_address, timeout=60, no_workers_timeout=1
        ) as executor:
            assert stress(two_bugs, executor=executor, **OPTIONS).to_json() == found_here()
            report = stress(two_bugs, runs=10**9, executor=executor, progress=take_the_workers_away)
            assert (report.stopped, bool(report.failures)) == ("broken executor", True)
        with (
            pytest.raises(InputError, match="has no worker"),
            cluster_executor(cluster.scheduler_address, timeout=1),
        ):
            pass


def test_a_cluster_that_cannot_be_used_says_why(monkeypatch):
    pytest.importorskip("distributed")
    with socket.socket() as reserved:  # ours, and nothing listens on it
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask"), cluster_executor(address, timeout=0.2):
            pass
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(gpasim.UsageError, match=r"gpasim\[dask\]"), cluster_executor(address):
            pass


@posix
def test_deaths_and_errors_that_cannot_be_pickled_lose_no_finding(tmp_path):
    class Awkward(Exception):
        def __init__(self, late, unit):
            super().__init__(f"{late} {unit}")
            self.lock = threading.Lock()

    async def scenario():
        late = await lateness()
        if late == 28:
            os._exit(7)
        if late and not (tmp_path / "killed").exists():  # as if by someone else, and only once
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if late == 30:
            raise Awkward(late, "us")

    async def harmless():
        assert await lateness() != 28

    runs = runs_under_stress(harmless, (), 0, 1000) + 3
    report = stress(scenario, runs=runs, workers=1)
    assert (report.runs, errors(report)) == (runs, ["Awkward", "WorkerDied"])
    died = report.failures[1]
    assert (died.count, died.departures) == (1, None)
    assert "exited with status 7" in died.story
    assert gpasim.run(lateness, replay=died.replay).value == 28


@posix
def test_a_run_that_no_signal_can_reach_is_killed_and_placed():
    async def scenario():
        ctypes.PyDLL(None).sleep(600)  # holds the interpreter's lock

    (failure,) = stress(scenario, runs=1, workers=1, stuck_after=0.2).failures
    assert isinstance(failure.error, gpasim.RunStuck)
    assert re.search(r"test_workers.py:\d+: ctypes.PyDLL\(None\).sleep", str(failure.error))


def test_the_search_goes_on_when_a_users_process_pool_breaks():
    async def scenario():
        late = await lateness()
        if late and multiprocessing.parent_process() is not None:
            os._exit(1)
        assert late < 20

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        report = stress(scenario, runs=30, executor=pool)
    assert report.to_json() == stress(scenario, runs=30).to_json()


LOADED = """
import asyncio, functools, threading
LOCK = threading.Lock()

@functools.cache
def limit():
    return 1

async def scenario():
    print("noise", flush=True)
    with LOCK:
        assert limit() == 2
"""


def test_a_file_loaded_under_a_made_up_name_reaches_workers(tmp_path, monkeypatch):
    (tmp_path / "frame.py").write_text(LOADED)
    spec = importlib.util.spec_from_file_location("made_up_name", tmp_path / "frame.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    spec.loader.exec_module(module)
    (failure,) = stress(module.scenario, runs=3, workers=1).failures
    assert (failure.cause, failure.count) == ("AssertionError at frame.py:12", 3)


SCRIPT = """
import json, os, signal, gpasim

async def scenario():
    gpu = gpasim.Gpu("RX 6800 XT")
    await gpu.graphics.submit(gpu.command_list().add(gpasim.Dispatch(duration=1e-4)))
    assert gpasim.now() < 1.2e-4

def ctrl_c(done, failed):
    if failed and not pressed:
        pressed.append(done)
        os.killpg(0, signal.SIGINT)

pressed = []
signal.signal(signal.SIGINT, signal.default_int_handler)
print(json.dumps(gpasim.stress(scenario, runs=10**9, workers=1, progress=ctrl_c).to_json()))
"""


@posix
def test_ctrl_c_in_a_script_with_no_main_guard_keeps_the_findings(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-W", "error", tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, start_new_session=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    report = json.loads(done.stdout)
    assert report["stopped"] == "interrupt"
    assert [failure["cause"] for failure in report["failures"]] == ["AssertionError at script.py:7"]


@pytest.mark.parametrize("name", ["stdout", "stderr"])
@pytest.mark.parametrize(
    ("codec", "printed", "failures"),
    [
        (("cp1252", "strict"), b"", ["UnicodeEncodeError"]),
        (("cp1252", "replace"), b"\xe9??", []),
        (("utf-8", "surrogateescape"), "é✓".encode() + b"\xff", []),
        (None, "é✓\\udcff".encode(), []),
    ],
)
def test_workers_encode_as_this_process_does(
    capfdbinary, monkeypatch, name, codec, printed, failures
):
    async def scenario():
        print("é✓\udcff", end="", file=getattr(sys, name))

    with monkeypatch.context() as patch:
        patch.setenv("PYTHONIOENCODING", "ascii")
        patch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), *codec) if codec else io.StringIO())
        here, there = stress(scenario, runs=1), stress(scenario, runs=1, workers=1)
    assert there.to_json() == here.to_json()
    assert errors(there) == failures
    assert capfdbinary.readouterr() == (b"", printed * 2)  # run 0 is made twice
