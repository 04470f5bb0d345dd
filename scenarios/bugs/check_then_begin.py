"""Two tools check that no session is active, and begin theirs a little later.

Between the check and `begin`, each waits for a warm-up list. If the overlay's warm-up is slow
through the driver, the capture tool passes the check too, and its `begin` gives
OTHER_SESSION_ACTIVE. The fix holds a lock from the check to the end of the session.
"""

import asyncio
import contextlib

from gpasim import Dispatch, Gpu, SessionState, open_context, us


async def _two_tools(turn):
    gpu = Gpu("RX 6800 XT")
    context = open_context(gpu)
    sessions = [context.create_session(name=name) for name in ("overlay", "capture")]

    async def measure(session, queue, start):
        await asyncio.sleep(start)
        async with turn:
            while any(other.state is SessionState.STARTED for other in sessions):
                await asyncio.sleep(50 * us)
            warm_up = gpu.command_list(name=f"{session.name} warm-up")
            await queue.submit(warm_up.add(Dispatch(duration=40 * us)))
            session.enable("GPUTime")
            with session.running():
                commands = gpu.command_list(name=f"{session.name} frame")
                with session.record(0, commands) as recorder, recorder.sample(0):
                    commands.add(Dispatch(duration=200 * us))
                await queue.submit(commands)
        await session.wait_results()

    async with asyncio.TaskGroup() as tools:
        tools.create_task(measure(sessions[0], gpu.graphics, 0), name="overlay")
        tools.create_task(measure(sessions[1], gpu.compute, 65 * us), name="capture")


async def scenario():
    await _two_tools(contextlib.nullcontext())


async def fixed():
    await _two_tools(asyncio.Lock())
