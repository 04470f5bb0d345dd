"""A progress display polls a pass while a job is still to add a list to it.

The second list is usually recorded before the first has run. If the job is held up, a poll finds
the pass complete, and the library never reads the later sample. The fix polls only once all the
lists are recorded.
"""

import asyncio

from gpasim import Copy, Dispatch, Gpu, open_context, us


async def _capture(poll_after_recording):
    gpu = Gpu("RX 6800 XT")
    session = open_context(gpu).create_session(name="frame")
    session.enable("GPUTime")

    def record(name, sample):
        commands = gpu.command_list(name=name)
        with session.record(0, commands) as recorder, recorder.sample(sample):
            commands.add(Dispatch(duration=100 * us))
        gpu.graphics.submit(commands)

    async def record_foliage():
        textures = gpu.command_list(name="foliage textures").add(Copy(duration=85 * us))
        await gpu.copy.submit(textures)
        record("foliage", 1)

    with session.running():
        record("terrain", 0)
        job = asyncio.create_task(record_foliage(), name="foliage job")
        if poll_after_recording:
            await job
        while not session.is_pass_complete(0):
            await asyncio.sleep(10 * us)
        await job
    assert len(await session.wait_results()) == 2


async def scenario():
    await _capture(poll_after_recording=False)


async def fixed():
    await _capture(poll_after_recording=True)
