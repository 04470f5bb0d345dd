/* Forwards indirect work, and records the copies of its arguments that indirect.py asks for. */

#include "layer.h"

struct snapshot {
    VkBuffer buffer;
    VkBufferCopy region;
};

static void make_scratch(struct device *device) {
    VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = SCRATCH_BYTES,
                                 .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryAllocateInfo memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                   .allocationSize = SCRATCH_BYTES};
    VkDevice handle = device->handle;
    void *start;
    if (device->vkCreateBuffer(handle, &buffer, NULL, &device->scratch) ||
        device->vkAllocateMemory(handle, &memory, NULL, &device->scratch_memory) ||
        device->vkBindBufferMemory(handle, device->scratch, device->scratch_memory, 0) ||
        device->vkMapMemory(handle, device->scratch_memory, 0, VK_WHOLE_SIZE, 0, &start))
        abort(); /* it takes only address space */
    gpasim_vkCreateBuffer_scratch(handle, start);
}

/* lavapipe runs commands in order, and copies from any buffer, so these need no more set-up. */
void record_argument_copies(VkCommandBuffer commands) {
    struct device *device = DEVICE(commands);
    struct snapshot copies[128];
    for (uint32_t count = COUNT(copies); device->scratch && count == COUNT(copies);) {
        count = gpasim_vkCmdCopyBuffer_arguments(commands, copies, COUNT(copies));
        EACH(i, count)
            device->vkCmdCopyBuffer(commands, copies[i].buffer, device->scratch, 1,
                                    &copies[i].region);
    }
}

void need_scratch(VkCommandBuffer commands) {
    if (!DEVICE(commands)->scratch) make_scratch(DEVICE(commands));
}

void HOOK(vkCmdDispatchIndirect)(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset) {
    gpasim_vkCmdDispatchIndirect(commands, buffer, offset);
    need_scratch(commands);
    record_argument_copies(commands); /* first, as the dispatch may overwrite its own arguments */
    DEVICE(commands)->vkCmdDispatchIndirect(commands, buffer, offset);
}

#define DRAW(name) \
    COMMAND(name, (VkBuffer buffer, VkDeviceSize offset, uint32_t count, uint32_t stride), \
            (buffer, offset, count, stride), \
            gpasim_##name(commands, buffer, offset, NULL, 0, count, stride), need_scratch(commands))
#define COUNTED_DRAW(name) \
    COMMAND(name, \
            (VkBuffer buffer, VkDeviceSize offset, VkBuffer counter, VkDeviceSize at, \
             uint32_t most, \
             uint32_t stride), \
            (buffer, offset, counter, at, most, stride), \
            gpasim_##name(commands, buffer, offset, counter, at, most, stride), \
            need_scratch(commands))

DRAW(vkCmdDrawIndirect)
DRAW(vkCmdDrawIndexedIndirect)
DRAW(vkCmdDrawMeshTasksIndirectEXT)
COUNTED_DRAW(vkCmdDrawIndirectCount)
COUNTED_DRAW(vkCmdDrawIndexedIndirectCount)
COUNTED_DRAW(vkCmdDrawMeshTasksIndirectCountEXT)

COMMAND(vkCmdDrawIndirectByteCountEXT,
        (uint32_t instances, uint32_t instance, VkBuffer counter, VkDeviceSize at, uint32_t skipped,
         uint32_t stride),
        (instances, instance, counter, at, skipped, stride),
        gpasim_vkCmdDrawIndirectByteCountEXT(commands, instances, counter, at, skipped, stride),
        need_scratch(commands))
