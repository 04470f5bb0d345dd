"""The calls of VK_KHR_swapchain."""

# ruff: noqa: N802

from __future__ import annotations

from gpasim.native.ipc.table import Handle, Handles, Int, Out, UInt, UInt32s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects
from gpasim.native.vulkan.constants import Result
from gpasim.native.vulkan.resources import Image
from gpasim.native.vulkan.swapchain import Swapchain
from gpasim.native.vulkan.sync import has_signal
from gpasim.native.vulkan.waits import outcome


@TABLE.call
def vkCreateSwapchainKHR(
    thread: Thread,
    handle: Handle,
    images: Handles,
    vk_format: UInt,
    extent: UInt32s,
    layers: UInt,
    present_mode: UInt,
) -> Int:
    known = objects(thread)
    if known.gpu.lost:
        return Result.DEVICE_LOST
    known.swapchains[handle] = Swapchain(thread.gpu, images, present_mode)
    known.images.update(dict.fromkeys(images, Image(vk_format, extent, 1, layers)))
    return Result.SUCCESS


@TABLE.batched
def vkDestroySwapchainKHR(thread: Thread, handle: Handle) -> None:
    known = objects(thread)
    if swapchain := known.swapchains.pop(handle, None):
        for image in swapchain.images:
            known.images.pop(image, None)


@TABLE.call
async def vkAcquireNextImageKHR(
    thread: Thread, handle: Handle, timeout: UInt, next_one: Out
) -> Int:
    """Give the index of the next image, and the bits of the real images that the layer holds."""
    swapchain = objects(thread).swapchains[handle]
    result = await outcome(thread, swapchain.acquire, timeout)
    if result is Result.SUCCESS:
        assert next_one is not None
        next_one.pack("=2Q", swapchain.spare[0], swapchain.held)
    return Result.NOT_READY if result is Result.TIMEOUT and not timeout else result


@TABLE.batched
def vkAcquireNextImageKHR_done(
    thread: Thread, handle: Handle, held: UInt, semaphore: Handle, fence: Handle
) -> None:
    known = objects(thread)
    swapchain = known.swapchains[handle]
    swapchain.held = held
    if held >> swapchain.spare[0] & 1:
        swapchain.spare.pop()
        if semaphore:
            signalled = known.semaphores[semaphore]
            signalled.real = signalled.next_signal().value
            signalled.signal(signalled.real)
        if fence:
            known.fences[fence].signal(1)


@TABLE.call
async def vkQueuePresentKHR(
    thread: Thread, device: Handle, waits: Handles, swapchains: Handles, images: UInt32s
) -> Int:
    """Present. NOT_READY: it can never be shown, and lavapipe is not to be given it."""
    known = objects(thread)
    if result := await outcome(thread, known.devices[device].until_nothing_is_held):
        return result
    levels = [known.semaphores[handle].next_wait() for handle in waits]
    for handle, image in zip(swapchains, images, strict=True):
        swapchain = known.swapchains[handle]
        swapchain.chain.present(image, levels)
        swapchain.held &= ~(1 << image)
    return Result.SUCCESS if all(map(has_signal, levels)) else Result.NOT_READY
