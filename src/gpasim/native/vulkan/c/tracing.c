/* Forwards ray tracing: acceleration structures, pipelines and rays. */

#include "layer.h"

VkResult HOOK(vkCreateAccelerationStructureKHR)(VkDevice device,
                                                const VkAccelerationStructureCreateInfoKHR *info,
                                                const VkAllocationCallbacks *allocator,
                                                VkAccelerationStructureKHR *made) {
    VkResult result =
        DEVICE(device)->vkCreateAccelerationStructureKHR(device, info, allocator, made);
    if (!result) gpasim_vkCreateAccelerationStructureKHR(*made, info->buffer, info->size);
    return result;
}

void HOOK(vkCmdBuildAccelerationStructuresKHR)(
    VkCommandBuffer commands, uint32_t count,
    const VkAccelerationStructureBuildGeometryInfoKHR *infos,
    const VkAccelerationStructureBuildRangeInfoKHR *const *ranges) {
    gpasim_enter_driver(); /* lavapipe makes pipelines for it */
    DEVICE(commands)->vkCmdBuildAccelerationStructuresKHR(commands, count, infos, ranges);
    gpasim_leave_driver();
    EACH(i, count) {
        bool updates = infos[i].mode == VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR;
        uint64_t primitives = 0;
        EACH(j, infos[i].geometryCount) primitives += ranges[i][j].primitiveCount;
        gpasim_vkCmdBuildAccelerationStructuresKHR(
            commands, updates ? infos[i].srcAccelerationStructure : NULL,
            infos[i].dstAccelerationStructure, primitives);
    }
}

#define COPY_STRUCTURE(what, source, target) \
    COMMAND(vkCmdCopy##what##KHR, (const VkCopy##what##InfoKHR *info), (info), \
            gpasim_vkCmdCopy##what##KHR(commands, source, target))

COPY_STRUCTURE(AccelerationStructure, info->src, info->dst)
COPY_STRUCTURE(AccelerationStructureToMemory, info->src, NULL)
COPY_STRUCTURE(MemoryToAccelerationStructure, NULL, info->dst)

COMMAND(vkCmdWriteAccelerationStructuresPropertiesKHR,
        (uint32_t count, const VkAccelerationStructureKHR *structures, VkQueryType type,
         VkQueryPool pool, uint32_t first),
        (count, structures, type, pool, first),
        EACH(i, count)
            gpasim_vkCmdWriteAccelerationStructuresPropertiesKHR(commands, pool, first + i))

/* Nothing is deferred, which a driver is free to choose. */
VkResult HOOK(vkCreateRayTracingPipelinesKHR)(VkDevice device, VkDeferredOperationKHR operation,
                                              VkPipelineCache cache, uint32_t count,
                                              const VkRayTracingPipelineCreateInfoKHR *infos,
                                              const VkAllocationCallbacks *allocator,
                                              VkPipeline *made) {
    VkResult result = IN_DRIVER(DEVICE(device)->vkCreateRayTracingPipelinesKHR(
        device, NULL, cache, count, infos, allocator, made));
    EACH(i, count) {
        if (!made[i]) continue;
        const VkPipelineLibraryCreateInfoKHR *linked = infos[i].pLibraryInfo;
        gpasim_vkCreateRayTracingPipelinesKHR(made[i], linked ? linked->pLibraries : NULL,
                                              linked ? linked->libraryCount : 0);
        EACH(j, infos[i].stageCount)
            SEND_STAGE(vkCreateRayTracingPipelinesKHR, made[i], &infos[i].pStages[j]);
    }
    return operation && !result ? VK_OPERATION_NOT_DEFERRED_KHR : result;
}

#define TABLE_PARAMETERS \
    const void *rays, const void *misses, const void *hits, const void *callables
#define TABLES rays, misses, hits, callables

COMMAND(vkCmdTraceRaysKHR, (TABLE_PARAMETERS, uint32_t x, uint32_t y, uint32_t z),
        (TABLES, x, y, z), gpasim_vkCmdTraceRaysKHR(commands, x, y, z))

/* The counts are copied first, as the rays may overwrite them. */
#define TRACE_INDIRECT(name, parameters, arguments, counts_at) \
    void HOOK(name)(VkCommandBuffer commands, UNWRAPPED parameters) { \
        gpasim_##name(commands, counts_at); \
        need_scratch(commands); \
        record_argument_copies(commands); \
        DEVICE(commands)->name(commands, UNWRAPPED arguments); \
    }
enum { TABLE_BYTES = 11 * 8 }; /* with which a VkTraceRaysIndirectCommand2KHR starts */

TRACE_INDIRECT(vkCmdTraceRaysIndirectKHR, (TABLE_PARAMETERS, VkDeviceAddress at), (TABLES, at), at)
TRACE_INDIRECT(vkCmdTraceRaysIndirect2KHR, (VkDeviceAddress at), (at), at + TABLE_BYTES)
