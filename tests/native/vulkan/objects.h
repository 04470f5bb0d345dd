// Makes the objects that the cases use, and submits and waits with them.

#include "kit.h"

#define ALL_STAGES VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
#define WIDE VK_QUERY_RESULT_64_BIT
#define AVAILABILITY VK_QUERY_RESULT_WITH_AVAILABILITY_BIT

// Each thread of a group of `width` adds 1 to its word of `data`.
static VkPipeline bind_adder(VkCommandBuffer commands, struct buffer data, uint32_t width) {
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO),
                                        .stage = stage(VK_SHADER_STAGE_COMPUTE_BIT, "add"), layout};
    info.stage.pSpecializationInfo =
        &(VkSpecializationInfo){1, &(VkSpecializationMapEntry){5, 0, 4}, 4, &width};
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    vkDestroyShaderModule(device, info.stage.module, NULL);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    VkDeviceAddress address = vkGetBufferDeviceAddress(
        device, &(VkBufferDeviceAddressInfo){TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, data.handle});
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 8, &address);
    return pipeline;
}

static VkCommandBuffer add(VkCommandBuffer commands, struct buffer data, uint32_t groups) {
    bind_adder(commands, data, 1);
    vkCmdDispatch(commands, groups, 1, 1);
    barrier(commands);
    return commands;
}

static VkFence new_fence(VkFenceCreateFlags flags) {
    VkFence made;
    CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO), NULL, flags}, NULL,
                        &made));
    return made;
}

static VkSemaphore new_semaphore(VkSemaphoreType kind, uint64_t value) {
    VkSemaphore made;
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), NULL, kind, value};
    CHECK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO), &type},
                            NULL, &made));
    return made;
}

static VkEvent new_event(void) {
    VkEvent made;
    CHECK(vkCreateEvent(device, &(VkEventCreateInfo){TYPE(EVENT_CREATE_INFO)}, NULL, &made));
    return made;
}

static VkQueryPool new_queries(VkQueryType kind, uint32_t count) {
    VkQueryPool made;
    VkQueryPoolCreateInfo info = {TYPE(QUERY_POOL_CREATE_INFO), .queryType = kind, count};
    CHECK(vkCreateQueryPool(device, &info, NULL, &made));
    vkResetQueryPool(device, made, 0, count);
    return made;
}

static void submit_between(VkSemaphore wait, uint64_t from, VkCommandBuffer commands,
                           VkSemaphore signal, uint64_t to, VkFence fence) {
    VkSemaphoreSubmitInfo before = {TYPE(SEMAPHORE_SUBMIT_INFO), NULL, wait, from, ALL_STAGES};
    VkSemaphoreSubmitInfo after = {TYPE(SEMAPHORE_SUBMIT_INFO), NULL, signal, to, ALL_STAGES};
    VkCommandBufferSubmitInfo buffer = {TYPE(COMMAND_BUFFER_SUBMIT_INFO), NULL, commands};
    VkSubmitInfo2 info = {TYPE(SUBMIT_INFO_2), NULL, 0, !!wait, &before, !!commands, &buffer,
                          !!signal, &after};
    CHECK(FUNCTION(vkQueueSubmit2KHR)(queue, 1, &info, fence));
}

static VkResult wait_for(VkSemaphore semaphore, uint64_t value, uint64_t timeout) {
    VkSemaphoreWaitInfo info = {TYPE(SEMAPHORE_WAIT_INFO), NULL, 0, 1, &semaphore, &value};
    return FUNCTION(vkWaitSemaphoresKHR)(device, &info, timeout);
}

static void signal_to(VkSemaphore semaphore, uint64_t value) {
    CHECK(vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){TYPE(SEMAPHORE_SIGNAL_INFO), NULL,
                                                             semaphore, value}));
}

static void wait_event(VkCommandBuffer commands, VkEvent event, VkPipelineStageFlags from) {
    vkCmdWaitEvents(commands, 1, &event, from, ALL_STAGES, 0, NULL, 0, NULL, 0, NULL);
}

static void give_name(VkObjectType type, void *handle, const char *name) {
    VkDebugUtilsObjectNameInfoEXT info = {TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL, type,
                                          (uintptr_t)handle, name};
    CHECK(FUNCTION(vkSetDebugUtilsObjectNameEXT)(device, &info));
}
