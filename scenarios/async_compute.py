"""Find out what it gains to run ambient occlusion on the compute queue, beside the shadow maps.

Both need the depth pre-pass, and the lighting needs both. Timing samples may overlap other queues;
counter samples may not, because counters see the whole GPU.
"""

from gpasim import Dispatch, Draw, Gpu, Queue, Session, Work, expect, now, open_context, us, within

DEPTH = Draw(name="depth", duration=400 * us)
SHADOWS = Draw(name="shadows", vertices=9_000_000, pixels=8_000_000, pixel_bytes=0)
OCCLUSION = Dispatch(name="occlusion", duration=600 * us)
LIGHTING = Dispatch(name="lighting", duration=900 * us)


async def _frame(session: Session, occlusion_queue: Queue) -> float:
    gpu = session.context.gpu

    def timed(sample_id: int, work: Work):
        commands = gpu.command_list(name=work.name)
        with session.record(0, commands) as recorder, recorder.sample(sample_id):
            commands.add(work)
        return commands

    start = now()
    depth_done, occlusion_done = gpu.fence(name="depth"), gpu.fence(name="occlusion")
    session.enable("GPUTime")
    with session.running():
        gpu.graphics.submit(timed(0, DEPTH), signal=depth_done)
        shadows = gpu.graphics.submit(timed(1, SHADOWS))
        occlusion = occlusion_queue.submit(
            timed(2, OCCLUSION), wait=depth_done, signal=occlusion_done
        )
        lighting = gpu.graphics.submit(timed(3, LIGHTING), wait=occlusion_done)
    await session.wait_results()

    expect(lighting).ran_after(shadows).ran_after(occlusion)
    if occlusion_queue is gpu.compute:
        # They share the card, so each takes longer than it would alone.
        expect(occlusion).overlapped(shadows).took(at_least=610 * us)
    return now() - start


async def scenario() -> float:
    """Return the microseconds that async compute saves in a frame."""
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu) as context:
        serial = await _frame(context.create_session(name="serial"), gpu.graphics)
        with within(serial - 100 * us):
            overlapped = await _frame(context.create_session(name="overlapped"), gpu.compute)
    return round((serial - overlapped) / us, 1)
