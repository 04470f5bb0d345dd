"""A DX12 overlay shuts down while a Vulkan benchmark is timing on the same GPU.

Clocks belong to the device. Closing the overlay's context restores the default ones, and the
benchmark's context never notices.
"""

from gpasim import Dispatch, Gpu, open_context, profile, us


async def scenario():
    """The overlay closes first."""
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu, api="vulkan") as benchmark:
        overlay = open_context(gpu, api="dx12")
        overlay.close()
        return await _time_three_times(benchmark)


async def fixed():
    """The overlay's context stays open until the last sample has run."""
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu, api="vulkan") as benchmark, open_context(gpu, api="dx12"):
        return await _time_three_times(benchmark)


async def _time_three_times(context):
    blur = Dispatch(name="blur", duration=500 * us)
    return [(await profile(context, blur, ["GPUTime"]))["GPUTime"] for _ in range(3)]
