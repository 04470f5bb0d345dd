"""The calls that set work going: submissions, and the host's signals."""

# ruff: noqa: N802

from __future__ import annotations

from itertools import zip_longest

from gpasim.gpu.execution.fence import FenceLevel
from gpasim.native.ipc.table import Bool, Bytes, Handle, Handles, Int, Out, UInt, UInt64s
from gpasim.native.ipc.wire import Output
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.constants import Result
from gpasim.native.vulkan.device import Progress
from gpasim.native.vulkan.waits import Refusals


def _tell(thread: Thread, out: Output | None, progress: Progress) -> None:
    assert out is not None
    out.pack("=3Q", *progress)
    thread.process.part(Refusals).count = 0
    # A batch that has started and is held waits for an event, for which lavapipe spins.
    devices = objects(thread).devices.values()
    thread.process.driver_spins = any(each.held and each.held[0].has_started for each in devices)


@serves("vkQueueSubmit vkQueueSubmit2 vkQueueBindSparse", batched=False)
def _submit(
    thread: Thread,
    device: Handle,
    waits: Handles,
    wait_values: UInt64s,
    buffers: Handles,
    signals: Handles,
    signal_values: UInt64s,
    fence: Handle,
    progress: Out,
) -> Int:
    """Submit one batch. NOT_READY: it can never run, and lavapipe is not to be given it."""
    known = objects(thread)
    if known.gpu.lost:
        return Result.DEVICE_LOST
    owner, semaphores = known.devices[device], known.semaphores
    waited = zip_longest(waits, wait_values[: len(waits)], fillvalue=0)
    signalled = zip_longest(signals, signal_values[: len(signals)], fillvalue=0)
    batch = Batch(
        owner.shared,
        [semaphores[handle].next_wait(value) for handle, value in waited],
        [known.commands[handle] for handle in buffers],
        [semaphores[handle].next_signal(value) for handle, value in signalled]
        + ([FenceLevel(known.fences[fence], 1)] if fence else []),
    )
    _tell(thread, progress, owner.submit(batch))
    return Result.NOT_READY if owner.is_stuck else Result.SUCCESS


@TABLE.batched
def vkQueueSubmit_arguments(thread: Thread, device: Handle, start: UInt, scratch: Bytes) -> None:
    objects(thread).devices[device].read_arguments(start, scratch)


@TABLE.call
def vkSignalSemaphore(
    thread: Thread, device: Handle, handle: Handle, value: UInt, progress: Out
) -> None:
    known = objects(thread)
    semaphore = known.semaphores[handle]
    semaphore.real = max(semaphore.real, value)
    semaphore.signal(value)
    _tell(thread, progress, known.devices[device].advance())


@serves("vkSetEvent vkResetEvent", batched=False)
def _change_event(
    thread: Thread, device: Handle, handle: Handle, is_set: Bool, progress: Out
) -> None:
    known = objects(thread)
    known.events[handle].real = is_set
    known.events[handle].change(is_set)
    _tell(thread, progress, known.devices[device].advance())


@TABLE.call
def vkResetFences(thread: Thread, fences: Handles) -> None:
    for fence in fences:
        objects(thread).fences[fence].reset()


@TABLE.call
def vkResetQueryPool(thread: Thread, pool: Handle, first: UInt, count: UInt) -> None:
    objects(thread).query_pools[pool].reset(range(first, first + count))
