"""What the chart says of waits on the host, and that watching them changes no run."""

import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import gpasim
from gpasim import Gpu, faults, us
from gpasim._faces import impl_of
from gpasim.report.layout import chart_of
from gpasim.report.payload import payload_of
from gpasim.runner.run import attempt
from gpasim.runner.simulation import Simulation
from tests.helpers import CARD, work_list
from tests.report import runs

BUGS = sorted((runs.SCENARIOS / "bugs").glob("*.py"))


def ending(span):
    return {label: text for label, text in span.facts if label != "line"}


def waits(run, name):
    """Return a task's waits that took time, each with its times and how it ended."""
    return [
        (span.name, span.start / 1000, span.end / 1000, ending(span))
        for span in chart_of(run).spans()
        if span.kind == "host wait" and span.subject.name == name and span.end > span.start
    ]


def pair(make, wait, release, *, held=False):
    """Return a run in which "a" waits on a thing from 0 until "b" releases it at 30 us."""

    async def scenario():
        thing = make()

        async def releaser():
            if held:
                await wait(thing)
            await asyncio.sleep(30 * us)
            release(thing)

        async def waiter():
            for _ in range(3):
                await asyncio.sleep(0)
            await wait(thing)

        tasks = asyncio.create_task(releaser(), name="b"), asyncio.create_task(waiter(), name="a")
        await asyncio.gather(*tasks)

    return gpasim.run(scenario)


@pytest.mark.parametrize("library", [asyncio, anyio])
@pytest.mark.parametrize(
    ("kind", "wait", "release", "text"),
    [
        ("Event", "wait", "set", "waits for an event"),
        ("Lock", "acquire", "release", "waits for a lock held by task 'b'"),
        ("Semaphore", "acquire", "release", "waits for a semaphore"),
    ],
)
def test_a_wait_for_a_primitive_names_who_ended_it(library, kind, wait, release, text):
    run = pair(
        lambda: getattr(library, kind)(*[1] * (kind == "Semaphore")),
        lambda thing: getattr(thing, wait)(),
        lambda thing: getattr(thing, release)(),
        held=wait == "acquire",
    )
    assert waits(run, "a") == [(text, 0, 30, {"woken by": "task 'b'"})]
    assert waits(run, "b") == [("sleeps", 0, 30, {})]


def test_a_wait_for_tasks_is_ended_by_the_last_of_them():
    async def scenario():
        def start():
            delays = {"slow": 20, "quick": 10}.items()
            return [asyncio.create_task(asyncio.sleep(t * us), name=name) for name, t in delays]

        await asyncio.gather(*start())
        await asyncio.wait(start(), return_when=asyncio.FIRST_COMPLETED)
        await start()[0]

    both = "waits for task 'slow' and task 'quick'"
    assert waits(gpasim.run(scenario), "scenario") == [
        (both, 0, 20, {"woken by": "task 'slow'"}),
        (both, 20, 30, {"woken by": "task 'quick'"}),
        ("waits for task 'slow'", 30, 50, {"woken by": "task 'slow'"}),
    ]


def test_waits_for_the_gpu_tell_a_signal_a_timeout_and_a_cancellation_apart():
    async def scenario():
        gpu = Gpu(CARD)
        fence = gpu.fence(name="done")
        gpu.graphics.submit(work_list(gpu, 10), signal=fence.at(2), name="draw")
        await fence.at(2)
        with pytest.raises(gpasim.GpaTimeout):
            await fence.wait(3, timeout=5 * us)
        with anyio.move_on_after(5 * us):
            await asyncio.Event().wait()

    run = gpasim.run(scenario)
    assert waits(run, "scenario") == [
        ("waits for fence 'done' at 2", 0, 10, {"woken by": "queue 'graphics'"}),
        ("waits for fence 'done' at 3", 10, 15, {"ended": "timed out"}),
        ("waits for an event", 15, 20, {"ended": "cancelled"}),
    ]
    (wake,) = [arrow for arrow in chart_of(run).arrows if arrow.kind == "wake"]
    assert (wake.source.name, wake.time) == ("draw", 10_000)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
def test_an_eager_tasks_first_wait_is_seen():
    async def scenario():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        await asyncio.create_task(asyncio.sleep(10 * us), name="eager")

    assert [wait[:3] for wait in waits(gpasim.run(scenario), "eager")] == [("sleeps", 0, 10)]


def test_threads_and_the_tasks_that_wait_for_them_say_for_what():
    async def scenario():
        ready = threading.Event()

        def decode():
            ready.wait()
            time.sleep(10 * us)

        job = asyncio.create_task(asyncio.to_thread(decode), name="loader")
        await asyncio.sleep(5 * us)
        time.sleep(5 * us)
        ready.set()
        await job

    run = gpasim.run(scenario)
    assert waits(run, "scenario")[1] == ("blocks the loop while it sleeps", 5, 10, {})
    assert waits(run, "asyncio_0") == [
        ("waits for event 'ready'", 0, 10, {"woken by": "task 'scenario'"}),
        ("sleeps", 10, 20, {}),
    ]
    worker = "thread 'asyncio_0'"
    assert waits(run, "loader") == [
        (f"waits for job 'decode' on {worker}", 0, 20, {"woken by": worker})
    ]


async def in_a_thread(body):
    threading.Thread(target=body).start()
    await asyncio.sleep(1)


async def in_a_pool(body):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(body).result()


@pytest.mark.parametrize(
    "start", [asyncio.to_thread, anyio.to_thread.run_sync, in_a_thread, in_a_pool]
)
def test_an_exception_from_a_thread_is_marked_on_that_thread(start):
    def body():
        raise KeyError(threading.current_thread().name)

    run = gpasim.run(lambda: start(body), check=False)
    (failure,) = chart_of(run).alarms
    assert (failure.subject.kind, failure.subject.name) == ("thread", run.error.args[0])


def test_a_hang_is_told_even_if_nothing_watched():
    picture = chart_of(attempt(runs.deadlock, Simulation()))
    stuck, held, _ = [span for span in picture.spans() if span.endless]
    assert (stuck.subject.name, stuck.start) == ("deadlock", 50_000)
    assert picture.alarms[0].links == [("stuck", stuck), ("stuck", held)]


def test_a_long_run_says_where_watching_stopped_and_still_knows_who_raised():
    async def scenario():
        for _ in range(600):
            await asyncio.sleep(1 * us)
        await runs.second_worker_raises()

    run = gpasim.run(scenario, check=False)
    assert payload_of(run)["watchedUntil"] == waits(run, "scenario")[-1][2] * 1000 == 499_000
    assert chart_of(run).alarms[0].subject.name == "decoder"


def test_a_failure_is_put_on_no_task_if_it_is_not_known_whose_it_is():
    (failure,) = chart_of(attempt(runs.second_worker_raises, Simulation())).alarms
    assert (failure.subject.kind, "raised by" in dict(failure.facts)) == ("run", False)
    assert 'raise ValueError("no frame")' in failure.site


def test_a_search_watches_nothing(monkeypatch):
    monkeypatch.delattr(type(impl_of(gpasim.run(runs.nothing).timeline)), "watch")
    assert gpasim.stress(runs.handover, runs=5).runs == 5


@pytest.mark.parametrize("file", [*BUGS, None], ids=lambda file: file.stem if file else "threads")
def test_a_watched_run_is_the_same_run(file):
    scenario = runs.scenario_in(file) if file else runs.thread_deadlock
    for seed in range(3):
        options = {
            "seed": seed,
            "faults": faults.Jitter(20 * us),
            "limits": gpasim.Limits(time=0.1),
        }
        plain, watched = Simulation(**options), Simulation(**options)
        watched.timeline.watch()
        one, other = attempt(scenario, plain), attempt(scenario, watched)
        assert (one.digest, str(one.error)) == (other.digest, str(other.error))
