// Runs the case that its argument names. Each shows when work really runs, or on which queue.

#include <dlfcn.h>

#include "objects.h"

static VkQueue queue_of(uint32_t family) {
    VkQueue found;
    vkGetDeviceQueue(device, family, 0, &found);
    return found;
}

// From here on, commands are for a queue of this family.
static void switch_to(uint32_t family) {
    VkCommandPoolCreateInfo info = {TYPE(COMMAND_POOL_CREATE_INFO), .queueFamilyIndex = family};
    CHECK(vkCreateCommandPool(device, &info, NULL, &pool));
    queue = queue_of(family);
}

static void layout_of_card(void) {
    VkQueueFamilyProperties families[8];
    uint32_t count = 8;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (uint32_t i = 0; i < count; i++)
        printf("%ux%u ", families[i].queueFlags & 7, families[i].queueCount);
    VkPhysicalDeviceMemoryProperties2 second = {TYPE(PHYSICAL_DEVICE_MEMORY_PROPERTIES_2)};
    vkGetPhysicalDeviceMemoryProperties2(physical, &second);
    VkPhysicalDeviceMemoryProperties *memory = &second.memoryProperties;
    for (VkMemoryType *type = memory->memoryTypes; memory->memoryTypeCount--; type++)
        printf("%u:%lu ", type->propertyFlags, memory->memoryHeaps[type->heapIndex].size >> 20);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, new_buffer(64, ANY_USE).handle, &needs);
    printf("%x", needs.memoryTypeBits);
}

static void early_read(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    submit(end(add(begin(), data, 1)), VK_NULL_HANDLE);
    printf("%u", data.words[0]);
    data.words[0] = 10;
    CHECK(vkQueueWaitIdle(queue));
    printf(" %u", data.words[0]);
}

static void marker(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    submit(end(add(begin(), data, 1)), VK_NULL_HANDLE);
    while (!*(volatile uint32_t *)data.words) continue;
    printf("%u", data.words[0]);
}

// The batches are submitted in the reverse of the order in which they run.
static void three_queues(void) {
    struct buffer data = new_buffer(64, ANY_USE), read = new_buffer(64, STAGING);
    VkSemaphore order = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    switch_to(2);
    give_name(VK_OBJECT_TYPE_QUEUE, queue, "downloads");
    FUNCTION(vkQueueInsertDebugUtilsLabelEXT)(
        queue, &(VkDebugUtilsLabelEXT){TYPE(DEBUG_UTILS_LABEL_EXT), NULL, "last"});
    VkCommandBuffer commands = begin();
    vkCmdCopyBuffer(commands, data.handle, read.handle, 1, &(VkBufferCopy){0, 0, 4});
    submit_between(order, 2, end(commands), order, 3, NULL);
    switch_to(1);
    submit_between(order, 1, end(add(begin(), data, 1)), order, 2, NULL);
    switch_to(0);
    vkCmdFillBuffer(commands = begin(), data.handle, 0, 4, 6);
    submit_between(NULL, 0, end(commands), order, 1, NULL);
    CHECK(vkQueueWaitIdle(queue_of(2)));
    vkDestroyBuffer(device, data.handle, NULL);
    printf("%u", read.words[0]);
}

// One queue stands in the middle of a list while another works.
static void beside_an_event(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    VkEvent reached = new_event(), go = new_event();
    VkCommandBuffer commands = add(begin(), data, 1);
    vkCmdSetEvent(commands, reached, ALL_STAGES);
    wait_event(commands, go, VK_PIPELINE_STAGE_HOST_BIT);
    submit(end(add(commands, data, 1)), VK_NULL_HANDLE);
    while (vkGetEventStatus(device, reached) == VK_EVENT_RESET) continue;
    switch_to(1);
    finish(add(begin(), data, 1));
    printf("%u", data.words[0]);
    CHECK(vkSetEvent(device, go));
    CHECK(vkDeviceWaitIdle(device));
    printf(" %u", data.words[0]);
}

static void finished_query(void) {
    VkQueryPool samples = new_queries(VK_QUERY_TYPE_OCCLUSION, 1);
    VkCommandBuffer commands = begin();
    vkCmdBeginQuery(commands, samples, 0, 0);
    vkCmdEndQuery(commands, samples, 0);
    submit(end(commands), VK_NULL_HANDLE);
    VkSemaphore go = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    submit_between(go, 1, end(begin()), NULL, 0, NULL);
    uint32_t passed = 9;
    CHECK(vkGetQueryPoolResults(device, samples, 0, 1, 4, &passed, 4, VK_QUERY_RESULT_WAIT_BIT));
    printf("%u", passed);
    signal_to(go, 1);
}

// A shader adds 1 to each word of three copied results, of which the last is not available.
static void stamps_around(uint32_t indirect_groups) {
    struct buffer data = new_buffer(4 * 60000, ANY_USE), copied = new_buffer(64, ANY_USE);
    VkQueryPool stamps = new_queries(VK_QUERY_TYPE_TIMESTAMP, 3);
    VkCommandBuffer commands = begin();
    vkCmdResetQueryPool(commands, stamps, 0, 3);
    vkCmdWriteTimestamp(add(commands, data, 1), ALL_STAGES, stamps, 0);
    if (indirect_groups) {
        copied.words[8] = indirect_groups, copied.words[9] = copied.words[10] = 1;
        vkCmdDispatchIndirect(commands, copied.handle, 32);
    } else {
        vkCmdDispatch(commands, 60000, 1, 1);
    }
    vkCmdWriteTimestamp(commands, ALL_STAGES, stamps, 1);
    barrier(commands);
    copied.words[4] = 70;
    vkCmdCopyQueryPoolResults(commands, stamps, 0, 3, copied.handle, 0, 8, AVAILABILITY);
    barrier(commands);
    finish(add(commands, copied, 6));
    uint32_t got[2];
    CHECK(vkGetQueryPoolResults(device, stamps, 0, 2, 8, got, 4, 0));
    printf("%u %u", got[0], got[1]);
    for (int i = 0; i < 6; i++) printf(" %u", copied.words[i] - 1);
}

static void stamps(void) { stamps_around(0); }
static void indirect_stamps(void) { stamps_around(60000); }

// The shader reaches the buffer by its address, so nothing shows that the batch uses it.
static void freed_by_address(void) {
    struct buffer data = new_buffer(64 << 20, ANY_USE);
    submit(end(add(begin(), data, 1000)), VK_NULL_HANDLE);
    vkDestroyBuffer(device, data.handle, NULL);
    vkFreeMemory(device, data.memory, NULL);
    printf("%d", vkQueueWaitIdle(queue));
}

// A page is bound, filled, and bound to other memory, all while the first batch is held.
static void sparse(void) {
    VkPhysicalDeviceFeatures features;
    vkGetPhysicalDeviceFeatures(physical, &features);
    if (!features.sparseBinding) return;
    VkBuffer buffer;
    CHECK(vkCreateBuffer(device, &(VkBufferCreateInfo){TYPE(BUFFER_CREATE_INFO), NULL,
        VK_BUFFER_CREATE_SPARSE_BINDING_BIT, 65536, STAGING}, NULL, &buffer));
    struct buffer pages[] = {new_buffer(65536, STAGING), new_buffer(65536, STAGING)};
    VkSemaphore go = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0), link = new_semaphore(0, 0);
    submit_between(go, 1, NULL, link, 0, NULL);
    for (int i = 0; i < 2; i++) {
        VkSparseBufferMemoryBindInfo bind = {buffer, 1, &(VkSparseMemoryBind){0, 65536, pages[i].memory}};
        CHECK(vkQueueBindSparse(queue, 1, &(VkBindSparseInfo){TYPE(BIND_SPARSE_INFO), NULL, 1, &link,
            1, &bind, .signalSemaphoreCount = 1, &link}, VK_NULL_HANDLE));
        VkCommandBuffer commands = begin();
        vkCmdFillBuffer(commands, buffer, 0, 4, i + 1);
        submit_between(link, 0, end(commands), link, 0, NULL);
    }
    signal_to(go, 1);
    CHECK(vkQueueWaitIdle(queue));
    printf("%u %u", pages[0].words[0], pages[1].words[0]);
}

#define GPA(name, ...) CHECK(((int (*)())dlsym(library, "Gpa" #name))(__VA_ARGS__))

// Samples a dispatch on the graphics queue, after or beside one on the compute queue.
static void sample(int waits) {
    void *library = dlopen("libGPUPerfAPIVK.so", RTLD_NOW), *context, *session, *list = NULL;
    struct buffer data = new_buffer(4 * 60000, ANY_USE), other = new_buffer(4 * 60000, ANY_USE);
    GPA(Initialize, 0);
    GPA(OpenContext, (void *[]){instance, physical, device}, 0, &context);
    GPA(CreateSession, context, 0, &session);
    GPA(EnableCounterByName, session, "CSWavefrontsLaunched");
    GPA(BeginSession, session);
    VkCommandBuffer sampled = begin();
    GPA(BeginCommandList, session, 0, sampled, 1, &list);
    GPA(BeginSample, 0, list);
    add(sampled, data, 60000);
    GPA(EndSample, list);
    GPA(EndCommandList, list);
    GPA(EndSession, session);
    switch_to(1);
    submit(end(add(begin(), other, 60000)), VK_NULL_HANDLE);
    if (waits) CHECK(vkQueueWaitIdle(queue));
    queue = queue_of(0);
    finish(sampled);
}

static void sample_beside(void) { sample(0); }
static void sample_after(void) { sample(1); }

#define CASE(name) if (!strcmp(argv[1], #name)) name(); else

int main(int argc, char **argv) {
    open_device();
    CASE(layout_of_card) CASE(early_read) CASE(marker) CASE(three_queues) CASE(beside_an_event)
    CASE(finished_query) CASE(stamps) CASE(indirect_stamps) CASE(freed_by_address)
    CASE(sparse) CASE(sample_beside) CASE(sample_after) return 2;
    vkDeviceWaitIdle(device);
}
