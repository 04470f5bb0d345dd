"""A session is deleted under its reader, but only if three rare orderings come in turn.

Six systems wake on each frame's fence, and the first to wake gets the frame's spare time for a
chore. That is usually the renderer, which has none. If it is the exporter in one frame, which
picks a capture to write on exit, then the recycler, which retires that capture, and then the
janitor, which deletes what is retired, the exporter reads a deleted session. The fix has the
janitor leave alone what the exporter has picked.
"""

import asyncio

from gpasim import Dispatch, Gpu, open_context, us

_FRAMES = 4
_SYSTEMS = ("renderer", "audio", "streaming", "janitor", "recycler", "exporter")


async def _engine(janitor_checks):
    gpu = Gpu("RX 6800 XT")
    session = open_context(gpu).create_session(name="capture")
    session.enable("GPUTime")
    with session.running():
        commands = gpu.command_list(name="captured frame")
        with session.record(0, commands) as recorder, recorder.sample(0):
            commands.add(Dispatch(duration=100 * us))
        gpu.graphics.submit(commands)
    presented = gpu.fence(name="presented")
    live, picked, retired, spare_time_spent = [session], [], [], []

    def chore(system):
        if system == "exporter":
            picked.extend(live)
        elif system == "recycler" and live:
            retired.append(live.pop())
        elif system == "janitor" and retired and not (janitor_checks and retired[-1] in picked):
            retired.pop().delete()

    async def tick(system):
        for frame in range(1, _FRAMES + 1):
            await presented.at(frame)
            if frame not in spare_time_spent:
                spare_time_spent.append(frame)
                chore(system)

    async with asyncio.TaskGroup() as systems:
        for system in _SYSTEMS:
            systems.create_task(tick(system), name=system)
        for frame in range(1, _FRAMES + 1):
            work = gpu.command_list(name=f"frame {frame}").add(Dispatch(duration=100 * us))
            gpu.graphics.submit(work, signal=presented.at(frame))
    for capture in picked:
        await capture.wait_results()


async def scenario():
    await _engine(janitor_checks=False)


async def fixed():
    await _engine(janitor_checks=True)
