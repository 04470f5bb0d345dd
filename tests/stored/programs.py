"""The programs that the stored strings and the stored corpus are for. Never change their course.

Each returns what it saw, so that a replay which takes another course cannot pass unnoticed.
"""

import asyncio
import threading
import time

from gpasim import Dispatch, Gpu, faults, ms, us


def work(gpu, micros):
    return gpu.command_list().add(Dispatch(duration=micros * us))


async def two_queues():
    gpu, order = Gpu("RX 6800 XT"), []

    async def job(number):
        for _ in range(3):
            await asyncio.sleep(10 * us)
            await gpu.queues[number % 2].submit(work(gpu, 20))
            order.append(number)

    await asyncio.gather(*map(job, range(3)))
    assert order[-1] != 1
    return order


async def reused_list():
    gpu = Gpu("RX 6800 XT")
    scene = gpu.command_list(name="scene")
    for _ in range(3):
        scene.reset()
        gpu.graphics.submit(scene.add(Dispatch(duration=9 * ms)))
        await asyncio.sleep(16.6 * ms)


async def injected():
    await two_queues()
    faults.inject(faults.Jitter(20 * us))
    return await two_queues()


async def shared_counter():
    gpu, ids = Gpu("RX 6800 XT"), []

    def record():
        next_id = len(ids)
        gpu.command_list()
        ids.append(next_id)

    await asyncio.gather(asyncio.to_thread(record), asyncio.to_thread(record))
    await gpu.graphics.submit(work(gpu, 20))
    assert ids == [0, 1]
    return ids


async def lost_wake_up():
    wake, backlog, log = threading.Event(), [], []

    def write():
        while len(log) < 3:
            wake.wait()
            batch, backlog[:] = backlog[:], []
            time.sleep(3 * ms)
            log.extend(batch)
            wake.clear()

    writer = asyncio.ensure_future(asyncio.to_thread(write))
    for frame in range(3):
        await asyncio.sleep(16 * ms)
        backlog.append(frame)
        wake.set()
    await writer
    return log


async def job_between_frames():
    return [await two_queues(), await asyncio.to_thread(len, "job"), await two_queues()]


async def sleeping_job():
    await two_queues()
    await asyncio.to_thread(time.sleep, 1 * ms)


def verdict(run):
    """Return how a run ended, and when."""
    return [type(run.error).__name__ if run.error else "passed", run.value, run.elapsed]
