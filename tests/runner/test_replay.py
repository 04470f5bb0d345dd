import asyncio
import base64
import functools
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

import gpasim
from gpasim import Gpu, InputError, Limits, ReplayMismatch, faults, ms, us
from gpasim.runner.replay import Replay, Setup
from gpasim.runner.replay_fields import _checksum
from gpasim.runner.replay_text import decode
from gpasim.runner.run import attempt
from gpasim.runner.schedules import Scripted
from gpasim.runner.simulation import Simulation
from tests.helpers import CARD, work_list

EVERY_FAULT = [
    faults.Jitter(up_to=7 * us, chance=0.5),
    faults.QueueStall(3 * us, queue="compute"),
    faults.LateResults(by=1 * ms, at=2 * ms),
    faults.ClockChange("peak", chance=0.3),
    faults.GpuHang(None, chance=0.001),
    faults.DeviceLoss(at=5.0),
    faults.AllocationFailure(),
    faults.DriverFailure(),
]


async def crowd(tasks=5, frames=2):
    gpu, order = Gpu(CARD), []

    async def job(number):
        for _ in range(frames):
            await asyncio.sleep(10 * us)
            order.append(number)
        await gpu.queues[number % 2].submit(work_list(gpu, 10))

    # Names repeat on purpose.
    await asyncio.gather(*(asyncio.create_task(job(n), name=f"job {n % 3}") for n in range(tasks)))
    return order


async def race():
    gpu = Gpu(CARD)
    first = gpu.graphics.submit(work_list(gpu, 100))
    await gpu.compute.submit(work_list(gpu, 110))
    assert first.state.name == "COMPLETE"


@pytest.mark.parametrize("seed", [None, 0, 7, -7, 2**200])
@pytest.mark.parametrize("given_faults", [(), EVERY_FAULT])
def test_any_run_can_be_replayed_from_its_string_alone(seed, given_faults):
    run = gpasim.run(crowd, seed=seed, faults=given_faults, check=False)
    again = gpasim.run(crowd, replay=run.replay, check=False)
    assert (again.digest, again.value) == (run.digest, run.value)
    assert again.replay == run.replay
    assert re.fullmatch(r"g3-[A-Za-z0-9_-]+", run.replay)
    assert decode(run.replay).setup.faults == tuple(given_faults)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), tasks=st.integers(2, 40))
def test_a_script_of_departures_takes_exactly_the_recorded_decisions(seed, tasks):
    async def scenario():
        return await crowd(tasks)

    seeded = Simulation(seed=seed)
    run = attempt(scenario, seeded)
    scripted = Simulation(replay=Replay(Scripted.of(seeded.log), Setup()))
    assert attempt(scenario, scripted).digest == run.digest
    assert scripted.log == seeded.log
    assert gpasim.run(scenario, replay=scripted.replay()).digest == run.digest


def test_the_note_on_a_failure_replays_it():
    runs = (gpasim.run(race, seed=seed, check=False) for seed in range(100))
    failed = next(run for run in runs if run.error)
    assert f"replay={failed.replay!r}" in failed.error.__notes__[-1]
    with pytest.raises(AssertionError):
        gpasim.run(race, replay=failed.replay)


def test_a_shrunk_string_is_short_and_a_stored_one_keeps_working():
    (failure,) = gpasim.stress(race, runs=50).failures
    assert len(failure.replay) <= 24
    with pytest.raises(AssertionError):
        gpasim.run(race, replay="g1-AQGs7FsABgH4uhoprA")


def test_it_replays_in_another_process_with_another_hash_seed():
    run = gpasim.run(crowd, seed=3, faults=EVERY_FAULT, check=False)
    code = (
        "import sys, gpasim; from tests.runner.test_replay import crowd;"
        "print(gpasim.run(crowd, replay=sys.argv[1], check=False).digest)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, run.replay],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONHASHSEED": "12345"},
        text=True,
    )
    assert printed.strip() == run.digest


def test_it_carries_allowed_hazards_and_limits():
    async def careless():
        session = gpasim.open_context(Gpu(CARD)).create_session()
        session.enable("GPUTime")
        session.begin()
        session.delete()
        await asyncio.sleep(2)

    options = {"allow_hazards": ["deleted-while-active"], "limits": Limits(time=1)}
    run = gpasim.run(careless, check=False, **options)
    with pytest.raises(gpasim.Hang, match="past 1 s"):
        gpasim.run(careless, replay=run.replay)
    assert gpasim.run(careless, replay=run.replay, limits=Limits(time=3)).elapsed == 2


async def idle():
    await asyncio.sleep(1)


async def fails_at_once():
    raise KeyError("early")


async def later_race():
    await asyncio.sleep(1 * us)
    await race()


@pytest.mark.parametrize("other", [idle, crowd, later_race, fails_at_once])
def test_a_string_for_another_scenario_says_so(other):
    (failure,) = gpasim.stress(race, runs=50).failures
    with pytest.raises(ReplayMismatch, match="does not fit this scenario") as caught:
        gpasim.run(other, replay=failure.replay)
    assert other is not fails_at_once or isinstance(caught.value.__cause__, KeyError)


def test_a_string_still_fits_after_a_note_is_added_or_a_later_line_is_fixed():
    async def mended():
        gpasim.note("looking into it")
        gpu = Gpu(CARD)
        first = gpu.graphics.submit(work_list(gpu, 100))
        await gpu.compute.submit(work_list(gpu, 110))
        state = first.state.name
        await first
        return state

    (failure,) = gpasim.stress(race, runs=50).failures
    assert gpasim.run(mended, replay=failure.replay).value == "RUNNING"


def test_other_arguments_cannot_change_the_schedule():
    jitter = faults.Jitter(up_to=1 * us)
    replay = gpasim.run(crowd, seed=1, faults=[jitter]).replay
    assert gpasim.run(crowd, replay=replay, faults=[jitter]).replay == replay
    with pytest.raises(ReplayMismatch, match="recorded without DeviceLoss"):
        gpasim.run(crowd, replay=replay, faults=[faults.DeviceLoss()])
    with pytest.raises(InputError, match="seed or replay"):
        gpasim.run(crowd, replay=replay, seed=1)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "not a replay string"),
        ("42", "For a seed"),
        (42, "must be a string"),
        ("g1-", "damaged"),
        ("g1-AAAA", "damaged"),
        ("g1-é", "not a replay string"),
        ("g2-AAAA", "damaged"),
        ("g3-AAAA", "damaged"),
        ("g4-AAAA", "version 4"),
        pytest.param("g3-" + "A" * 100_000_000, "not a replay string", id="huge"),
    ],
)
def test_a_malformed_string_is_refused_before_anything_runs(text, problem):
    with pytest.raises(InputError, match=problem) as caught:
        gpasim.run(fails_at_once, replay=text, check=False)
    assert len(str(caught.value)) < 250


def test_every_truncation_is_noticed():
    replay = gpasim.run(crowd, seed=1, faults=EVERY_FAULT, check=False).replay
    for length in range(len(replay)):
        with pytest.raises(InputError):
            decode(replay[:length])


@pytest.mark.parametrize("version", ["g1-", "g3-"])
def test_garbage_with_a_right_checksum_is_refused_or_is_some_lawful_schedule(version):
    source, accepted = random.Random(0), 0
    for _ in range(2000):
        data = bytes([source.randrange(5), source.randrange(3)]) + source.randbytes(4)
        data = data[: source.randrange(1, 7)]
        try:
            replay = decode(
                version + base64.urlsafe_b64encode(data + _checksum(data)).decode().rstrip("=")
            )
        except InputError:
            continue
        accepted += 1
        assert attempt(idle, Simulation(replay=replay)).elapsed == 1
    assert 0 < accepted < 1000


def test_a_string_from_another_python_fits_or_says_that_the_versions_differ():
    async def scenario():
        await asyncio.wait_for(asyncio.sleep(1 * ms), 1.1 * ms)

    # Up to 3.11, wait_for starts a task of its own.
    recorded = {
        11: "g2-AAsBAbiOdQAIAvnxPSNCiaElKrAAGQ0A794",
        13: "g2-AA0BAcuLMgEIAsq1ESNCiaElKrAAGQ0Au4A",
    }
    for minor, text in recorded.items():
        error = gpasim.run(scenario, replay=text, check=False).error
        if (minor > 11) == (sys.version_info.minor > 11):
            assert type(error) is TimeoutError
        else:
            assert f"versions differ: it was recorded on 3.{minor}," in str(error)


def test_a_long_string_replays_and_stays_out_of_the_note():
    async def scenario():
        await crowd(300)
        raise KeyError

    run = gpasim.run(scenario, seed=1, check=False)
    assert len(run.replay) > 2000 > len(run.error.__notes__[-1])
    assert "with seed=1" in run.error.__notes__[-1]
    assert gpasim.run(scenario, replay=run.replay, check=False).digest == run.digest


def test_a_stored_string_of_version_2_keeps_working_when_its_task_is_renamed():
    async def scenario(name):
        async def sleep(micros):
            await asyncio.sleep(micros * us)
            order.append(micros)

        order = []
        await asyncio.gather(*(asyncio.create_task(sleep(n), name=name) for n in (10, 20)))
        assert order == [10, 20]

    for name in ("same", "renamed"):
        with pytest.raises(AssertionError):
            gpasim.run(
                functools.partial(scenario, name), replay="g2-AAsBAbiOdQABAbbzciNCiaElKrAAGQ0AVbQ"
            )
