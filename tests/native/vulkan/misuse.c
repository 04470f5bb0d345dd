// Submits one batch that uses an object of each type, learns of it as its first argument says,
// and then does what its other arguments say.

#include <pthread.h>
#include <unistd.h>

#include "objects.h"

#define IS(word) (!strcmp(*argv, #word))
#define STORAGE VK_DESCRIPTOR_TYPE_STORAGE_BUFFER

static VkFence fence;
static VkDescriptorPool sets;

// Binds `used` and `unused` through a set. With $PARTIAL, that is only partially bound.
static VkPipeline bind_set(VkCommandBuffer commands, VkBuffer unused, VkBuffer used) {
    VkDescriptorSetLayoutBinding bindings[] = {{0, STORAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT},
                                               {1, STORAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT}};
    VkDescriptorSetLayoutBindingFlagsCreateInfo partial = {
        TYPE(DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO), NULL, getenv("PARTIAL") ? 2 : 0,
        (VkDescriptorBindingFlags[]){0, VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT}};
    VkDescriptorSetLayout shape;
    CHECK(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){
        TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), &partial, 0, 2, bindings}, NULL, &shape));
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO),
                                        .stage = stage(VK_SHADER_STAGE_COMPUTE_BIT, "bound")};
    CHECK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, &shape}, NULL, &info.layout));
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    CHECK(vkCreateDescriptorPool(device, &(VkDescriptorPoolCreateInfo){
        TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 1, 1, &(VkDescriptorPoolSize){STORAGE, 2}},
        NULL, &sets));
    VkDescriptorSet set;
    CHECK(vkAllocateDescriptorSets(device, &(VkDescriptorSetAllocateInfo){
        TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, sets, 1, &shape}, &set));
    VkDescriptorBufferInfo buffers[] = {{unused, 0, 4}, {used, 0, 4}};
    VkDescriptorUpdateTemplateEntry entries[] = {{0, 0, 1, STORAGE, 0, sizeof *buffers},
                                                 {1, 0, 1, STORAGE, sizeof *buffers, sizeof *buffers}};
    VkDescriptorUpdateTemplate template;
    CHECK(vkCreateDescriptorUpdateTemplate(device, &(VkDescriptorUpdateTemplateCreateInfo){
        TYPE(DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO), NULL, 0, 2, entries, 0, shape}, NULL, &template));
    if (getenv("TEMPLATE")) vkUpdateDescriptorSetWithTemplate(device, set, template, buffers);
    for (uint32_t i = 0; i < 2 && !getenv("TEMPLATE"); i++)
        vkUpdateDescriptorSets(device, 1, &(VkWriteDescriptorSet){
            TYPE(WRITE_DESCRIPTOR_SET), NULL, set, i, 0, 1, STORAGE, NULL, &buffers[i]}, 0, NULL);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, info.layout, 0, 1, &set, 0, NULL);
    return pipeline;
}

static void *wait_for_fence(void *unused) {
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, FOREVER));
    return unused;
}

int main(int argc, char **argv) {
    open_device();
    VkBufferUsageFlags usage = ANY_USE | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    struct buffer data = new_buffer(64, usage), spare = new_buffer(64, usage);
    struct buffer filled = new_buffer(64, usage);
    give_name(VK_OBJECT_TYPE_BUFFER, data.handle, "data");
    struct target target = new_target(16, 16, 1);
    VkSemaphore done = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    VkQueryPool queries = new_queries(VK_QUERY_TYPE_TIMESTAMP, 2);
    VkEvent event = new_event();
    fence = new_fence(0);
    VkCommandBuffer commands = begin();
    VkPipeline pipeline = bind_set(commands, spare.handle, data.handle);
    vkCmdDispatch(commands, 1, 1, 1);
    vkCmdFillBuffer(commands, filled.handle, 0, 4, 1);
    begin_pass(commands, &target, 0, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdEndRenderPass(commands);
    barrier(commands);
    vkCmdWriteTimestamp(commands, ALL_STAGES, queries, 0);
    vkCmdSetEvent(commands, event, ALL_STAGES);
    give_name(VK_OBJECT_TYPE_COMMAND_BUFFER, commands, "frame");
    submit_between(NULL, 0, end(commands), done, 5, fence);

    argv++;
    uint32_t stamp;
    uint64_t value = 0;
    pthread_t other;
    if IS(sleep) sleep(1);
    else if IS(timeout) vkWaitForFences(device, 1, &fence, VK_TRUE, 1);
    else if IS(fence) wait_for_fence(NULL);
    else if IS(fence_poll) while (vkGetFenceStatus(device, fence)) continue;
    else if IS(semaphore) CHECK(wait_for(done, 3, FOREVER));
    else if IS(counter) while (!value) vkGetSemaphoreCounterValue(device, done, &value);
    else if IS(queue) vkQueueWaitIdle(queue);
    else if IS(device) vkDeviceWaitIdle(device);
    else if IS(event) while (vkGetEventStatus(device, event) == VK_EVENT_RESET) continue;
    else if IS(query) while (vkGetQueryPoolResults(device, queries, 0, 1, 4, &stamp, 4, 0)) continue;
    else if IS(thread) pthread_create(&other, NULL, wait_for_fence, NULL), pthread_join(other, NULL);
    else if IS(later) finish(begin());
    else if (!IS(nothing)) return 2;

    while (*++argv) {
        if IS(fence) vkDestroyFence(device, fence, NULL);
        else if IS(semaphore) vkDestroySemaphore(device, done, NULL);
        else if IS(event) vkDestroyEvent(device, event, NULL);
        else if IS(queries) vkDestroyQueryPool(device, queries, NULL);
        else if IS(pipeline) vkDestroyPipeline(device, pipeline, NULL);
        else if IS(buffer) vkDestroyBuffer(device, filled.handle, NULL);
        else if IS(bound) vkDestroyBuffer(device, data.handle, NULL);
        else if IS(spare) vkDestroyBuffer(device, spare.handle, NULL);
        else if IS(image) vkDestroyImage(device, target.image, NULL);
        else if IS(memory) vkFreeMemory(device, filled.memory, NULL);
        else if IS(pool) vkDestroyCommandPool(device, pool, NULL);
        else if IS(sets) vkResetDescriptorPool(device, sets, 0);
        else if IS(begin) begin_again(commands, 0);
        else if IS(reset_fence) vkResetFences(device, 1, &fence);
        else if IS(reset_query) vkResetQueryPool(device, queries, 0, 2);
        else if IS(reset_spare) vkResetQueryPool(device, queries, 1, 1);
        else if IS(submit_fence) vkQueueSubmit(queue, 0, NULL, fence);
        else if IS(signal_4) signal_to(done, 4);
        else if IS(signal_6) signal_to(done, 6);
        else if IS(submit_5) submit_between(NULL, 0, NULL, done, 5, NULL);
        else if IS(submit_7) submit_between(NULL, 0, NULL, done, 7, NULL);
        else if IS(device) return vkDestroyDevice(device, NULL), 0;
        else return 2;
    }
    vkDeviceWaitIdle(device);
    printf("%u", data.words[0]);
}
