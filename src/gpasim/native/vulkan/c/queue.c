/* The card's queues, over lavapipe's one. A submission goes to the simulator alone, which has the
 * executor run it when its time has come. */

#include "layer.h"

void announce_device(struct device *device, const VkDeviceCreateInfo *info) {
    struct queue *queues[FAMILIES * MOST_QUEUES];
    uint32_t families[COUNT(queues)], count = 0;
    EACH(i, info->queueCreateInfoCount) EACH(j, info->pQueueCreateInfos[i].queueCount) {
        uint32_t family = info->pQueueCreateInfos[i].queueFamilyIndex;
        if (device->queues[family][j].key) continue;
        queues[count] = &device->queues[family][j];
        queues[count]->key = device->owner.key;
        families[count++] = family;
    }
    gpasim_vkCreateDevice(device->handle, queues, count, families, count);
}

void HOOK(vkGetDeviceQueue)(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue) {
    struct device *device = DEVICE(handle);
    bool exists = family < FAMILIES && index < MOST_QUEUES && device->queues[family][index].key;
    *queue = exists ? (VkQueue)&device->queues[family][index] : VK_NULL_HANDLE;
}

void HOOK(vkGetDeviceQueue2)(VkDevice device, const VkDeviceQueueInfo2 *info, VkQueue *queue) {
    HOOK(vkGetDeviceQueue)(device, info->queueFamilyIndex, info->queueIndex, queue);
}

/* lavapipe must not be shown a queue that is not its own, and has no use for labels. */

#define LABEL(name) \
    void HOOK(name)(VkQueue queue, const VkDebugUtilsLabelEXT *label) { (void)queue, (void)label; }

LABEL(vkQueueBeginDebugUtilsLabelEXT)
LABEL(vkQueueInsertDebugUtilsLabelEXT)
void HOOK(vkQueueEndDebugUtilsLabelEXT)(VkQueue queue) { (void)queue; }

static uint64_t real_object(struct device *device, VkObjectType type, uint64_t object) {
    return type == VK_OBJECT_TYPE_QUEUE ? (uintptr_t)device->executor.queue : object;
}

VkResult HOOK(vkSetPrivateData)(VkDevice handle, VkObjectType type, uint64_t object,
                                VkPrivateDataSlot slot, uint64_t data) {
    struct device *device = DEVICE(handle);
    return device->vkSetPrivateData(handle, type, real_object(device, type, object), slot, data);
}

void HOOK(vkGetPrivateData)(VkDevice handle, VkObjectType type, uint64_t object,
                            VkPrivateDataSlot slot, uint64_t *data) {
    struct device *device = DEVICE(handle);
    device->vkGetPrivateData(handle, type, real_object(device, type, object), slot, data);
}

/* Submit batch by batch. The last argument tells the simulator of `info`, and of the program's
 * fence as `last`. */
#define SUBMIT(name, type, ...) \
    VkResult HOOK(name)(VkQueue queue, uint32_t count, const type *infos, VkFence fence) { \
        static const type empty; \
        struct device *device = DEVICE(queue); \
        VkResult result = VK_SUCCESS; \
        destroy_retired(device); \
        for (uint32_t at = 0; at < (count ?: !!fence) && !result; at++) { \
            const type *info = count ? &infos[at] : &empty; \
            VkFence last = at + 1 >= count ? fence : VK_NULL_HANDLE; \
            uint64_t number = 0; \
            result = ({ __VA_ARGS__; }); \
            if (number) device->submitted = number; \
        } \
        return result; \
    }

/* Sparse memory is bound at once, while the simulator keeps the waits and the signals. */
static VkResult bind_sparse(struct device *device, VkBindSparseInfo info) {
    info.sType = VK_STRUCTURE_TYPE_BIND_SPARSE_INFO;
    info.pNext = NULL;
    info.waitSemaphoreCount = info.signalSemaphoreCount = 0;
    VkQueue queue = device->executor.queue;
    return IN_DRIVER(device->vkQueueBindSparse(queue, 1, &info, VK_NULL_HANDLE)
                         ?: device->vkQueueWaitIdle(queue));
}

#define TELL(name, buffers, buffer_count) \
    const VkTimelineSemaphoreSubmitInfo none = {0}, \
        *values = FIND(info, TIMELINE_SEMAPHORE_SUBMIT_INFO) ?: &none; \
    gpasim_##name(queue, info->pWaitSemaphores, info->waitSemaphoreCount, \
                  values->pWaitSemaphoreValues, values->waitSemaphoreValueCount, buffers, \
                  buffer_count, info->pSignalSemaphores, info->signalSemaphoreCount, \
                  values->pSignalSemaphoreValues, values->signalSemaphoreValueCount, last, \
                  &number)

SUBMIT(vkQueueSubmit, VkSubmitInfo,
       TELL(vkQueueSubmit, info->pCommandBuffers, info->commandBufferCount))
SUBMIT(vkQueueBindSparse, VkBindSparseInfo,
       TELL(vkQueueBindSparse, NULL, 0) ?: bind_sparse(device, *info))
SUBMIT(vkQueueSubmit2, VkSubmitInfo2,
       uint32_t waiting = info->waitSemaphoreInfoCount, signalling = info->signalSemaphoreInfoCount;
       GATHER(waits, info->pWaitSemaphoreInfos, waiting, semaphore);
       GATHER(wait_values, info->pWaitSemaphoreInfos, waiting, value);
       GATHER(buffers, info->pCommandBufferInfos, info->commandBufferInfoCount, commandBuffer);
       GATHER(signals, info->pSignalSemaphoreInfos, signalling, semaphore);
       GATHER(signal_values, info->pSignalSemaphoreInfos, signalling, value);
       gpasim_vkQueueSubmit2(queue, waits, waiting, wait_values, waiting, buffers,
                             info->commandBufferInfoCount, signals, signalling, signal_values,
                             signalling, last, &number))
