/* Forwards the commands that set state, draw, dispatch and order work. */

#include "layer.h"

VkResult HOOK(vkBeginCommandBuffer)(VkCommandBuffer commands,
                                    const VkCommandBufferBeginInfo *info) {
    if (gpasim_vkBeginCommandBuffer(commands, info->flags)) {
        const VkCommandBufferInheritanceInfo *outer = info->pInheritanceInfo;
        const VkCommandBufferInheritanceRenderingInfo none = {0},
            *rendering = FIND(outer, COMMAND_BUFFER_INHERITANCE_RENDERING_INFO) ?: &none;
        if (outer->renderPass)
            gpasim_vkBeginCommandBuffer_subpass(commands, outer->renderPass, outer->subpass);
        else
            gpasim_vkBeginCommandBuffer_rendering(
                commands, (const uint32_t *)rendering->pColorAttachmentFormats,
                rendering->colorAttachmentCount,
                rendering->depthAttachmentFormat || rendering->stencilAttachmentFormat,
                rendering->viewMask);
    }
    return DEVICE(commands)->vkBeginCommandBuffer(commands, info);
}

VkResult HOOK(vkEndCommandBuffer)(VkCommandBuffer commands) {
    gpasim_vkEndCommandBuffer();
    return DEVICE(commands)->vkEndCommandBuffer(commands);
}

VkResult HOOK(vkResetCommandBuffer)(VkCommandBuffer commands, VkCommandBufferResetFlags flags) {
    gpasim_vkResetCommandBuffer(commands);
    return DEVICE(commands)->vkResetCommandBuffer(commands, flags);
}

COMMAND(vkCmdExecuteCommands, (uint32_t count, const VkCommandBuffer *callees), (count, callees),
        gpasim_vkCmdExecuteCommands(commands, callees, count))

/* Render passes */

static void send_render_pass(VkCommandBuffer commands, const VkRenderPassBeginInfo *info) {
    const VkRenderPassAttachmentBeginInfo *views = FIND(info, RENDER_PASS_ATTACHMENT_BEGIN_INFO);
    gpasim_vkCmdBeginRenderPass(commands, info->renderPass, 0);
    gpasim_vkCmdBeginRenderPass_uses(commands, &info->framebuffer, 1);
    if (views)
        gpasim_vkCmdBeginRenderPass_uses(commands, views->pAttachments, views->attachmentCount);
}

static void send_attachment(VkCommandBuffer commands, const VkRenderingAttachmentInfo *info) {
    if (!info || !info->imageView) return;
    const VkImageView views[] = {info->imageView, info->resolveImageView};
    gpasim_vkCmdBeginRendering_uses(commands, views, info->resolveMode ? 2 : 1);
}

static void send_rendering(VkCommandBuffer commands, const VkRenderingInfo *info) {
    const VkRenderingAttachmentInfo *depth = info->pDepthAttachment;
    const VkRenderingAttachmentInfo *stencil = info->pStencilAttachment;
    GATHER(colours, info->pColorAttachments, info->colorAttachmentCount, imageView);
    gpasim_vkCmdBeginRendering(commands, colours, info->colorAttachmentCount,
                               (depth && depth->imageView) || (stencil && stencil->imageView),
                               info->viewMask);
    EACH(i, info->colorAttachmentCount) send_attachment(commands, &info->pColorAttachments[i]);
    send_attachment(commands, depth);
    send_attachment(commands, stencil);
}

COMMAND(vkCmdBeginRenderPass, (const VkRenderPassBeginInfo *info, VkSubpassContents contents),
        (info, contents), send_render_pass(commands, info))
COMMAND(vkCmdBeginRenderPass2, (const VkRenderPassBeginInfo *info, const VkSubpassBeginInfo *begin),
        (info, begin), send_render_pass(commands, info))
COMMAND(vkCmdBeginRendering, (const VkRenderingInfo *info), (info), send_rendering(commands, info))
COMMAND(vkCmdNextSubpass, (VkSubpassContents contents), (contents),
        gpasim_vkCmdNextSubpass(commands))
COMMAND(vkCmdNextSubpass2, (const VkSubpassBeginInfo *begin, const VkSubpassEndInfo *end),
        (begin, end), gpasim_vkCmdNextSubpass(commands))
COMMAND(vkCmdEndRenderPass2, (const VkSubpassEndInfo *end), (end),
        gpasim_vkCmdEndRenderPass(commands), record_argument_copies(commands))

void HOOK(vkCmdEndRenderPass)(VkCommandBuffer commands) {
    DEVICE(commands)->vkCmdEndRenderPass(commands);
    gpasim_vkCmdEndRenderPass(commands);
    record_argument_copies(commands);
}

void HOOK(vkCmdEndRendering)(VkCommandBuffer commands) {
    DEVICE(commands)->vkCmdEndRendering(commands);
    gpasim_vkCmdEndRendering(commands);
    record_argument_copies(commands);
}

COMMAND(vkCmdEndRendering2KHR, (const void *info), (info), gpasim_vkCmdEndRendering(commands),
        record_argument_copies(commands))

/* State */

#define SETTER(name, type, setting) \
    COMMAND(name, (type value), (value), gpasim_##name(commands, SETTING_##setting, value))

COMMAND(vkCmdBindPipeline, (VkPipelineBindPoint point, VkPipeline pipeline), (point, pipeline),
        gpasim_vkCmdBindPipeline(commands, point, pipeline))
COMMAND(vkCmdSetViewport, (uint32_t first, uint32_t count, const VkViewport *all),
        (first, count, all),
        if (!first)
            gpasim_vkCmdSetViewport(commands, SETTING_VIEWPORT_PIXELS, viewport_pixels(all)))
COMMAND(vkCmdSetScissor, (uint32_t first, uint32_t count, const VkRect2D *all), (first, count, all),
        if (!first) gpasim_vkCmdSetScissor(commands, SETTING_SCISSOR_PIXELS, scissor_pixels(all)))
COMMAND(vkCmdSetViewportWithCount, (uint32_t count, const VkViewport *all), (count, all),
        gpasim_vkCmdSetViewportWithCount(commands, SETTING_VIEWPORT_PIXELS, viewport_pixels(all)))
COMMAND(vkCmdSetScissorWithCount, (uint32_t count, const VkRect2D *all), (count, all),
        gpasim_vkCmdSetScissorWithCount(commands, SETTING_SCISSOR_PIXELS, scissor_pixels(all)))
SETTER(vkCmdSetPrimitiveTopology, VkPrimitiveTopology, TOPOLOGY)
SETTER(vkCmdSetCullMode, VkCullModeFlags, CULL_MODE)
SETTER(vkCmdSetDepthTestEnable, VkBool32, DEPTH_TEST)
SETTER(vkCmdSetRasterizerDiscardEnable, VkBool32, DISCARD)
SETTER(vkCmdSetPatchControlPointsEXT, uint32_t, PATCH_SIZE)
SETTER(vkCmdSetPolygonModeEXT, VkPolygonMode, POLYGON_MODE)
COMMAND(vkCmdSetColorBlendEnableEXT, (uint32_t first, uint32_t count, const VkBool32 *blends),
        (first, count, blends), gpasim_vkCmdSetColorBlendEnableEXT(commands, first, blends, count))

/* Direct work */

#define STRIDED(array, i, stride) \
    ((__typeof__(array))((const char *)(array) + (size_t)(i) * (stride)))

COMMAND(vkCmdDraw, (uint32_t vertices, uint32_t instances, uint32_t vertex, uint32_t instance),
        (vertices, instances, vertex, instance), gpasim_vkCmdDraw(commands, vertices, instances))
COMMAND(vkCmdDrawIndexed,
        (uint32_t indices, uint32_t instances, uint32_t index, int32_t vertex, uint32_t instance),
        (indices, instances, index, vertex, instance),
        gpasim_vkCmdDrawIndexed(commands, indices, instances))
COMMAND(vkCmdDrawMultiEXT,
        (uint32_t count, const VkMultiDrawInfoEXT *draws, uint32_t instances, uint32_t instance,
         uint32_t stride),
        (count, draws, instances, instance, stride),
        EACH(i, count)
            gpasim_vkCmdDrawMultiEXT(commands, STRIDED(draws, i, stride)->vertexCount, instances))
COMMAND(vkCmdDrawMultiIndexedEXT,
        (uint32_t count, const VkMultiDrawIndexedInfoEXT *draws, uint32_t instances,
         uint32_t instance, uint32_t stride, const int32_t *vertex),
        (count, draws, instances, instance, stride, vertex),
        EACH(i, count)
            gpasim_vkCmdDrawMultiIndexedEXT(commands, STRIDED(draws, i, stride)->indexCount,
                                            instances))
COMMAND(vkCmdDrawMeshTasksEXT, (uint32_t x, uint32_t y, uint32_t z), (x, y, z),
        gpasim_vkCmdDrawMeshTasksEXT(commands, (uint64_t)x * y * z))
COMMAND(vkCmdDispatch, (uint32_t x, uint32_t y, uint32_t z), (x, y, z),
        gpasim_vkCmdDispatch(commands, x, y, z))
COMMAND(vkCmdDispatchBase, (uint32_t x0, uint32_t y0, uint32_t z0, uint32_t x, uint32_t y,
                            uint32_t z),
        (x0, y0, z0, x, y, z), gpasim_vkCmdDispatchBase(commands, x, y, z))

/* Barriers and events */

#define BARRIER_PARAMETERS \
    uint32_t memories, const VkMemoryBarrier *memory, uint32_t buffers, \
        const VkBufferMemoryBarrier *buffer, uint32_t images, const VkImageMemoryBarrier *image
#define BARRIERS memories, memory, buffers, buffer, images, image

#define SEND_BARRIERS(buffers, buffer_barriers, images, image_barriers) \
    EACH(i, buffers) gpasim_vkCmdPipelineBarrier_uses(commands, &(buffer_barriers)[i].buffer, 1); \
    EACH(i, images) gpasim_vkCmdPipelineBarrier_uses(commands, &(image_barriers)[i].image, 1)

COMMAND(vkCmdPipelineBarrier,
        (VkPipelineStageFlags from, VkPipelineStageFlags to, VkDependencyFlags flags,
         BARRIER_PARAMETERS),
        (from, to, flags, BARRIERS), gpasim_vkCmdPipelineBarrier(commands);
        SEND_BARRIERS(buffers, buffer, images, image))
COMMAND(vkCmdPipelineBarrier2, (const VkDependencyInfo *info), (info),
        gpasim_vkCmdPipelineBarrier(commands);
        SEND_BARRIERS(info->bufferMemoryBarrierCount, info->pBufferMemoryBarriers,
                      info->imageMemoryBarrierCount, info->pImageMemoryBarriers))

/* lavapipe is told of none of the program's events. It runs commands in order, and its images have
 * no layouts, so a stop does all that a wait's barriers would. */

#define EVENT_COMMAND(name, type, call, is_set) \
    void HOOK(name)(VkCommandBuffer commands, VkEvent event, type scope) { \
        (void)scope; \
        gpasim_##call(commands, event, is_set); \
    }

EVENT_COMMAND(vkCmdSetEvent, VkPipelineStageFlags, vkCmdSetEvent, true)
EVENT_COMMAND(vkCmdSetEvent2, const VkDependencyInfo *, vkCmdSetEvent, true)
EVENT_COMMAND(vkCmdResetEvent, VkPipelineStageFlags, vkCmdResetEvent, false)
EVENT_COMMAND(vkCmdResetEvent2, VkPipelineStageFlags2, vkCmdResetEvent, false)

void HOOK(vkCmdWaitEvents)(VkCommandBuffer commands, uint32_t count, const VkEvent *events,
                           VkPipelineStageFlags from, VkPipelineStageFlags to, BARRIER_PARAMETERS) {
    (void)from, (void)to, (void)memories, (void)memory;
    record_stop(commands);
    gpasim_vkCmdWaitEvents(commands, events, count);
    SEND_BARRIERS(buffers, buffer, images, image);
}

void HOOK(vkCmdWaitEvents2)(VkCommandBuffer commands, uint32_t count, const VkEvent *events,
                            const VkDependencyInfo *infos) {
    record_stop(commands);
    gpasim_vkCmdWaitEvents(commands, events, count);
    for (const VkDependencyInfo *info = infos; info < infos + count; info++) {
        SEND_BARRIERS(info->bufferMemoryBarrierCount, info->pBufferMemoryBarriers,
                      info->imageMemoryBarrierCount, info->pImageMemoryBarriers);
    }
}
