/* Tells the simulator of each command that writes memory and of all that orders them, and records a
 * stop between every two, at which the checks in witness/ change memory.
 *
 * These functions stand in for the driver's own, below the hooks, and only in a run that makes
 * those checks. */

#include <stdatomic.h>

#include "ordering.h"

struct device_pointers driver;

/* The primary command buffer that was begun last, for as long as it has no command. */
static _Atomic VkCommandBuffer empty_buffer;

static bool was_empty(VkCommandBuffer commands) {
    return atomic_compare_exchange_strong(&empty_buffer, &commands, NULL);
}

static VkResult below_vkBeginCommandBuffer(VkCommandBuffer commands,
                                           const VkCommandBufferBeginInfo *info) {
    empty_buffer = info->pInheritanceInfo ? NULL : commands;
    return driver.vkBeginCommandBuffer(commands, info);
}

static void below_vkCmdExecuteCommands(VkCommandBuffer commands, uint32_t count,
                                       const VkCommandBuffer *callees) {
    was_empty(commands);
    driver.vkCmdExecuteCommands(commands, count, callees);
}

/* Commands */

static void start_command(VkCommandBuffer commands, const char *name) {
    bool has_stop = !was_empty(commands);
    if (has_stop) record_stop(commands);
    gpasim__start_command(commands, name, has_stop);
}

#define TWO_IMAGES VkImage source, VkImageLayout from, VkImage target, VkImageLayout to
#define CLEARING(X, name, type) \
    X(name, \
      (VkImage image, VkImageLayout layout, const type *value, uint32_t count, \
       const VkImageSubresourceRange *ranges), \
      (image, layout, value, count, ranges))

#define EACH_COMMAND(X) \
    X(vkCmdDispatch, (uint32_t x, uint32_t y, uint32_t z), (x, y, z)) \
    X(vkCmdDispatchBase, \
      (uint32_t x0, uint32_t y0, uint32_t z0, uint32_t x, uint32_t y, uint32_t z), \
      (x0, y0, z0, x, y, z)) \
    X(vkCmdDispatchIndirect, (VkBuffer buffer, VkDeviceSize offset), (buffer, offset)) \
    X(vkCmdCopyImage, (TWO_IMAGES, uint32_t count, const VkImageCopy *regions), \
      (source, from, target, to, count, regions)) \
    X(vkCmdResolveImage, (TWO_IMAGES, uint32_t count, const VkImageResolve *regions), \
      (source, from, target, to, count, regions)) \
    X(vkCmdBlitImage, \
      (TWO_IMAGES, uint32_t count, const VkImageBlit *regions, VkFilter filter), \
      (source, from, target, to, count, regions, filter)) \
    X(vkCmdCopyBufferToImage, \
      (VkBuffer source, VkImage target, VkImageLayout layout, uint32_t count, \
       const VkBufferImageCopy *regions), \
      (source, target, layout, count, regions)) \
    X(vkCmdCopyImageToBuffer, \
      (VkImage source, VkImageLayout layout, VkBuffer target, uint32_t count, \
       const VkBufferImageCopy *regions), \
      (source, layout, target, count, regions)) \
    X(vkCmdFillBuffer, \
      (VkBuffer target, VkDeviceSize offset, VkDeviceSize size, uint32_t value), \
      (target, offset, size, value)) \
    X(vkCmdUpdateBuffer, \
      (VkBuffer target, VkDeviceSize offset, VkDeviceSize size, const void *data), \
      (target, offset, size, data)) \
    CLEARING(X, vkCmdClearColorImage, VkClearColorValue) \
    CLEARING(X, vkCmdClearDepthStencilImage, VkClearDepthStencilValue) \
    X(vkCmdCopyBuffer2, (const VkCopyBufferInfo2 *info), (info)) \
    X(vkCmdCopyImage2, (const VkCopyImageInfo2 *info), (info)) \
    X(vkCmdResolveImage2, (const VkResolveImageInfo2 *info), (info)) \
    X(vkCmdBlitImage2, (const VkBlitImageInfo2 *info), (info)) \
    X(vkCmdCopyBufferToImage2, (const VkCopyBufferToImageInfo2 *info), (info)) \
    X(vkCmdCopyImageToBuffer2, (const VkCopyImageToBufferInfo2 *info), (info)) \
    X(vkCmdBeginRendering, (const VkRenderingInfo *info), (info))

#define START(name, parameters, arguments) \
    static void below_##name(VkCommandBuffer commands, UNWRAPPED parameters) { \
        start_command(commands, #name); \
        driver.name(commands, UNWRAPPED arguments); \
    }
EACH_COMMAND(START)

static void below_vkCmdCopyBuffer(VkCommandBuffer commands, VkBuffer source, VkBuffer target,
                                  uint32_t count, const VkBufferCopy *regions) {
    VkBuffer scratch = DEVICE(commands)->scratch;
    if (source == scratch) was_empty(commands); /* timestamps, which have a stop of their own */
    else if (target != scratch) start_command(commands, "vkCmdCopyBuffer");
    driver.vkCmdCopyBuffer(commands, source, target, count, regions);
}

/* Barriers. Each is sent as its two stage masks, each followed by its access mask. */

/* The half of a change of owner that is on another queue counts as all stages of this one. */
#define SOURCE_OF(barrier, stages) \
    ((barrier).srcQueueFamilyIndex == (barrier).dstQueueFamilyIndex \
         ? (stages) \
         : VK_PIPELINE_STAGE_ALL_COMMANDS_BIT)
#define MASKS(barrier) \
    (barrier).srcStageMask, (barrier).srcAccessMask, (barrier).dstStageMask, (barrier).dstAccessMask

static void below_vkCmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                                       VkPipelineStageFlags to, VkDependencyFlags flags,
                                       uint32_t memories, const VkMemoryBarrier *memory,
                                       uint32_t buffers, const VkBufferMemoryBarrier *buffer,
                                       uint32_t images, const VkImageMemoryBarrier *image) {
    uint64_t source = from, did = 0, will = 0;
#define ADD(barrier) did |= (barrier).srcAccessMask, will |= (barrier).dstAccessMask
    EACH(i, memories) ADD(memory[i]);
    EACH(i, buffers) ADD(buffer[i]), source |= SOURCE_OF(buffer[i], 0);
    EACH(i, images) ADD(image[i]), source |= SOURCE_OF(image[i], 0);
#undef ADD
    gpasim__depend(commands, source, did, to, will);
    driver.vkCmdPipelineBarrier(commands, from, to, flags, memories, memory, buffers, buffer,
                                images, image);
}

static void below_vkCmdPipelineBarrier2(VkCommandBuffer commands, const VkDependencyInfo *info) {
#define SEND_EACH(count, barriers) \
    EACH(i, count) \
        gpasim__depend(commands, SOURCE_OF(barriers[i], barriers[i].srcStageMask), \
                       barriers[i].srcAccessMask, barriers[i].dstStageMask, \
                       barriers[i].dstAccessMask)
    EACH(i, info->memoryBarrierCount)
        gpasim__depend(commands, MASKS(info->pMemoryBarriers[i]));
    SEND_EACH(info->bufferMemoryBarrierCount, info->pBufferMemoryBarriers);
    SEND_EACH(info->imageMemoryBarrierCount, info->pImageMemoryBarriers);
#undef SEND_EACH
    driver.vkCmdPipelineBarrier2(commands, info);
}

/* Render passes, and their dependencies on what is outside them */

#define CREATE_PASS(name, type, chain) \
    static VkResult below_##name(VkDevice device, const type *info, \
                                 const VkAllocationCallbacks *allocator, VkRenderPass *made) { \
        VkResult result = driver.name(device, info, allocator, made); \
        if (!result) gpasim__create_pass(*made); \
        EACH(i, result ? 0 : info->dependencyCount) { \
            __auto_type each = &info->pDependencies[i]; \
            const VkMemoryBarrier2 own = {0, NULL, MASKS(*each)}; \
            const VkMemoryBarrier2 *masks = FIND(chain, MEMORY_BARRIER_2) ?: &own; \
            bool is_before = each->srcSubpass == VK_SUBPASS_EXTERNAL; \
            if (is_before || each->dstSubpass == VK_SUBPASS_EXTERNAL) \
                gpasim__add_to_pass(*made, is_before, MASKS(*masks)); \
        } \
        return result; \
    }

CREATE_PASS(vkCreateRenderPass, VkRenderPassCreateInfo, NULL)
CREATE_PASS(vkCreateRenderPass2, VkRenderPassCreateInfo2, each->pNext)

#define BEGIN_PASS(name, type) \
    static void below_##name(VkCommandBuffer commands, const VkRenderPassBeginInfo *info, \
                             type subpass) { \
        gpasim__begin_pass(commands, info->renderPass); \
        start_command(commands, #name); \
        driver.name(commands, info, subpass); \
    }

BEGIN_PASS(vkCmdBeginRenderPass, VkSubpassContents)
BEGIN_PASS(vkCmdBeginRenderPass2, const VkSubpassBeginInfo *)

void record_flush(VkCommandBuffer commands) {
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkMemoryBarrier flush = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                   VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_MEMORY_READ_BIT};
    PFN_vkCmdPipelineBarrier record =
        driver.vkCmdPipelineBarrier ?: DEVICE(commands)->vkCmdPipelineBarrier;
    record(commands, all, all, 0, 1, &flush, 0, NULL, 0, NULL);
}

void follow_order(struct device *device) {
    bool is_wanted = false;
    gpasim__start_checks(device->handle, &is_wanted);
    if (!is_wanted) return;
#define STAND_IN(name, ...) \
    if (device->name) driver.name = device->name, device->name = below_##name;
    EACH_COMMAND(STAND_IN)
    STAND_IN(vkBeginCommandBuffer) STAND_IN(vkCmdExecuteCommands) STAND_IN(vkCmdCopyBuffer)
    STAND_IN(vkCmdPipelineBarrier) STAND_IN(vkCmdPipelineBarrier2)
    STAND_IN(vkCreateRenderPass) STAND_IN(vkCreateRenderPass2)
    STAND_IN(vkCmdBeginRenderPass) STAND_IN(vkCmdBeginRenderPass2)
}
