"""The calls that set work going: submissions, and the host's signals."""

# ruff: noqa: N802

from __future__ import annotations

from itertools import zip_longest

from gpasim.gpu.execution.fence import FenceLevel
from gpasim.native.ipc.table import Bool, Handle, Handles, Int, Out, UInt, UInt64s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.batch import as_batch
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.generated.enums import Result
from gpasim.native.vulkan.objects import Objects
from gpasim.native.vulkan.sync import Signal
from gpasim.native.vulkan.waits import Refusals


@serves("vkQueueSubmit vkQueueSubmit2 vkQueueBindSparse", batched=False)
def _submit(
    thread: Thread,
    handle: Handle,
    waits: Handles,
    wait_values: UInt64s,
    wait_stages: UInt64s,
    buffers: Handles,
    signals: Handles,
    signal_values: UInt64s,
    fence: Handle,
    binds: Handle,
    number: Out,
) -> Int:
    """Submit one batch, and give its number."""
    known = objects(thread)
    if known.gpu.lost:
        return Result.DEVICE_LOST
    queue, semaphores = known.queues[handle], known.semaphores
    waited = zip_longest(waits, wait_values[: len(waits)], fillvalue=0)
    signalled = zip_longest(signals, signal_values[: len(signals)], fillvalue=0)
    before = [semaphores[each].next_wait(value) for each, value in waited]
    after = [semaphores[each].next_signal(value) for each, value in signalled]
    known.misuse.check_values_rise(after, queue)
    if fence:
        known.misuse.check_fence_is_free(known.fences[fence])
        after.append(FenceLevel(known.fences[fence], 1))
    lists = [known.commands[each] for each in buffers]
    batch = queue.submit(before, lists, after, binds, wait_stages)
    if fence:
        known.fences[fence].batch = batch
    assert number is not None
    number.pack("=Q", batch.number)
    thread.process.component(Refusals).count = 0
    return Result.SUCCESS


def _tell_witnesses(known: Objects, signal: Signal) -> None:
    for device in known.devices.values():
        if device.executor.witness:
            device.executor.witness.host_signals(signal)


@TABLE.call
def vkSignalSemaphore(thread: Thread, handle: Handle, value: UInt) -> None:
    known = objects(thread)
    semaphore = known.semaphores[handle]
    known.misuse.check_values_rise([FenceLevel(semaphore, value)])
    _tell_witnesses(known, semaphore)
    semaphore.comes_after(value, ())
    semaphore.signal(value)
    thread.process.component(Refusals).count = 0


@serves("vkSetEvent vkResetEvent", batched=False)
def _change_event(thread: Thread, handle: Handle, is_set: Bool) -> None:
    event = objects(thread).events[handle]
    _tell_witnesses(objects(thread), event)
    event.will_be_set = is_set
    event.change(is_set)
    thread.process.component(Refusals).count = 0


@TABLE.call
def vkResetFences(thread: Thread, handles: Handles) -> None:
    known = objects(thread)
    for fence in (known.fences[handle] for handle in handles):
        known.misuse.report_use(
            as_batch(fence.batch) if fence.batch else None, fence.tracked, "resets"
        )
        fence.batch = None
        fence.reset()


@TABLE.call
def vkResetQueryPool(thread: Thread, handle: Handle, first: UInt, count: UInt) -> None:
    known, queries = objects(thread), range(first, first + count)
    pool = known.query_pools[handle]
    known.misuse.check_queries_unused(pool, known.tracked[handle], queries)
    pool.reset(queries)
