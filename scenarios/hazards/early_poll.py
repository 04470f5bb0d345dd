"""A renderer polls a pass after its first list has run, and then records the rest of the frame.

The poll finds every list so far complete and collects the pass for good. The sample on the second
list is never read.
"""

from gpasim import Draw, GpaError, Gpu, open_context, us

SHADOWS, LIGHTING = 1, 2


async def scenario():
    """`is_pass_complete` paces the frame."""
    with open_context(Gpu("RX 6800 XT")) as context:
        session = _timing_session(context)
        with session.running():
            await _submit(session, SHADOWS, "shadows")
            assert session.is_pass_complete(0)
            await _submit(session, LIGHTING, "lighting")
        return await _time_of(session, LIGHTING)


async def fixed():
    """`wait_pass` paces it, and collects nothing."""
    with open_context(Gpu("RX 6800 XT")) as context:
        session = _timing_session(context)
        with session.running():
            _submit(session, SHADOWS, "shadows")
            await session.wait_pass(0)
            await _submit(session, LIGHTING, "lighting")
        return await _time_of(session, LIGHTING)


def _timing_session(context):
    session = context.create_session(name="frame")
    session.enable("GPUTime")
    return session


def _submit(session, sample_id, name):
    gpu = session.context.gpu
    commands = gpu.command_list(name=name)
    with session.record(0, commands) as recorder, recorder.sample(sample_id):
        commands.add(Draw(name=name, duration=400 * us))
    return gpu.graphics.submit(commands)


async def _time_of(session, sample_id):
    try:
        return (await session.wait_result(sample_id))["GPUTime"]
    except GpaError as error:
        return error.status
