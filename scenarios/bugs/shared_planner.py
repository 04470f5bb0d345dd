"""A settings panel asks a spare session for its pass count, in the gap between two captures.

Sessions share their context's planner. On a busy host the panel's timer fires late, inside the
next capture, whose plan it then replaces. The fix asks the catalogue, which touches no planner.
"""

import asyncio

from gpasim import Dispatch, Gpu, open_context, us
from gpasim.faults import Jitter

FAULTS = [Jitter(up_to=100 * us)]


async def _capture_with_panel(count_passes):
    gpu = Gpu("RX 6800 XT")
    context = open_context(gpu)

    async def panel():
        await asyncio.sleep(420 * us)
        assert count_passes(context, ["GPUTime", "GPUBusy"]) >= 1

    async def capture():
        await asyncio.sleep(500 * us)
        session = context.create_session(name="capture")
        session.enable("GPUTime")
        with session.running():
            commands = gpu.command_list(name="frame")
            with session.record(0, commands) as recorder, recorder.sample(0):
                commands.add(Dispatch(duration=200 * us))
            await gpu.graphics.submit(commands)
        await session.wait_results()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(panel(), name="panel")
        tasks.create_task(capture(), name="capture")


def _ask_a_session(context, counters):
    session = context.create_session(name="preview")
    session.enable(*counters)
    return session.pass_count


async def scenario():
    await _capture_with_panel(_ask_a_session)


async def fixed():
    await _capture_with_panel(lambda context, counters: len(context.counters.plan(counters)))
