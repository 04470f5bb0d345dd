"""An engine starts its profiler on a machine whose DX12 driver is too old for it.

It must learn why, leak nothing, and fall back to Vulkan. With no usable driver at all it must
render on without a profiler.
"""

from gpasim import (
    Draw,
    Dx12Device,
    GpaError,
    Gpu,
    QueueFamily,
    Status,
    VulkanDevice,
    note,
    open_context,
    profile,
    us,
)

FRAME = Draw(name="scene", duration=800 * us)


async def scenario():
    """DX12 fails halfway through opening, and Vulkan takes over."""
    gpu = Gpu("RX 6800 XT")
    dx12 = Dx12Device(gpu, fail="create_interface")
    context, refusals = _open_first([dx12, VulkanDevice(gpu)])
    assert refusals == [Status.DRIVER_NOT_SUPPORTED]
    assert (dx12.ref_count, dx12.held) == (1, ()), "the failed open kept something"
    with context:
        return await profile(context, FRAME, ["GPUTime"])


async def no_driver_works():
    """DX12 has no AMD module, Vulkan has no timestamps, and the frame is drawn all the same."""
    gpu = Gpu("RX 6800 XT")
    vulkan = VulkanDevice(gpu, queue_families=[QueueFamily("graphics", timestamp_bits=0)])
    context, refusals = _open_first([Dx12Device(gpu, fail="find_module"), vulkan])
    assert context is None
    assert refusals == [Status.DRIVER_NOT_SUPPORTED, Status.HARDWARE_NOT_SUPPORTED]
    await gpu.graphics.submit(gpu.command_list(name="frame").add(FRAME))


def _open_first(devices):
    refusals = []
    for device in devices:
        try:
            return open_context(device), refusals
        except GpaError as error:
            note(f"no profiler under {device.api}: {error.message}")
            refusals.append(error.status)
    return None, refusals
