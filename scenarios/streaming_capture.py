"""A DX12 engine streams counters across a frame, to see when the GPU waits for the CPU.

The capture begins on the frame's first list and ends on its last, which is submitted late.
"""

import asyncio

from gpasim import Dispatch, Draw, Gpu, ms, open_context, us


async def scenario() -> float:
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu, api="dx12") as context:
        session = context.create_session("streaming", name="frame stream")
        session.enable("GPUBusy", "PSBusy", "CSBusy", "CSWavefrontsLaunched", "L2CacheHit")
        session.spm_interval = 8192
        with session.running():
            scene = gpu.command_list(name="scene")
            session.begin_spm(scene)
            scene.add(
                Draw(name="shadows", vertices=300_000, pixel_bytes=0, duration=300 * us),
                Draw(name="g-buffer", vertices=900_000, pixels=2_073_600, duration=700 * us),
            )
            await gpu.graphics.submit(scene)

            await asyncio.sleep(250 * us)  # the render thread is still recording
            post = gpu.command_list(name="post")
            post.add(Dispatch(name="tone map", groups=32_400, duration=400 * us))
            session.end_spm(post)
            gpu.graphics.submit(post)
        series = await session.wait_spm(timeout=10 * ms)

    assert not series.truncated
    assert series["CSWavefrontsLaunched"].sum() == 32_400
    idle = series.times[series["GPUBusy"] == 0]
    bubble = float(idle[-1] - idle[0])
    assert bubble > 230 * us
    return bubble
