"""When the driver has no memory for results, the profiler drops the frame and tries the next.

It deletes the session without ending it, which leaves the context taken for good. The fix aborts
the session first.
"""

from gpasim import Dispatch, GpaError, Gpu, Status, open_context, us
from gpasim.faults import AllocationFailure

FAULTS = [AllocationFailure(chance=0.02)]


async def _frames(abort_first):
    gpu = Gpu("RX 6800 XT")
    context = open_context(gpu)
    for frame in range(3):
        session = context.create_session(name=f"frame {frame}")
        session.enable("GPUTime")
        session.begin()
        commands = gpu.command_list(name=f"frame {frame}")
        try:
            recorder = session.record(0, commands)
        except GpaError as error:
            if error.status is not Status.FAILED:
                raise
            if abort_first:
                session.abort()
            session.delete()
            continue
        with recorder, recorder.sample(0):
            commands.add(Dispatch(duration=100 * us))
        session.end()
        await gpu.graphics.submit(commands)
        session.delete()


async def scenario():
    await _frames(abort_first=False)


async def fixed():
    await _frames(abort_first=True)
