"""The calls that create and destroy objects."""

# ruff: noqa: N802

from __future__ import annotations

import struct
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Final

from gpasim._faces import impl_of
from gpasim.native.ipc.table import Bool, Bytes, Handle, Handles, Text, UInt, UInt32s
from gpasim.native.spirv.opcodes import Model
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.commands import CommandBuffer
from gpasim.native.vulkan.device import LogicalDevice
from gpasim.native.vulkan.handles import Handles as KnownHandles
from gpasim.native.vulkan.pipelines import Pipeline, StageCode
from gpasim.native.vulkan.queries import QueryPool
from gpasim.native.vulkan.resources import Buffer, Image, Subpass
from gpasim.native.vulkan.sync import Event, Semaphore, Signal

_MODELS: Final = {1 << model: model for model in Model}
"""By VkShaderStageFlagBits."""
_MAP_ENTRY: Final = struct.Struct("@IIN")


def _forgetting(live: Callable[[Any], dict[int, Any]]) -> Callable[[Thread, int], None]:
    def forget(thread: Thread, handle: int) -> None:
        live(objects(thread)).pop(handle, None)

    return forget


for _kind, _live in {
    "Fence": "fences",
    "Semaphore": "semaphores",
    "Event": "events",
    "QueryPool": "query_pools",
    "Image": "images",
    "ShaderModule": "modules",
    "RenderPass": "render_passes",
    "Pipeline": "pipelines",
}.items():
    TABLE.add(f"vkDestroy{_kind}", _forgetting(attrgetter(_live)), {"handle": Handle}, batched=True)


@TABLE.batched
def vkSetDebugUtilsObjectNameEXT(thread: Thread, handle: UInt, name: Text) -> None:
    """Give an object the program's name for it. lavapipe's handles are unique across types."""
    known = objects(thread)
    if pipeline := known.pipelines.get(handle):
        pipeline.name = name or None
    elif name and (buffer := known.commands.get(handle)):
        impl_of(buffer.list).subject.name = name
    for live in (known.fences, known.semaphores, known.events, known.query_pools):
        if name and handle in live:
            live[handle].subject.name = name


# Devices and command buffers


@TABLE.batched
def vkCreateDevice(thread: Thread, device: Handle) -> None:
    objects(thread).devices[device] = LogicalDevice(thread.gpu)
    thread.process.part(KnownHandles).devices[device] = thread.gpu


@TABLE.batched
def vkDestroyDevice(thread: Thread, device: Handle) -> None:
    objects(thread).devices.pop(device).destroy()
    del thread.process.part(KnownHandles).devices[device]


@TABLE.batched
def vkAllocateCommandBuffers(
    thread: Thread, device: Handle, pool: Handle, secondary: Bool, handles: Handles
) -> None:
    known = objects(thread)
    for handle in handles:
        buffer = CommandBuffer(known.devices[device].shared, secondary)
        known.commands[handle] = known.pools.setdefault(pool, {})[handle] = buffer
        thread.process.part(KnownHandles).command_lists[handle] = buffer.list


@TABLE.call
def vkFreeCommandBuffers(thread: Thread, pool: Handle, handles: Handles) -> None:
    known = objects(thread)
    for handle in filter(None, handles):
        known.commands[handle].reset()
        del known.commands[handle], thread.process.part(KnownHandles).command_lists[handle]
        known.pools.get(pool, {}).pop(handle, None)


@TABLE.call
def vkResetCommandPool(thread: Thread, pool: Handle) -> None:
    for buffer in objects(thread).pools.get(pool, {}).values():
        buffer.reset()


@TABLE.call
def vkDestroyCommandPool(thread: Thread, pool: Handle) -> None:
    vkFreeCommandBuffers(thread, pool, tuple(objects(thread).pools.pop(pool, ())))


# What is waited for


@TABLE.batched
def vkCreateFence(thread: Thread, fence: Handle, signalled: Bool) -> None:
    known = objects(thread)
    known.fences[fence] = Signal(known.gpu, "fence", int(signalled))


@TABLE.batched
def vkCreateSemaphore(thread: Thread, semaphore: Handle, is_timeline: Bool, value: UInt) -> None:
    known = objects(thread)
    known.semaphores[semaphore] = Semaphore(known.gpu, is_timeline, value)


@TABLE.batched
def vkCreateEvent(thread: Thread, event: Handle) -> None:
    known = objects(thread)
    known.events[event] = Event(known.gpu, "event")


@TABLE.batched
def vkCreateQueryPool(thread: Thread, pool: Handle, kind: UInt, statistics: UInt) -> None:
    known = objects(thread)
    known.query_pools[pool] = QueryPool(known.gpu, kind, statistics)


# Buffers and images


@TABLE.batched
def vkCreateBuffer(thread: Thread, buffer: Handle, size: UInt, usage: UInt) -> None:
    objects(thread).buffers[buffer] = Buffer(size, usage)


@TABLE.batched
def vkBindBufferMemory(thread: Thread, handle: Handle, memory: Handle, address: Handle) -> None:
    known = objects(thread)
    buffer = known.buffers[handle]
    buffer.memory, buffer.address = memory, address
    known.bound.setdefault(memory, {})[buffer] = None


@TABLE.batched
def vkFreeMemory(thread: Thread, memory: Handle) -> None:
    for buffer in objects(thread).bound.pop(memory, ()):
        buffer.address = 0


@TABLE.batched
def vkDestroyBuffer(thread: Thread, handle: Handle) -> None:
    known = objects(thread)
    if buffer := known.buffers.pop(handle, None):
        known.bound.get(buffer.memory, {}).pop(buffer, None)
        buffer.address = 0
        for device in known.devices.values():
            device.shared.stamp_copies.forget(buffer)


@TABLE.batched
def vkCreateImage(
    thread: Thread, image: Handle, vk_format: UInt, extent: UInt32s, levels: UInt, layers: UInt
) -> None:
    objects(thread).images[image] = Image(vk_format, extent, levels, layers)


# Pipelines


@TABLE.batched
def vkCreateShaderModule(thread: Thread, module: Handle, code: Bytes) -> None:
    objects(thread).modules[module] = code


@TABLE.batched
def vkCreateRenderPass(
    thread: Thread, handle: Handle, index: UInt, colours: UInt32s, has_depth: Bool, views: UInt
) -> None:
    """Take one subpass, of which each render pass has at least one."""
    passes = objects(thread).render_passes
    passes[handle] = [*passes.get(handle, [])[:index], Subpass.of(colours, has_depth, views)]


@serves("vkCreateComputePipelines vkCreateGraphicsPipelines")
def _create_pipeline(thread: Thread, handle: Handle, libraries: Handles) -> None:
    pipelines = objects(thread).pipelines
    pipelines[handle] = pipeline = Pipeline(thread.world)
    for library in libraries:
        pipeline.link(pipelines[library])


@serves("vkCreateComputePipelines_stage vkCreateGraphicsPipelines_stage")
def _add_stage(
    thread: Thread,
    pipeline: Handle,
    stage: UInt,
    module: Handle,
    code: Bytes,
    name: Text,
    entries: Bytes,
    data: Bytes,
) -> None:
    known = objects(thread)
    if (model := _MODELS.get(stage)) is not None:
        constants = tuple(
            (constant, data[start : start + size])
            for constant, start, size in _MAP_ENTRY.iter_unpack(entries)
        )
        code = known.modules[module] if module else code
        known.pipelines[pipeline].stages[model] = StageCode(code, model, name or "", constants)


@TABLE.call
def vkCreateGraphicsPipelines_subpass(
    thread: Thread, pipeline: Handle, render_pass: Handle, index: UInt
) -> UInt:
    """Return 1 if the subpass has colour, plus 2 if it has depth."""
    known = objects(thread)
    subpass = known.pipelines[pipeline].subpass = known.render_passes[render_pass][index]
    return bool(subpass.pixel_bytes) + 2 * subpass.has_depth


@TABLE.batched
def vkCreateGraphicsPipelines_formats(
    thread: Thread, pipeline: Handle, colours: UInt32s, has_depth: Bool
) -> None:
    objects(thread).pipelines[pipeline].subpass = Subpass.of(colours, has_depth, 0)


@TABLE.batched
def vkCreateGraphicsPipelines_setting(
    thread: Thread, pipeline: Handle, setting: UInt, value: UInt
) -> None:
    objects(thread).pipelines[pipeline].settings[setting] = value
