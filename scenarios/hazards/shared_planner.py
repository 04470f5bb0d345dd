"""A HUD and a capture tool share a context, and one counts its passes while the other records.

Both take turns between begin and end, which looks like enough. But a session's plan lives in the
context from its first pass count, so the turn has to start there.
"""

import asyncio

from gpasim import Dispatch, Gpu, open_context, us

HUD = ("GPUTime",)
CAPTURE = ("GPUBusy", "CSWavefrontsLaunched")


async def scenario():
    """Each tool sizes its buffers from `pass_count` before it takes the lock."""

    async def tool(context, lock, name, counters):
        session = context.create_session(name=name)
        session.enable(*counters)
        passes = session.pass_count
        async with lock:
            await _record(session, passes)
        return await session.wait_result(0)

    return await _run_both(tool)


async def fixed():
    """The pass count is asked for under the lock."""

    async def tool(context, lock, name, counters):
        session = context.create_session(name=name)
        session.enable(*counters)
        async with lock:
            await _record(session, session.pass_count)
        return await session.wait_result(0)

    return await _run_both(tool)


async def _record(session, passes):
    gpu = session.context.gpu
    with session.running():
        for index in range(passes):
            commands = gpu.command_list(name=f"{session.name} pass {index}")
            with session.record(index, commands) as recorder, recorder.sample(0):
                commands.add(Dispatch(name="lighting", groups=1024, duration=250 * us))
            await gpu.graphics.submit(commands)


async def _run_both(tool):
    with open_context(Gpu("RX 6800 XT")) as context:
        lock = asyncio.Lock()
        async with asyncio.TaskGroup() as tasks:
            hud = tasks.create_task(tool(context, lock, "hud", HUD), name="hud")
            capture = tasks.create_task(tool(context, lock, "capture", CAPTURE), name="capture")
    return {**hud.result(), **capture.result()}
