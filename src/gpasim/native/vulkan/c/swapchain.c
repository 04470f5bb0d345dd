/* Forwards swapchains. The simulator chooses each image, and executor.c presents it. */

#include "layer.h"

#define MOST_IMAGES 64

VkResult HOOK(vkCreateSwapchainKHR)(VkDevice handle, const VkSwapchainCreateInfoKHR *info,
                                    const VkAllocationCallbacks *allocator, VkSwapchainKHR *made) {
    struct device *device = DEVICE(handle);
    if (info->minImageCount > MOST_IMAGES) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkResult result = IN_DRIVER(device->vkCreateSwapchainKHR(handle, info, allocator, made));
    if (result) return result;
    VkImage images[MOST_IMAGES];
    uint32_t count = MOST_IMAGES;
    device->vkGetSwapchainImagesKHR(handle, *made, &count, images);
    result = gpasim_vkCreateSwapchainKHR(handle, *made, images, count, info->imageFormat,
                                         &info->imageExtent.width, 2, info->imageArrayLayers,
                                         info->presentMode);
    if (result) HOOK(vkDestroySwapchainKHR)(handle, *made, allocator);
    return result;
}

void HOOK(vkDestroySwapchainKHR)(VkDevice handle, VkSwapchainKHR swapchain,
                                 const VkAllocationCallbacks *allocator) {
    struct device *device = DEVICE(handle);
    if (gpasim_vkDestroySwapchainKHR(swapchain)) {
        retire(device, (destructor)device->vkDestroySwapchainKHR, swapchain, allocator);
        return;
    }
    gpasim_enter_driver();
    device->vkDestroySwapchainKHR(handle, swapchain, allocator);
    gpasim_leave_driver();
}

VkResult HOOK(vkAcquireNextImageKHR)(VkDevice device, VkSwapchainKHR swapchain, uint64_t timeout,
                                     VkSemaphore semaphore, VkFence fence, uint32_t *index) {
    (void)device;
    return gpasim_vkAcquireNextImageKHR(swapchain, timeout, semaphore, fence, index);
}

VkResult HOOK(vkAcquireNextImage2KHR)(VkDevice device, const VkAcquireNextImageInfoKHR *info,
                                      uint32_t *index) {
    return HOOK(vkAcquireNextImageKHR)(device, info->swapchain, info->timeout, info->semaphore,
                                       info->fence, index);
}

VkResult HOOK(vkQueuePresentKHR)(VkQueue queue, const VkPresentInfoKHR *info) {
    enum { SWAPCHAIN_PRESENT_FENCE_INFO = 1000275001 };
    const struct {
        VkBaseInStructure head;
        uint32_t count;
        const VkFence *fences;
    } *given = FIND_NEW(info, SWAPCHAIN_PRESENT_FENCE_INFO);
    const VkFence *fences = given ? given->fences : NULL;
    const VkPresentIdKHR *ids = FIND(info, PRESENT_ID_KHR);
    uint32_t count = info->swapchainCount;
    return gpasim_vkQueuePresentKHR(queue, info->pWaitSemaphores, info->waitSemaphoreCount,
                                    info->pSwapchains, count, info->pImageIndices, count, fences,
                                    count, ids ? ids->pPresentIds : NULL, count, info->pResults);
}

VkResult HOOK(vkWaitForPresentKHR)(VkDevice device, VkSwapchainKHR swapchain, uint64_t id,
                                   uint64_t timeout) {
    (void)device;
    return gpasim_vkWaitForPresentKHR(swapchain, id, timeout);
}

VkResult HOOK(vkReleaseSwapchainImagesEXT)(VkDevice device, const void *given) {
    const struct {
        VkBaseInStructure head;
        VkSwapchainKHR swapchain;
        uint32_t count;
        const uint32_t *images;
    } *info = given;
    (void)device;
    gpasim_vkReleaseSwapchainImagesEXT(info->swapchain, info->images, info->count);
    return VK_SUCCESS;
}
