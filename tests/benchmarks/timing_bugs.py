"""Bugs that need something to be milliseconds late. Each takes `fixed`, for its twin.

They measure the search. Its share of unaimed runs was chosen with the first four in view.
"""

import asyncio

from gpasim import Copy, Dispatch, Draw, Gpu, ms, now, open_context

CARD = "RX 6800 XT"
FRAME = 1 / 60


def commands(gpu, kind, millis, name=None):
    return gpu.command_list(name=name).add(kind(duration=millis * ms))


async def upload_ring(fixed):
    """Two upload lists take turns, and each is taken to be free again after two frames."""
    gpu = Gpu(CARD)
    ring = [commands(gpu, Copy, 2) for _ in range(2)]
    for frame in range(12):
        if fixed and frame >= 2:
            await ring[frame % 2]
        gpu.copy.submit(ring[frame % 2])
        gpu.graphics.submit(commands(gpu, Draw, 8))
        await asyncio.sleep(FRAME)


async def fence_reset(fixed):
    """One on-or-off fence serves all frames, and is reset before a slow reader has seen it."""
    gpu = Gpu(CARD)
    fence, read = gpu.fence(), []

    async def reader():
        for frame in range(6):
            await fence.wait(frame + 1 if fixed else 1)
            read.append(frame)
            await asyncio.sleep(max((frame + 1) * FRAME + 1 * ms - now(), 0))

    reading = asyncio.create_task(reader())
    for frame in range(6):
        await gpu.graphics.submit(
            commands(gpu, Draw, 5), signal=fence.at(frame + 1 if fixed else 1)
        )
        await asyncio.sleep(max((frame + 1) * FRAME - now(), 0))
        if not fixed:
            fence.reset()
    await reading


async def two_tools(fixed):
    """An overlay profiles 9 ms into each frame, when the engine's session has always ended."""
    gpu, turn = Gpu(CARD), asyncio.Lock()

    async def profile(context, start):
        for frame in range(5):
            await asyncio.sleep(max(frame * FRAME + start - now(), 0))
            async with turn if fixed else asyncio.Lock():
                session = context.create_session()
                session.enable("GPUTime")
                with session.running():
                    recorded = gpu.command_list()
                    with session.record(0, recorded) as recorder, recorder.sample(0):
                        recorded.add(Draw(duration=3 * ms))
                    await gpu.graphics.submit(recorded)

    with open_context(gpu) as context:
        await asyncio.gather(profile(context, 0), profile(context, 9 * ms))


async def narrow_window(fixed):
    """A cache is invalid for 200 us in each frame, and a streamer reads it 30 ms into the run."""
    gpu, valid = Gpu(CARD), asyncio.Event()
    valid.set()

    async def streamer():
        await gpu.copy.submit(commands(gpu, Copy, 1))
        await asyncio.sleep(29 * ms)
        while fixed and not valid.is_set():
            await valid.wait()
        assert valid.is_set(), "the cache was read while it was being rebuilt"

    streaming = asyncio.create_task(streamer())
    for _ in range(10):
        await asyncio.sleep(FRAME)
        valid.clear()
        await gpu.compute.submit(commands(gpu, Dispatch, 0.2))
        valid.set()
    await streaming


async def both_late(fixed):
    """A fallback frees a slot if two checks in a row find the worker silent, though it is alive."""
    gpu, beats = Gpu(CARD), []

    async def worker():
        for _ in range(20):
            await gpu.compute.submit(commands(gpu, Dispatch, 10))
            beats.append(now())

    working, misses, seen = asyncio.create_task(worker()), 0, 0
    while not working.done():
        await asyncio.sleep(40 * ms)
        misses, seen = (misses + 1 if len(beats) == seen else 0), len(beats)
        assert fixed or misses < 2 or working.done(), "a live worker was given up"


async def fast_path(fixed):
    """After eight frames on time, an engine trusts its GPU, and reuses a list without waiting."""
    gpu, on_time = Gpu(CARD), 0
    scene = commands(gpu, Draw, 6)
    for frame in range(12):
        sent = gpu.graphics.submit(scene)
        if fixed or on_time < 8:
            await sent
        on_time = on_time + 1 if now() < (frame + 1) * FRAME else 0
        await asyncio.sleep(max((frame + 1) * FRAME - now(), 0))


BUGS = [upload_ring, fence_reset, two_tools, narrow_window, both_late, fast_path]
