"""The calls about memory, and the buffers and images that lie in it."""

# ruff: noqa: N802

from __future__ import annotations

from gpasim.native.ipc.table import Bool, Handle, UInt, UInt32s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.memory import Memory
from gpasim.native.vulkan.resources import Buffer, Image


@TABLE.batched
def vkAllocateMemory(
    thread: Thread, device: Handle, handle: Handle, address: Handle, size: UInt, is_visible: Bool
) -> None:
    known = objects(thread)
    tracked = known.track(thread, handle, "memory")
    known.memory.add(handle, Memory(tracked, device, address, size, is_visible))


@TABLE.batched
def vkFreeMemory(thread: Thread, handle: Handle) -> None:
    known = objects(thread)
    known.forget(handle, "frees")
    known.memory.free(handle)


@TABLE.batched
def vkMapMemory(thread: Thread, handle: Handle, offset: UInt, size: UInt) -> None:
    if memory := objects(thread).memory.by_handle.get(handle):
        memory.mapped = range(offset, min(offset + size, memory.size))


@TABLE.batched
def vkUnmapMemory(thread: Thread, handle: Handle) -> None:
    if memory := objects(thread).memory.by_handle.get(handle):
        memory.mapped = None


@TABLE.batched
def vkCreateBuffer(thread: Thread, handle: Handle, size: UInt, usage: UInt) -> None:
    known = objects(thread)
    known.buffers[handle] = Buffer(size, usage)
    known.track(thread, handle, "buffer")


@TABLE.batched
def vkCreateBuffer_scratch(thread: Thread, device: Handle, address: Handle) -> None:
    objects(thread).devices[device].shared.scratch.address = address


@TABLE.batched
def vkCreateImage(
    thread: Thread, handle: Handle, vk_format: UInt, extent: UInt32s, levels: UInt, layers: UInt
) -> None:
    known = objects(thread)
    known.images[handle] = Image(vk_format, extent, levels, layers)
    known.track(thread, handle, "image")


@serves("vkBindBufferMemory vkBindImageMemory")
def _bind(thread: Thread, handle: Handle, memory: Handle, offset: UInt, size: UInt) -> None:
    """Bind a buffer, or an image of so many bytes."""
    known = objects(thread)
    known.memory.bind(known.tracked[handle], memory, offset, size or known.buffers[handle].size)


@serves("vkDestroyBuffer vkDestroyImage")
def _destroy(thread: Thread, handle: Handle) -> None:
    known = objects(thread)
    if tracked := known.forget(handle):
        known.memory.unbind(tracked)
    known.buffers.pop(handle, None)
    known.images.pop(handle, None)
