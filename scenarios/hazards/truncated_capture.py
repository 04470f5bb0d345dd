"""A test streams GPUBusy over a long job, and looks for a bubble in what it gets.

The stream's memory is full after a quarter of the job, so the bubble is not in the series.
"""

import asyncio

from gpasim import Dispatch, Gpu, ms, open_context


async def scenario():
    """Returns the lowest GPUBusy, which is 100."""
    series = await _stream(memory=2**15)
    return series["GPUBusy"].min()


async def fixed():
    """With room for all of the job, and a check that there was, it is 0."""
    series = await _stream(memory=2**24)
    assert not series.truncated
    return series["GPUBusy"].min()


async def _stream(memory):
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu, api="dx12") as context:
        session = context.create_session("streaming", name="job")
        session.enable("GPUBusy")
        session.spm_interval, session.spm_memory_limit = 50_000, memory
        first, second = gpu.command_list(name="solve"), gpu.command_list(name="reduce")
        with session.running():
            session.begin_spm(first)
            await gpu.compute.submit(first.add(Dispatch(duration=80 * ms)))
            await asyncio.sleep(10 * ms)
            session.end_spm(second.add(Dispatch(duration=10 * ms)))
            gpu.compute.submit(second)
        return await session.wait_spm()
