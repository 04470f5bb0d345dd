"""A profiler gives up on a slow frame, and deletes its session while the frame still runs.

The GPU then writes the sample's result to memory that has been freed.
"""

import contextlib

from gpasim import Draw, Gpu, ms, open_context


async def scenario():
    """The timeout is taken to mean that the session is no longer needed."""
    await _slow_frame(wait_for_gpu=False)


async def fixed():
    """The result is dropped all the same, but the session lives until its list has run."""
    await _slow_frame(wait_for_gpu=True)


async def _slow_frame(wait_for_gpu):
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu) as context:
        session = context.create_session(name="frame")
        session.enable("GPUTime")
        commands = gpu.command_list(name="scene")
        with session.running(), session.record(0, commands) as recorder, recorder.sample(0):
            commands.add(Draw(duration=30 * ms))
        drawn = gpu.graphics.submit(commands)
        with contextlib.suppress(TimeoutError):
            await session.wait_results(timeout=16 * ms)
        if wait_for_gpu:
            await drawn
        session.delete()
