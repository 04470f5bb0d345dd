// Mistakes that Khronos's validation layer finds, and correct programs that it takes for mistakes.
// `validated CASE fixed` is a mistake's correct twin. With $LISTEN, the program has a messenger.

#include <pthread.h>
#include <unistd.h>

#include "kit.h"

#define STAGE(name) VK_PIPELINE_STAGE_##name##_BIT
#define STORAGE VK_DESCRIPTOR_TYPE_STORAGE_BUFFER

static int fixed;

static struct buffer storage(void) {
    return new_buffer(1024, STAGING | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
}

static void fill(VkCommandBuffer commands, struct buffer buffer) {
    vkCmdFillBuffer(commands, buffer.handle, 0, 256, 1);
}

static void copy(VkCommandBuffer commands, struct buffer from) {
    vkCmdCopyBuffer(commands, from.handle, storage().handle, 1, &(VkBufferCopy){0, 0, 256});
}

// A compute pipeline with one binding of `count` buffers.
struct kernel {
    VkPipeline pipeline;
    VkPipelineLayout layout;
    VkDescriptorSet set;
    VkDescriptorType type;
};

static void bind(struct kernel kernel, uint32_t element, struct buffer buffer, VkDeviceSize size) {
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), NULL, kernel.set, 0, element, 1,
                                  kernel.type, NULL,
                                  &(VkDescriptorBufferInfo){buffer.handle, 0, size}};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
}

static struct kernel new_kernel(const char *shader, VkDescriptorType type, uint32_t count) {
    struct kernel made = {.type = type};
    VkDescriptorSetLayout sets;
    VkDescriptorSetLayoutCreateInfo about = {
        TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = 1,
        &(VkDescriptorSetLayoutBinding){0, type, count, VK_SHADER_STAGE_COMPUTE_BIT}};
    CHECK(vkCreateDescriptorSetLayout(device, &about, NULL, &sets));
    VkPipelineLayoutCreateInfo layouts = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, &sets, 1,
                                          &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, 4}};
    CHECK(vkCreatePipelineLayout(device, &layouts, NULL, &made.layout));
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), NULL, 0,
                                        stage(VK_SHADER_STAGE_COMPUTE_BIT, shader), made.layout};
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &made.pipeline));
    VkDescriptorPoolCreateInfo pools = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1, 1,
                                        &(VkDescriptorPoolSize){type, count}};
    VkDescriptorSetAllocateInfo wanted = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO),
                                          .descriptorSetCount = 1, &sets};
    CHECK(vkCreateDescriptorPool(device, &pools, NULL, &wanted.descriptorPool));
    CHECK(vkAllocateDescriptorSets(device, &wanted, &made.set));
    return made;
}

// `choice` is both the push constant and the dynamic offset.
static void dispatch(VkCommandBuffer commands, struct kernel kernel, uint32_t choice) {
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.layout, 0, 1,
                            &kernel.set, kernel.type != STORAGE, &choice);
    vkCmdPushConstants(commands, kernel.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 4, &choice);
    vkCmdDispatch(commands, 8, 1, 1);
}

// Writes the start of a buffer, and then dispatches a shader to which that buffer is bound.
static void after_fill(const char *shader, VkDescriptorType type, uint32_t count, uint32_t choice) {
    struct kernel kernel = new_kernel(shader, type, count);
    struct buffer first = storage();
    for (uint32_t i = 0; i < count; i++) bind(kernel, i, i ? storage() : first, 512);
    VkCommandBuffer commands = begin();
    fill(commands, first);
    if (fixed) barrier(commands);
    dispatch(commands, kernel, choice);  // after the fill
    finish(commands);
}

static VkSemaphore new_timeline(void) {
    VkSemaphore made;
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), NULL,
                                      VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo info = {TYPE(SEMAPHORE_CREATE_INFO), &type};
    CHECK(vkCreateSemaphore(device, &info, NULL, &made));
    return made;
}

static void submit_between(VkCommandBuffer commands, VkSemaphore timeline, uint64_t after,
                           uint64_t value) {
    VkTimelineSemaphoreSubmitInfo values = {TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 1, &after,
                                            1, &value};
    VkSubmitInfo info = {TYPE(SUBMIT_INFO), &values, 1, &timeline,
                         &(VkPipelineStageFlags){STAGE(ALL_COMMANDS)}, 1, &commands, 1, &timeline};
    CHECK(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
}

static void await_value(VkSemaphore timeline, uint64_t value) {
    VkSemaphoreWaitInfo wait = {TYPE(SEMAPHORE_WAIT_INFO), NULL, 0, 1, &timeline, &value};
    CHECK(vkWaitSemaphores(device, &wait, FOREVER));
}

// Mistakes

static void no_barrier(void) {
    struct buffer buffer = storage();
    VkDebugUtilsObjectNameInfoEXT name = {TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL,
                                          VK_OBJECT_TYPE_BUFFER, (uint64_t)buffer.handle, "mesh"};
    CHECK(FUNCTION(vkSetDebugUtilsObjectNameEXT)(device, &name));
    VkCommandBuffer commands = begin();
    fill(commands, buffer);
    if (fixed) barrier(commands);
    copy(commands, buffer);  // with no barrier
    finish(commands);
}

static void wrong_stage(void) {
    struct buffer buffer = storage();
    VkCommandBuffer commands = begin();
    fill(commands, buffer);
    VkMemoryBarrier all = {TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                           VK_ACCESS_MEMORY_READ_BIT};
    vkCmdPipelineBarrier(commands, STAGE(TRANSFER), fixed ? STAGE(TRANSFER) : STAGE(COMPUTE_SHADER),
                         0, 1, &all, 0, NULL, 0, NULL);
    copy(commands, buffer);  // after the wrong stage
    finish(commands);
}

static void two_submissions(void) {
    struct buffer buffer = storage();
    VkCommandBuffer first = begin(), second = begin();
    fill(first, buffer);
    submit(end(first), VK_NULL_HANDLE);
    if (fixed) barrier(second);
    copy(second, buffer);
    finish(second);  // in a submission of its own
}

static void early_dispatch(void) { after_fill("in_place", STORAGE, 1, 0); }

static void wrong_layout(void) {
    VkImage image = new_image(VK_FORMAT_R8G8B8A8_UNORM, 4, 4, 1);
    VkCommandBuffer commands = begin();
    vkCmdClearColorImage(commands, image,
                         fixed ? VK_IMAGE_LAYOUT_GENERAL : VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                         &(VkClearColorValue){0}, 1,
                         &(VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1});
    finish(commands);  // in the wrong layout
}

static void updated_set(void) {
    struct kernel kernel = new_kernel("in_place", STORAGE, 1);
    bind(kernel, 0, storage(), 512);
    VkCommandBuffer commands = begin();
    dispatch(commands, kernel, 0);
    VkSemaphore timeline = new_timeline();
    submit_between(end(commands), timeline, 0, 1);
    if (fixed) await_value(timeline, 1);
    bind(kernel, 0, storage(), 256);  // while in use
}

// The copy on the compute queue waits for the fill, but not at its own stage.
static void wrong_wait(void) {
    struct buffer buffer = storage();
    VkSemaphore filled;
    CHECK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO)}, NULL,
                            &filled));
    VkCommandBuffer commands = begin();
    fill(commands, buffer);
    VkSubmitInfo first = {TYPE(SUBMIT_INFO), NULL, 0, NULL, NULL, 1, &commands, 1, &filled};
    end(commands);
    CHECK(vkQueueSubmit(queue, 1, &first, VK_NULL_HANDLE));
    VkCommandPoolCreateInfo pools = {TYPE(COMMAND_POOL_CREATE_INFO), .queueFamilyIndex = 1};
    CHECK(vkCreateCommandPool(device, &pools, NULL, &pool));
    vkGetDeviceQueue(device, 1, 0, &queue);
    copy(commands = begin(), buffer);
    VkPipelineStageFlags stages = fixed ? STAGE(TRANSFER) : STAGE(COMPUTE_SHADER);
    VkSubmitInfo second = {TYPE(SUBMIT_INFO), NULL, 1, &filled, &stages, 1, &commands};
    end(commands);
    CHECK(vkQueueSubmit(queue, 1, &second, VK_NULL_HANDLE));  // waits at the wrong stage
}

// Correct programs

static void told_by_event(void) {
    struct kernel kernel = new_kernel("in_place", STORAGE, 1);
    bind(kernel, 0, storage(), 512);
    VkEvent done;
    CHECK(vkCreateEvent(device, &(VkEventCreateInfo){TYPE(EVENT_CREATE_INFO)}, NULL, &done));
    VkCommandBuffer commands = begin();
    dispatch(commands, kernel, 0);
    vkCmdSetEvent(commands, done, STAGE(ALL_COMMANDS));
    submit(end(commands), VK_NULL_HANDLE);
    while (vkGetEventStatus(device, done) != VK_EVENT_SET) usleep(100);
    bind(kernel, 0, storage(), 256);
}

static void chosen_halves(void) { after_fill("chosen", STORAGE, 1, 64); }
static void bindless(void) { after_fill("bindless", STORAGE, 2, 1); }

static void atomics(void) {
    struct kernel kernel = new_kernel("atomics", STORAGE, 1);
    bind(kernel, 0, storage(), 512);
    for (int i = 0; i < 2; i++) {
        VkCommandBuffer commands = begin();
        dispatch(commands, kernel, 0);
        submit(end(commands), VK_NULL_HANDLE);
    }
}

static void dynamic_offsets(void) {
    after_fill("in_place", VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 1, 512);
}

static void timelines(void) {
    struct buffer buffer = storage();
    VkCommandBuffer first = begin(), second = begin();
    VkSemaphore timeline = new_timeline();
    fill(first, buffer);
    submit_between(end(first), timeline, 0, 10);
    copy(second, buffer);
    submit_between(end(second), timeline, 10, 20);
    await_value(timeline, 15);
    CHECK(vkResetCommandPool(device, pool, 0));
}

static void odd_size(void) {
    struct buffer buffer = storage();
    for (int i = 0; i < 3; i++) {
        VkCommandBuffer commands = begin();
        vkCmdFillBuffer(commands, buffer.handle, 0, 6, 1);
        finish(commands);
    }
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *submit_often(void *unused) {
    for (int i = 0; i < 4; i++) {
        VkFence fence;
        CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence));
        pthread_mutex_lock(&lock);
        VkCommandBuffer commands = begin();
        vkCmdFillBuffer(commands, storage().handle, 0, 6, 1);
        submit(end(commands), fence);
        pthread_mutex_unlock(&lock);
        while (vkGetFenceStatus(device, fence)) usleep(100);
        vkDestroyFence(device, fence, NULL);
    }
    return unused;
}

static void two_threads(void) {
    pthread_t other;
    pthread_create(&other, NULL, submit_often, NULL);
    submit_often(NULL);
    pthread_join(other, NULL);
}

static VkBool32 print(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                      VkDebugUtilsMessageTypeFlagsEXT types,
                      const VkDebugUtilsMessengerCallbackDataEXT *data, void *unused) {
    printf("heard %s\n", data->pMessageIdName);
    usleep(1000);
    return VK_FALSE;
}

// As ffmpeg does, it names a shader's write on a queue that runs no shader.
static void spare_access(void) {
    VkCommandPoolCreateInfo copies = {TYPE(COMMAND_POOL_CREATE_INFO), .queueFamilyIndex = 2};
    CHECK(vkCreateCommandPool(device, &copies, NULL, &pool));
    VkMemoryBarrier2 all = {TYPE(MEMORY_BARRIER_2), NULL, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
                            VK_ACCESS_2_SHADER_WRITE_BIT, VK_PIPELINE_STAGE_2_TRANSFER_BIT,
                            VK_ACCESS_2_TRANSFER_READ_BIT};
    vkCmdPipelineBarrier2(begin(), &(VkDependencyInfo){TYPE(DEPENDENCY_INFO), NULL, 0, 1, &all});
}

static void listen_to_errors(void) {
    VkDebugUtilsMessengerCreateInfoEXT info = {
        TYPE(DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT), NULL, 0,
        VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT, VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        print};
    PFN_vkVoidFunction create = vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT");
    VkDebugUtilsMessengerEXT messenger;
    CHECK(((PFN_vkCreateDebugUtilsMessengerEXT)create)(instance, &info, NULL, &messenger));
}

#define CASE(name) \
    if (!strcmp(argv[1], #name)) name(); \
    else

int main(int argc, char **argv) {
    fixed = argc > 2;
    if (!strcmp(argv[1], "wrong_wait") || !strcmp(argv[1], "spare_access")) setenv("QUEUES", "1", 1);
    if (getenv("AT_EXIT")) atexit(odd_size);
    open_device();
    if (getenv("LISTEN")) listen_to_errors();
    CASE(no_barrier) CASE(wrong_stage) CASE(two_submissions) CASE(early_dispatch)
    CASE(wrong_layout) CASE(updated_set) CASE(chosen_halves) CASE(bindless) CASE(atomics)
    CASE(wrong_wait) CASE(told_by_event) CASE(spare_access)
    CASE(dynamic_offsets) CASE(timelines) CASE(odd_size) CASE(two_threads) return 2;
    CHECK(vkDeviceWaitIdle(device));
}
