"""A thread trace is begun on the compute queue and ended on a second, idle one.

The runtime checks the order of commands only as they are enqueued, so both calls succeed. On the
device the end runs at once, while the begin still waits behind an upload: the trace is empty.
"""

from gpasim import Copy, Gpu, us
from gpasim.opencl import CommandQueue, Context, Kernel, ThreadTrace

_SOLVER = Kernel("solver", duration=200 * us)


async def _set_up() -> tuple[ThreadTrace, CommandQueue, CommandQueue]:
    gpu = Gpu("RX 6800 XT")
    context = Context(gpu)
    compute, readback = context.create_queue(name="solve"), context.create_queue(name="readback")
    trace = ThreadTrace(gpu, name="profiler")
    await trace.bind(compute, [context.create_buffer(2**20) for _ in range(trace.shader_engines)])
    compute.enqueue(Copy(name="upload", duration=300 * us, direction="upload"))
    return trace, compute, readback


async def scenario() -> int:
    trace, compute, readback = await _set_up()
    trace.begin(compute)
    compute.launch(_SOLVER, 65_536)
    await trace.end(readback)
    await compute.finish()
    return trace.read().waves.get("solver", 0)


async def fixed() -> int:
    """The end waits for the kernel, which follows the begin on its queue."""
    trace, compute, readback = await _set_up()
    trace.begin(compute)
    solved = compute.launch(_SOLVER, 65_536)
    await trace.end(readback, wait=solved)
    waves = trace.read().waves["solver"]
    assert waves == 1024
    return waves
