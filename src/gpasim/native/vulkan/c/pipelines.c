/* Forwards render passes and pipelines. Vulkan lets state that a pipeline does not use point
 * anywhere, so most of this file finds out which pointers can be followed. */

#include "layer.h"

enum { INPUT = 1, GEOMETRY = 2, FRAGMENTS = 4, OUTPUT = 8 }; /* the parts of a pipeline */
enum { HAS_COLOUR = 1, HAS_DEPTH = 2 };

#define RENDER_PASS(name, type, view_mask) \
    VkResult HOOK(name)(VkDevice device, const type *info, const VkAllocationCallbacks *allocator, \
                        VkRenderPass *made) { \
        VkResult result = DEVICE(device)->name(device, info, allocator, made); \
        EACH(i, result ? 0 : info->subpassCount) { \
            __auto_type subpass = &info->pSubpasses[i]; \
            __auto_type depth = subpass->pDepthStencilAttachment; \
            uint32_t formats[subpass->colorAttachmentCount + 1], count = 0; \
            EACH(j, subpass->colorAttachmentCount) { \
                uint32_t at = subpass->pColorAttachments[j].attachment; \
                if (at != VK_ATTACHMENT_UNUSED) formats[count++] = info->pAttachments[at].format; \
            } \
            gpasim_vkCreateRenderPass(*made, i, formats, count, \
                                      depth && depth->attachment != VK_ATTACHMENT_UNUSED, \
                                      view_mask); \
        } \
        return result; \
    }

static uint32_t view_mask_of(const VkRenderPassCreateInfo *info, uint32_t subpass) {
    const VkRenderPassMultiviewCreateInfo *views = FIND(info, RENDER_PASS_MULTIVIEW_CREATE_INFO);
    return views && views->subpassCount ? views->pViewMasks[subpass] : 0;
}

RENDER_PASS(vkCreateRenderPass, VkRenderPassCreateInfo, view_mask_of(info, i))
RENDER_PASS(vkCreateRenderPass2, VkRenderPassCreateInfo2, subpass->viewMask)

VkResult HOOK(vkCreateComputePipelines)(VkDevice device, VkPipelineCache cache, uint32_t count,
                                        const VkComputePipelineCreateInfo *infos,
                                        const VkAllocationCallbacks *allocator, VkPipeline *made) {
    VkResult result = IN_DRIVER(
        DEVICE(device)->vkCreateComputePipelines(device, cache, count, infos, allocator, made));
    EACH(i, count) {
        if (!made[i]) continue;
        gpasim_vkCreateComputePipelines(made[i], NULL, 0);
        SEND_STAGE(vkCreateComputePipelines, made[i], &infos[i].stage);
    }
    return result;
}

static unsigned parts_of(const VkGraphicsPipelineCreateInfo *info, bool has_libraries) {
#ifdef VK_EXT_graphics_pipeline_library
    const VkGraphicsPipelineLibraryCreateInfoEXT *library =
        FIND(info, GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT);
    if (library) return library->flags;
#endif
    bool is_whole = !has_libraries && !(info->flags & VK_PIPELINE_CREATE_LIBRARY_BIT_KHR);
    return is_whole ? INPUT | GEOMETRY | FRAGMENTS | OUTPUT : 0;
}

static bool is_static(const VkGraphicsPipelineCreateInfo *info, VkDynamicState state) {
    EACH(i, info->pDynamicState ? info->pDynamicState->dynamicStateCount : 0)
        if (info->pDynamicState->pDynamicStates[i] == state) return false;
    return true;
}

static unsigned send_targets(VkPipeline pipeline, const VkGraphicsPipelineCreateInfo *info,
                             unsigned parts) {
    if (!(parts & (FRAGMENTS | OUTPUT))) return 0;
    if (info->renderPass)
        return gpasim_vkCreateGraphicsPipelines_subpass(pipeline, info->renderPass, info->subpass);
    if (!(parts & OUTPUT)) return HAS_DEPTH;
    const VkPipelineRenderingCreateInfo *targets = FIND(info, PIPELINE_RENDERING_CREATE_INFO);
    if (!targets) return 0;
    bool has_depth = targets->depthAttachmentFormat || targets->stencilAttachmentFormat;
    gpasim_vkCreateGraphicsPipelines_formats(pipeline,
                                             (const uint32_t *)targets->pColorAttachmentFormats,
                                             targets->colorAttachmentCount, has_depth);
    unsigned found = has_depth ? HAS_DEPTH : 0;
    EACH(i, targets->colorAttachmentCount)
        if (targets->pColorAttachmentFormats[i]) found |= HAS_COLOUR;
    return found;
}

#define STATIC(state) is_static(info, VK_DYNAMIC_STATE_##state)
#ifdef VK_EXT_extended_dynamic_state3
#define STATIC_3(state) STATIC(state)
#else
#define STATIC_3(state) true
#endif
#define SET(setting, value) \
    gpasim_vkCreateGraphicsPipelines_setting(pipeline, SETTING_##setting, value)

static void send_graphics(VkPipeline pipeline, const VkGraphicsPipelineCreateInfo *info) {
    const VkPipelineLibraryCreateInfoKHR *linked = FIND(info, PIPELINE_LIBRARY_CREATE_INFO_KHR);
    uint32_t libraries = linked ? linked->libraryCount : 0;
    gpasim_vkCreateGraphicsPipelines(pipeline, linked ? linked->pLibraries : NULL, libraries);
    unsigned parts = parts_of(info, libraries), stages = 0;
    EACH(i, parts & (GEOMETRY | FRAGMENTS) ? info->stageCount : 0) {
        stages |= info->pStages[i].stage;
        SEND_STAGE(vkCreateGraphicsPipelines, pipeline, &info->pStages[i]);
    }

    bool has_input = parts & INPUT && (stages & VK_SHADER_STAGE_VERTEX_BIT || !(parts & GEOMETRY));
    if (has_input && STATIC(PRIMITIVE_TOPOLOGY)) SET(TOPOLOGY, info->pInputAssemblyState->topology);
    if (stages & VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT && STATIC(PATCH_CONTROL_POINTS_EXT))
        SET(PATCH_SIZE, info->pTessellationState->patchControlPoints);
    if (parts & GEOMETRY) {
        const VkPipelineRasterizationStateCreateInfo *raster = info->pRasterizationState;
        if (STATIC(CULL_MODE)) SET(CULL_MODE, raster->cullMode);
        if (STATIC_3(POLYGON_MODE_EXT)) SET(POLYGON_MODE, raster->polygonMode);
        if (STATIC(RASTERIZER_DISCARD_ENABLE)) {
            SET(DISCARD, raster->rasterizerDiscardEnable);
            if (raster->rasterizerDiscardEnable) return;
        }
        if (STATIC(VIEWPORT) && STATIC(VIEWPORT_WITH_COUNT))
            SET(VIEWPORT_PIXELS, viewport_pixels(info->pViewportState->pViewports));
        if (STATIC(SCISSOR) && STATIC(SCISSOR_WITH_COUNT))
            SET(SCISSOR_PIXELS, scissor_pixels(info->pViewportState->pScissors));
    }

    unsigned targets = send_targets(pipeline, info, parts);
    const VkPipelineDepthStencilStateCreateInfo *depth = info->pDepthStencilState;
    if (parts & FRAGMENTS && STATIC(DEPTH_TEST_ENABLE))
        SET(DEPTH_TEST, targets & HAS_DEPTH && depth && depth->depthTestEnable);
    if (parts & OUTPUT && STATIC_3(COLOR_BLEND_ENABLE_EXT)) {
        const VkPipelineColorBlendStateCreateInfo *colour = info->pColorBlendState;
        bool blends = false;
        if (targets & HAS_COLOUR && colour)
            EACH(i, colour->attachmentCount) blends |= colour->pAttachments[i].blendEnable;
        SET(BLEND, blends);
    }
}

VkResult HOOK(vkCreateGraphicsPipelines)(VkDevice device, VkPipelineCache cache, uint32_t count,
                                         const VkGraphicsPipelineCreateInfo *infos,
                                         const VkAllocationCallbacks *allocator, VkPipeline *made) {
    VkResult result = IN_DRIVER(
        DEVICE(device)->vkCreateGraphicsPipelines(device, cache, count, infos, allocator, made));
    EACH(i, count) if (made[i]) send_graphics(made[i], &infos[i]);
    return result;
}
