"""The calls that say which objects work uses: views, descriptor sets and bindings."""

# ruff: noqa: N802

from __future__ import annotations

from collections.abc import Callable

from gpasim.native.ipc.table import Bool, Handle, Handles, UInt, UInt32s
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects, serves
from gpasim.native.vulkan.commands import STAGES_AT
from gpasim.native.vulkan.descriptors import DescriptorSet, SetLayout


def _tracking(kind: str) -> Callable[[Thread, int, tuple[int, ...]], None]:
    def track(thread: Thread, handle: int, refers_to: tuple[int, ...]) -> None:
        objects(thread).track(thread, handle, kind, refers_to)

    return track


for _type, _kind in {"BufferView": "buffer view", "Framebuffer": "framebuffer"}.items():
    _parameters = {"handle": Handle, "refers_to": Handles}
    TABLE.add(f"vkCreate{_type}", _tracking(_kind), _parameters, batched=True)


@TABLE.batched
def vkCreateImageView(thread: Thread, handle: Handle, image: Handle, vk_format: UInt) -> None:
    objects(thread).track(thread, handle, "image view", [image])
    objects(thread).view_formats[handle] = vk_format


@serves(
    "vkCmdBindVertexBuffers vkCmdBindIndexBuffer vkCmdBeginRenderPass_uses "
    "vkCmdBeginRendering_uses vkCmdPipelineBarrier_uses"
)
def _use(thread: Thread, commands: Handle, handles: Handles) -> None:
    objects(thread).use(commands, *handles)


@TABLE.batched
def vkCreateDescriptorSetLayout(
    thread: Thread, handle: Handle, bindings: UInt32s, counts: UInt32s, is_certain: Bool
) -> None:
    layout = SetLayout(dict(zip(bindings, counts, strict=True)), is_certain)
    objects(thread).set_layouts[handle] = layout


@TABLE.batched
def vkAllocateDescriptorSets(thread: Thread, pool: Handle, sets: Handles, layouts: Handles) -> None:
    known = objects(thread)
    for handle, layout in zip(sets, layouts, strict=True):
        known.sets[handle] = DescriptorSet(known.set_layouts[layout])
        known.descriptor_pools.setdefault(pool, {})[handle] = None


@TABLE.batched
def vkFreeDescriptorSets(thread: Thread, pool: Handle, sets: Handles) -> None:
    known = objects(thread)
    for handle in sets:
        known.sets.pop(handle, None)
        known.descriptor_pools.get(pool, {}).pop(handle, None)


@serves("vkResetDescriptorPool vkDestroyDescriptorPool")
def _empty_pool(thread: Thread, pool: Handle) -> None:
    vkFreeDescriptorSets(thread, pool, tuple(objects(thread).descriptor_pools.pop(pool, ())))


@TABLE.batched
def vkUpdateDescriptorSets(
    thread: Thread, handle: Handle, binding: UInt, element: UInt, held: Handles
) -> None:
    known = objects(thread)
    known.sets[handle].write(binding, element, [known.tracked.get(each) for each in held])


@TABLE.batched
def vkUpdateDescriptorSets_copy(
    thread: Thread, source: Handle, target: Handle, places: UInt32s, count: UInt
) -> None:
    """Copy descriptors. `places` has the binding and the element of each end."""
    sets = objects(thread).sets
    sets[target].write(places[2], places[3], sets[source].read(places[0], places[1], count))


@TABLE.batched
def vkCmdBindDescriptorSets(
    thread: Thread, commands: Handle, point: UInt, first: UInt, sets: Handles
) -> None:
    known = objects(thread)
    known.commands[commands].bind_sets(point, first, [known.sets.get(each) for each in sets])


@TABLE.batched
def vkCmdBindDescriptorSets2(
    thread: Thread, commands: Handle, stages: UInt, first: UInt, sets: Handles
) -> None:
    for point, its_stages in STAGES_AT.items():
        if stages & its_stages:
            vkCmdBindDescriptorSets(thread, commands, point, first, sets)


@serves(
    "vkCmdPushDescriptorSet vkCmdPushDescriptorSetWithTemplate vkCmdPushDescriptorSet2 "
    "vkCmdPushDescriptorSetWithTemplate2 vkCmdSetDescriptorBufferOffsetsEXT "
    "vkCmdSetDescriptorBufferOffsets2EXT vkCmdBindDescriptorBufferEmbeddedSamplersEXT "
    "vkCmdBindDescriptorBufferEmbeddedSamplers2EXT"
)
def _replace_sets(thread: Thread, commands: Handle, first: UInt, count: UInt) -> None:
    """Forget sets at every bind point, as some of these commands do not name theirs."""
    for point in STAGES_AT:
        objects(thread).commands[commands].bind_sets(point, first, [None] * count)
