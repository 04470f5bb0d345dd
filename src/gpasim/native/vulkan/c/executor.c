/* The thread of a device that does its real work, when the simulator says so. It takes no turns.
 * executor.py gives the orders. */

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "layer.h"

#define LOOK_AFTER 50000 /* nanoseconds */

bool transfer(struct executor *executor, void *start, size_t size, bool sends) {
    for (char *at = start; size;) {
        ssize_t moved = sends ? send(executor->socket, at, size, MSG_NOSIGNAL)
                              : recv(executor->socket, at, size, 0);
        if (moved < 0 && errno == EINTR) continue;
        if (moved <= 0) return false;
        at += moved, size -= (size_t)moved;
    }
    return true;
}

/* A stop is a handshake over three events of the layer's own. Unless a command buffer is run from
 * stop to stop, `go` and `gone` are set, and lavapipe passes straight through. Even then a stop
 * lasts only for the simulator's next orders: no time passes, and no thread of the program runs. */
void record_stop(VkCommandBuffer commands) {
    struct device *device = DEVICE(commands);
    struct executor *executor = &device->executor;
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkMemoryBarrier flush = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                   VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_MEMORY_READ_BIT};
    device->vkCmdPipelineBarrier(commands, all, all, 0, 1, &flush, 0, NULL, 0, NULL);
    device->vkCmdSetEvent(commands, executor->stopped, all);
    device->vkCmdWaitEvents(commands, 1, &executor->go, all, all, 0, NULL, 0, NULL, 0, NULL);
    device->vkCmdResetEvent(commands, executor->stopped, all);
    device->vkCmdWaitEvents(commands, 1, &executor->gone, all, all, 0, NULL, 0, NULL, 0, NULL);
}

static bool is_stopped(struct device *device) {
    return device->vkGetEventStatus(device->handle, device->executor.stopped) == VK_EVENT_SET;
}

static VkResult await_stop_or_end(struct device *device, bool stops) {
    struct executor *executor = &device->executor;
    VkResult result;
    while ((result = device->vkWaitForFences(device->handle, 1, &executor->fence, true,
                                             stops ? LOOK_AFTER : UINT64_MAX)) == VK_TIMEOUT)
        if (is_stopped(device)) return VK_NOT_READY;
    device->vkSetEvent(device->handle, executor->go);
    device->vkResetFences(device->handle, 1, &executor->fence);
    return result;
}

/* The one place in which lavapipe is given the program's commands. */
static VkResult run_commands(struct device *device, VkCommandBuffer commands, bool stops) {
    struct executor *executor = &device->executor;
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
    if (stops) device->vkResetEvent(device->handle, executor->go);
    return device->vkQueueSubmit(executor->queue, 1, &info, executor->fence)
               ?: await_stop_or_end(device, stops);
}

static VkResult bind_sparse(struct device *device, VkBindSparseInfo *info) {
    VkResult result =
        device->vkQueueBindSparse(device->executor.queue, 1, info, device->executor.fence)
            ?: await_stop_or_end(device, false);
    free(info);
    return result;
}

static VkResult resume(struct device *device) {
    struct executor *executor = &device->executor;
    if (!is_stopped(device)) return VK_SUCCESS;
    device->vkResetEvent(device->handle, executor->gone);
    device->vkSetEvent(device->handle, executor->go);
    while (is_stopped(device)) sched_yield();
    device->vkResetEvent(device->handle, executor->go);
    device->vkSetEvent(device->handle, executor->gone);
    return await_stop_or_end(device, true);
}

/* lavapipe cannot be asked for a given image, so those that it gives first are held for later. */
static struct answer present_image(struct device *device, VkSwapchainKHR swapchain, uint32_t image,
                                   uint64_t held) {
    VkResult acquired = VK_SUCCESS;
    for (uint32_t index; !(held >> image & 1); held |= UINT64_C(1) << index) {
        acquired = device->vkAcquireNextImageKHR(device->handle, swapchain, UINT64_MAX,
                                                 VK_NULL_HANDLE, VK_NULL_HANDLE, &index);
        if (acquired < 0) return (struct answer){acquired, held, NULL};
    }
    VkPresentInfoKHR info = {.sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
                             .swapchainCount = 1,
                             .pSwapchains = &swapchain,
                             .pImageIndices = &image};
    VkResult result = device->vkQueuePresentKHR(device->executor.queue, &info);
    device->vkQueueWaitIdle(device->executor.queue);
    return (struct answer){result ?: acquired, held & ~(UINT64_C(1) << image), NULL};
}

static void *serve(void *argument) {
    struct device *device = argument;
    struct executor *executor = &device->executor;
    struct {
        uint64_t kind, words[3];
    } order;
    while (transfer(executor, &order, sizeof order, false)) {
        const uint64_t *words = order.words;
        struct answer answer = {0};
        switch (order.kind) {
        case ORDER_RUN:
            before_run();
            answer.result = run_commands(device, (VkCommandBuffer)words[0], words[1]);
            answer.value = after_run(answer.result != VK_NOT_READY);
            break;
        case ORDER_RESUME:
            answer.result = resume(device);
            answer.value = after_run(answer.result != VK_NOT_READY);
            break;
        case ORDER_BIND:
            answer.result = bind_sparse(device, (VkBindSparseInfo *)words[0]);
            break;
        case ORDER_READ:
            transfer(executor, (void *)words[0], words[1], true);
            continue;
        case ORDER_WRITE:
            transfer(executor, (void *)words[0], words[1], false);
            break;
        case ORDER_PRESENT:
            answer = present_image(device, (VkSwapchainKHR)words[0], (uint32_t)words[1], words[2]);
            break;
        case ORDER_RETIRE:
            device->retired = words[0];
            break;
        default:
            answer = serve_memory(executor, order.kind, words);
        }
        transfer(executor, &answer, offsetof(struct answer, tail), true);
        if (answer.tail) transfer(executor, answer.tail, answer.value, true);
    }
    device->vkSetEvent(device->handle, executor->go);
    return NULL;
}

VkResult start_executor(struct device *device) {
    struct executor *executor = &device->executor;
    VkDevice handle = device->handle;
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkEventCreateInfo event = {.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
    device->vkGetDeviceQueue(handle, 0, 0, &executor->queue);
    VkResult result = device->vkCreateFence(handle, &fence, NULL, &executor->fence)
                          ?: device->vkCreateEvent(handle, &event, NULL, &executor->stopped)
                          ?: device->vkCreateEvent(handle, &event, NULL, &executor->go)
                          ?: device->vkCreateEvent(handle, &event, NULL, &executor->gone)
                          ?: device->vkSetEvent(handle, executor->go)
                          ?: device->vkSetEvent(handle, executor->gone);
    if (result) return result;
    executor->socket = gpasim_open_channel((uintptr_t)handle);

    /* The program's signals are for its own threads. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
    sigset_t blocked, before;
    sigfillset(&blocked);
    EACH(i, COUNT(faults)) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&executor->thread, NULL, serve, device);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) close(executor->socket);
    return error ? VK_ERROR_OUT_OF_HOST_MEMORY : VK_SUCCESS;
}

void stop_executor(struct device *device) {
    struct executor *executor = &device->executor;
    shutdown(executor->socket, SHUT_RDWR);
    pthread_join(executor->thread, NULL);
    close(executor->socket);
    device->vkDestroyFence(device->handle, executor->fence, NULL);
    const VkEvent events[] = {executor->stopped, executor->go, executor->gone};
    EACH(i, COUNT(events)) device->vkDestroyEvent(device->handle, events[i], NULL);
}
