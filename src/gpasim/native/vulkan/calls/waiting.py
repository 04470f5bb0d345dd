"""The calls that wait for work, or ask how far it has got."""

# ruff: noqa: N802

from __future__ import annotations

from functools import partial

from gpasim.gpu.execution.fence import FenceLevel
from gpasim.native.ipc.table import Bool, Handle, Handles, Int, Out, UInt, UInt64s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.batch import batches_before
from gpasim.native.vulkan.calls.declaring import TABLE, objects
from gpasim.native.vulkan.device import until_idle
from gpasim.native.vulkan.generated.enums import QueryResultFlagBits, Result
from gpasim.native.vulkan.queries import value_bytes
from gpasim.native.vulkan.waits import outcome, polled, until_reached


@TABLE.call
async def vkWaitForFences(thread: Thread, fences: Handles, every: Bool, timeout: UInt) -> Int:
    levels = [FenceLevel(objects(thread).fences[fence], 1) for fence in fences]
    return await until_reached(thread, levels, every, timeout)


@TABLE.call
async def vkGetFenceStatus(thread: Thread, fence: Handle) -> Int:
    known = objects(thread)
    if is_signalled := bool(known.fences[fence].value):
        known.knowledge.learn(batches_before([FenceLevel(known.fences[fence], 1)]))
    return await polled(thread, is_signalled, Result.NOT_READY)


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
    objects(thread).knowledge.learn(batches_before([FenceLevel(semaphore, semaphore.value)]))
    if value is not None:
        value.pack("=Q", semaphore.value)
    return await polled(thread, is_news, Result.SUCCESS)


@TABLE.call
async def vkGetEventStatus(thread: Thread, handle: Handle) -> Int:
    event = objects(thread).events[handle]
    is_news, event.seen = event.value != event.seen, event.value
    state = Result.EVENT_SET if event.value else Result.EVENT_RESET
    objects(thread).knowledge.learn_from([event.changed_at])
    return await polled(thread, is_news, state) or state


@TABLE.call
async def vkQueueWaitIdle(thread: Thread, queue: Handle) -> Int:
    return await outcome(thread, partial(until_idle, [objects(thread).queues[queue]]))


@TABLE.call
async def vkDeviceWaitIdle(thread: Thread, device: Handle) -> Int:
    return await outcome(thread, partial(until_idle, objects(thread).devices[device].queues))


@TABLE.call
async def vkDestroyDevice_wait(thread: Thread, handle: Handle) -> None:
    """Check that nothing is in flight, and wait for what is, as a driver does."""
    known = objects(thread)
    queues = known.devices[handle].queues
    batch = next((each for each in known.knowledge.in_flight if each.queue in queues), None)
    known.misuse.report_use(batch, known.tracked[handle], "destroys")
    await outcome(thread, partial(until_idle, queues))


@TABLE.call
async def vkGetQueryPoolResults(
    thread: Thread,
    handle: Handle,
    first: UInt,
    count: UInt,
    data: Out,
    stride: UInt,
    flags: UInt,
    fetch: Out,
) -> Int:
    """Write timestamps, and what is not available. Mark the rest, for lavapipe to `fetch`."""
    pool = objects(thread).query_pools[handle]
    queries = range(first, first + count)
    if flags & QueryResultFlagBits.WAIT:
        await pool.wait(queries)
    objects(thread).knowledge.learn_from(map(pool.ended_at.get, queries))

    assert data is not None
    assert fetch is not None
    size = value_bytes(flags)
    available = [query in pool.stamps for query in queries]
    for index, is_available in enumerate(available):
        if is_available and pool.holds_timestamps:
            data.write(pool.stamps[first + index].to_bytes(8, "little")[:size], index * stride)
        elif not is_available and flags & QueryResultFlagBits.PARTIAL:
            data.write(bytes(size * pool.width), index * stride)
        if flags & QueryResultFlagBits.WITH_AVAILABILITY:
            data.write(is_available.to_bytes(size, "little"), index * stride + size * pool.width)
    if not pool.holds_timestamps:
        fetch.write(bytes(available))
    return await polled(thread, all(available), Result.NOT_READY)


@TABLE.call
def vkGetCalibratedTimestampsEXT(thread: Thread) -> UInt:
    device = objects(thread).gpu
    return device.timer.timestamp(device.kernel.ticks)
