"""A capture that overruns its budget is cancelled between `begin` and `end`.

Its session stays active, so the next capture gets OTHER_SESSION_ACTIVE, and so would every later
one. The fix is `with session.running()`, which aborts on a cancellation.
"""

import asyncio
import contextlib

from gpasim import Dispatch, Gpu, open_context, us


@contextlib.contextmanager
def _begin_and_end(session):
    session.begin()
    yield
    session.end()


async def _two_captures(running):
    gpu = Gpu("RX 6800 XT")
    context = open_context(gpu)

    async def capture(name):
        session = context.create_session(name=name)
        session.enable("GPUTime")
        with running(session):
            for view in range(3):
                commands = gpu.command_list(name=f"{name}, view {view}")
                with session.record(0, commands) as recorder, recorder.sample(view):
                    commands.add(Dispatch(duration=100 * us))
                await gpu.graphics.submit(commands)

    for name in ("first capture", "second capture"):
        with contextlib.suppress(TimeoutError):  # drop a capture rather than a frame
            await asyncio.wait_for(capture(name), 375 * us)


async def scenario():
    await _two_captures(_begin_and_end)


async def fixed():
    await _two_captures(lambda session: session.running())
