"""The calls of VK_KHR_swapchain."""

# ruff: noqa: N802

from __future__ import annotations

from functools import partial
from itertools import zip_longest

from gpasim.gpu.execution.fence import FenceLevel
from gpasim.native.ipc.table import Bool, Handle, Handles, Int, Out, UInt, UInt32s, UInt64s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects
from gpasim.native.vulkan.generated.enums import Result
from gpasim.native.vulkan.resources import Image
from gpasim.native.vulkan.swapchain import Swapchain
from gpasim.native.vulkan.waits import outcome


@TABLE.call
def vkCreateSwapchainKHR(
    thread: Thread,
    device: Handle,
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
    known.swapchains[handle] = Swapchain(known.devices[device], handle, images, present_mode)
    known.images.update(dict.fromkeys(images, Image(vk_format, extent, 1, layers)))
    known.track(thread, handle, "swapchain")
    for image in images:
        known.track(thread, image, "swapchain image", [handle])
    return Result.SUCCESS


@TABLE.call
def vkDestroySwapchainKHR(thread: Thread, handle: Handle) -> Bool:
    """Tell whether a batch that has yet to run needs it. Otherwise it must go before its window."""
    known = objects(thread)
    if (swapchain := known.swapchains.pop(handle, None)) is None:
        return False
    del swapchain.device.swapchains[swapchain]
    for image in swapchain.images:
        del known.images[image], known.tracked[image]
    tracked = known.tracked.pop(handle)
    swapchain.device.misuse.check_unused(tracked, "destroys")
    return any(batch.uses(tracked) for batch in swapchain.device.executor.unrun)


@TABLE.call
async def vkAcquireNextImageKHR(
    thread: Thread, handle: Handle, timeout: UInt, semaphore: Handle, fence: Handle, index: Out
) -> Int:
    known = objects(thread)
    swapchain = known.swapchains[handle]
    if (status := swapchain.status) < 0:
        return status
    if result := await outcome(thread, swapchain.acquire, timeout):
        return Result.NOT_READY if result is Result.TIMEOUT and not timeout else result
    assert index is not None
    index.pack("=I", swapchain.acquired)
    if semaphore:
        swapchain.signal_on_release(known.semaphores[semaphore].next_signal())
    if fence:
        swapchain.device.misuse.check_fence_is_free(known.fences[fence])
        swapchain.signal_on_release(FenceLevel(known.fences[fence], 1))
    return status


@TABLE.call
def vkQueuePresentKHR(
    thread: Thread,
    handle: Handle,
    waits: Handles,
    swapchains: Handles,
    images: UInt32s,
    fences: Handles,
    ids: UInt64s,
    results: Out,
) -> Int:
    known = objects(thread)
    queue, statuses = known.queues[handle], [int(Result.DEVICE_LOST)] * len(swapchains)
    if not known.gpu.lost:
        levels = [known.semaphores[each].next_wait() for each in waits]
        for each, image, present_id in zip_longest(swapchains, images, ids, fillvalue=0):
            known.swapchains[each].present(queue, image, levels, present_id)
        statuses = [known.swapchains[each].status for each in swapchains]
        for fence in (known.fences[each] for each in fences if each):
            queue.device.misuse.check_fence_is_free(fence)
            fence.batch = queue.submit(levels, (), [FenceLevel(fence, 1)])
    if results is not None:
        results.pack(f"={len(statuses)}i", *statuses)
    return min(statuses) if min(statuses) < 0 else max(statuses)


@TABLE.call
async def vkWaitForPresentKHR(
    thread: Thread, handle: Handle, present_id: UInt, timeout: UInt
) -> Int:
    swapchain = objects(thread).swapchains[handle]
    return await outcome(thread, partial(swapchain.until_shown, present_id), timeout)


@TABLE.call
def vkReleaseSwapchainImagesEXT(thread: Thread, handle: Handle, images: UInt32s) -> None:
    for image in images:
        objects(thread).swapchains[handle].chain.give_back(image)
