"""The profiler keeps its sessions in a ring, and takes for granted that the reader keeps up.

The reader copies each frame's results out through the copy queue. It is as fast as the renderer
on average and the ring has slack, so it is lapped only if it is the slower of the two frame after
frame. The fix makes the renderer wait for a free slot.
"""

import asyncio

from gpasim import Copy, Dispatch, Gpu, open_context, us

_FRAMES = 12
_SLOTS = 4


async def _frames(wait_for_slot):
    gpu = Gpu("RX 6800 XT")
    context = open_context(gpu)
    unread = asyncio.Queue()
    free_slots = asyncio.Semaphore(_SLOTS)

    async def render():
        ring = []
        for frame in range(_FRAMES):
            if wait_for_slot:
                await free_slots.acquire()
            if len(ring) == _SLOTS:
                ring.pop(0).delete()
            ring.append(session := context.create_session(name=f"frame {frame}"))
            session.enable("GPUTime")
            with session.running():
                commands = gpu.command_list(name=f"frame {frame}")
                with session.record(0, commands) as recorder, recorder.sample(0):
                    commands.add(Dispatch(duration=66 * us))
            await gpu.graphics.submit(commands)
            unread.put_nowait(session)

    async def read():
        for _ in range(_FRAMES):
            session = await unread.get()
            copy = gpu.command_list(name=f"copy {session.name}").add(Copy(duration=55 * us))
            await gpu.copy.submit(copy)
            await session.wait_results()
            free_slots.release()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(render(), name="render")
        tasks.create_task(read(), name="read")


async def scenario():
    await _frames(wait_for_slot=False)


async def fixed():
    await _frames(wait_for_slot=True)
