"""An engine spreads a capture over frames, one pass each, while its particles keep spawning.

Each counter comes from the frame in which its pass ran, so the result describes no frame at all.
"""

from gpasim import Dispatch, Gpu, open_context

PARTICLES = 7


async def scenario():
    """The simulation runs on during the capture."""
    return await _capture(groups_in_frame=lambda frame: 1000 + 500 * frame)


async def fixed():
    """The simulation is frozen until the last pass is recorded."""
    return await _capture(groups_in_frame=lambda frame: 1000)


async def _capture(groups_in_frame):
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu) as context:
        session = context.create_session(name="capture")
        session.enable("GPUTime", "CSThreadGroupsLaunched")
        with session.running():
            for frame in range(session.pass_count):
                commands = gpu.command_list(name=f"frame {frame}")
                with session.record(frame, commands) as recorder, recorder.sample(PARTICLES):
                    commands.add(Dispatch(name="particles", groups=groups_in_frame(frame)))
                await gpu.graphics.submit(commands)
        return dict(await session.wait_result(PARTICLES))
