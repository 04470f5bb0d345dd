/* Tells the simulator of the objects that a program creates and destroys. */

#include "layer.h"

CREATE(Fence, gpasim_vkCreateFence(*made, info->flags & VK_FENCE_CREATE_SIGNALED_BIT))
CREATE(Event, gpasim_vkCreateEvent(*made))
CREATE(QueryPool, gpasim_vkCreateQueryPool(*made, info->queryType, info->pipelineStatistics))
static uint64_t usage_of(const VkBufferCreateInfo *info) {
    enum { BUFFER_USAGE_FLAGS_2_CREATE_INFO = 1000470006 }; /* newer than some headers */
    const struct {
        VkBaseInStructure head;
        uint64_t usage;
    } *wide = FIND_NEW(info->pNext, BUFFER_USAGE_FLAGS_2_CREATE_INFO);
    return wide ? wide->usage : info->usage;
}

CREATE(Buffer, gpasim_vkCreateBuffer(*made, info->size, usage_of(info)))
CREATE(Image, gpasim_vkCreateImage(*made, info->format, &info->extent.width, 3, info->mipLevels,
                                   info->arrayLayers))
CREATE(ShaderModule, gpasim_vkCreateShaderModule(*made, info->pCode, info->codeSize))
CREATE(BufferView, gpasim_vkCreateBufferView(*made, &info->buffer, 1))
CREATE(ImageView, gpasim_vkCreateImageView(*made, info->image, info->format))
CREATE(Framebuffer,
       bool is_imageless = info->flags & VK_FRAMEBUFFER_CREATE_IMAGELESS_BIT;
       gpasim_vkCreateFramebuffer(*made, info->pAttachments,
                                  is_imageless ? 0 : info->attachmentCount))

DESTROY(vkDestroyFence, VkFence)
DESTROY(vkDestroyEvent, VkEvent)
DESTROY(vkDestroyQueryPool, VkQueryPool)
DESTROY(vkDestroyBuffer, VkBuffer)
DESTROY(vkDestroyImage, VkImage)
DESTROY(vkDestroyShaderModule, VkShaderModule)
DESTROY(vkDestroyRenderPass, VkRenderPass)
DESTROY(vkDestroyPipeline, VkPipeline)
DESTROY(vkDestroyCommandPool, VkCommandPool)
DESTROY(vkDestroyBufferView, VkBufferView)
DESTROY(vkDestroyImageView, VkImageView)
DESTROY(vkDestroyFramebuffer, VkFramebuffer)
DESTROY(vkDestroyAccelerationStructureKHR, VkAccelerationStructureKHR)
DESTROY(vkDestroyShaderEXT, void *)
RETIRE(vkDestroySampler, VkSampler, )
RETIRE(vkDestroySamplerYcbcrConversion, VkSamplerYcbcrConversion, )
RETIRE(vkDestroyPipelineLayout, VkPipelineLayout, )

/* A semaphore really lasts as long as its device, and so not in the program's memory. If its handle
 * came again, Khronos's validation would take a signal that it was left with for the new one's. */
VkResult HOOK(vkCreateSemaphore)(VkDevice device, const VkSemaphoreCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkSemaphore *made) {
    (void)allocator;
    const VkSemaphoreTypeCreateInfo *type = FIND(info, SEMAPHORE_TYPE_CREATE_INFO);
    VkResult result = DEVICE(device)->vkCreateSemaphore(device, info, NULL, made);
    if (result) return result;
    gpasim_vkCreateSemaphore(*made, type && type->semaphoreType, type ? type->initialValue : 0);
    return result;
}

void HOOK(vkDestroySemaphore)(VkDevice device, VkSemaphore semaphore,
                              const VkAllocationCallbacks *allocator) {
    (void)allocator;
    gpasim_vkDestroySemaphore(semaphore);
    retire_with_device(DEVICE(device), (destructor)DEVICE(device)->vkDestroySemaphore, semaphore);
}

VkResult HOOK(vkCreateCommandPool)(VkDevice device, const VkCommandPoolCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkCommandPool *made) {
    VkCommandPoolCreateInfo real = *info;
    real.queueFamilyIndex = 0;
    VkResult result = DEVICE(device)->vkCreateCommandPool(device, &real, allocator, made);
    if (!result) gpasim_vkCreateCommandPool(*made);
    return result;
}

VkResult HOOK(vkAllocateCommandBuffers)(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                        VkCommandBuffer *made) {
    VkResult result = DEVICE(device)->vkAllocateCommandBuffers(device, info, made);
    if (result) return result;
    gpasim_vkAllocateCommandBuffers(device, info->commandPool, info->level, made,
                                    info->commandBufferCount);
    return result;
}

void HOOK(vkFreeCommandBuffers)(VkDevice device, VkCommandPool pool, uint32_t count,
                                const VkCommandBuffer *buffers) {
    gpasim_vkFreeCommandBuffers(pool, buffers, count);
    DEVICE(device)->vkFreeCommandBuffers(device, pool, count, buffers);
}

VkResult HOOK(vkResetCommandPool)(VkDevice device, VkCommandPool pool,
                                  VkCommandPoolResetFlags flags) {
    gpasim_vkResetCommandPool(pool);
    return DEVICE(device)->vkResetCommandPool(device, pool, flags);
}
