"""What makes queues quick must change no answer."""

import asyncio
import contextvars
import enum
from heapq import heappop

import pytest

import gpasim
from gpasim import Copy, Dispatch, Draw, Gpu, InputError, Submission, UsageError, now, us
from gpasim.gpu.engine import Engine
from gpasim.kernel.scheduler import Scheduler
from gpasim.timeline.stateful import Job
from tests.helpers import CARD, simulated, work_list
from tests.tangles import run_tangle, without_places

TANGLES = range(150)


def outcomes():
    runs = map(run_tangle, TANGLES)
    return [(run.digest, run.replay, run.error and without_places(run.error)) for run in runs]


def test_tangled_scenarios_run_the_same_without_the_short_cuts(monkeypatch):
    taken, wake_at_once = [], Scheduler.wake_at_once
    monkeypatch.setattr(Scheduler, "wake_at_once", lambda *both: taken.append(wake_at_once(*both)))
    quick = outcomes()
    assert len(taken) > len(TANGLES)
    assert len({digest for digest, _, _ in quick}) == len(TANGLES)

    def always_wake_the_task(engine):
        engine._alarm = None
        virtual, _, run = heappop(engine._stops)
        engine._wake_in_turn(run, virtual)

    monkeypatch.setattr(Engine, "_arrive", always_wake_the_task)
    monkeypatch.setattr(Submission, "__await__", Job.__await__)
    assert outcomes() == quick


@simulated
async def test_lists_that_follow_each_other_do_not_wake_the_queues_task():
    gpu = Gpu(CARD)
    sent = [gpu.graphics.submit(work_list(gpu, 10)) for _ in range(5)]
    await sent[0]
    asleep_on = gpu.graphics._task._fut_waiter
    await sent[3]
    assert gpu.graphics._task._fut_waiter is asleep_on


def test_an_error_between_two_commands_ends_the_run_at_that_time():
    async def scenario():
        gpu = Gpu(CARD)
        commands = work_list(gpu, 10)
        commands._add_marker(lambda _: 1 / 0)
        await gpu.graphics.submit(commands.add(Dispatch(duration=10 * us)))

    run = gpasim.run(scenario, check=False)
    assert (type(run.error), run.elapsed) == (ZeroDivisionError, pytest.approx(10 * us))


def test_what_runs_for_the_gpu_neither_sees_nor_sets_the_callers_context_variables():
    variable, seen = contextvars.ContextVar("variable", default="unset"), []

    async def scenario():
        gpu = Gpu(CARD)
        commands = work_list(gpu, 10)
        commands._add_marker(lambda _: (seen.append(variable.get()), variable.set("the gpu's")))
        await gpu.graphics.submit(commands)

    variable.set("the caller's")
    gpasim.run(scenario)
    assert (seen, variable.get()) == (["unset"], "the caller's")


def test_each_submission_is_reported_at_its_own_line():
    def elsewhere(queue, fence):
        queue.submit(wait=fence, name="b")

    async def scenario():
        gpu = Gpu(CARD)
        fence = gpu.fence()
        gpu.graphics.submit(wait=fence, name="a")
        elsewhere(gpu.graphics, fence)
        gpu.graphics.submit(wait=fence, name="c")
        await gpu.graphics.submit(wait=fence, name="d")

    with pytest.raises(gpasim.Hang) as hang:
        gpasim.run(scenario)
    lines = {waiter.name: waiter.site.code for waiter in hang.value.waiters if waiter.site}
    assert all(f'name="{name}"' in lines[f"submission '{name}'"] for name in "abcd")
    assert hang.value.waiters[0].reason == "waits for submission 'd'"


@simulated
async def test_work_that_was_added_before_is_costed_and_checked_anew():
    fast, slow = Gpu(CARD), Gpu("RX 580")
    work, took = [Dispatch(groups=5000), Copy(2**20)], []
    for gpu in (fast, fast, slow, fast):
        start = now()
        await gpu.graphics.submit(gpu.command_list().add(work))
        took.append(round(now() - start, 9))
    assert took[0] == took[1] == took[3] < took[2]
    with pytest.raises(UsageError, match="holds a Dispatch, which a copy queue cannot"):
        fast.copy.submit(fast.command_list().add(work))
    with pytest.raises(UsageError, match="holds a Draw, which a compute queue cannot"):
        fast.compute.submit(fast.command_list().add(work, Draw(), work))
    with pytest.raises(InputError, match="Work is a Draw"):
        fast.command_list().add([*work, None])


def test_equal_names_that_print_differently_keep_their_own_labels():
    class Step(str, enum.Enum):  # noqa: UP042
        BLUR = "blur"

    async def label(name):
        gpu = Gpu(CARD)
        submission = gpu.graphics.submit(gpu.command_list().add(Dispatch(name=name)))
        await asyncio.wait_for(submission, 1)
        return submission._subject.stretches()[0].labels

    assert gpasim.run(lambda: label("blur")).value == ["blur"]
    assert gpasim.run(lambda: label(Step.BLUR)).value == ["Step.BLUR"]
