"""A timeout is the pass's usual time plus a margin, measured with the GPU otherwise idle.

Async compute is meant to be over before the pass starts. When it is late the two share the card,
and the pass overruns. The fix treats a timeout as a guard against hangs, and makes it generous.
"""

import asyncio

from gpasim import Dispatch, Gpu, ms, open_context, us


async def _profile_beside_compute(timeout):
    gpu = Gpu("RX 6800 XT")
    session = open_context(gpu).create_session(name="lighting")
    session.enable("GPUTime")

    async def particles():
        for step in ("emit", "simulate", "sort"):
            commands = gpu.command_list(name=f"particles: {step}")
            await gpu.compute.submit(commands.add(Dispatch(duration=60 * us)))

    asyncio.create_task(particles(), name="particles")
    await asyncio.sleep(180 * us)
    with session.running():
        commands = gpu.command_list(name="lighting")
        with session.record(0, commands) as recorder, recorder.sample(0):
            commands.add(Dispatch(duration=200 * us))
        gpu.graphics.submit(commands)
        await session.wait_pass(0, timeout=timeout)
    await session.wait_results()


async def scenario():
    await _profile_beside_compute(timeout=245 * us)


async def fixed():
    await _profile_beside_compute(timeout=100 * ms)
