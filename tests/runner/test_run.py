import asyncio
import contextlib
import functools
import gc
import os
import signal
import subprocess
import sys
import traceback
import weakref
from pathlib import Path

import anyio
import pytest

import gpasim
from gpasim import Gpu, Hang, InputError, UsageError, now
from gpasim._faces import impl_of
from tests.helpers import CARD, simulated, work_list

ROOT = Path(__file__).parents[2]


async def fail_at(seconds):
    await asyncio.sleep(seconds)
    raise KeyError("broken")


def notes(error):
    return "\n".join(error.__notes__)


def test_a_run_has_its_value_and_time():
    run = gpasim.run(functools.partial(asyncio.sleep, 2, "done"))
    assert (run.name, run.value, run.elapsed, run.error, run.hazards) == (
        "sleep",
        "done",
        2,
        None,
        (),
    )


def test_a_failure_is_the_scenarios_own_exception_with_a_way_to_replay_it():
    with pytest.raises(KeyError) as caught:
        gpasim.run(lambda: fail_at(2), seed=7)
    assert "2 s of simulated time" in notes(caught.value)
    assert "replay" in notes(caught.value).lower()


def test_an_unchecked_failure_keeps_its_timeline():
    run = gpasim.run(lambda: fail_at(2), check=False)
    assert isinstance(run.error, KeyError)
    assert (run.timeline[-1].time, run.timeline[-1].what.name) == (2, "FAILED")


def test_a_background_exception_fails_the_run():
    async def scenario():
        asyncio.create_task(fail_at(1), name="uploader")
        await asyncio.sleep(5)

    with pytest.raises(KeyError) as caught:
        gpasim.run(scenario)
    assert "background task 'uploader' at 1 s" in notes(caught.value)


@simulated
async def test_a_background_exception_that_is_awaited_later_is_no_failure():
    task = asyncio.create_task(fail_at(1))
    await asyncio.sleep(5)
    with pytest.raises(KeyError):
        await task


def test_the_task_that_died_is_blamed_for_the_hang_it_caused():
    async def scenario():
        asyncio.create_task(fail_at(1))
        await asyncio.Event().wait()

    with pytest.raises(KeyError) as caught:
        gpasim.run(scenario)
    assert "The run then hung" in notes(caught.value)


def test_an_exception_in_a_callback_fails_the_run_at_once():
    async def scenario():
        asyncio.get_running_loop().call_later(1, lambda: 1 / 0)
        await asyncio.sleep(5)

    run = gpasim.run(scenario, check=False)
    assert (type(run.error), run.elapsed) == (ZeroDivisionError, 1)


def test_a_hang_points_its_traceback_at_the_scenario():
    async def scenario():
        await asyncio.Event().wait()

    with pytest.raises(Hang) as caught:
        gpasim.run(scenario)
    assert traceback.extract_tb(caught.tb)[-1].line == "await asyncio.Event().wait()"


def test_what_is_left_is_cancelled_and_may_clean_up_on_the_gpu():
    cleaned = []

    async def background(gpu):
        try:
            await asyncio.sleep(100)
        finally:
            await gpu.compute.submit(work_list(gpu, 10))
            cleaned.append(True)

    async def scenario():
        gpu = Gpu(CARD)
        asyncio.create_task(background(gpu))
        submission = gpu.graphics.submit(work_list(gpu, 5e6))
        await asyncio.sleep(1)
        return asyncio.get_running_loop(), submission

    run = gpasim.run(scenario)
    loop, submission = run.value
    assert (run.elapsed, cleaned, submission.state.name) == (1, [True], "ABORTED")
    assert not asyncio.all_tasks(loop)


def test_an_error_in_clean_up_fails_the_run():
    async def background():
        try:
            await asyncio.sleep(100)
        finally:
            raise KeyError

    async def scenario():
        asyncio.create_task(background())
        await asyncio.sleep(1)

    with pytest.raises(KeyError):
        gpasim.run(scenario)


def test_a_task_that_ignores_cancellation_is_reported():
    async def stubborn():
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    async def scenario():
        asyncio.create_task(stubborn())
        await asyncio.sleep(1)

    with pytest.raises(Hang, match="stubborn") as caught:
        gpasim.run(scenario)
    assert "did not end when cancelled" in notes(caught.value)


@pytest.mark.parametrize("sender", ["scenario", "callback"])
def test_ctrl_c_ends_the_run_cleanly(sender):
    cleaned = []

    async def background():
        try:
            await asyncio.sleep(100)
        finally:
            cleaned.append("background")

    async def scenario():
        asyncio.create_task(background())
        try:
            if sender == "callback":
                asyncio.get_running_loop().call_later(0.5, signal.raise_signal, signal.SIGINT)
            await asyncio.sleep(1)
            signal.raise_signal(signal.SIGINT)
        finally:
            cleaned.append("scenario")

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            gpasim.run(scenario)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert sorted(cleaned) == ["background", "scenario"]
    assert gpasim.run(lambda: asyncio.sleep(1)).elapsed == 1


def plain():
    return 1


async def generator():
    yield


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: plain, "plain is not async"),
        (lambda: generator, "yields"),
        (lambda: fail_at, "no arguments.*seconds"),
        (lambda: 5, "not 5"),
        (lambda: fail_at(1), "not a call of it"),
    ],
)
def test_what_is_no_scenario_gets_one_clear_message(make, message):
    with pytest.raises(InputError, match=message):
        gpasim.run(make())


def test_a_run_can_start_inside_a_real_loop_as_in_a_notebook():
    async def cell():
        outer, task = asyncio.get_running_loop(), asyncio.current_task()
        elapsed = gpasim.run(lambda: asyncio.sleep(3600)).elapsed
        await asyncio.sleep(0)
        assert asyncio.current_task() is task
        return elapsed, asyncio.get_running_loop() is outer

    assert asyncio.run(cell()) == (3600, True)


@simulated
async def test_runs_do_not_nest():
    with pytest.raises(UsageError, match="Await the scenario"):
        gpasim.run(lambda: asyncio.sleep(1))
    assert now() == 0


def test_a_finished_run_is_freed():
    async def scenario():
        gpu = Gpu(CARD)
        await gpasim.profile(gpu, gpasim.Dispatch(groups=8), ["GPUTime", "GPUBusy"])
        with gpasim.within(1):
            await asyncio.sleep(0.5)
        return weakref.ref(asyncio.get_running_loop())

    loop = gpasim.run(scenario).value
    gc.collect()
    assert loop() is None


def test_one_seed_gives_one_digest_whatever_the_hash_seed():
    code = (
        "import gpasim, runpy, sys\n"
        "for path in sys.argv[1:]:\n"
        "    scenario = runpy.run_path(path)['scenario']\n"
        "    print('digest', *(gpasim.run(scenario, seed=s).digest for s in (None, 1, 2)))"
    )
    paths = sorted(ROOT.glob("scenarios/*.py"))
    outputs = {
        subprocess.run(
            [sys.executable, "-c", code, *paths],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        for hash_seed in ("0", "1", "12345")
    }
    assert len(outputs) == 1
    digests = [line.split()[1:] for line in outputs.pop().splitlines() if line.startswith("digest")]
    assert len(digests) == len(paths) >= 5
    assert any(len(set(row)) == 3 for row in digests)


@pytest.mark.parametrize(
    "start",
    [
        lambda: asyncio.gather(fail_at(1), asyncio.sleep(2)),
        lambda: asyncio.get_running_loop().run_in_executor(None, {}.pop, "broken"),
    ],
)
def test_an_exception_behind_a_future_that_nothing_awaits_fails_the_run(start):
    async def scenario(fetch):
        future = start()
        await asyncio.sleep(5)
        if fetch:
            return future.exception()
        return None

    assert isinstance(gpasim.run(lambda: scenario(True)).value, KeyError)
    with pytest.raises(KeyError):
        gpasim.run(lambda: scenario(False))


@pytest.mark.parametrize("victim", ["queue", "background", "anyio group", "asyncio group"])
def test_ctrl_c_in_any_task_is_raised_once_and_not_logged(victim, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    async def background():
        interrupt()

    async def scenario():
        gpu = Gpu(CARD)
        commands = work_list(gpu, 10)
        if victim == "queue":
            impl_of(commands).add_marker(interrupt)
        elif victim == "anyio group":
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(background)
        elif victim == "asyncio group":
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(background())
        else:
            asyncio.create_task(background())
        await gpu.graphics.submit(commands)

    with pytest.raises(KeyboardInterrupt):
        gpasim.run(scenario)
    gc.collect()
    assert not caplog.records
