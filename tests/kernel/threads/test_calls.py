"""A thread can lose its turn at every call into gpasim."""

import asyncio
import contextlib
import inspect
import threading
import time

import pytest

import gpasim
from gpasim import Draw, Gpu, counters_for, expect, faults, ms, opencl, profile
from gpasim.gpa import flat
from gpasim.kernel.loop import current_kernel
from gpasim.opencl import flat as opencl_flat
from tests.helpers import CARD

CATALOGUE = counters_for(CARD)
CALLS = {
    "to_csv": lambda results: results.to_csv(),
    "item": lambda results: results[0],
    "mixin": lambda results: results.get(0),
    "expect": lambda results: expect(results).has("GPUTime", at_least=0),
    "plan": lambda _: CATALOGUE.plan(["GPUTime"]),
    "function": lambda _: counters_for(CARD),
    "work": lambda _: Draw(duration=1 * ms),
}


def counting(call, lock):
    async def scenario():
        results, ids = await profile(Gpu(CARD), Draw(duration=1 * ms), ["GPUTime"]), []

        def export():
            with lock:
                next_id = len(ids)
                call(results)
                ids.append(next_id)

        await asyncio.gather(asyncio.to_thread(export), asyncio.to_thread(export))
        assert ids == [0, 1]

    return scenario


@pytest.mark.parametrize("name", CALLS)
def test_a_race_around_a_call_that_needs_no_simulation_is_found(name):
    racy = counting(CALLS[name], contextlib.nullcontext())
    (failure,) = gpasim.stress(racy, runs=100, seed=0, max_failures=1).failures
    assert "loses its turn at" in failure.story
    assert f'"{name}": lambda' in failure.story
    assert isinstance(gpasim.run(racy, replay=failure.replay, check=False).error, AssertionError)
    gpasim.stress(counting(CALLS[name], threading.Lock()), runs=30, seed=0).check()


def public_functions(*objects):
    things = [type(each) for each in objects]
    for module in (gpasim, faults, flat, opencl):
        things += [getattr(module, name) for name in module.__all__]
    things += [each for name, each in vars(opencl_flat).items() if name.startswith("cl")]
    for thing in things:
        if isinstance(thing, type) and thing is not gpasim.SimLoop:
            names = [name for name in dir(thing) if name[0] != "_" or name == "__init__"]
            members = [inspect.getattr_static(thing, name, None) for name in names]
            things += [getattr(each, "fget", getattr(each, "__func__", each)) for each in members]
    ours = [each for each in things if inspect.isfunction(each) and "gpasim" in each.__module__]
    return dict.fromkeys(each for each in ours if not inspect.iscoroutinefunction(each))


def test_every_public_function_and_method_offers_the_turn():
    async def scenario():
        gpu = Gpu(CARD)
        results = await profile(gpu, Draw(duration=1 * ms), ["GPUTime"])
        held = [expect(results), expect(gpu), gpu.buffer(size=8)[:4], gpu.fence().at(1), gpu.clock]
        functions = public_functions(*held, gpu.command_list().timestamp(), gpasim.within(1))
        log, silent = current_kernel("the test").decisions.log, []

        def rival():
            while functions:
                time.sleep(0)

        def call_all():
            for function in list(functions):
                before = len(log)
                with contextlib.suppress(Exception):
                    list(function(no_such_argument=1))
                if len(log) == before:
                    silent.append(function.__qualname__)
            functions.clear()

        count = len(functions)
        threading.Thread(target=rival).start()
        await asyncio.to_thread(call_all)
        return count, silent

    count, silent = gpasim.run(scenario, seed=0).value
    assert (count > 250, silent) == (True, [])


def test_functions_keep_their_signatures_and_get_their_code_back():
    async def scenario():
        return await asyncio.to_thread(inspect.signature, counters_for)

    before = counters_for.__code__, dict(vars(counters_for))
    assert gpasim.run(scenario, seed=0).value == inspect.signature(counters_for)
    assert (counters_for.__code__, vars(counters_for)) == before
