"""Counters are sampled "after" async compute, with nothing but time to order the two.

Counters are global to the GPU, so when the compute work is late, the sample counts it too and
nothing looks wrong but the numbers. The fix makes the sampled list wait for it.
"""

from gpasim import Dispatch, Gpu, open_context, us


async def _sample_lighting(wait_for_compute):
    gpu = Gpu("RX 6800 XT")
    session = open_context(gpu).create_session(name="lighting")
    session.enable("CSWavefrontsLaunched")
    skinning = gpu.compute.submit(gpu.command_list(name="skinning").add(Dispatch(duration=90 * us)))
    gpu.graphics.submit(gpu.command_list(name="shadows").add(Dispatch(duration=113 * us)))
    with session.running():
        commands = gpu.command_list(name="lighting")
        with session.record(0, commands) as recorder, recorder.sample(0):
            commands.add(Dispatch(groups=256, duration=100 * us))
        gpu.graphics.submit(commands, wait=[skinning] if wait_for_compute else [])
    await session.wait_results()


async def scenario():
    await _sample_lighting(wait_for_compute=False)


async def fixed():
    await _sample_lighting(wait_for_compute=True)
