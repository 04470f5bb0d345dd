"""The scenarios that the benchmarks time."""

import asyncio
import heapq
import itertools

import gpasim
from gpasim import Dispatch, Gpu, SessionState, expect, ms, open_context, us

_SIZES = itertools.count(64)  # never the same again, so that no round gains from the last's caches
CARD = "RX 6800 XT"


async def example():
    """The tutorial's session: three counters, two passes, one sample."""
    gpu = Gpu(CARD)
    with open_context(gpu, api="vulkan") as context:
        session = context.create_session()
        session.enable("GPUTime", "GPUBusy", "CSWavefrontsLaunched")
        with session.running():
            for index in range(session.pass_count):
                commands = gpu.command_list()
                with session.record(index, commands) as recorder, recorder.sample(7):
                    commands.add(Dispatch(groups=1024, duration=250 * us))
                gpu.graphics.submit(commands)
                await session.wait_pass(index, timeout=5 * ms)
        results = await session.wait_results(timeout=5 * ms)
        expect(session).went_through(SessionState.STARTED, SessionState.RESULT_COLLECTED)
    return results[7]["GPUTime"]


async def queues(lists, durations, *, record_anew):
    """Eight producers on four queues. Each pauses 5 us, submits a list and waits for it."""
    gpu = Gpu(CARD)
    engines = [gpu.create_queue("compute") for _ in range(4)]

    async def producer(number):
        work = [Dispatch(duration=micros * us) for micros in durations(number)]
        queue, commands = engines[number % 4], gpu.command_list().add(work)
        for _ in range(lists // 8):
            await asyncio.sleep(5 * us)
            await queue.submit(gpu.command_list().add(work) if record_anew else commands)

    await asyncio.gather(*map(producer, range(8)))


async def queues_floor(lists, durations):
    """`queues` with no GPU: a task for each queue, and one timer and one future for each list."""
    loop = asyncio.get_running_loop()
    engines = [asyncio.Queue() for _ in range(4)]

    async def serve(engine):
        while True:
            seconds, done = engine.get_nowait() if engine.qsize() else await engine.get()
            await asyncio.sleep(seconds)
            done.set_result(None)

    async def producer(number):
        seconds = sum(durations(number)) * us
        for _ in range(lists // 8):
            await asyncio.sleep(5 * us)
            engines[number % 4].put_nowait((seconds, done := loop.create_future()))
            await done

    for engine in engines:
        asyncio.create_task(serve(engine))
    await asyncio.gather(*map(producer, range(8)))


async def commands(count):
    """Lists of 16 new dispatches, one after another."""
    gpu = Gpu(CARD)
    for number in range(count // 16):
        recorded = gpu.command_list()
        for index in range(16):
            recorded.add(Dispatch(duration=(1 + (number + index) % 400) * us))
        await gpu.graphics.submit(recorded)


async def samples(count, counters=("GPUTime", "CSBusy")):
    """One session over so many dispatches, all of different sizes."""
    work = [Dispatch(groups=next(_SIZES)) for _ in range(count)]
    await gpasim.profile(Gpu(CARD), work, counters)


async def sessions(count):
    """So many tasks at once, each with a session of its own on one context."""
    gpu = Gpu(CARD)
    with open_context(gpu) as context:
        work = Dispatch(duration=10 * us)
        await asyncio.gather(*(gpasim.profile(context, work, "GPUTime") for _ in range(count)))


async def timers(count):
    """So many timers pending at once, with deadlines in no order."""
    loop = asyncio.get_running_loop()
    for index in range(count):
        loop.call_later((1 + index * 7919 % count) * us, int)
    await asyncio.sleep(count * us)


def heap(count):
    """The deadlines of `timers`, pushed on a heap and popped, with nothing else."""
    pending = []
    for index in range(count):
        heapq.heappush(pending, (1 + index * 7919 % count, index, int))
    while pending:
        heapq.heappop(pending)[2]()
