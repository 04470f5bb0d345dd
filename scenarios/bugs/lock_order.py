"""The renderer takes the queue lock and then the profiler's; the read-back takes them in reverse.

The renderer has usually let go of both before the read-back starts. When its upload is slow and
the read-back's list is not, each holds the lock that the other needs. The fix is one order.
"""

import asyncio

from gpasim import Copy, Dispatch, Gpu, us


async def _frame(same_order):
    gpu = Gpu("RX 6800 XT")
    queue_lock, profiler_lock = asyncio.Lock(), asyncio.Lock()

    async def render():
        async with queue_lock:
            await gpu.copy.submit(gpu.command_list(name="upload").add(Copy(duration=50 * us)))
            async with profiler_lock:
                gpu.graphics.submit(gpu.command_list(name="scene").add(Dispatch(duration=90 * us)))

    async def read_back():
        await asyncio.sleep(60 * us)
        await gpu.compute.submit(gpu.command_list(name="resolve").add(Dispatch(duration=10 * us)))
        outer, inner = (queue_lock, profiler_lock) if same_order else (profiler_lock, queue_lock)
        async with outer, inner:
            await gpu.copy.submit(gpu.command_list(name="read back").add(Copy(duration=20 * us)))

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(render(), name="render")
        tasks.create_task(read_back(), name="read back")


async def scenario():
    await _frame(same_order=False)


async def fixed():
    await _frame(same_order=True)
