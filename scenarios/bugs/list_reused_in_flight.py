"""A ring of two command lists is reused by frame pacing alone, with no fence.

A list has two frames' time to run, and that is enough unless one frame is heavy and its
submission slow as well. The fix waits for the list's fence value before the reset.
"""

import asyncio

from gpasim import Dispatch, Gpu, us

_FRAME_COSTS = [70 * us, 70 * us, 70 * us, 173 * us, 40 * us, 70 * us]


async def _frames(wait_for_fence):
    gpu = Gpu("RX 6800 XT")
    ring = [gpu.command_list(name=f"ring {slot}") for slot in range(2)]
    done = gpu.fence(name="frames done")
    for frame, cost in enumerate(_FRAME_COSTS):
        commands = ring[frame % 2]
        if frame >= 2:
            if wait_for_fence:
                await done.at(frame - 1)
            commands.reset()
        gpu.graphics.submit(commands.add(Dispatch(duration=cost)), signal=done.at(frame + 1))
        await asyncio.sleep(100 * us)
    await gpu.graphics


async def scenario():
    await _frames(wait_for_fence=False)


async def fixed():
    await _frames(wait_for_fence=True)
