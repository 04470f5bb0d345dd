"""The calls that record into a command buffer."""

# ruff: noqa: N802

from __future__ import annotations

import struct
from functools import partial
from itertools import zip_longest
from typing import Final

from gpasim.gpu.work import Barrier, Copy
from gpasim.native.ipc.table import Bool, Handle, Handles, Out, UInt, UInt32s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls import ordering
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.commands import CommandBuffer
from gpasim.native.vulkan.constants import WHOLE_SIZE
from gpasim.native.vulkan.generated.enums import CommandBufferUsageFlagBits, QueryResultFlagBits
from gpasim.native.vulkan.indirect import (
    COUNT_BYTES,
    DRAW_BYTES,
    GRID_BYTES,
    Snapshot,
    feedback_draw,
    indirect_draw,
)
from gpasim.native.vulkan.ordering import FULL_BARRIER
from gpasim.native.vulkan.queries import value_bytes
from gpasim.native.vulkan.resources import Subpass, direction, texel_bytes
from gpasim.native.vulkan.steps import EventChange, EventWait, QueryEnd, QueryReset, StampCopy
from gpasim.native.vulkan.work import draw

_BARRIER: Final = Barrier()
_IN_RENDER_PASS: Final = CommandBufferUsageFlagBits.RENDER_PASS_CONTINUE.value
_SIMULTANEOUS: Final = CommandBufferUsageFlagBits.SIMULTANEOUS_USE.value
_CLEARED_TEXEL: Final = 4  # bytes, where an attachment's format is not known


def _buffer(thread: Thread, handle: int) -> CommandBuffer:
    return objects(thread).commands[handle]


@TABLE.call
def vkBeginCommandBuffer(thread: Thread, commands: Handle, flags: UInt) -> Bool:
    """Tell whether it starts inside a render pass."""
    buffer = _buffer(thread, commands)
    objects(thread).reset(buffer, "begins", bool(flags & _SIMULTANEOUS))
    return buffer.list.secondary and bool(flags & _IN_RENDER_PASS)


@TABLE.call
def vkResetCommandBuffer(thread: Thread, commands: Handle) -> None:
    objects(thread).reset(_buffer(thread, commands), "resets")


@TABLE.call
def vkEndCommandBuffer(thread: Thread) -> None:
    """Take what was recorded. As in a scenario, the list closes only when it is submitted."""


@TABLE.batched
def vkCmdExecuteCommands(thread: Thread, commands: Handle, callees: Handles) -> None:
    for callee in callees:
        _buffer(thread, commands).execute(_buffer(thread, callee))


# State


@serves("vkCmdBeginRenderPass vkBeginCommandBuffer_subpass")
def _enter_subpass(thread: Thread, commands: Handle, render_pass: Handle, index: UInt) -> None:
    _buffer(thread, commands).enter(objects(thread).render_passes[render_pass][index:])


@TABLE.batched
def vkBeginCommandBuffer_rendering(
    thread: Thread, commands: Handle, formats: UInt32s, has_depth: Bool, view_mask: UInt
) -> None:
    _buffer(thread, commands).enter([Subpass.of(formats, has_depth, view_mask)])


@TABLE.batched
def vkCmdBeginRendering(
    thread: Thread, commands: Handle, colours: Handles, has_depth: Bool, view_mask: UInt
) -> None:
    formats = tuple(objects(thread).view_formats[view] for view in colours if view)
    _buffer(thread, commands).enter([Subpass.of(formats, has_depth, view_mask)])


@serves("vkCmdNextSubpass vkCmdEndRenderPass vkCmdEndRendering")
def _leave_subpass(thread: Thread, commands: Handle) -> None:
    buffer = _buffer(thread, commands)
    buffer.enter(buffer.subpasses[1:])
    if not buffer.subpasses:
        buffer.recording.sequence += buffer.after_pass
        buffer.after_pass = ()


@TABLE.batched
def vkCmdBindPipeline(thread: Thread, commands: Handle, point: UInt, pipeline: Handle) -> None:
    objects(thread).use(commands, pipeline)
    _buffer(thread, commands).bind(point, objects(thread).pipelines[pipeline])


@TABLE.batched
def vkCmdBindShadersEXT(
    thread: Thread, commands: Handle, stages: UInt32s, handles: Handles
) -> None:
    known = objects(thread)
    known.use(commands, *handles)
    shaders = [known.pipelines[each] if each else None for each in handles]
    known.commands[commands].bind_shaders(zip_longest(stages, shaders))


@TABLE.batched
def vkCmdSetColorBlendEnableEXT(
    thread: Thread, commands: Handle, first: UInt, blends: UInt32s
) -> None:
    _buffer(thread, commands).set_blending(first, blends)


@serves(
    "vkCmdSetViewport vkCmdSetScissor vkCmdSetViewportWithCount vkCmdSetScissorWithCount "
    "vkCmdSetPrimitiveTopology vkCmdSetCullMode vkCmdSetDepthTestEnable "
    "vkCmdSetRasterizerDiscardEnable vkCmdSetPatchControlPointsEXT vkCmdSetPolygonModeEXT"
)
def _set(thread: Thread, commands: Handle, setting: UInt, value: UInt) -> None:
    _buffer(thread, commands).set(setting, value)


# Draws and dispatches


@serves("vkCmdDraw vkCmdDrawIndexed vkCmdDrawMultiEXT vkCmdDrawMultiIndexedEXT")
def _draw(thread: Thread, commands: Handle, vertices: UInt, instances: UInt) -> None:
    buffer = _buffer(thread, commands)
    buffer.list.add(draw(buffer.drawing(), vertices, instances))


@TABLE.batched
def vkCmdDrawMeshTasksEXT(thread: Thread, commands: Handle, groups: UInt) -> None:
    _draw(thread, commands, groups, 1)


@serves("vkCmdDispatch vkCmdDispatchBase")
def _dispatch(thread: Thread, commands: Handle, x: UInt, y: UInt, z: UInt) -> None:
    buffer = _buffer(thread, commands)
    buffer.list.add(buffer.dispatching()((x, y, z)))


@TABLE.batched
def vkCmdDispatchIndirect(thread: Thread, commands: Handle, source: Handle, offset: UInt) -> None:
    buffer = _buffer(thread, commands)
    objects(thread).use(commands, source)
    buffer.add_indirect_dispatch(buffer.dispatching(), source, offset)


@serves(
    "vkCmdDrawIndirect vkCmdDrawIndexedIndirect "
    "vkCmdDrawIndirectCount vkCmdDrawIndexedIndirectCount "
    "vkCmdDrawMeshTasksIndirectEXT vkCmdDrawMeshTasksIndirectCountEXT"
)
def _draw_indirect(
    thread: Thread,
    commands: Handle,
    source: Handle,
    offset: UInt,
    counter: Handle,
    counter_offset: UInt,
    most: UInt,
    stride: UInt,
) -> None:
    buffer = _buffer(thread, commands)
    objects(thread).use(commands, source, counter)
    each = GRID_BYTES if buffer.drawing().meshlets else DRAW_BYTES
    room = objects(thread).buffers[source].size - offset - each
    most = max(min(most, room // (stride or 1) + 1), 0)
    size = (most - 1) * stride + each if most else 0
    make = partial(indirect_draw, buffer.drawing(), most, stride, bool(counter))
    start = buffer.add_indirect(COUNT_BYTES + size, make, draw(buffer.drawing(), 0, 0))
    if size:
        buffer.snapshots.append(Snapshot(source, offset, start + COUNT_BYTES, size))
    if counter:
        buffer.snapshots.append(Snapshot(counter, counter_offset, start, COUNT_BYTES))


@TABLE.batched
def vkCmdDrawIndirectByteCountEXT(
    thread: Thread,
    commands: Handle,
    instances: UInt,
    counter: Handle,
    offset: UInt,
    skipped: UInt,
    stride: UInt,
) -> None:
    buffer = _buffer(thread, commands)
    objects(thread).use(commands, counter)
    make = partial(feedback_draw, buffer.drawing(), instances, skipped, stride)
    start = buffer.add_indirect(COUNT_BYTES, make, draw(buffer.drawing(), 0, 0))
    buffer.snapshots.append(Snapshot(counter, offset, start, COUNT_BYTES))


@TABLE.call
def vkCmdCopyBuffer_arguments(thread: Thread, commands: Handle, copies: Out, most: UInt) -> UInt:
    """Give the copies of indirect arguments that the layer is to record now."""
    taken = _buffer(thread, commands).take_snapshots(most)
    assert copies is not None
    copies.write(b"".join(struct.pack("=4Q", *snapshot) for snapshot in taken))
    return len(taken)


# Copies, clears and barriers


@serves(
    "vkCmdCopyBuffer vkCmdCopyImage vkCmdCopyBufferToImage vkCmdCopyImageToBuffer "
    "vkCmdBlitImage vkCmdResolveImage"
)
def _copy(thread: Thread, commands: Handle, source: Handle, target: Handle, units: UInt) -> None:
    """Copy `units`, which are texels if either end is an image, and otherwise bytes."""
    known = objects(thread)
    known.use(commands, source, target)
    image = known.images.get(target) or known.images.get(source)
    size = round(units * texel_bytes(image.format)) if image else units
    way = direction(known.buffers.get(source), known.buffers.get(target))
    known.commands[commands].list.add(Copy(size, direction=way))


@serves("vkCmdFillBuffer vkCmdUpdateBuffer")
def _fill(thread: Thread, commands: Handle, target: Handle, offset: UInt, size: UInt) -> None:
    objects(thread).use(commands, target)
    size = objects(thread).buffers[target].size - offset if size == WHOLE_SIZE else size
    _buffer(thread, commands).list.add(Copy(size, name="fill"))


@serves("vkCmdClearColorImage vkCmdClearDepthStencilImage")
def _clear(thread: Thread, commands: Handle, target: Handle, ranges: UInt32s) -> None:
    objects(thread).use(commands, target)
    image = objects(thread).images[target]
    texels = sum(image.texels(*ranges[at + 1 : at + 5]) for at in range(0, len(ranges), 5))
    _buffer(thread, commands).list.add(
        Copy(round(texels * texel_bytes(image.format)), name="clear")
    )


@TABLE.batched
def vkCmdClearAttachments(thread: Thread, commands: Handle, texels: UInt) -> None:
    _buffer(thread, commands).list.add(Copy(texels * _CLEARED_TEXEL, name="clear"))


@TABLE.batched
def vkCmdPipelineBarrier(thread: Thread, commands: Handle) -> None:
    _buffer(thread, commands).list.add(_BARRIER)


# Events and queries


@serves("vkCmdSetEvent vkCmdResetEvent")
def _change_event(thread: Thread, commands: Handle, event: Handle, is_set: Bool) -> None:
    objects(thread).use(commands, event)
    _buffer(thread, commands).add_step(EventChange(objects(thread).events[event], is_set))


@TABLE.batched
def vkCmdWaitEvents(thread: Thread, commands: Handle, events: Handles) -> None:
    known, buffer = objects(thread), _buffer(thread, commands)
    known.use(commands, *events)
    buffer.add_step(EventWait(tuple(known.events[event] for event in events)))
    buffer.recording.sequence.append(FULL_BARRIER)
    buffer.list.add(_BARRIER)


def _use_queries(thread: Thread, commands: int, pool: int) -> None:
    objects(thread).use(commands, pool)
    if not objects(thread).query_pools[pool].holds_timestamps:
        _buffer(thread, commands).recording.runs_once = "queries other than timestamps"


@TABLE.batched
def vkCmdResetQueryPool(
    thread: Thread, commands: Handle, pool: Handle, first: UInt, count: UInt
) -> None:
    known, queries = objects(thread), range(first, first + count)
    _use_queries(thread, commands, pool)
    _buffer(thread, commands).add_step(QueryReset(known.query_pools[pool], queries))


@serves("vkCmdWriteTimestamp vkCmdEndQuery vkCmdWriteAccelerationStructuresPropertiesKHR")
def _end_query(thread: Thread, commands: Handle, pool: Handle, query: UInt) -> None:
    known, buffer = objects(thread), _buffer(thread, commands)
    _use_queries(thread, commands, pool)
    buffer.add_step(QueryEnd(known.query_pools[pool], range(query, query + buffer.views)))


@TABLE.call
def vkCmdCopyQueryPoolResults(
    thread: Thread,
    commands: Handle,
    handle: Handle,
    first: UInt,
    count: UInt,
    target: Handle,
    offset: UInt,
    stride: UInt,
    flags: UInt,
    scratch: Out,
) -> UInt:
    """Return the size of each result in the `scratch` buffer, or 0 if they are lavapipe's own."""
    known, buffer = objects(thread), _buffer(thread, commands)
    pool, queries = known.query_pools[handle], range(first, first + count)
    size = (pool.width + bool(flags & QueryResultFlagBits.WITH_AVAILABILITY)) * value_bytes(flags)
    buffer.list.add(Copy(count * size, name="query results"))
    _use_queries(thread, commands, handle)
    known.use(commands, target)
    if not (pool.holds_timestamps and count):
        return 0
    start = buffer.take_scratch(count * size)
    buffer.add_step(StampCopy(pool, queries, flags, start, known.tracked[target], offset, stride))
    ordering.start_command(thread, commands, "vkCmdCopyQueryPoolResults")
    assert scratch is not None
    scratch.pack("=Q", start)
    return size
