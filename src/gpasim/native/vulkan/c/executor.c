/* The thread of a device that does its real work, when the simulator says so. It takes no turns.
 * executor.py gives the orders. */

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ordering.h"

#define LOOK_AFTER 50000 /* nanoseconds */

static bool transfer(struct executor *executor, void *start, size_t size, bool sends) {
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
    record_flush(commands);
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

/* Send or receive bytes: those at an address, or else those of a swapchain's image. Its memory is
 * the driver's own, so they go through a buffer, and its extent takes the place of the address. */
static void move_bytes(struct device *device, const uint64_t *words, bool sends) {
    struct executor *executor = &device->executor;
    VkImage image = (VkImage)words[2];
    if (!image) return (void)transfer(executor, (void *)words[0], words[1], sends);
    VkDevice handle = device->handle;
    const VkBufferImageCopy all = {
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, words[0] >> 48},
        .imageExtent = {words[0] & 0xFFFFFF, words[0] >> 24 & 0xFFFFFF, 1}};
    const VkBufferCreateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = words[1],
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    const VkMemoryAllocateInfo memory_info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL,
                                              words[1], 0};
    const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBufferAllocateInfo wanted = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandBufferCount = 1};
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkCommandBuffer commands;
    void *start;
    if (device->vkCreateBuffer(handle, &buffer_info, NULL, &buffer) ||
        device->vkAllocateMemory(handle, &memory_info, NULL, &memory) ||
        device->vkBindBufferMemory(handle, buffer, memory, 0) ||
        device->vkMapMemory(handle, memory, 0, VK_WHOLE_SIZE, 0, &start) ||
        device->vkCreateCommandPool(handle, &pool_info, NULL, &wanted.commandPool) ||
        device->vkAllocateCommandBuffers(handle, &wanted, &commands) ||
        driver.vkBeginCommandBuffer(commands, &begin))
        abort();
    if (sends)
        driver.vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_GENERAL, buffer, 1, &all);
    else
        driver.vkCmdCopyBufferToImage(commands, buffer, image, VK_IMAGE_LAYOUT_GENERAL, 1, &all);
    device->vkEndCommandBuffer(commands);
    if (!sends) transfer(executor, start, words[1], false);
    run_commands(device, commands, false);
    if (sends) transfer(executor, start, words[1], true);
    device->vkDestroyCommandPool(handle, wanted.commandPool, NULL);
    device->vkDestroyBuffer(handle, buffer, NULL);
    device->vkFreeMemory(handle, memory, NULL);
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
            before_run(device);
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
            move_bytes(device, words, true);
            continue;
        case ORDER_WRITE:
            move_bytes(device, words, false);
            break;
        case ORDER_PRESENT:
            answer = present_image(device, (VkSwapchainKHR)words[0], (uint32_t)words[1], words[2]);
            break;
        case ORDER_RETIRE:
            device->retired = words[0];
            break;
        default:
            answer = serve_memory(device, order.kind, words);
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
