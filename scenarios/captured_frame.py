"""Bring a frame from a capture: play it on its own queues, then profile it pass by pass.

`frame.csv` is typed by hand. A PyTorch trace or a rocprof CSV loads the same way.
"""

from pathlib import Path

from gpasim import Gpu, load_workload, ms, profile, within

FRAME = load_workload(Path(__file__).with_name("frame.csv"))


async def scenario() -> str | None:
    """Hold the frame to its budget, and return the name of its slowest pass."""
    gpu = Gpu("RX 6800 XT")
    async with within(16.6 * ms):
        await FRAME.play(gpu)

    results = await profile(gpu, FRAME, ["GPUTime", "PSBusy", "CSBusy"])
    slowest = max(results, key=lambda sample: results[sample]["GPUTime"])
    return FRAME[slowest].name
