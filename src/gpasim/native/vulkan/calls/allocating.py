"""The calls about memory, and the buffers and images that lie in it."""

# ruff: noqa: N802

from __future__ import annotations

from gpasim.native.ipc.table import Bool, Handle, UInt, UInt32s, UInt64s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.constants import Verb
from gpasim.native.vulkan.executor import Witness
from gpasim.native.vulkan.host_races import Touch
from gpasim.native.vulkan.memory import Memory
from gpasim.native.vulkan.objects import Objects
from gpasim.native.vulkan.resources import Buffer, Image
from gpasim.native.vulkan.tracked import Tracked


@TABLE.batched
def vkAllocateMemory(
    thread: Thread,
    device: Handle,
    handle: Handle,
    address: Handle,
    size: UInt,
    is_visible: Bool,
    is_foreign: Bool,
) -> None:
    known = objects(thread)
    tracked = known.track(thread, handle, "memory")
    known.memory.add(handle, Memory(tracked, device, address, size, is_visible, is_foreign))


@TABLE.batched
def vkFreeMemory(thread: Thread, handle: Handle) -> None:
    known = objects(thread)
    tracked, memory = known.forget(handle, "frees"), known.memory.by_handle.get(handle)
    known.memory.free(handle)
    if tracked and memory and (witness := _witness_for(known, tracked, memory)):
        witness.freed(memory)


def _witness_for(known: Objects, tracked: Tracked, memory: Memory) -> Witness | None:
    """Return who is to find out if work reaches an object that is gone, unless that is plain."""
    device = known.devices.get(memory.device)
    if device is None or memory.is_foreign or known.knowledge.user_of(tracked):
        return None
    return device.executor.witness


@TABLE.batched
def vkCreateBuffer(thread: Thread, handle: Handle, size: UInt, usage: UInt) -> None:
    known = objects(thread)
    known.buffers[handle] = Buffer(size, usage)
    known.track(thread, handle, "buffer")


@TABLE.batched
def _address_of(thread: Thread, handle: Handle, address: UInt) -> None:
    if buffer := objects(thread).buffers.get(handle):
        buffer.address = address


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
    is_writable = size or known.buffers[handle].is_writable
    size = size or known.buffers[handle].size
    binding = known.memory.bind(known.tracked[handle], memory, offset, size)
    if binding and is_writable and binding.memory.is_host_visible:
        known.knowledge.races.expect_writes(binding)


@serves("vkDestroyBuffer vkDestroyImage")
def _destroy(thread: Thread, handle: Handle) -> None:
    known = objects(thread)
    if tracked := known.forget(handle):
        binding = known.memory.bindings.get(tracked)
        if binding and (witness := _witness_for(known, tracked, binding.memory)):
            witness.destroyed(binding, known.buffers.get(handle))
        known.memory.unbind(tracked)
    known.buffers.pop(handle, None)
    known.images.pop(handle, None)


def _touch(thread: Thread, address: int, size: int, verb: int, stack: UInt64s) -> Touch | None:
    memory, ticks = objects(thread).memory.at(address), thread.world.kernel.ticks
    frames = tuple(filter(None, stack))
    return Touch(memory, address, size, Verb(verb), thread.actor, ticks, frames) if memory else None


@TABLE.batched
def _early(thread: Thread, address: Handle, size: UInt, verb: UInt, stack: UInt64s) -> None:
    """The thread touches mapped memory while work has yet to run."""
    if touch := _touch(thread, address, size, verb, stack):
        objects(thread).knowledge.races.touched_early(touch)


@TABLE.call
def _race(
    thread: Thread, address: Handle, size: UInt, verb: UInt, stack: UInt64s, run: UInt, hit: Handle
) -> None:
    """The thread touches bytes that are marked."""
    if touch := _touch(thread, address, size, verb, stack):
        objects(thread).knowledge.races.touched(touch, run, hit)
