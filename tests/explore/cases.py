"""Scenarios with known failures."""

import asyncio

from gpasim import Gpu, now, us
from tests.helpers import CARD, work_list


async def lateness(gpu=None):
    """Return how many microseconds, from 0 to 30, the schedule delayed one submission."""
    gpu, start = gpu or Gpu(CARD), now()
    await gpu.graphics.submit(work_list(gpu, 100))
    return round((now() - start) / us) - 100


async def two_bugs():
    gpu = Gpu(CARD)
    first, second = await lateness(gpu), await lateness(gpu)
    if first >= 20:
        raise KeyError(first)
    if first and second >= 26:
        raise ValueError(f"{second} us late at {now()}")


async def finishing_order(*names):
    """Return the order in which tasks with one deadline wake."""
    order = []

    async def job(name):
        await asyncio.sleep(1 * us)
        order.append(name)

    await asyncio.gather(*(asyncio.create_task(job(name), name=name) for name in names))
    return order


def errors(report):
    return sorted(type(failure.error).__name__ for failure in report.failures)
