"""The user cancels a capture, and the clean-up deletes its session without ending it.

The context stays taken, so no capture ever begins again.
"""

from gpasim import GpaError, Gpu, Status, open_context


async def scenario():
    """Cancelling only deletes."""
    with open_context(Gpu("RX 6800 XT")) as context:
        session = _start_capture(context, "cancelled capture")
        session.delete()
        return _try_another(context)


async def fixed():
    """Cancelling aborts first, which frees the context however little was recorded."""
    with open_context(Gpu("RX 6800 XT")) as context:
        session = _start_capture(context, "cancelled capture")
        session.abort()
        session.delete()
        return _try_another(context)


def _start_capture(context, name):
    session = context.create_session(name=name)
    session.enable("GPUTime", "GPUBusy")
    session.begin()
    return session


def _try_another(context):
    try:
        _start_capture(context, "next capture").abort()
    except GpaError as error:
        return error.status
    return Status.OK
