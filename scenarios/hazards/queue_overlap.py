"""Async compute runs beside the dispatch that is being sampled.

The counters see the whole GPU, so the sample reports the thread groups of both.
"""

from gpasim import Dispatch, Gpu, open_context, us


async def scenario():
    """Both queues start at once."""
    return await _frame(wait_for_compute=False)


async def fixed():
    """While it is profiled, the graphics queue waits for the compute queue."""
    return await _frame(wait_for_compute=True)


async def _frame(wait_for_compute):
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu) as context:
        session = context.create_session(name="capture")
        session.enable("CSThreadGroupsLaunched")
        physics = gpu.command_list(name="physics")
        physics.add(Dispatch(name="cloth", groups=4096, duration=300 * us))
        culling = gpu.command_list(name="culling")
        with session.running(), session.record(0, culling) as recorder, recorder.sample(0):
            culling.add(Dispatch(name="cull lights", groups=1024, duration=500 * us))
        simulated = gpu.compute.submit(physics)
        gpu.graphics.submit(culling, wait=[simulated] if wait_for_compute else [])
        return (await session.wait_result(0))["CSThreadGroupsLaunched"]
