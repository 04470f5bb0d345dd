"""The scenarios that the benchmarks time."""

import asyncio
import itertools
import threading
import time

import gpasim
from gpasim import Dispatch, Gpu, QueueState, SessionState, expect, ms, open_context, us

_NANOS = itertools.count()  # never the same again, so that no round gains from the last's caches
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


async def queues(lists, durations, style="again"):
    """Eight producers on four queues. Each pauses 5 us, submits a list and waits for it."""
    gpu = Gpu(CARD)
    engines = [gpu.create_queue("compute") for _ in range(4)]

    async def producer(number):
        seconds = [micros * us for micros in durations(number)]
        work = [Dispatch(duration=each) for each in seconds]
        queue, commands = engines[number % 4], gpu.command_list().add(work)
        for _ in range(lists // 8):
            await asyncio.sleep(5 * us)
            if style == "again":
                await queue.submit(commands)
            elif style == "fenced":
                queue.submit(commands, signal=(fence := gpu.fence()))
                await fence
            elif style == "new list":
                await queue.submit(gpu.command_list().add(work))
            else:
                commands = gpu.command_list()
                more = next(_NANOS) * 1e-9 if style == "unseen work" else 0.0
                for each in seconds:
                    commands.add(Dispatch(duration=each + more))
                await queue.submit(commands)

    await asyncio.gather(*map(producer, range(8)))


async def queues_floor(lists, durations):
    """`queues` with no GPU: the pause, and one timer and one future for each list."""
    loop = asyncio.get_running_loop()

    async def producer(number):
        seconds = sum(durations(number)) * us
        for _ in range(lists // 8):
            await asyncio.sleep(5 * us)
            loop.call_later(seconds, (done := loop.create_future()).set_result, None)
            await done

    await asyncio.gather(*map(producer, range(8)))


async def commands(count):
    """Lists of 16 new dispatches, one after another."""
    gpu = Gpu(CARD)
    for number in range(count // 16):
        recorded = gpu.command_list()
        for index in range(16):
            recorded.add(Dispatch(duration=(1 + (number + index) % 400) * us))
        await gpu.graphics.submit(recorded)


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


async def sleepers(count):
    """The same deadlines, each with a task that sleeps until then."""
    await asyncio.gather(
        *(asyncio.sleep((1 + index * 7919 % count) * us) for index in range(count))
    )


async def expectations(frames):
    """A check of a queue's whole history after each frame."""
    gpu = Gpu(CARD)
    recorded = gpu.command_list().add(Dispatch(duration=10 * us))
    for frame in range(1, frames + 1):
        await gpu.graphics.submit(recorded)
        checks = expect(gpu.graphics).never_entered(QueueState.STALLED)
        checks.spent(QueueState.RUNNING, frame * 10 * us)


async def busy_queues(count):
    """So many queues that run at once, and end one after another."""
    gpu = Gpu(CARD)
    await asyncio.gather(
        *(
            gpu.create_queue("compute").submit(gpu.command_list().add(Dispatch(duration=n * us)))
            for n in range(1, count + 1)
        )
    )


async def lock_ring(count):
    """So many tasks, each of which holds a lock and waits for the next. It ends in a `Hang`."""

    async def hold(first, second):
        async with first:
            await asyncio.sleep(1)
            async with second:
                pass

    locks = [asyncio.Lock() for _ in range(count)]
    await asyncio.gather(*(hold(locks[n - 1], locks[n]) for n in range(count)))


async def continued_sample(lists):
    """One sample that goes on over so many lists, in each of two passes."""
    gpu, work = Gpu(CARD), Dispatch(duration=10 * us)
    with open_context(gpu) as context:
        session = context.create_session()
        session.enable("GPUTime", "CSBusy")
        with session.running():
            for index, number in itertools.product(range(session.pass_count), range(lists)):
                recorded = gpu.command_list()
                with session.record(index, recorded) as recorder:
                    (recorder.continue_sample if number else recorder.begin_sample)(0)
                    recorded.add(work)
                    if number == lists - 1:
                        recorder.end_sample()
                gpu.graphics.submit(recorded)
        await session.wait_results()


async def threads_on_a_lock(count):
    lock = threading.Lock()

    def work():
        for _ in range(5):
            with lock:
                time.sleep(1e-6)

    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
