"""The calls that wait for work, or ask how far it has got."""

# ruff: noqa: N802

from __future__ import annotations

from gpasim.gpu.execution.fence import FenceLevel
from gpasim.native.ipc.table import Bool, Handle, Handles, Int, Out, UInt, UInt64s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.constants import QueryFlag, Result
from gpasim.native.vulkan.queries import value_bytes
from gpasim.native.vulkan.waits import outcome, polled, until_reached


@TABLE.call
async def vkWaitForFences(thread: Thread, fences: Handles, every: Bool, timeout: UInt) -> Int:
    levels = [FenceLevel(objects(thread).fences[fence], 1) for fence in fences]
    return await until_reached(thread, levels, every, timeout)


@TABLE.call
async def vkGetFenceStatus(thread: Thread, fence: Handle) -> Int:
    return await polled(thread, bool(objects(thread).fences[fence].value), Result.NOT_READY)


@TABLE.call
async def vkWaitSemaphores(
    thread: Thread, semaphores: Handles, values: UInt64s, every: Bool, timeout: UInt
) -> Int:
    known = objects(thread).semaphores
    levels = [
        FenceLevel(known[each], value) for each, value in zip(semaphores, values, strict=True)
    ]
    return await until_reached(thread, levels, every, timeout)


@TABLE.call
async def vkGetSemaphoreCounterValue(thread: Thread, handle: Handle, value: Out) -> Int:
    """Give the value. To be given the same one twice running is to be told "not ready"."""
    semaphore = objects(thread).semaphores[handle]
    is_news, semaphore.seen = semaphore.value != semaphore.seen, semaphore.value
    if value is not None:
        value.pack("=Q", semaphore.value)
    return await polled(thread, is_news, Result.SUCCESS)


@TABLE.call
async def vkGetEventStatus(thread: Thread, device: Handle, handle: Handle, behind: Out) -> Int:
    """Give the state, and whether lavapipe may still be on its way to setting the event."""
    known = objects(thread)
    event = known.events[handle]
    is_news, event.seen = event.value != event.seen, event.value
    state = Result.EVENT_SET if event.value else Result.EVENT_RESET
    assert behind is not None
    behind.pack("?", is_news and event.value and event.real and known.devices[device].held)
    return await polled(thread, is_news, state) or state


@serves("vkQueueWaitIdle vkDeviceWaitIdle", batched=False)
async def _wait_idle(thread: Thread, device: Handle) -> Int:
    return await outcome(thread, objects(thread).devices[device].until_idle)


@TABLE.call
async def vkDestroyDevice_wait(thread: Thread, device: Handle) -> Int:
    return await outcome(thread, objects(thread).devices[device].until_nothing_is_held)


@TABLE.call
def vkWaitForFences_timestamps(thread: Thread, device: Handle, swaps: Out, most: UInt) -> UInt:
    """Give some of the timestamps that are due in the program's buffers."""
    taken = objects(thread).devices[device].shared.stamp_copies.take_swaps(most)
    assert swaps is not None
    swaps.write(b"".join(taken))
    return len(taken)


@TABLE.call
async def vkGetQueryPoolResults(
    thread: Thread,
    device: Handle,
    handle: Handle,
    first: UInt,
    count: UInt,
    data: Out,
    stride: UInt,
    flags: UInt,
    fetch: Out,
) -> Int:
    """Write timestamps, and what is not available. Mark the rest, for lavapipe to `fetch`."""
    known = objects(thread)
    owner, pool = known.devices[device], known.query_pools[handle]
    queries = range(first, first + count)
    if flags & QueryFlag.WAIT:
        await pool.wait(queries)
        if not pool.holds_timestamps:
            await owner.until_nothing_is_held(None)
    readable = pool.holds_timestamps or not owner.held  # lavapipe waits for its queue to be idle

    assert data is not None
    assert fetch is not None
    size = value_bytes(flags)
    available = [readable and query in pool.stamps for query in queries]
    for index, is_available in enumerate(available):
        if is_available and pool.holds_timestamps:
            data.write(pool.stamps[first + index].to_bytes(8, "little")[:size], index * stride)
        elif not is_available and flags & QueryFlag.PARTIAL:
            data.write(bytes(size * pool.width), index * stride)
        if flags & QueryFlag.WITH_AVAILABILITY:
            data.write(is_available.to_bytes(size, "little"), index * stride + size * pool.width)
    if not pool.holds_timestamps:
        fetch.write(bytes(available))
    return await polled(thread, all(available), Result.NOT_READY)


@TABLE.call
def vkGetCalibratedTimestampsEXT(thread: Thread) -> UInt:
    device = objects(thread).gpu
    return device.timer.timestamp(device.kernel.ticks)
