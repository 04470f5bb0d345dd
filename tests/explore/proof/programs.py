"""Seeded random programs for the oracle, and the same as scenarios."""

import asyncio
import random
from collections import defaultdict

import anyio

import gpasim
from gpasim import Copy, GpaTimeout, Gpu

UNIT = 1 / 512
"""In seconds. It is whole in ticks, and exact as a float."""


def random_program(seed, kinds, tasks=3, length=2):
    draw, program = random.Random(seed), []
    for _ in range(tasks):
        operations = []
        for _ in range(length):
            kind, time = draw.choice(kinds), draw.randint(1, 3)
            if kind == "flag":
                operations += [("sleep", time), ("set", "go")] if not program else [("wait", "go")]
            elif kind in ("await", "timeout", "poll"):
                operations.append(("submit", draw.choice("ab"), time))
                operations += [("sleep", draw.randint(1, 2))] * (
                    kind == "poll" or draw.random() < 0.3
                )
                operations.append(("await", draw.randint(1, 3)) if kind == "timeout" else (kind,))
            else:
                operations.append((kind, time))
        program.append(operations)
    if "flag" in kinds:
        program[0].append(("set", "go"))
    return program


def scenario_of(program, found):
    """Return a scenario that adds its outcome to the set `found`."""

    async def scenario():
        log, flags = [], defaultdict(asyncio.Event)
        gpus = {name: Gpu("RX 6800 XT") for name in "ab"}  # so that no work slows another

        async def task(name, operations):
            for kind, *arguments in operations:
                answer = None
                if kind == "sleep":
                    await asyncio.sleep(arguments[0] * UNIT)
                elif kind == "sleep_until":
                    await anyio.sleep_until(arguments[0] * UNIT)
                elif kind == "past":
                    answer = gpasim.now() > arguments[0] * UNIT
                elif kind == "set":
                    flags[arguments[0]].set()
                elif kind == "wait":
                    await flags[arguments[0]].wait()
                elif kind == "submit":
                    gpu, work = gpus[arguments[0]], Copy(duration=arguments[1] * UNIT)
                    submission = gpu.copy.submit(gpu.command_list().add(work))
                elif kind == "poll":
                    answer = submission.done()
                else:
                    answer = await is_in_time(submission, *arguments)
                log.append((name, answer))

        await asyncio.gather(*(task(*each) for each in enumerate(program)))
        found.add(tuple(log))

    return scenario


async def is_in_time(submission, units=None):
    try:
        await submission.wait(timeout=units and units * UNIT)
    except GpaTimeout:
        return False
    return True
