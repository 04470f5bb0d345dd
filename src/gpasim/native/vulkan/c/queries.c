/* Forwards queries. Timestamps are the simulator's, and all other results are lavapipe's. */

#include "layer.h"

COMMAND(vkCmdResetQueryPool, (VkQueryPool pool, uint32_t first, uint32_t count),
        (pool, first, count),
        gpasim_vkCmdResetQueryPool(commands, pool, first, count))
COMMAND(vkCmdEndQuery, (VkQueryPool pool, uint32_t query), (pool, query),
        gpasim_vkCmdEndQuery(commands, pool, query))
COMMAND(vkCmdEndQueryIndexedEXT, (VkQueryPool pool, uint32_t query, uint32_t index),
        (pool, query, index), gpasim_vkCmdEndQuery(commands, pool, query))

void HOOK(vkCmdWriteTimestamp)(VkCommandBuffer commands, VkPipelineStageFlagBits stage,
                               VkQueryPool pool, uint32_t query) {
    (void)stage;
    gpasim_vkCmdWriteTimestamp(commands, pool, query);
}

void HOOK(vkCmdWriteTimestamp2)(VkCommandBuffer commands, VkPipelineStageFlags2 stage,
                                VkQueryPool pool, uint32_t query) {
    (void)stage;
    gpasim_vkCmdWriteTimestamp(commands, pool, query);
}

void HOOK(vkResetQueryPool)(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count) {
    gpasim_vkResetQueryPool(pool, first, count);
    DEVICE(device)->vkResetQueryPool(device, pool, first, count);
}

VkResult HOOK(vkGetQueryPoolResults)(VkDevice device, VkQueryPool pool, uint32_t first,
                                     uint32_t count, size_t size, void *data, VkDeviceSize stride,
                                     VkQueryResultFlags flags) {
    bool *fetch = calloc((size_t)count + 1, sizeof *fetch);
    if (!fetch) return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkResult result =
        gpasim_vkGetQueryPoolResults(pool, first, count, data, stride, flags, fetch);
    EACH(i, count) {
        if (!fetch[i]) continue;
        VkResult real = IN_DRIVER(DEVICE(device)->vkGetQueryPoolResults(
            device, pool, first + i, 1, size - i * stride, (char *)data + i * stride, stride,
            flags));
        if (!result) result = real;
    }
    free(fetch);
    return result;
}

void HOOK(vkCmdCopyQueryPoolResults)(VkCommandBuffer commands, VkQueryPool pool, uint32_t first,
                                     uint32_t count, VkBuffer target, VkDeviceSize offset,
                                     VkDeviceSize stride, VkQueryResultFlags flags) {
    struct device *device = DEVICE(commands);
    uint64_t start, size = gpasim_vkCmdCopyQueryPoolResults(commands, pool, first, count, target,
                                                            offset, stride, flags, &start);
    if (size) {
        need_scratch(commands);
        record_stop(commands);
        EACH(i, count)
            device->vkCmdCopyBuffer(commands, device->scratch, target, 1,
                                    &(VkBufferCopy){start + i * size, offset + i * stride, size});
    } else {
        device->vkCmdCopyQueryPoolResults(commands, pool, first, count, target, offset, stride,
                                          flags);
    }
}

VkResult HOOK(vkGetPhysicalDeviceCalibrateableTimeDomainsEXT)(VkPhysicalDevice physical,
                                                              uint32_t *count,
                                                              VkTimeDomainEXT *domains) {
    static const VkTimeDomainEXT all[] = {VK_TIME_DOMAIN_DEVICE_EXT,
                                          VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT,
                                          VK_TIME_DOMAIN_CLOCK_MONOTONIC_RAW_EXT};
    (void)physical;
    if (!domains || *count > COUNT(all)) *count = COUNT(all);
    EACH(i, domains ? *count : 0) domains[i] = all[i];
    return *count < COUNT(all) ? VK_INCOMPLETE : VK_SUCCESS;
}

VkResult HOOK(vkGetCalibratedTimestampsEXT)(VkDevice device, uint32_t count,
                                            const VkCalibratedTimestampInfoEXT *infos,
                                            uint64_t *stamps, uint64_t *deviation) {
    (void)device;
    uint64_t ticks = gpasim_vkGetCalibratedTimestampsEXT(), now = (uint64_t)gpasim_steady_now();
    EACH(i, count)
        stamps[i] = infos[i].timeDomain == VK_TIME_DOMAIN_DEVICE_EXT ? ticks : now;
    *deviation = 1;
    return VK_SUCCESS;
}
