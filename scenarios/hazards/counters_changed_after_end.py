"""The user picks other counters in the overlay while the last capture is still on the GPU.

The overlay applies the choice to the session at once, and reads its results afterwards.
"""

from gpasim import Dispatch, Gpu, open_context, us


async def scenario():
    """The choice goes to the session that is waiting for its results."""
    with open_context(Gpu("RX 6800 XT")) as context:
        session = _capture(context)
        session.disable_all()
        session.enable("GPUBusy", "CSWavefrontsLaunched")
        return dict(await session.wait_result(0))


async def fixed():
    """The choice goes to the session for the next capture."""
    with open_context(Gpu("RX 6800 XT")) as context:
        session = _capture(context)
        context.create_session(name="next capture").enable("GPUBusy", "CSWavefrontsLaunched")
        return dict(await session.wait_result(0))


def _capture(context):
    session = context.create_session(name="capture")
    session.enable("GPUTime")
    commands = context.gpu.command_list(name="post-processing")
    with session.running(), session.record(0, commands) as recorder, recorder.sample(0):
        commands.add(Dispatch(name="bloom", duration=300 * us))
    context.gpu.graphics.submit(commands)
    return session
