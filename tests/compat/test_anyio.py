"""anyio's workers in a run and those of the process stay apart, whichever version it is."""

import asyncio
import threading
import time
from importlib.metadata import version

import anyio
import anyio.to_thread
import pytest
from anyio._backends import _asyncio as backend
from anyio.to_thread import run_sync

import gpasim
from gpasim import Hang, ms
from gpasim.compat import anyio_
from gpasim.compat.versions import UnsupportedVersion


def worker_after_a_sleep():
    time.sleep(1 * ms)
    return threading.current_thread()


async def jobs():
    both = []
    async with anyio.create_task_group() as tasks:
        for _ in range(2):
            tasks.start_soon(run_sync, lambda: both.append(worker_after_a_sleep()))
    again = await anyio.to_thread.run_sync(worker_after_a_sleep)
    assert again in both
    assert gpasim.now() == pytest.approx(2 * ms)
    return both


def real_worker():
    return anyio.run(run_sync, worker_after_a_sleep)


def test_real_jobs_before_between_and_after_runs_share_no_worker_with_them():
    real, simulated, digests = [real_worker()], [], set()
    for _ in range(3):
        run = gpasim.run(jobs, seed=1)
        simulated += run.value
        digests.add(run.digest)
        real.append(real_worker())
    assert (len(set(simulated)), len(digests)) == (6, 1)
    assert not set(real) & set(simulated)
    assert not any(worker.is_alive() for worker in simulated)


def test_a_real_job_beside_a_run_gets_a_real_worker_while_those_of_the_run_are_idle():
    real, go = [], threading.Event()
    beside = threading.Thread(target=lambda: go.wait() and real.append(real_worker()), daemon=True)
    beside.start()

    async def scenario():
        workers = await jobs()
        go.set()
        beside.join()
        return [*workers, await run_sync(worker_after_a_sleep)]

    simulated = gpasim.run(scenario).value
    assert real[0] not in simulated
    assert len(set(simulated)) == 2


def test_an_idle_worker_does_not_put_off_a_hang():
    async def scenario():
        await run_sync(time.sleep, 1 * ms)
        await asyncio.Event().wait()

    run = gpasim.run(scenario, check=False)
    assert (type(run.error), run.elapsed) == (Hang, 1 * ms)
    assert "AnyIO worker" not in str(run.error)


@pytest.mark.parametrize("abandon", [False, True])
def test_a_cycle_through_the_second_job_of_a_worker_is_found(abandon):
    async def scenario():
        await run_sync(int)
        with (lock := threading.Lock()):
            await run_sync(lambda: lock.acquire(), abandon_on_cancel=abandon)

    hang = gpasim.run(scenario, check=False).error
    assert len(hang.cycle) == 2
    assert "waits for a job on thread 'AnyIO worker thread'" in str(hang)


def test_a_task_that_has_abandoned_its_job_does_not_wait_for_it():
    async def scenario():
        with anyio.move_on_after(1):
            await run_sync(lambda: threading.Event().wait(), abandon_on_cancel=True)
        await asyncio.Event().wait()

    assert "waits for a job" not in str(gpasim.run(scenario, check=False).error)


def test_a_pool_that_is_not_known_is_refused_at_its_first_use(monkeypatch):
    async def other(cls, func, args, **options):
        raise AssertionError

    async def swallows():
        with pytest.raises(UnsupportedVersion):
            await run_sync(int)

    monkeypatch.setattr(backend.backend_class, "run_sync_in_worker_thread", classmethod(other))
    gpasim.run(lambda: anyio.sleep(1))
    with pytest.raises(UnsupportedVersion, match=rf"anyio {version('anyio')}: .*\._threadpool"):
        gpasim.run(swallows)


def test_a_run_says_which_name_of_a_cancel_scope_is_gone(monkeypatch):
    monkeypatch.delattr(backend.CancelScope, "_deliver_cancellation")
    anyio_._check.cache_clear()
    with pytest.raises(UnsupportedVersion, match=r"CancelScope\._deliver_cancellation"):
        gpasim.run(lambda: anyio.sleep(1))
