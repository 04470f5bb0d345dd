/* Forwards the host's signals, waits and polls. lavapipe's own objects only lend their handles. */

#include "layer.h"

VkResult HOOK(vkSignalSemaphore)(VkDevice device, const VkSemaphoreSignalInfo *info) {
    (void)device;
    gpasim_vkSignalSemaphore(info->semaphore, info->value);
    return VK_SUCCESS;
}

#define CHANGE_EVENT(name, is_set) \
    VkResult HOOK(name)(VkDevice device, VkEvent event) { \
        (void)device; \
        gpasim_##name(event, is_set); \
        return VK_SUCCESS; \
    }

CHANGE_EVENT(vkSetEvent, true)
CHANGE_EVENT(vkResetEvent, false)

VkResult HOOK(vkResetFences)(VkDevice device, uint32_t count, const VkFence *fences) {
    (void)device;
    gpasim_vkResetFences(fences, count);
    return VK_SUCCESS;
}

VkResult HOOK(vkWaitForFences)(VkDevice device, uint32_t count, const VkFence *fences,
                               VkBool32 every, uint64_t timeout) {
    (void)device;
    return gpasim_vkWaitForFences(fences, count, every, timeout);
}

VkResult HOOK(vkGetFenceStatus)(VkDevice device, VkFence fence) {
    (void)device;
    return gpasim_vkGetFenceStatus(fence);
}

VkResult HOOK(vkWaitSemaphores)(VkDevice device, const VkSemaphoreWaitInfo *info,
                                uint64_t timeout) {
    (void)device;
    return gpasim_vkWaitSemaphores(info->pSemaphores, info->semaphoreCount, info->pValues,
                                   info->semaphoreCount, !(info->flags & VK_SEMAPHORE_WAIT_ANY_BIT),
                                   timeout);
}

VkResult HOOK(vkGetSemaphoreCounterValue)(VkDevice device, VkSemaphore semaphore, uint64_t *value) {
    (void)device;
    return gpasim_vkGetSemaphoreCounterValue(semaphore, value);
}

VkResult HOOK(vkGetEventStatus)(VkDevice device, VkEvent event) {
    (void)device;
    return gpasim_vkGetEventStatus(event);
}

VkResult HOOK(vkQueueWaitIdle)(VkQueue queue) { return gpasim_vkQueueWaitIdle(queue); }

VkResult HOOK(vkDeviceWaitIdle)(VkDevice device) { return gpasim_vkDeviceWaitIdle(device); }
