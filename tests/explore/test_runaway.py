"""The guard tells a task or thread that is stuck behind a render loop from a long wait."""

import asyncio
import functools
import itertools
import queue
import threading
import time
from types import SimpleNamespace

import anyio
import pytest

import gpasim
from gpasim import Draw, Gpu, Hang, Limits, ms
from gpasim.checks.runaway import RunawayGuard, runaway_steps
from gpasim.runner.run import attempt
from gpasim.runner.simulation import Simulation
from tests.helpers import CARD, work_list


def guarded(scenario, late_until=0):
    """Return a run under the guard that a search sets after a short plain run."""
    simulation = Simulation(seed=1, limits=Limits(steps=400_000))
    simulation.kernel.late_until = late_until * 10**9
    guard = RunawayGuard(simulation.kernel, runaway_steps(10))
    run = attempt(scenario, simulation)
    assert guard.has_struck == isinstance(run.error, Hang), run.error
    return run


def new_app():
    gpu = Gpu(CARD)
    return SimpleNamespace(
        gpu=gpu, fence=gpu.fence(), event=threading.Event(), loaded=False, running=True
    )


def finish(app):
    app.loaded = True
    app.fence.signal()
    app.event.set()


# Render loops


async def render(app):
    commands = work_list(app.gpu, 4000)
    while app.running:
        await app.gpu.graphics.submit(commands)
        await asyncio.sleep(12 * ms)


async def render_and_profile(app):
    for _ in itertools.count():
        await gpasim.profile(app.gpu, Draw(duration=4 * ms), "GPUTime")
        await asyncio.sleep(12 * ms)


async def render_at_1_khz(app):
    commands = work_list(app.gpu, 400)
    while True:
        await app.gpu.graphics.submit(commands)
        await asyncio.sleep(0.6 * ms)


async def render_in_child_tasks(app):
    async def draw():
        await app.gpu.graphics.submit(work_list(app.gpu, 4000))

    while app.running:
        await asyncio.gather(draw())
        await asyncio.sleep(12 * ms)


async def render_without_a_gpu(app):
    frames = 0
    while app.running:
        frames += 1
        await asyncio.sleep(16 * ms)


async def render_blocking(app):
    while app.running:
        time.sleep(12 * ms)
        await app.gpu.graphics.submit(work_list(app.gpu, 4000))


async def render_on_a_thread(app):
    def draw():
        while app.running:
            app.gpu.graphics.submit(work_list(app.gpu, 4000))
            time.sleep(16 * ms)

    await asyncio.to_thread(draw)


# Those that wait for the loading


async def waits(app):
    await app.fence  # here


async def polls(app):
    while not app.loaded:
        await asyncio.sleep(16 * ms)  # here


async def polls_a_fence(app):
    while True:
        if app.fence.value:
            break
        await anyio.sleep(16 * ms)  # here


async def polls_and_counts(app):
    tries = 0
    while not app.loaded:
        tries += 1
        await asyncio.sleep(16 * ms)  # here


async def polls_and_logs(app):
    while not app.loaded:
        str(app.loaded)
        await asyncio.sleep(0.1)  # here


async def polls_slowly(app):
    while not app.loaded:
        await asyncio.sleep(20)  # here


async def spins(app):
    while not app.loaded:
        await asyncio.sleep(0)  # here


async def retries(app):
    while not app.loaded:
        try:  # noqa: SIM105
            await app.fence.wait(timeout=0.1)  # here
        except TimeoutError:
            pass


async def thread_waits(app):
    await asyncio.to_thread(lambda: app.event.wait())  # here


async def thread_polls(app):
    def poll():
        while not app.loaded:
            time.sleep(0.1)  # here

    await asyncio.to_thread(poll)


WAITERS = [
    *(waits, polls, polls_a_fence, polls_and_counts, polls_and_logs, polls_slowly),
    *(spins, retries, thread_waits, thread_polls),
]


# Ways to put the two together


async def as_main(app, draw, wait):
    asyncio.create_task(draw(app), name="render")
    await wait(app)


async def in_gather(app, draw, wait):
    await asyncio.gather(asyncio.create_task(draw(app), name="render"), wait(app))


async def in_a_group(app, draw, wait):
    async with anyio.create_task_group() as group:
        group.start_soon(draw, app, name="render")
        group.start_soon(wait, app)


async def in_the_background(app, draw, wait):
    asyncio.create_task(wait(app))
    await draw(app)


def stuck(draw=render, wait=polls, shape=as_main):
    async def scenario():
        await shape(new_app(), draw, wait)

    return scenario


def check_blame(hang):
    assert (type(hang), hang.limit) == (Hang, "steps")
    assert hang.waiters[0].site.code.endswith("# here")
    headline, lead = str(hang).splitlines()[:2]
    assert hang.waiters[0].name in headline
    assert lead.startswith(f"Waiting longest: {hang.waiters[0].name} (")
    assert lead.count("or more") == 1


@pytest.mark.parametrize("wait", WAITERS)
def test_each_way_to_wait_for_ever_is_a_hang_that_leads_with_its_line(wait):
    check_blame(guarded(stuck(wait=wait)).error)


@pytest.mark.parametrize("wait", [waits, polls])
@pytest.mark.parametrize(
    "draw",
    [
        *(render_and_profile, render_at_1_khz, render_in_child_tasks),
        *(render_blocking, render_on_a_thread),
    ],
)
def test_behind_each_render_loop_it_takes_about_a_simulated_minute_or_less(draw, wait):
    run = guarded(stuck(draw, wait))
    check_blame(run.error)
    assert run.elapsed < (20 if draw is render_at_1_khz else 70)


@pytest.mark.parametrize("wait", [waits, polls])
@pytest.mark.parametrize("shape", [in_gather, in_a_group, in_the_background])
def test_wherever_the_task_sits(shape, wait):
    check_blame(guarded(stuck(wait=wait, shape=shape)).error)


def test_a_loop_that_draws_without_a_gpu_is_not_taken_for_the_poll():
    check_blame(guarded(stuck(render_without_a_gpu, shape=in_gather)).error)


def test_a_task_that_blocks_the_loop_is_blamed_and_not_those_that_it_starves():
    async def blocks(app):
        await asyncio.sleep(0.1)
        app.event.wait()  # here

    check_blame(guarded(stuck(render_on_a_thread, blocks)).error)


def test_a_thread_that_waits_for_a_lock_which_a_render_thread_holds():
    async def scenario():
        lock = threading.Lock()

        def draw():
            with lock:
                while True:
                    time.sleep(16 * ms)

        threading.Thread(target=draw).start()
        await asyncio.sleep(1)
        await asyncio.to_thread(lambda: lock.acquire())  # here

    check_blame(guarded(scenario).error)


def test_idle_workers_and_slow_chores_neither_hide_it_nor_get_the_blame():
    async def worker(jobs):
        while True:
            await jobs.get()

    async def chore():
        while True:
            await asyncio.sleep(30)

    def thread_worker(jobs):
        while True:
            jobs.get()

    async def scenario():
        asyncio.create_task(worker(asyncio.Queue()))
        asyncio.create_task(chore())
        threading.Thread(target=thread_worker, args=[queue.Queue()]).start()
        await stuck()()

    run = guarded(scenario)
    check_blame(run.error)
    assert run.elapsed < 100


def test_a_search_finds_a_poll_that_only_some_schedules_leave_unanswered():
    async def scenario():
        app = new_app()
        first, second = app.gpu.copy.submit(), app.gpu.compute.submit()
        await second
        app.loaded = first.done()
        await as_main(app, render, polls)

    (failure,) = gpasim.stress(scenario, runs=6).failures
    check_blame(failure.error)
    assert str(gpasim.run(scenario, replay=failure.replay, check=False).error) == str(failure.error)


def test_with_no_guard_a_limit_leads_with_the_poll_too():
    hang = gpasim.run(stuck(shape=in_gather), limits=Limits(time=10), check=False).error
    assert str(hang).splitlines()[1].startswith("Waiting longest: task 'polls' (")
    assert hang.waiters[0].reason.startswith("polls")
    healthy = gpasim.run(stuck(wait=render), limits=Limits(time=10), check=False).error
    assert "Waiting longest" not in str(healthy)


# Long waits that end


async def after_a_sleep(app):
    await asyncio.sleep(400)


async def after_several_sleeps(app):
    await asyncio.sleep(70)
    await asyncio.sleep(70)
    await asyncio.sleep(70)


async def after_many_short_sleeps(app):
    for _ in range(1000):
        await asyncio.sleep(0.1)


async def after_a_timeout(app):
    with anyio.move_on_after(200):
        await anyio.sleep_forever()


async def after_a_long_job(app):
    await app.gpu.compute.submit(work_list(app.gpu, 100e6))


async def after_a_backlog(app):
    await [app.gpu.compute.submit(work_list(app.gpu, 0.5e6)) for _ in range(200)][-1]


async def after_many_frames(app):
    for _ in range(1000):
        await app.gpu.compute.submit(work_list(app.gpu, 0.1e6))


async def after_a_thread(app):
    await asyncio.to_thread(time.sleep, 100)


@pytest.mark.parametrize("wait", [waits, polls])
@pytest.mark.parametrize(
    "load",
    [
        *(after_a_sleep, after_several_sleeps, after_many_short_sleeps, after_a_timeout),
        *(after_a_long_job, after_a_backlog, after_many_frames, after_a_thread),
    ],
)
def test_a_long_wait_that_will_end_is_no_hang(load, wait):
    async def loader(app):
        await load(app)
        finish(app)

    async def scenario():
        app = new_app()
        asyncio.create_task(loader(app))
        await as_main(app, render, wait)

    run = guarded(scenario)
    assert (run.error, run.elapsed >= 100) == (None, True)


async def polls_until_a_deadline(app):
    while not app.loaded and gpasim.now() < 100:
        await asyncio.sleep(16 * ms)


async def polls_under_a_timeout(app):
    with anyio.move_on_after(100):
        await polls(app)


async def thread_waits_with_a_timeout(app):
    await asyncio.to_thread(app.event.wait, 100)


@pytest.mark.parametrize(
    "wait", [polls_until_a_deadline, polls_under_a_timeout, thread_waits_with_a_timeout]
)
def test_one_that_gives_up_by_itself_is_no_hang(wait):
    assert guarded(stuck(wait=wait)).error is None


@pytest.mark.parametrize("wait", [waits, polls])
def test_nothing_counts_up_to_the_last_late_event(wait):
    run = functools.partial(guarded, stuck(wait=wait))
    assert run().elapsed < 70 < 160 <= run(late_until=100).elapsed < 180
