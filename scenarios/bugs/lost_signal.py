"""One on-or-off fence serves every frame, and is reset after the next frame is submitted.

The reset comes after a small upload, which is usually over long before the frame is. If the frame
finishes first, the reset wipes its signal and the wait never ends. The fix counts frames on the
fence, and never resets it.
"""

from gpasim import Copy, Dispatch, Gpu, us


async def _frames(count_on_fence):
    gpu = Gpu("RX 6800 XT")
    fence = gpu.fence(name="frame done")
    for frame in range(1, 4):
        done = fence.at(frame if count_on_fence else 1)
        scene = gpu.command_list(name=f"frame {frame}").add(Dispatch(duration=45 * us))
        gpu.graphics.submit(scene, signal=done)
        await gpu.copy.submit(gpu.command_list(name=f"queries {frame}").add(Copy(duration=20 * us)))
        if not count_on_fence:
            fence.reset()
        await done


async def scenario():
    await _frames(count_on_fence=False)


async def fixed():
    await _frames(count_on_fence=True)
