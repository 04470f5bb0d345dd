"""Threads that use the system: its pipes, sockets, semaphores, imports, clock and older threads."""

import asyncio
import importlib
import multiprocessing
import os
import queue
import select
import selectors
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing.pool import ThreadPool

import pytest

import gpasim
from gpasim import Hang, RunStuck, ms, now
from tests.helpers import simulated

MUCH = bytes(range(256)) * 2000


@pytest.fixture
def pipe():
    """Make pipes, inside or before a run, that are closed after the test."""
    made = []
    yield lambda: made.append(os.pipe()) or made[-1]
    for ends in made:
        os.close(ends[1])
        os.close(ends[0])


def by_selector(end):
    with selectors.DefaultSelector() as selector:
        selector.register(end, selectors.EVENT_READ)
        return selector.select()


@pytest.mark.parametrize(
    "wait", [lambda end: os.read(end, 1), lambda end: select.select([end], [], [])[0], by_selector]
)
def test_a_wait_for_a_pipe_ends_when_a_callback_writes_by_any_means(wait, pipe):
    async def scenario():
        reading, writing = pipe()
        with os.fdopen(writing, "wb", buffering=0, closefd=False) as file:
            asyncio.get_running_loop().call_later(5 * ms, file.write, b"x")
            assert await asyncio.to_thread(wait, reading)
        return now()

    assert gpasim.run(scenario).value == 5 * ms
    gpasim.stress(scenario, runs=10).check()


def test_more_than_fits_goes_through_pipes_sockets_and_connections(pipe):
    def read_all(read):
        data = b""
        while len(data) < len(MUCH):
            data += read(1 << 20)
        return data

    async def both(receive, send):
        received, _ = await asyncio.gather(asyncio.to_thread(receive), asyncio.to_thread(send))
        assert received == MUCH

    async def scenario():
        reading, writing = pipe()
        await both(lambda: read_all(lambda n: os.read(reading, n)), lambda: os.write(writing, MUCH))
        one, other = socket.socketpair()
        with one, other:
            await both(lambda: read_all(one.recv), lambda: other.sendall(MUCH))
        one, other = multiprocessing.Pipe()
        with one, other:
            await both(one.recv, lambda: other.send(MUCH))

    gpasim.stress(scenario, runs=3).check()


@simulated
async def test_timeouts_take_simulated_time():
    (one, other), (near, far) = socket.socketpair(), multiprocessing.Pipe()
    with one, other, near, far:
        one.settimeout(100)
        with pytest.raises(TimeoutError):
            await asyncio.to_thread(one.recv, 1)
        assert await asyncio.to_thread(select.select, [one], [], [], 100) == ([], [], [])
        assert not await asyncio.to_thread(near.poll, 100)
        assert not await asyncio.to_thread(multiprocessing.Event().wait, 100)
    assert now() == 400


def test_a_pipe_that_nothing_writes_to_is_a_hang_with_its_line(pipe):
    async def scenario():
        reading, _ = pipe()
        await asyncio.to_thread(lambda: os.read(reading, 1))

    with pytest.raises(Hang, match=r"(?s)waits to read from a pipe.*os\.read\(reading, 1\)"):
        gpasim.run(scenario)


@simulated
async def test_a_pipe_that_a_child_process_has_is_really_waited_for(pipe):
    reading, writing = pipe()
    job = asyncio.ensure_future(asyncio.to_thread(os.read, reading, 2))
    await asyncio.sleep(1 * ms)
    with subprocess.Popen([sys.executable, "-c", "print(end='hi')"], stdout=writing):
        assert await asyncio.wait_for(job, 1 * ms) == b"hi"


def test_a_thread_pool_of_multiprocessing():
    async def scenario():
        with ThreadPool(2) as pool:
            pool.map(time.sleep, [1, 1, 1, 1], chunksize=1)
        return now()

    assert gpasim.run(scenario).value == 2
    gpasim.stress(scenario, runs=20).check()


@pytest.mark.parametrize("kind", [threading.Lock, threading.RLock])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_thread_that_blocks_out_of_sight_is_reported_and_leaves_the_process_fit(kind, pipe):
    (reading, writing), lock, stuck = pipe(), kind(), []

    def job(blocks):
        with lock:
            if blocks:
                stuck.append(threading.current_thread())
                os.read(reading, 1)

    async def scenario(blocks=True):
        threading.Thread(target=time.sleep, args=[9]).start()
        await asyncio.to_thread(job, blocks)

    try:
        (failure,) = gpasim.stress(scenario, runs=2, stuck_after=0.1).failures
        assert isinstance(failure.error, RunStuck)
        assert "thread 'asyncio_0' is blocked in the system at" in str(failure.error)
        assert "os.read(reading, 1)" in str(failure.error)
        gpasim.stress(lambda: scenario(blocks=False), runs=10).check()
    finally:
        os.write(writing, b"x" * len(stuck))
        for thread in stuck:
            thread.join()


@pytest.mark.parametrize(
    "waits",
    [
        "time.sleep(0.01)",
        "threading.Event().wait(0.01)",
        "(timer := threading.Timer(1, int)).start()\nwhile timer.is_alive(): time.sleep(0.1)",
    ],
)
@pytest.mark.parametrize("seed", [None, 1, 2])
def test_two_jobs_import_a_module_that_waits_while_it_loads(waits, seed, tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text(f"import threading, time\n{waits}\nLOADED = True")
    monkeypatch.syspath_prepend(tmp_path)

    def job():
        return importlib.import_module("slow_to_load").LOADED

    async def scenario():
        return await asyncio.gather(asyncio.to_thread(job), asyncio.to_thread(job))

    try:
        first, second = (gpasim.run(scenario, seed=seed) for _ in range(2))
    finally:
        sys.modules.pop("slow_to_load", None)
    assert first.value == [True, True]
    assert first.digest == second.digest or waits != "time.sleep(0.01)"


@simulated
async def test_datetime_reads_the_simulated_clock():
    start = datetime.now()
    await asyncio.sleep(90)
    assert datetime.now() - start == timedelta(seconds=90)
    assert datetime.now(tz=UTC) == datetime(2024, 1, 1, 0, 1, 30, tzinfo=UTC)


@simulated
async def test_a_process_pool_runs_no_more_jobs_at_once_than_it_has_workers():
    loop = asyncio.get_running_loop()
    with ProcessPoolExecutor(2) as pool:
        await asyncio.gather(*(loop.run_in_executor(pool, time.sleep, 1) for _ in range(4)))
    assert now() == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whether a thread is at work")
def test_an_older_thread_answers_what_a_job_gives_it_before_any_timeout():
    asked, answers = queue.Queue(), queue.Queue()

    def serve():
        for count in iter(asked.get, None):
            answers.put(sum(range(count)))

    def ask():
        asked.put(100_000)
        return answers.get(timeout=5)

    (older := threading.Thread(target=serve, daemon=True)).start()
    while not asked.not_empty._waiters:
        time.sleep(0.001)
    try:
        run = gpasim.run(lambda: asyncio.to_thread(ask))
    finally:
        asked.put(None)
        older.join()
    assert (run.value, run.elapsed) == (sum(range(100_000)), 0)
