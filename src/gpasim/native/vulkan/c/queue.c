/* The card's queues, over lavapipe's one. A submission goes to the simulator alone, which has the
 * executor run it when its time has come. */

#include "ordering.h"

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
    follow_order(device);
}

void HOOK(vkGetDeviceQueue)(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue) {
    struct device *device = DEVICE(handle);
    bool exists = family < FAMILIES && index < MOST_QUEUES && device->queues[family][index].key;
    *queue = exists ? (VkQueue)&device->queues[family][index] : VK_NULL_HANDLE;
}

void HOOK(vkGetDeviceQueue2)(VkDevice device, const VkDeviceQueueInfo2 *info, VkQueue *queue) {
    HOOK(vkGetDeviceQueue)(device, info->queueFamilyIndex, info->queueIndex, queue);
}

/* lavapipe must not be shown a queue that is not its own. */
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
            arm_pages(); \
        } \
        return result; \
    }

/* Sparse bindings are made in their turn too, so the executor gets a copy of them, in one block. */

#define EACH_KIND_OF_BIND(X) \
    X(bufferBindCount, pBufferBinds) X(imageOpaqueBindCount, pImageOpaqueBinds) \
    X(imageBindCount, pImageBinds)
#define MEASURE(count, array) \
    EACH(i, info->count) \
        size += sizeof *info->array + info->array[i].bindCount * sizeof *info->array->pBinds;
#define KEEP(array, count) \
    ({ \
        void *kept = end; \
        if (count) end = mempcpy(end, array, (count) * sizeof *(array)); \
        kept; \
    })
#define COPY(count, array) \
    copy->array = KEEP(info->array, info->count); \
    EACH(i, info->count) \
        *(void **)&copy->array[i].pBinds = KEEP(info->array[i].pBinds, info->array[i].bindCount);

static VkBindSparseInfo *copy_of_binds(const VkBindSparseInfo *info) {
    size_t size = sizeof *info;
    EACH_KIND_OF_BIND(MEASURE)
    VkBindSparseInfo *copy = size > sizeof *info ? malloc(size) : NULL;
    if (!copy) return NULL;
    *copy = *info;
    copy->pNext = NULL;
    copy->waitSemaphoreCount = copy->signalSemaphoreCount = 0;
    void *end = copy + 1;
    EACH_KIND_OF_BIND(COPY)
    return copy;
}

#define TELL(name, stages, buffers, buffer_count, binds) \
    const VkTimelineSemaphoreSubmitInfo none = {0}, \
        *values = FIND(info, TIMELINE_SEMAPHORE_SUBMIT_INFO) ?: &none; \
    gpasim_##name(queue, info->pWaitSemaphores, info->waitSemaphoreCount, \
                  values->pWaitSemaphoreValues, values->waitSemaphoreValueCount, stages, \
                  info->waitSemaphoreCount, buffers, buffer_count, \
                  info->pSignalSemaphores, info->signalSemaphoreCount, \
                  values->pSignalSemaphoreValues, values->signalSemaphoreValueCount, last, \
                  binds, &number)

SUBMIT(vkQueueSubmit, VkSubmitInfo,
       uint64_t stages[info->waitSemaphoreCount + 1];
       EACH(i, info->waitSemaphoreCount) stages[i] = info->pWaitDstStageMask[i];
       TELL(vkQueueSubmit, stages, info->pCommandBuffers, info->commandBufferCount, NULL))
SUBMIT(vkQueueBindSparse, VkBindSparseInfo,
       TELL(vkQueueBindSparse, NULL, NULL, 0, copy_of_binds(info)))
SUBMIT(vkQueueSubmit2, VkSubmitInfo2,
       uint32_t waiting = info->waitSemaphoreInfoCount, signalling = info->signalSemaphoreInfoCount;
       GATHER(waits, info->pWaitSemaphoreInfos, waiting, semaphore);
       GATHER(wait_values, info->pWaitSemaphoreInfos, waiting, value);
       GATHER(stages, info->pWaitSemaphoreInfos, waiting, stageMask);
       GATHER(buffers, info->pCommandBufferInfos, info->commandBufferInfoCount, commandBuffer);
       GATHER(signals, info->pSignalSemaphoreInfos, signalling, semaphore);
       GATHER(signal_values, info->pSignalSemaphoreInfos, signalling, value);
       gpasim_vkQueueSubmit2(queue, waits, waiting, wait_values, waiting, stages, waiting, buffers,
                             info->commandBufferInfoCount, signals, signalling, signal_values,
                             signalling, last, NULL, &number))
