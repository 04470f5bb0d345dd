"""The render task handles a lost device by returning, and forgets the task that waits for it.

The log writer then waits for ever for the end of the stream, and the game hangs on exit where it
should have shown an error. The fix ends the stream in a `finally`.
"""

import asyncio

from gpasim import DeviceLost, Dispatch, Gpu, now, us
from gpasim.faults import DeviceLoss

FAULTS = [DeviceLoss(chance=0.02)]


async def _log_frame_times(always_end_stream):
    gpu = Gpu("RX 6800 XT")
    frame_times = asyncio.Queue()

    async def render():
        try:
            for frame in range(4):
                start = now()
                scene = gpu.command_list(name=f"frame {frame}").add(Dispatch(duration=100 * us))
                await gpu.graphics.submit(scene)
                frame_times.put_nowait(now() - start)
            frame_times.put_nowait(None)
        except DeviceLost:
            return
        finally:
            if always_end_stream:
                frame_times.put_nowait(None)

    asyncio.create_task(render(), name="render")
    log = []
    while (seconds := await frame_times.get()) is not None:
        log.append(seconds)
    return log


async def scenario():
    await _log_frame_times(always_end_stream=False)


async def fixed():
    await _log_frame_times(always_end_stream=True)
