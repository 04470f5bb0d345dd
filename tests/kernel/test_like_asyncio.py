"""The loop's methods beside those of asyncio's own loop. Each program runs on both."""

import asyncio
import contextvars
import gc
import inspect
import sys
import weakref
from asyncio import as_completed

import aiolimiter
import numpy as np
import pytest

import gpasim
from gpasim import SimLoop, ms, now
from tests.helpers import simulated

PROGRAMS = []


def on_both(program):
    PROGRAMS.append(program)
    return program


def outcome(call, *args, **kwargs):
    try:
        return call(*args, **kwargs)
    except Exception as error:
        return type(error)


@on_both
async def keywords(loop):
    ran = []
    loop.call_soon(callback=lambda: ran.append("soon"))
    loop.call_soon_threadsafe(callback=lambda: ran.append("safe"))
    loop.call_later(delay=1 * ms, callback=lambda: ran.append("later"))
    loop.call_at(when=loop.time() + 2 * ms, callback=lambda: ran.append("at"))
    await loop.create_task(coro=asyncio.sleep(5 * ms), name=7)
    return ran


@on_both
async def overdue_timers(loop):
    ran, start = [], loop.time()
    for ago in (1, 3, 2):
        loop.call_at(start - ago * ms, ran.append, ago)
    loop.call_later(0, ran.append, 0)
    loop.call_later(-1, ran.append, 1000)
    loop.call_at(start - 4 * ms, ran.append, 4).cancel()
    loop.call_soon(ran.append, "soon")
    await asyncio.sleep(1 * ms)
    return ran


@on_both
async def handles(loop):
    when = loop.time() + 1 / 3
    made = [loop.call_soon(int), loop.call_later(9, int), loop.call_at(when, int)]
    seen = [(isinstance(h, asyncio.Handle), isinstance(h, asyncio.TimerHandle)) for h in made]
    seen += [made[2].when() == when, made[2] < made[1], made[1] >= made[2], made[1] == made[2]]
    seen += [len(set(made)), loop.call_at(-2.5, int).when(), "Handle" in repr(made[1])]
    for handle in made:
        seen += [handle.cancelled(), handle.cancel(), handle.cancel(), handle.cancelled()]
    return [*seen, "cancelled" in repr(made[0]), weakref.ref(made[0])() is made[0]]


@on_both
async def contexts(loop):
    variable, seen = contextvars.ContextVar("variable", default="unset"), []
    variable.set("set")
    for context in (None, contextvars.Context()):
        loop.call_soon(lambda: seen.append(variable.get()), context=context)
        loop.call_later(1 * ms, lambda: seen.append(variable.get()), context=context)
        await asyncio.sleep(2 * ms)
    return seen


@on_both
async def bad_arguments(loop):
    return [
        outcome(loop.call_later, None, int),
        outcome(loop.call_later, "1", int),
        outcome(loop.call_at, None, int),
        outcome(loop.call_soon),
        outcome(loop.create_task, 5),
        outcome(loop.set_task_factory, 5),
        outcome(loop.set_exception_handler, 5),
        outcome(loop.run_forever),
        outcome(loop.run_until_complete, loop.create_future()),
        outcome(loop.close),
    ]


@on_both
async def settings(loop):
    before = loop.slow_callback_duration, loop.get_task_factory(), loop.get_exception_handler()
    loop.slow_callback_duration = 2
    loop.set_debug(True)
    await asyncio.sleep(1 * ms)
    return before, loop.slow_callback_duration, loop.get_debug(), "running=True" in repr(loop)


@on_both
async def exception_handlers(loop):
    seen = []
    loop.set_exception_handler(lambda by, context: seen.append((by is loop, sorted(context))))
    loop.call_soon(lambda: 1 / 0)
    await asyncio.sleep(1 * ms)
    loop.call_exception_handler({"message": "mine"})
    return seen


@on_both
async def task_factories(loop):
    given = []

    def factory(loop, coroutine, **options):
        given.append(options.get("context") is not None)
        return asyncio.Task(coroutine, loop=loop, **options)

    loop.set_task_factory(factory)
    first = asyncio.create_task(asyncio.sleep(0, 1), name="first")
    second = asyncio.create_task(asyncio.sleep(0, 2), context=contextvars.Context())
    return first.get_name(), await first, await second, given[:]


@on_both
async def eager_tasks(loop):
    async def at_once():
        pass

    if sys.version_info < (3, 12):
        return "there are none"
    loop.set_task_factory(asyncio.eager_task_factory)
    options = [{"eager_start": each} for each in (None, True, False)] * (
        sys.version_info >= (3, 14)
    )
    return [asyncio.create_task(at_once(), **each).done() for each in [{}, *options]]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_both_loops_give_one_answer(program):
    answers = []
    for factory in (asyncio.new_event_loop, SimLoop):
        with asyncio.Runner(loop_factory=factory, debug=False) as runner:
            answers.append(runner.run(program(runner.get_loop())))
    assert answers[1] == answers[0]


def test_a_closed_loop_refuses_what_asyncios_does():
    answers = []
    for loop in (asyncio.new_event_loop(), SimLoop()):
        loop.close()
        calls = [(loop.call_soon, int), (loop.call_later, 1, int), (loop.call_at, 1, int)]
        calls += [(loop.run_in_executor, None, int), (loop.run_forever,), (loop.close,)]
        answers.append([outcome(*call) for call in calls])
    assert answers[1] == answers[0]


def test_it_has_every_public_name_of_asyncios_loop_with_the_same_parameters():
    real, ours = asyncio.new_event_loop(), SimLoop()
    real.close()
    assert [name for name in dir(real) if name[0] != "_" and not hasattr(ours, name)] == []
    for name in ("call_soon", "call_later", "call_at", "run_in_executor", "run_until_complete"):
        parameters = [
            list(inspect.signature(getattr(loop, name)).parameters) for loop in (real, ours)
        ]
        assert parameters[1] == parameters[0]


@pytest.mark.parametrize("kind", [np.float32, np.float16, np.float64])
@simulated
async def test_numpys_floats_are_times_too(kind):
    loop = asyncio.get_running_loop()
    await asyncio.sleep(kind(0.5))
    loop.call_at(kind(0.75), (reached := loop.create_future()).set_result, None)
    await reached
    assert (type(loop.time()), loop.time()) == (float, 0.75)


@pytest.mark.parametrize("rate", [1, 3, 7, 10])
@pytest.mark.parametrize("period", [0.001, 0.01, 0.03, 0.1, 0.7, 1, 1 / 60, 60])
@simulated
async def test_a_rate_limiter_that_finds_a_float_a_hair_short_gets_on(rate, period):
    limiter = aiolimiter.AsyncLimiter(rate, period)
    for _ in range(rate + 20):
        await limiter.acquire()
    assert now() == pytest.approx(20 * period / rate, abs=30e-9)


def test_a_task_that_waits_for_the_time_to_be_past_a_deadline_gets_on():
    async def scenario():
        loop = asyncio.get_running_loop()
        while loop.time() <= 0.25:
            await asyncio.sleep(0.25 - loop.time())

    assert gpasim.run(scenario, limits=gpasim.Limits(spins=10_000)).elapsed == 0.25


def test_a_timer_that_is_set_again_for_ever_is_still_a_hang():
    async def scenario():
        loop = asyncio.get_running_loop()

        def again():
            loop.call_at(loop.time(), again)

        again()
        await asyncio.sleep(1)

    with pytest.raises(gpasim.Hang, match="iterations of the loop") as hang:
        gpasim.run(scenario, limits=gpasim.Limits(spins=20_000))
    assert (hang.value.time, hang.value.waiters[-1].name.endswith(".again")) == (0, True)


def test_functions_that_were_imported_by_name_are_covered_too():
    async def scenario():
        return [await each for each in as_completed([asyncio.sleep(1, n) for n in range(12)])]

    assert gpasim.run(scenario).value == list(range(12))
    assert len({tuple(gpasim.run(scenario, seed=3).value) for _ in range(10)}) == 1


def test_asyncio_is_left_as_it_was():
    def attributes():
        return [dict(vars(each)) for each in (asyncio.tasks, asyncio.futures, asyncio.Lock)]

    before = attributes()
    gpasim.run(lambda: asyncio.sleep(1))
    assert attributes() == before


@simulated
async def test_tasks_whose_failure_was_handled_are_freed():
    async def fail():
        raise KeyError

    async def handled():
        task = asyncio.create_task(fail())
        with pytest.raises(KeyError):
            await task
        return weakref.ref(task)

    tasks = [await handled() for _ in range(50)]
    await asyncio.sleep(1)
    gc.collect()
    assert [task() for task in tasks] == [None] * 50


def test_failures_that_nobody_saw_are_told_oldest_first_though_their_tasks_were_freed():
    async def fail(number):
        raise KeyError(number)

    async def scenario():
        kept = asyncio.create_task(fail(1))
        asyncio.create_task(fail(2))
        await asyncio.sleep(1)
        gc.collect()
        return kept

    with pytest.raises(KeyError, match="1") as caught:
        gpasim.run(scenario)
    assert "background task 'fail#2' at 0 ns raised KeyError(2)" in caught.value.__notes__[1]
