"""The calls that create and destroy objects."""

# ruff: noqa: N802

from __future__ import annotations

import struct
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Final

from gpasim._faces import impl_of
from gpasim.checks.hazards import step_here
from gpasim.errors import UsageError
from gpasim.native.ipc.table import Bool, Bytes, Handle, Handles, Out, Text, UInt, UInt32s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.commands import CommandBuffer
from gpasim.native.vulkan.device import LogicalDevice
from gpasim.native.vulkan.handles import DeviceFacts, Handles as KnownHandles
from gpasim.native.vulkan.pipelines import MODELS, Pipeline, StageCode
from gpasim.native.vulkan.queries import QueryPool
from gpasim.native.vulkan.queue import Queue
from gpasim.native.vulkan.resources import Subpass
from gpasim.native.vulkan.sync import Event, Fence, Semaphore

_MAP_ENTRY: Final = struct.Struct("@IIN")


def _forgetting(live: Callable[[Any], dict[int, Any]]) -> Callable[[Thread, int], None]:
    def forget(thread: Thread, handle: int) -> None:
        objects(thread).forget(handle)
        live(objects(thread)).pop(handle, None)

    return forget


for _kind, _live in {
    "Fence": "fences",
    "Semaphore": "semaphores",
    "Event": "events",
    "QueryPool": "query_pools",
    "BufferView": "tracked",
    "ImageView": "view_formats",
    "Framebuffer": "tracked",
    "DescriptorSetLayout": "set_layouts",
    "ShaderModule": "modules",
    "RenderPass": "render_passes",
    "Pipeline": "pipelines",
    "ShaderEXT": "pipelines",
    "AccelerationStructureKHR": "structure_bytes",
}.items():
    TABLE.add(f"vkDestroy{_kind}", _forgetting(attrgetter(_live)), {"handle": Handle}, batched=True)


@TABLE.batched
def vkSetDebugUtilsObjectNameEXT(thread: Thread, handle: UInt, name: Text) -> None:
    """Give an object the program's name for it."""
    known = objects(thread)
    if tracked := known.tracked.get(handle):
        tracked.name = name
    if name and (queue := known.queues.get(handle)):
        queue.simulated.subject.name = name
    if pipeline := known.pipelines.get(handle):
        pipeline.name = name or None
    elif name and (buffer := known.commands.get(handle)):
        impl_of(buffer.list).subject.name = name
    for live in (known.fences, known.semaphores, known.events, known.query_pools):
        if name and handle in live:
            live[handle].subject.name = name


# Instances, devices and command buffers


@TABLE.batched
def vkCreateInstance(thread: Thread) -> None:
    """Count as a call of Vulkan. The loader holds its lock, which is no time to lose the turn."""


@TABLE.call
def _send_batched(thread: Thread) -> None:
    """Have the batched calls before it taken now, however the process ends."""


@TABLE.call
def vkCreateDevice_unseen(thread: Thread, driver: Text) -> None:
    raise UsageError(
        f"The program made a Vulkan device in {driver} without gpasim's layer, so none of its work "
        "would be simulated. It must reach the driver through the Vulkan loader, libvulkan.so.1, "
        "with implicit layers on and with the XDG_DATA_DIRS that gpasim has given it."
    )


@TABLE.batched
def vkCreateDevice(thread: Thread, handle: Handle, queues: Handles, families: UInt32s) -> None:
    known, channel = objects(thread), thread.owner.take_channel(thread, handle)
    known.devices[handle] = device = LogicalDevice(thread.process, handle, channel, known.memory)
    known.track(thread, handle, "device")
    for queue, family in zip(queues, families, strict=True):
        known.queues[queue] = Queue(device, family)
        device.queues.append(known.queues[queue])
    thread.process.component(KnownHandles).devices[handle] = thread.gpu


@TABLE.batched
def vkCreateDevice_extensions(
    thread: Thread, handle: Handle, has_gpa_interface: Bool, has_properties2: Bool
) -> None:
    facts = DeviceFacts(has_gpa_interface, has_properties2)
    thread.process.component(KnownHandles).facts[handle] = facts


@TABLE.batched
def vkDestroyDevice(thread: Thread, handle: Handle) -> None:
    facts = thread.process.component(KnownHandles).facts.pop(handle)
    facts.destroyed = step_here(thread.world, "destroyed the device")
    known = objects(thread)
    (device := known.devices.pop(handle)).destroy()
    for queue in [key for key, each in known.queues.items() if each.device is device]:
        del known.queues[queue]
    for memory in [key for key, each in known.memory.by_handle.items() if each.device == handle]:
        known.memory.free(memory)
    del known.tracked[handle], thread.process.component(KnownHandles).devices[handle]


@TABLE.batched
def vkCreateCommandPool(thread: Thread, pool: Handle) -> None:
    objects(thread).track(thread, pool, "command pool")


@TABLE.batched
def vkAllocateCommandBuffers(
    thread: Thread, device: Handle, pool: Handle, secondary: Bool, handles: Handles
) -> None:
    known = objects(thread)
    for handle in handles:
        tracked = known.track(thread, handle, "command buffer", [pool])
        buffer = CommandBuffer(known.devices[device].shared, handle, tracked, secondary)
        known.commands[handle] = known.pools.setdefault(pool, {})[handle] = buffer
        thread.process.component(KnownHandles).command_lists[handle] = buffer.list


def _forget_commands(thread: Thread, handle: int) -> None:
    known = objects(thread)
    del known.commands[handle], known.tracked[handle]
    del thread.process.component(KnownHandles).command_lists[handle]


@TABLE.call
def vkFreeCommandBuffers(thread: Thread, pool: Handle, handles: Handles) -> None:
    known = objects(thread)
    for handle in filter(None, handles):
        known.reset(known.commands[handle], "frees")
        _forget_commands(thread, handle)
        known.pools.get(pool, {}).pop(handle, None)


@TABLE.call
def vkResetCommandPool(thread: Thread, pool: Handle) -> None:
    known = objects(thread)
    for buffer in known.pools.get(pool, {}).values():
        known.reset(buffer, "resets the pool of")


@TABLE.call
def vkDestroyCommandPool(thread: Thread, pool: Handle) -> None:
    known = objects(thread)
    known.forget(pool)
    unrun = [batch for device in known.devices.values() for batch in device.executor.unrun]
    for handle, buffer in known.pools.pop(pool, {}).items():
        batches = [*unrun, *known.knowledge.in_flight]
        if not any(batch.uses(buffer.tracked) for batch in batches):
            buffer.reset()
        _forget_commands(thread, handle)


# What is waited for


@TABLE.batched
def vkCreateFence(thread: Thread, fence: Handle, signalled: Bool) -> None:
    known = objects(thread)
    known.fences[fence] = Fence(known.gpu, known.track(thread, fence, "fence"), int(signalled))


@TABLE.batched
def vkCreateSemaphore(thread: Thread, semaphore: Handle, is_timeline: Bool, value: UInt) -> None:
    known = objects(thread)
    tracked = known.track(thread, semaphore, "timeline semaphore" if is_timeline else "semaphore")
    known.semaphores[semaphore] = Semaphore(known.gpu, tracked, is_timeline, value)


@TABLE.batched
def vkCreateEvent(thread: Thread, event: Handle) -> None:
    known = objects(thread)
    known.events[event] = Event(known.gpu, known.track(thread, event, "event"))


@TABLE.batched
def vkCreateQueryPool(thread: Thread, pool: Handle, kind: UInt, statistics: UInt) -> None:
    known = objects(thread)
    known.query_pools[pool] = QueryPool(known.gpu, kind, statistics)
    known.track(thread, pool, "query pool")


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


@serves("vkCreateComputePipelines vkCreateGraphicsPipelines vkCreateRayTracingPipelinesKHR")
def _create_pipeline(thread: Thread, handle: Handle, libraries: Handles) -> None:
    objects(thread).track(thread, handle, "pipeline")
    pipelines = objects(thread).pipelines
    pipelines[handle] = pipeline = Pipeline(thread.world)
    for library in libraries:
        pipeline.link(pipelines[library])


@TABLE.batched
def vkCreateShadersEXT(thread: Thread, handle: Handle, binary: Bytes) -> None:
    known = objects(thread)
    known.track(thread, handle, "shader")
    known.pipelines[handle] = Pipeline(thread.world)
    known.pipelines[handle].binary = binary


@TABLE.call
def vkGetShaderBinaryDataEXT(thread: Thread, handle: Handle, data: Out, room: UInt) -> UInt:
    """Give the binary if it fits, and return its size."""
    binary = objects(thread).pipelines[handle].binary
    if data is not None and len(binary) <= room:
        data.write(binary)
    return len(binary)


@serves(
    "vkCreateComputePipelines_stage vkCreateGraphicsPipelines_stage "
    "vkCreateRayTracingPipelinesKHR_stage vkCreateShadersEXT_stage"
)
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
    if (model := MODELS.get(stage)) is not None:
        constants = tuple(
            (constant, data[start : start + size])
            for constant, start, size in _MAP_ENTRY.iter_unpack(entries)
        )
        code = known.modules[module] if module else code
        known.pipelines[pipeline].add_stage(StageCode(code, model, name or "", constants))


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
