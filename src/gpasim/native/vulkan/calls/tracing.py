"""The calls of ray tracing."""

# ruff: noqa: N802

from __future__ import annotations

from gpasim.gpu.work import Copy
from gpasim.native.ipc.table import Handle, UInt
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.commands import CommandBuffer
from gpasim.native.vulkan.indirect import GRID_BYTES
from gpasim.native.vulkan.work import structure_build


def _buffer(thread: Thread, commands: int, *used: int) -> CommandBuffer:
    """Return a command buffer, which witness/ must leave alone: it does not follow these stages."""
    objects(thread).use(commands, *used)
    buffer = objects(thread).commands[commands]
    buffer.recording.runs_once = "ray tracing"
    return buffer


@TABLE.batched
def vkCreateAccelerationStructureKHR(
    thread: Thread, handle: Handle, buffer: Handle, size: UInt
) -> None:
    objects(thread).track(thread, handle, "acceleration structure", [buffer])
    objects(thread).structure_bytes[handle] = size


@TABLE.batched
def vkCmdBuildAccelerationStructuresKHR(
    thread: Thread, commands: Handle, source: Handle, target: Handle, primitives: UInt
) -> None:
    _buffer(thread, commands, source, target).list.add(structure_build(primitives))


@serves(
    "vkCmdCopyAccelerationStructureKHR vkCmdCopyAccelerationStructureToMemoryKHR "
    "vkCmdCopyMemoryToAccelerationStructureKHR"
)
def _copy(thread: Thread, commands: Handle, source: Handle, target: Handle) -> None:
    """Copy as many bytes as the smaller structure has. One end is null if it is plain memory."""
    size = min(objects(thread).structure_bytes[each] for each in (source, target) if each)
    work = Copy(size, name="copy acceleration structure")
    _buffer(thread, commands, source, target).list.add(work)


@TABLE.batched
def vkCmdTraceRaysKHR(thread: Thread, commands: Handle, x: UInt, y: UInt, z: UInt) -> None:
    buffer = _buffer(thread, commands)
    buffer.list.add(buffer.tracing()((x, y, z)))


@serves("vkCmdTraceRaysIndirectKHR vkCmdTraceRaysIndirect2KHR")
def _trace_indirect(thread: Thread, commands: Handle, address: UInt) -> None:
    source, offset = objects(thread).buffer_at(address, GRID_BYTES)
    buffer = _buffer(thread, commands)
    buffer.add_indirect_dispatch(buffer.tracing(), source, offset)
