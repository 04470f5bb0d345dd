"""An OpenCL tool traces two kernels of a solver, and pauses over the long one between them.

All commands are enqueued at once, so the host's state is at the end before the device has begun.
"""

from gpasim import Gpu, expect, ms, us
from gpasim.opencl import Context, Kernel, ThreadTrace, Token, TraceState


async def scenario() -> dict[str, int]:
    gpu = Gpu("RX 6800 XT")
    context = Context(gpu)
    queue = context.create_queue(name="solver")
    with ThreadTrace(gpu, name="profiler") as trace:
        trace.set(token_mask=Token.WAVE_START | Token.WAVE_END)
        trace.bind(queue, [context.create_buffer(2**20) for _ in range(trace.shader_engines)])

        trace.begin(queue)
        queue.launch(Kernel("advect", duration=120 * us), (256, 256), (8, 8))
        trace.pause(queue)
        queue.launch(Kernel("pressure", duration=900 * us), (2048, 2048), (8, 8))
        trace.resume(queue)
        queue.launch(Kernel("project", duration=80 * us), (128, 128), (8, 8))
        trace.end(queue)
        assert (trace.state, trace.device.state) == (TraceState.END, TraceState.UNDEFINED)

        result = await trace.wait_result(timeout=5 * ms)

    expect(trace.device).went_through(
        TraceState.BEGIN, TraceState.PAUSE, TraceState.BEGIN, TraceState.END
    )
    assert result.waves == {"advect": 1024, "project": 256}
    return dict(result.waves)
