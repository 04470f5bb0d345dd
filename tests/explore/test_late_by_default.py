"""What a search makes late when it is given nothing, and the lazy GPU."""

import asyncio
import functools
import time

import pytest

import gpasim
from gpasim import Draw, Gpu, HazardError, InputError, UsageError, faults, ms, now, stress, us
from tests.helpers import CARD, new_session, sampled_list, work_list


async def frames(pause):
    gpu = Gpu(CARD)
    scene = gpu.command_list(name="scene")
    for _ in range(3):
        scene.reset()
        gpu.graphics.submit(scene.add(Draw(duration=9 * ms)))
        await asyncio.sleep(pause)


@pytest.mark.parametrize(("pause", "late"), [(16 * ms, "7.1 ms"), (1.5, "1.5 s")])
def test_a_sleep_in_place_of_a_fence_is_found_in_the_second_run(pause, late):
    (failure,) = stress(functools.partial(frames, pause), runs=2).failures
    assert type(failure.error) is UsageError
    assert f"submission 'scene' reaches it {late} late" in failure.story
    with pytest.raises(UsageError, match="still in flight"):
        gpasim.run(functools.partial(frames, pause), replay=failure.replay)


def test_each_thing_is_late_within_its_bounds_and_work_stays_exact():
    seen = []

    async def scenario():
        gpu = Gpu(CARD, latency_spread=0)
        await asyncio.sleep(1 * ms)
        woke, session = now(), new_session(gpu)
        sent = gpu.graphics.submit(sampled_list(session, 0))
        session.end()
        assert (await session.wait_results())["GPUTime"] == 100_000
        _, start, end = (step.time for step in sent.history)
        seen.append((woke - 1 * ms, start - woke, session.passes[0].history[2].time - end))

    stress(scenario, runs=200).check()
    assert [round(min(column), 9) for column in zip(*seen, strict=True)] == [0, 0, 0]
    assert [round(max(column), 9) for column in zip(*seen, strict=True)] == [0.05, 2, 2]


def test_a_single_run_is_not_late_even_with_a_seed():
    for seed in (None, *range(20)):
        assert gpasim.run(functools.partial(frames, 10 * ms), seed=seed).elapsed == 0.03


def test_it_can_be_turned_off_or_replaced_and_the_report_says_when_it_is_off():
    scenario = functools.partial(frames, 16 * ms)
    off = stress(scenario, runs=50, timing=False)
    assert off.verdict == "passed"
    assert "Nothing was late, because timing is turned off." in str(off)
    replaced = stress(scenario, runs=50, faults=faults.timing(up_to=5 * ms))
    assert (replaced.verdict, "Nothing was late" in str(replaced)) == ("passed", False)
    with pytest.raises(InputError, match="timing is True or False"):
        stress(scenario, runs=1, timing=5 * ms)


def test_an_injected_timing_replaces_it_too():
    async def scenario():
        faults.inject(faults.timing(up_to=5 * ms))
        await frames(16 * ms)

    stress(scenario, runs=50).check()


def log_line(sent):
    gpasim.note(f"it is {sent.state}")


def empty_callback(sent):
    sent.add_done_callback(lambda _: None)


@pytest.mark.parametrize(("before", "after"), [(empty_callback, id), (id, log_line)])
def test_a_race_that_a_look_hides_on_the_plain_schedule_is_found_by_the_lazy_gpu(before, after):
    async def scenario():
        gpu = Gpu(CARD)
        data = gpu.buffer(size=64)
        sent = gpu.graphics.submit(gpu.command_list().add(Draw(duration=1 * ms), writes=data))
        before(sent)
        await asyncio.sleep(0.5)
        after(sent)
        data.read()

    gpasim.run(scenario)
    (failure,) = stress(scenario, runs=2).failures
    assert isinstance(failure.error, HazardError)
    assert failure.error.hazards[0].name == "data-race"


def start_in_the_lazy_run(wait):
    """Return when the work started in the second run of a search. The host waits from 1 s."""
    starts = []

    async def scenario():
        gpu = Gpu(CARD)
        session, fence = new_session(gpu), gpu.fence()
        sent = gpu.compute.submit(sampled_list(session, 0), signal=fence)
        session.end()
        await asyncio.sleep(1)
        await wait(gpu, sent, fence, session)
        await sent
        starts.append(sent.history[1].time)

    stress(scenario, runs=2).check()
    return starts[-1]


async def polling(is_done):
    while not is_done():
        await asyncio.sleep(1 * ms)


async def through_a_present(gpu, sent):
    chain = gpu.swapchain()
    await chain.present(await chain.acquire(), wait=sent)


@pytest.mark.parametrize(
    ("wait", "start"),
    [
        (lambda gpu, sent, fence, session: sent, 1),
        (lambda gpu, sent, fence, session: fence, 1),
        (lambda gpu, sent, fence, session: gpu.compute, 1),
        (lambda gpu, sent, fence, session: session.wait_results(), 1),
        (lambda gpu, sent, fence, session: gpu.graphics.submit(wait=fence), 1),
        (lambda gpu, sent, fence, session: through_a_present(gpu, sent), 1),
        (lambda gpu, sent, fence, session: polling(sent.done), 1.016),
        (lambda gpu, sent, fence, session: polling(lambda: fence.value), 1.016),
        (lambda gpu, sent, fence, session: polling(session.is_complete), 1.016),
        (lambda gpu, sent, fence, session: asyncio.sleep(5), 2),
        (lambda gpu, sent, fence, session: asyncio.gather(gpu.copy.submit(), asyncio.sleep(5)), 2),
    ],
)
def test_the_lazy_gpu_starts_when_the_host_waits_or_keeps_polling_or_after_2_s(wait, start):
    assert start_in_the_lazy_run(wait) == pytest.approx(start)


def test_after_all_queues_each_is_lazy_alone_and_then_prompt_alone():
    prompt = []

    async def scenario():
        gpu = Gpu(CARD)
        sent = [queue.submit() for queue in gpu.queues]
        await asyncio.sleep(1 * ms)
        prompt.append("".join("x" if each.done() else "-" for each in sent))

    stress(scenario, runs=8).check()
    assert list(dict.fromkeys(prompt)) == ["xxx", "---", "-xx", "x-x", "xx-", "x--", "-x-", "--x"]


def test_each_thread_is_slow_in_one_of_the_first_runs():
    async def scenario():
        ready = []
        job = asyncio.ensure_future(asyncio.to_thread(lambda: ready.append(time.sleep(1 * ms))))
        await asyncio.sleep(90 * ms)
        assert ready
        await job

    assert stress(scenario, runs=3).failed


def test_a_quick_poll_neither_passes_a_limit_nor_wakes_millions_of_times():
    wake_ups = []

    async def scenario():
        gpu = Gpu(CARD)
        for _ in range(3):
            sent, count = gpu.graphics.submit(work_list(gpu, 10)), 0
            while not sent.done():
                count += 1
                await asyncio.sleep(1 * us)
            wake_ups.append(count)

    stress(scenario, runs=60).check()
    assert 2000 < max(wake_ups) < 5000


def test_a_run_that_is_late_for_minutes_is_not_taken_for_a_hang():
    ends = []

    async def scenario():
        async def upload():
            for _ in range(400):
                await gpu.copy.submit()
            loaded.set()

        async def render():
            while True:
                await asyncio.sleep(4 * ms)

        gpu, loaded = Gpu(CARD), asyncio.Event()
        asyncio.create_task(upload())
        asyncio.create_task(render())
        await loaded.wait()
        ends.append(now())

    stress(scenario, runs=3).check()
    assert max(ends) > 60
