/* What the files of the layer share. Its hooks call lavapipe, and tell the simulator. */

#ifndef LAYER_H
#define LAYER_H

#define VK_NO_PROTOTYPES
#include <pthread.h>
#include <stdlib.h>
#include <vulkan/vk_layer.h>

#include "vulkan_calls.h"

#ifndef VK_VERSION_1_3
#error "gpasim's layer needs the headers of Vulkan 1.3 or later."
#endif

#ifdef VK_EXT_extended_dynamic_state3
#define NEWER_HOOKS(X) X(vkCmdSetPolygonModeEXT)
#else
#define NEWER_HOOKS(X)
#endif

#ifdef VK_EXT_swapchain_maintenance1
#define RELEASE_HOOKS(X) X(vkReleaseSwapchainImagesEXT)
#else
#define RELEASE_HOOKS(X)
#endif

#ifdef VK_EXT_shader_object
#define SHADER_HOOKS(X) X(vkDestroyShaderEXT)
#else
#define SHADER_HOOKS(X)
#endif

/* Each hook also serves its function's aliases, whose names end in KHR, EXT or AMD. */
#define INSTANCE_HOOKS(X) \
    X(vkDestroyInstance) X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) \
    X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPhysicalDeviceQueueFamilyProperties2) \
    X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceMemoryProperties2) \
    X(vkGetPhysicalDeviceSurfaceSupportKHR)

#define DEVICE_HOOKS(X) \
    X(vkDestroyDevice) X(vkAllocateCommandBuffers) X(vkFreeCommandBuffers) X(vkResetCommandPool) \
    X(vkDestroyCommandPool) X(vkCreateFence) X(vkDestroyFence) X(vkCreateSemaphore) \
    X(vkDestroySemaphore) X(vkCreateEvent) X(vkDestroyEvent) X(vkCreateQueryPool) \
    X(vkDestroyQueryPool) X(vkCreateBuffer) X(vkDestroyBuffer) X(vkBindBufferMemory) \
    X(vkBindBufferMemory2) X(vkFreeMemory) X(vkCreateImage) X(vkDestroyImage) \
    X(vkSetDebugUtilsObjectNameEXT) X(vkSetDebugUtilsObjectTagEXT) X(vkCreateCommandPool) \
    X(vkCreateBufferView) X(vkDestroyBufferView) X(vkCreateImageView) X(vkDestroyImageView) \
    X(vkCreateFramebuffer) X(vkDestroyFramebuffer) X(vkDestroySampler) X(vkDestroyPipelineLayout) \
    X(vkDestroySamplerYcbcrConversion) X(vkDestroyAccelerationStructureKHR) SHADER_HOOKS(X) \
    \
    X(vkAllocateMemory) X(vkMapMemory) X(vkUnmapMemory) X(vkBindImageMemory) X(vkBindImageMemory2) \
    X(vkGetBufferMemoryRequirements) X(vkGetBufferMemoryRequirements2) \
    X(vkGetImageMemoryRequirements) X(vkGetImageMemoryRequirements2) \
    X(vkGetDeviceBufferMemoryRequirements) X(vkGetDeviceImageMemoryRequirements) \
    X(vkGetMemoryHostPointerPropertiesEXT) X(vkGetMemoryFdPropertiesKHR) \
    \
    X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout) X(vkAllocateDescriptorSets) \
    X(vkFreeDescriptorSets) X(vkResetDescriptorPool) X(vkDestroyDescriptorPool) \
    X(vkUpdateDescriptorSets) X(vkCreateDescriptorUpdateTemplate) \
    X(vkDestroyDescriptorUpdateTemplate) X(vkUpdateDescriptorSetWithTemplate) \
    X(vkCmdBindDescriptorSets) X(vkCmdPushDescriptorSetKHR) X(vkCmdBindIndexBuffer) \
    X(vkCmdBindVertexBuffers) X(vkCmdBindVertexBuffers2) \
    \
    X(vkGetDeviceQueue) X(vkGetDeviceQueue2) X(vkQueueBeginDebugUtilsLabelEXT) \
    X(vkQueueEndDebugUtilsLabelEXT) X(vkQueueInsertDebugUtilsLabelEXT) X(vkSetPrivateData) \
    X(vkGetPrivateData) \
    \
    X(vkCreateShaderModule) X(vkDestroyShaderModule) X(vkCreateRenderPass) X(vkCreateRenderPass2) \
    X(vkDestroyRenderPass) X(vkCreateComputePipelines) X(vkCreateGraphicsPipelines) \
    X(vkDestroyPipeline) \
    \
    X(vkBeginCommandBuffer) X(vkEndCommandBuffer) X(vkResetCommandBuffer) X(vkCmdExecuteCommands) \
    X(vkCmdBeginRenderPass) X(vkCmdBeginRenderPass2) X(vkCmdNextSubpass) X(vkCmdNextSubpass2) \
    X(vkCmdEndRenderPass) X(vkCmdEndRenderPass2) X(vkCmdBeginRendering) X(vkCmdEndRendering) \
    X(vkCmdBindPipeline) X(vkCmdSetViewport) X(vkCmdSetScissor) X(vkCmdSetViewportWithCount) \
    X(vkCmdSetScissorWithCount) X(vkCmdSetPrimitiveTopology) X(vkCmdSetCullMode) \
    X(vkCmdSetDepthTestEnable) X(vkCmdSetRasterizerDiscardEnable) \
    X(vkCmdSetPatchControlPointsEXT) X(vkCmdDraw) X(vkCmdDrawIndexed) X(vkCmdDrawMultiEXT) \
    X(vkCmdDrawMultiIndexedEXT) X(vkCmdDrawIndirect) X(vkCmdDrawIndexedIndirect) \
    X(vkCmdDrawIndirectCount) X(vkCmdDrawIndexedIndirectCount) X(vkCmdDispatch) \
    X(vkCmdDispatchBase) X(vkCmdDispatchIndirect) X(vkCmdSetEvent) X(vkCmdSetEvent2) \
    X(vkCmdResetEvent) X(vkCmdResetEvent2) X(vkCmdWaitEvents) X(vkCmdWaitEvents2) \
    X(vkCmdPipelineBarrier) X(vkCmdPipelineBarrier2) \
    \
    X(vkCmdCopyBuffer) X(vkCmdCopyBuffer2) X(vkCmdCopyImage) X(vkCmdCopyImage2) \
    X(vkCmdCopyBufferToImage) X(vkCmdCopyBufferToImage2) X(vkCmdCopyImageToBuffer) \
    X(vkCmdCopyImageToBuffer2) X(vkCmdBlitImage) X(vkCmdBlitImage2) X(vkCmdResolveImage) \
    X(vkCmdResolveImage2) X(vkCmdFillBuffer) X(vkCmdUpdateBuffer) X(vkCmdClearColorImage) \
    X(vkCmdClearDepthStencilImage) X(vkCmdClearAttachments) \
    \
    X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp) X(vkCmdWriteTimestamp2) X(vkCmdEndQuery) \
    X(vkCmdEndQueryIndexedEXT) X(vkCmdCopyQueryPoolResults) X(vkResetQueryPool) \
    X(vkGetQueryPoolResults) X(vkGetCalibratedTimestampsEXT) \
    \
    X(vkQueueSubmit) X(vkQueueSubmit2) X(vkQueueBindSparse) X(vkSignalSemaphore) X(vkSetEvent) \
    X(vkResetEvent) X(vkResetFences) X(vkWaitForFences) X(vkGetFenceStatus) X(vkWaitSemaphores) \
    X(vkGetSemaphoreCounterValue) X(vkGetEventStatus) X(vkQueueWaitIdle) X(vkDeviceWaitIdle) \
    \
    X(vkCreateSwapchainKHR) X(vkDestroySwapchainKHR) X(vkAcquireNextImageKHR) \
    X(vkAcquireNextImage2KHR) X(vkQueuePresentKHR) X(vkWaitForPresentKHR) \
    RELEASE_HOOKS(X) NEWER_HOOKS(X)

/* What the layer calls without hooking it. */
#define DEVICE_CALLS(X) X(vkCreateDescriptorPool) X(vkGetSwapchainImagesKHR)

#define HOOK(name) hook_##name
#define DECLARE(name) __typeof__(*(PFN_##name)NULL) HOOK(name);
#define POINTER(name) PFN_##name name;
INSTANCE_HOOKS(DECLARE)
DEVICE_HOOKS(DECLARE)

/* An instance or a device, found by the loader's pointer with which all its handles start. */
struct owner {
    struct owner *next;
    void *key;
};

struct instance {
    struct owner owner;
    VkInstance handle, outer_handle; /* they differ if a layer in between wraps it */
    PFN_vkGetInstanceProcAddr other_layers, driver;
    INSTANCE_HOOKS(POINTER)
};

/* The card's queue families are for graphics, compute and transfer, in that order. */
enum { FAMILIES = 3, MOST_QUEUES = 4 };

/* What a VkQueue of the program points to. lavapipe never sees one. */
struct queue {
    void *key;
};

struct executor {
    pthread_t thread;
    int socket;
    VkQueue queue; /* lavapipe's only one */
    VkFence fence;
    VkEvent stopped, go, gone;
};

struct device {
    struct owner owner;
    VkDevice handle;
    PFN_vkGetDeviceProcAddr other_layers, driver;
    struct queue queues[FAMILIES][MOST_QUEUES];
    struct executor executor;
    _Atomic uint64_t submitted, retired; /* the last batch, and the last up to which all have run */
    struct retiree *first_retiree, *last_retiree;
    VkBuffer scratch; /* for the arguments of indirect work, and for timestamps */
    VkDeviceMemory scratch_memory;
    DEVICE_HOOKS(POINTER)
    DEVICE_CALLS(POINTER)
};

void *owner_of(const void *handle);
#define INSTANCE(handle) ((struct instance *)owner_of(handle))
#define DEVICE(handle) ((struct device *)owner_of(handle))

/* Make a call to lavapipe that gives a VkResult, and can take long or start threads. */
#define IN_DRIVER(call) \
    ({ \
        gpasim_enter_driver(); \
        VkResult result_ = (call); \
        gpasim_leave_driver(); \
        result_; \
    })

/* Hook a command: record it for lavapipe, and then do the rest. */
#define UNWRAPPED(...) __VA_ARGS__
#define COMMAND(name, parameters, arguments, ...) \
    void HOOK(name)(VkCommandBuffer commands, UNWRAPPED parameters) { \
        DEVICE(commands)->name(commands, UNWRAPPED arguments); \
        __VA_ARGS__; \
    }

#define CREATE(kind, ...) \
    VkResult HOOK(vkCreate##kind)(VkDevice device, const Vk##kind##CreateInfo *info, \
                                  const VkAllocationCallbacks *allocator, Vk##kind *made) { \
        VkResult result = DEVICE(device)->vkCreate##kind(device, info, allocator, made); \
        if (!result) { __VA_ARGS__; } \
        return result; \
    }

/* Hook a destruction: do the rest, and have lavapipe destroy it once no batch can need it. */
#define RETIRE(name, type, ...) \
    void HOOK(name)(VkDevice device, type handle, const VkAllocationCallbacks *allocator) { \
        __VA_ARGS__; \
        retire(DEVICE(device), (destructor)DEVICE(device)->name, handle, allocator); \
    }
#define DESTROY(name, type) RETIRE(name, type, gpasim_##name(handle))

/* Declare `name` as an array of one member of each of `infos`. */
#define GATHER(name, infos, count, member) \
    uint64_t name[count + 1]; \
    EACH(i, count) name[i] = (uint64_t)infos[i].member

#define EACH(i, count) for (uint32_t i = 0; i < (count); i++)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The structure of a type in a pNext chain, or NULL. */
#define FIND(chain, type) find_structure(chain, VK_STRUCTURE_TYPE_##type)
static inline void *find_structure(const void *chain, VkStructureType type) {
    const VkBaseInStructure *at = chain;
    while (at && at->sType != type) at = at->pNext;
    return (void *)at;
}

static inline uint64_t viewport_pixels(const VkViewport *viewport) {
    return (uint64_t)(viewport->width * __builtin_fabsf(viewport->height));
}
static inline uint64_t scissor_pixels(const VkRect2D *scissor) {
    return (uint64_t)scissor->extent.width * scissor->extent.height;
}

/* card.c */
extern const uint32_t queue_counts[FAMILIES];

/* executor.c */
VkResult start_executor(struct device *device);
void stop_executor(struct device *device);
void record_stop(VkCommandBuffer commands);

/* indirect.c */
void need_scratch(VkCommandBuffer commands);
void record_argument_copies(VkCommandBuffer commands);

/* queue.c */
void announce_device(struct device *device, const VkDeviceCreateInfo *info);

/* retiring.c */
typedef void (*destructor)(VkDevice, void *, const VkAllocationCallbacks *);
void retire(struct device *device, destructor destroy, void *handle,
            const VkAllocationCallbacks *allocator);
void retire_set(struct device *device, VkDescriptorPool pool, VkDescriptorSet set);
void destroy_retired(struct device *device);

#endif
