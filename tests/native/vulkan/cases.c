// Runs the cases that its arguments name, each on an instance and a device of its own.

#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "objects.h"

// Valid programs

static void card(void) {
    VkPhysicalDeviceShaderCorePropertiesAMD core = {
        TYPE(PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD)};
    VkPhysicalDeviceProperties2 second = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), &core};
    VkPhysicalDeviceProperties first;
    vkGetPhysicalDeviceProperties(physical, &first);
    vkGetPhysicalDeviceProperties2(physical, &second);
    printf("%x %x %x %x %g %u %u %s\n", first.vendorID, first.deviceID, second.properties.vendorID,
           second.properties.deviceID, first.limits.timestampPeriod, core.shaderEngineCount,
           core.wavefrontSize, first.deviceName);
    VkExtensionProperties found[512];
    uint32_t count = 512;
    CHECK(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, found));
    for (uint32_t i = 0; i < count; i++)
        if (strstr(found[i].extensionName, "AMD_gpa") || strstr(found[i].extensionName,
                                                                "shader_core"))
            puts(found[i].extensionName);
}

static void compute(void) {
    struct buffer data = new_buffer(4096, ANY_USE);
    VkCommandBuffer commands = begin();
    give_name(VK_OBJECT_TYPE_PIPELINE, bind_adder(commands, data, 96), "adder");
    vkCmdDispatch(commands, 10, 1, 1);
    barrier(commands);
    finish(commands);
    printf("%u %u\n", data.words[959], data.words[960]);
}

static void fences(void) {
    struct buffer data = new_buffer(4096, ANY_USE);
    VkFence all[] = {new_fence(0), new_fence(0), new_fence(VK_FENCE_CREATE_SIGNALED_BIT)};
    submit(end(add(begin(), data, 1000)), all[1]);
    printf("%d", vkWaitForFences(device, 1, &all[1], VK_TRUE, 100));
    printf(" %d", vkWaitForFences(device, 2, all, VK_FALSE, FOREVER));
    printf(" %u", data.words[0]);
    printf(" %d", vkWaitForFences(device, 3, all, VK_TRUE, 5000000000));
    printf(" %d", vkWaitForFences(device, 1, all, VK_TRUE, 0));
    printf(" %d", vkGetFenceStatus(device, all[2]));
    CHECK(vkGetFenceStatus(device, all[1]));
    CHECK(vkResetFences(device, 3, all));
    printf(" %d", vkGetFenceStatus(device, all[2]));
    submit(end(add(begin(), data, 1000)), VK_NULL_HANDLE);
    CHECK(vkQueueSubmit(queue, 0, NULL, all[2]));
    int polls = 0;
    while (vkGetFenceStatus(device, all[2])) polls++;
    printf(" %d %u\n", polls > 0, data.words[0]);
}

static void long_polls(void) {
    VkFence done = new_fence(0);
    VkCommandBuffer commands = begin();
    for (int i = 0; i < 100; i++) barrier(commands);
    submit(end(commands), done);
    int polls = 0;
    while (vkGetFenceStatus(device, done)) polls++;
    printf("%d\n", polls);
}

static void semaphores(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    VkSemaphore go = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 5);
    VkSemaphore done = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0), link = new_semaphore(0, 0);
    VkCommandBuffer commands = end(add(begin_again(allocate(0),
        VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT), data, 1));

    // Two batches in one call, of which the second waits for what the host does after the first.
    uint64_t from[] = {6, 7}, to[] = {1, 2};
    VkTimelineSemaphoreSubmitInfo values[2];
    VkSubmitInfo infos[2];
    VkPipelineStageFlags stages = ALL_STAGES;
    for (int i = 0; i < 2; i++) {
        values[i] = (VkTimelineSemaphoreSubmitInfo){TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 1,
                                                    &from[i], 1, &to[i]};
        infos[i] = (VkSubmitInfo){TYPE(SUBMIT_INFO), &values[i], 1, &go, &stages, 1, &commands, 1,
                                  &done};
    }
    CHECK(vkQueueSubmit(queue, 2, infos, VK_NULL_HANDLE));
    printf("%d", wait_for(done, 1, 1000000));
    data.words[0] = 10;
    signal_to(go, 6);
    CHECK(wait_for(done, 1, FOREVER));
    printf(" %u", data.words[0]);
    data.words[0] = 20;
    signal_to(go, 7);
    for (uint64_t value = 0; value < 2;) CHECK(vkGetSemaphoreCounterValue(device, done, &value));
    printf(" %u", data.words[0]);

    for (int i = 0; i < 2; i++) {
        submit_between(NULL, 0, commands, link, 0, NULL);
        submit_between(link, 0, commands, done, 3 + i, NULL);
    }
    CHECK(wait_for(done, 4, FOREVER));
    printf(" %u\n", data.words[0]);
}

static void events(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    VkEvent reached = new_event(), go = new_event(), inner = new_event();
    VkCommandBuffer commands = add(begin(), data, 1);
    vkCmdSetEvent(commands, reached, ALL_STAGES);
    wait_event(commands, go, VK_PIPELINE_STAGE_HOST_BIT);
    vkCmdSetEvent(commands, inner, ALL_STAGES);
    wait_event(commands, inner, ALL_STAGES);
    VkFence fence = new_fence(0);
    submit(end(add(commands, data, 1)), fence);
    while (vkGetEventStatus(device, reached) == VK_EVENT_RESET) continue;
    printf("%u %d", data.words[0], vkGetEventStatus(device, inner));
    printf(" %d", vkWaitForFences(device, 1, &fence, VK_TRUE, 1000000));
    data.words[0] = 10;
    CHECK(vkResetEvent(device, reached));
    CHECK(vkSetEvent(device, go));
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, FOREVER));
    printf(" %u %d %d\n", data.words[0], vkGetEventStatus(device, reached),
           vkGetEventStatus(device, inner));
}

static void lists(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    VkCommandBufferUsageFlags shared = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    VkCommandBuffer inner = end(add(begin_again(allocate(1), shared), data, 2)), outer = begin();
    vkCmdExecuteCommands(outer, 2, (VkCommandBuffer[]){inner, inner});
    finish(outer);
    submit(outer, VK_NULL_HANDLE);
    CHECK(vkDeviceWaitIdle(device));
    finish(add(begin_again(outer, 0), data, 3));
    end(add(begin_again(outer, 0), data, 9));
    CHECK(vkResetCommandBuffer(outer, 0));
    end(add(begin_again(outer, 0), data, 9));
    CHECK(vkResetCommandPool(device, pool, 0));
    finish(add(begin_again(outer, 0), data, 4));
    for (int i = 0; i < 2; i++) {
        vkFreeCommandBuffers(device, pool, 2, (VkCommandBuffer[]){outer, VK_NULL_HANDLE});
        finish(add(outer = begin(), data, 5));
    }
    printf("%u\n", data.words[0]);
}

// VK_EXT_nested_command_buffer allows this, and lavapipe runs it with or without that.
static void nested(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    VkEvent event = new_event();
    VkCommandBuffer inner = add(begin_again(allocate(1), 0), data, 2), outer = begin();
    VkCommandBuffer middle = add(begin_again(allocate(1), 0), data, 1);
    vkCmdSetEvent(inner, event, ALL_STAGES);
    vkCmdExecuteCommands(middle, 1, (VkCommandBuffer[]){end(inner)});
    vkCmdExecuteCommands(outer, 1, (VkCommandBuffer[]){end(middle)});
    finish(outer);
    printf("%u %d\n", data.words[0], vkGetEventStatus(device, event));
}

// A shader writes the arguments, and they are wiped in the same buffer.
static void indirect_dispatch(void) {
    struct buffer arguments = new_buffer(64, ANY_USE), data = new_buffer(4096, ANY_USE);
    VkCommandBuffer commands = add(begin_again(allocate(0),
        VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT), arguments, 4);
    bind_adder(commands, data, 8);
    vkCmdDispatchIndirect(commands, arguments.handle, 4);
    barrier(commands);
    vkCmdFillBuffer(commands, arguments.handle, 0, VK_WHOLE_SIZE, 0);
    barrier(commands);
    VkSemaphore go = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    arguments.words[1] = 6;
    submit(end(commands), VK_NULL_HANDLE);
    submit(commands, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(queue));
    submit_between(go, 1, commands, NULL, 0, NULL);
    arguments.words[1] = 29;
    signal_to(go, 1);
    CHECK(vkQueueWaitIdle(queue));
    printf("%u %u %u\n", data.words[0], data.words[55], data.words[239]);
}

static void indirect_draws(void) {
    struct target target = new_target(128, 128, 1);
    VkPipeline cube = new_graphics(describe_cube(&target, 0));
    struct buffer arguments = new_buffer(256, ANY_USE), indices = new_buffer(256, ANY_USE);
    VkCommandBuffer inner = allocate(1);
    VkCommandBufferInheritanceInfo outer = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO), NULL,
                                            target.passes[0]};
    CHECK(vkBeginCommandBuffer(inner, &(VkCommandBufferBeginInfo){
        TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL, VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT,
        &outer}));
    vkCmdBindPipeline(inner, VK_PIPELINE_BIND_POINT_GRAPHICS, cube);
    vkCmdBindIndexBuffer(inner, indices.handle, 0, VK_INDEX_TYPE_UINT32);
    vkCmdDrawIndexed(inner, 12, 2, 0, 0, 0);
    vkCmdDrawIndirect(inner, arguments.handle, 0, 1, 0);
    vkCmdDrawIndexedIndirect(inner, arguments.handle, 0, 3, 32);
    vkCmdDrawIndirectCount(inner, arguments.handle, 0, arguments.handle, 252, 7, 32);
    VkCommandBuffer commands = begin();
    barrier(commands);
    begin_pass(commands, &target, 0, VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
    vkCmdExecuteCommands(commands, 1, (VkCommandBuffer[]){end(inner)});
    vkCmdEndRenderPass(commands);
    for (int i = 0; i < 3; i++) arguments.words[8 * i] = 9 * (i + 1),
    arguments.words[8 * i + 1] = 10;
    arguments.words[63] = 2;
    finish(commands);
}

// Dynamic rendering, dynamic state, and a pipeline that is linked from two libraries.
static void dynamic(void) {
    struct target target = new_target(128, 128, 1);
    VkGraphicsPipelineCreateInfo info = describe_cube(&target, 0);
    VkDynamicState states[] = {VK_DYNAMIC_STATE_SCISSOR, VK_DYNAMIC_STATE_PRIMITIVE_TOPOLOGY,
                               VK_DYNAMIC_STATE_CULL_MODE};
    VkPipelineRenderingCreateInfo formats = {TYPE(PIPELINE_RENDERING_CREATE_INFO), NULL, 0, 1,
                                             &(VkFormat){VK_FORMAT_B8G8R8A8_UNORM}};
    VkGraphicsPipelineLibraryCreateInfoEXT part = {
        TYPE(GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT), NULL, 3};
    info.pDynamicState = &(VkPipelineDynamicStateCreateInfo){
        TYPE(PIPELINE_DYNAMIC_STATE_CREATE_INFO), NULL, 0, 3, states};
    info.pNext = &part, info.flags = VK_PIPELINE_CREATE_LIBRARY_BIT_KHR, info.renderPass = NULL;
    info.pDepthStencilState = &(VkPipelineDepthStencilStateCreateInfo){
        TYPE(PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO)};
    info.stageCount = 1;
    VkPipeline parts[2] = {new_graphics(info)};
    info.pStages++, part.flags = 12, part.pNext = &formats;
    parts[1] = new_graphics(info);
    VkPipelineLibraryCreateInfoKHR linked = {TYPE(PIPELINE_LIBRARY_CREATE_INFO_KHR), NULL, 2,
                                             parts};
    VkPipeline whole = new_graphics((VkGraphicsPipelineCreateInfo){
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO), &linked, .layout = layout});

    VkCommandBuffer commands = begin();
    VkRenderingAttachmentInfo colour = {TYPE(RENDERING_ATTACHMENT_INFO), NULL, target.view,
                                        VK_IMAGE_LAYOUT_GENERAL};
    vkCmdBeginRendering(commands, &(VkRenderingInfo){TYPE(RENDERING_INFO), NULL, 0, target.area,
                                                     1, 0, 1, &colour});
    vkCmdSetScissor(commands, 0, 1, &(VkRect2D){{0, 0}, {64, 32}});
    vkCmdSetPrimitiveTopology(commands, VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP);
    vkCmdSetCullMode(commands, VK_CULL_MODE_NONE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, whole);
    vkCmdDraw(commands, 12, 1, 0, 0);
    vkCmdDraw(commands, 4, 1, 0, 0);
    vkCmdEndRendering(commands);
    finish(commands);
}

static void copies(void) {
    struct buffer staging = new_buffer(8192, STAGING), local = new_buffer(8192, ANY_USE);
    VkImage image = new_image(VK_FORMAT_R32G32_UINT, 32, 16, 2),
    other = new_image(VK_FORMAT_R32G32_UINT, 8, 8, 1);
    VkImageSubresourceLayers first = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    VkCommandBuffer commands = begin();
    vkCmdCopyBuffer(commands, staging.handle, local.handle, 2,
                    (VkBufferCopy[]){{0, 0, 100}, {200, 200, 28}});
    vkCmdFillBuffer(commands, local.handle, 4096, VK_WHOLE_SIZE, 1);
    vkCmdClearColorImage(commands, image, general, &(VkClearColorValue){.uint32 = {7, 8}}, 1,
                         &(VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0,
                             VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS});
    barrier(commands);
    vkCmdCopyImage(commands, image, general, other, general, 1,
                   &(VkImageCopy){first, {0}, first, {0}, {8, 8, 1}});
    barrier(commands);
    VkBufferImageCopy2 region = {TYPE(BUFFER_IMAGE_COPY_2), .imageSubresource = first,
                                 .imageExtent = {4, 4, 1}};
    vkCmdCopyImageToBuffer2(commands,
        &(VkCopyImageToBufferInfo2){TYPE(COPY_IMAGE_TO_BUFFER_INFO_2), NULL, other, general,
                                    staging.handle, 1, &region});
    barrier(commands);
    finish(commands);
    printf("%u %u\n", staging.words[30], staging.words[31]);
}

// One colour goes through two resolves and two blits, of which the first mirrors.
static void blits(void) {
    VkFormat bytes = VK_FORMAT_R8G8B8A8_UNORM;
    VkImage samples = new_multisampled(bytes, 16, 8, 1, VK_SAMPLE_COUNT_4_BIT);
    VkImage plain = new_image(bytes, 16, 8, 1);
    VkImage wide = new_image(VK_FORMAT_R16G16B16A16_UNORM, 32, 32, 1);
    struct buffer read = new_buffer(64, STAGING);
    VkImageSubresourceLayers first = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    VkCommandBuffer commands = begin();
    vkCmdClearColorImage(commands, samples, general, &(VkClearColorValue){{1, 0, 1, 0}}, 1,
                         &(VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1});
    barrier(commands);
    vkCmdResolveImage(commands, samples, general, plain, general, 1,
                      &(VkImageResolve){first, {0}, first, {0}, {16, 8, 1}});
    barrier(commands);
    VkImageResolve2 part = {TYPE(IMAGE_RESOLVE_2), NULL, first, {0}, first, {0}, {4, 2, 1}};
    vkCmdResolveImage2(commands, &(VkResolveImageInfo2){TYPE(RESOLVE_IMAGE_INFO_2), NULL, samples,
                                                        general, plain, general, 1, &part});
    barrier(commands);
    VkImageBlit halves[] = {{first, {{0}, {16, 8, 1}}, first, {{32, 0, 0}, {0, 16, 1}}},
                            {first, {{0}, {16, 8, 1}}, first, {{0, 16, 0}, {8, 32, 1}}}};
    vkCmdBlitImage(commands, plain, general, wide, general, 2, halves, VK_FILTER_NEAREST);
    barrier(commands);
    VkImageBlit2 back = {TYPE(IMAGE_BLIT_2), NULL, first, {{0}, {32, 16, 1}}, first,
                         {{0}, {2, 2, 1}}};
    vkCmdBlitImage2(commands, &(VkBlitImageInfo2){TYPE(BLIT_IMAGE_INFO_2), NULL, wide, general,
                                                  plain, general, 1, &back});
    barrier(commands);
    vkCmdCopyImageToBuffer(commands, plain, general, read.handle, 1,
                           &(VkBufferImageCopy){.imageSubresource = first, {0}, {1, 1, 1}});
    barrier(commands);
    finish(commands);
    printf("%08x\n", read.words[0]);
}

// It prints the vertices that lavapipe has drawn.
static void multi_draws(void) {
    struct target target = new_target(64, 64, 1);
    struct buffer indices = new_buffer(256, ANY_USE);
    VkQueryPool counted;
    VkQueryPoolCreateInfo info = {TYPE(QUERY_POOL_CREATE_INFO), NULL, 0,
                                  VK_QUERY_TYPE_PIPELINE_STATISTICS, 1,
                                  VK_QUERY_PIPELINE_STATISTIC_INPUT_ASSEMBLY_VERTICES_BIT};
    CHECK(vkCreateQueryPool(device, &info, NULL, &counted));
    vkResetQueryPool(device, counted, 0, 1);
    VkCommandBuffer commands = begin();
    begin_pass(commands, &target, 0, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS,
                      new_graphics(describe_cube(&target, 0)));
    vkCmdBindIndexBuffer(commands, indices.handle, 0, VK_INDEX_TYPE_UINT32);
    vkCmdBeginQuery(commands, counted, 0, 0);
    VkMultiDrawInfoEXT spaced[] = {{0, 36}, {0, 999}, {3, 6}, {0, 999}};
    FUNCTION(vkCmdDrawMultiEXT)(commands, 2, spaced, 3, 0, 2 * sizeof *spaced);
    VkMultiDrawIndexedInfoEXT indexed[] = {{0, 9, 0}, {9, 12, 0}};
    FUNCTION(vkCmdDrawMultiIndexedEXT)(commands, 2, indexed, 1, 0, sizeof *indexed, &(int32_t){0});
    vkCmdEndQuery(commands, counted, 0);
    vkCmdEndRenderPass(commands);
    finish(commands);
    uint32_t vertices;
    CHECK(vkGetQueryPoolResults(device, counted, 0, 1, 4, &vertices, 4, VK_QUERY_RESULT_WAIT_BIT));
    printf("%u\n", vertices);
}

static void timestamps(void) {
    struct buffer data = new_buffer(4 * 60000, ANY_USE), resolved = new_buffer(64, ANY_USE),
    read = new_buffer(64, STAGING);
    VkQueryPool stamps = new_queries(VK_QUERY_TYPE_TIMESTAMP, 3);
    VkCommandBuffer commands = begin();
    vkCmdResetQueryPool(commands, stamps, 0, 2);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, stamps, 0);
    vkCmdWriteTimestamp2(add(commands, data, 60000), ALL_STAGES, stamps, 1);
    vkCmdCopyQueryPoolResults(commands, stamps, 0, 2, resolved.handle, 0, 16,
                              WIDE | AVAILABILITY | VK_QUERY_RESULT_WAIT_BIT);
    barrier(commands);
    vkCmdCopyBuffer(commands, resolved.handle, read.handle, 1, &(VkBufferCopy){0, 32, 32});
    barrier(commands);
    vkCmdFillBuffer(commands, resolved.handle, 0, 8, 77);
    barrier(commands);
    end(commands);
    for (int frame = 0; frame < 2; frame++) {
        uint64_t got[6] = {9, 9, 9, 9, 9, 9}, *copied = (uint64_t *)read.words + 4;
        vkResetQueryPool(device, stamps, 0, 3);
        submit(commands, VK_NULL_HANDLE);
        printf("%d", vkGetQueryPoolResults(device, stamps, 1, 1, 16, got, 16, WIDE | AVAILABILITY));
        printf(" %lu %lu", got[0], got[1]);
        CHECK(vkGetQueryPoolResults(device, stamps, 0, 2, 16, got, 8,
                                    WIDE | VK_QUERY_RESULT_WAIT_BIT));
        CHECK(vkQueueWaitIdle(queue));
        uint32_t narrow[6] = {9, 9, 9, 9, 9, 9};
        printf(" %d", vkGetQueryPoolResults(device, stamps, 0, 3, sizeof narrow, narrow, 8,
                                            AVAILABILITY));
        printf(" %u %u %u %u |", narrow[3], narrow[4], narrow[5], resolved.words[0]);
        printf(" %lu %lu | %u %u | %lu %lu | %lu\n", got[0], got[1], narrow[0], narrow[2],
               copied[0], copied[2], copied[3]);
    }
}

static void calibration(void) {
    VkCalibratedTimestampInfoEXT domains[] = {
        {TYPE(CALIBRATED_TIMESTAMP_INFO_EXT), NULL, VK_TIME_DOMAIN_DEVICE_EXT},
        {TYPE(CALIBRATED_TIMESTAMP_INFO_EXT), NULL, VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT}};
    uint64_t before[2], after[2], deviation;
    VkFence never = new_fence(0);
    CHECK(FUNCTION(vkGetCalibratedTimestampsEXT)(device, 2, domains, before, &deviation));
    vkWaitForFences(device, 1, &never, VK_TRUE, 3000000000);
    CHECK(FUNCTION(vkGetCalibratedTimestampsEXT)(device, 2, domains, after, &deviation));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%lu %lu %lu\n", (after[0] - before[0]) / 1000000, (after[1] - before[1]) / 10000000,
           (now.tv_sec * 1000000000 + now.tv_nsec - after[1]) / 10000000);
}

// With two views, each query takes two.
static void occlusion(void) {
    struct target target = new_target(900, 300, 1), stereo = new_target(16, 16, 2);
    VkQueryPool samples = new_queries(VK_QUERY_TYPE_OCCLUSION, 2),
    stamps = new_queries(VK_QUERY_TYPE_TIMESTAMP, 2);
    VkCommandBuffer commands = begin();
    begin_pass(commands, &target, 0, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS,
                      new_graphics(describe_cube(&target, 0)));
    vkCmdBeginQuery(commands, samples, 1, VK_QUERY_CONTROL_PRECISE_BIT);
    vkCmdDraw(commands, 36, 1, 0, 0);
    vkCmdEndQuery(commands, samples, 1);
    vkCmdEndRenderPass(commands);
    begin_pass(commands, &stereo, 0, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdWriteTimestamp(commands, ALL_STAGES, stamps, 0);
    vkCmdEndRenderPass(commands);
    submit(end(commands), VK_NULL_HANDLE);
    uint32_t got[4] = {9, 9, 9, 9};
    printf("%d", vkGetQueryPoolResults(device, samples, 1, 1, 8, got, 8, AVAILABILITY));
    printf(" %u %u", got[0], got[1]);
    CHECK(vkGetQueryPoolResults(device, stamps, 0, 2, 8, got, 4, VK_QUERY_RESULT_WAIT_BIT));
    printf(" %d", vkGetQueryPoolResults(device, samples, 0, 2, 16, got, 8, AVAILABILITY));
    printf(" %u %u %d\n", got[1], got[3], got[2] > 10000);
}

// The first device's queue is held for as long as the second is at work.
static void two_devices(void) {
    VkSemaphore go = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    submit_between(go, 1, NULL, NULL, 0, NULL);
    VkDevice first = device;
    open_device();
    compute();
    device = first;
    signal_to(go, 1);
}

static void *signal_later(void *semaphore) {
    sleep(2);
    signal_to(semaphore, 1);
    return NULL;
}

// The query is finished, although a later batch waits for the other thread.
static void two_threads(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    VkSemaphore go = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    VkQueryPool samples = new_queries(VK_QUERY_TYPE_OCCLUSION, 1);
    VkCommandBuffer commands = begin();
    vkCmdBeginQuery(commands, samples, 0, 0);
    vkCmdEndQuery(commands, samples, 0);
    finish(commands);
    submit_between(go, 1, end(add(begin(), data, 1)), NULL, 0, NULL);
    pthread_t other;
    pthread_create(&other, NULL, signal_later, go);
    uint32_t passed = 9;
    CHECK(vkGetQueryPoolResults(device, samples, 0, 1, 4, &passed, 4, VK_QUERY_RESULT_WAIT_BIT));
    CHECK(vkQueueWaitIdle(queue));
    printf("%u %u\n", passed, data.words[0]);
    pthread_join(other, NULL);
}

// Programs that hang

static void unsignalled_fence(void) { vkWaitForFences(device, 1, (VkFence[]){new_fence(0)},
                                                      VK_TRUE, FOREVER); }

static void unsignalled_fences(void) {
    vkWaitForFences(device, 2, (VkFence[]){new_fence(0), new_fence(0)}, VK_FALSE, INT64_MAX);
}

static void unsignalled_timeline(void) {
    VkSemaphore uploaded = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    VkCommandBuffer commands = end(begin());
    give_name(VK_OBJECT_TYPE_SEMAPHORE, uploaded, "uploaded");
    give_name(VK_OBJECT_TYPE_COMMAND_BUFFER, commands, "shadows");
    submit_between(uploaded, 3, commands, NULL, 0, NULL);
    vkQueueWaitIdle(queue);
}

static void endless_polls(void) {
    for (VkFence never = new_fence(0); vkGetFenceStatus(device, never);) continue;
}

static void endless_timeouts(void) {
    for (VkFence never = new_fence(0); vkWaitForFences(device, 1, &never, VK_TRUE,
                                                       100000000);) continue;
}

static void late_binary(void) {
    VkSemaphore link = new_semaphore(0, 0);
    submit_between(link, 0, NULL, NULL, 0, NULL);
    submit_between(NULL, 0, NULL, link, 0, NULL);
}

static void unset_event(void) {
    VkCommandBuffer commands = begin();
    wait_event(commands, new_event(), VK_PIPELINE_STAGE_HOST_BIT);
    submit(end(commands), VK_NULL_HANDLE);
    vkDestroyDevice(device, NULL);
}

static void unwritten_query(void) {
    vkGetQueryPoolResults(device, new_queries(VK_QUERY_TYPE_TIMESTAMP, 1), 0, 1, 4,
                          &(uint32_t){0}, 4, VK_QUERY_RESULT_WAIT_BIT);
}

// Programs that are wrong in other ways

static VkCommandBuffer in_flight(struct buffer data) {
    VkCommandBuffer commands = end(add(begin(), data, 1));
    submit(commands, VK_NULL_HANDLE);
    return commands;
}

static void resubmitted(void) { submit(in_flight(new_buffer(64, ANY_USE)), VK_NULL_HANDLE); }
static void rerecorded(void) { begin_again(in_flight(new_buffer(64, ANY_USE)), 0); }

static void stale_fence(void) {
    VkFence fence = new_fence(0);
    vkDestroyFence(device, fence, NULL);
    vkGetFenceStatus(device, fence);
}

static void destroyed_in_use(void) {
    struct buffer data = new_buffer(64, ANY_USE);
    VkCommandBuffer commands = begin();
    vkCmdFillBuffer(commands, data.handle, 0, 64, 1);
    submit(end(commands), VK_NULL_HANDLE);
    vkDestroyBuffer(device, data.handle, NULL);
}

static void lost(void) {
    VkFence never = new_fence(0);
    printf("%d", vkWaitForFences(device, 1, &never, VK_TRUE, FOREVER));
    printf(" %d", vkGetFenceStatus(device, never));
    printf(" %d", vkQueueSubmit(queue, 0, NULL, never));
    printf(" %d\n", vkDeviceWaitIdle(device));
}

static void destroy_all(void) {
    vkDestroyPipelineLayout(device, layout, NULL);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    device = NULL;
}

#define CASE(name) if (!strcmp(*argv, #name)) name(); else

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    while (*++argv) {
        open_device();
        CASE(card) CASE(compute) CASE(fences) CASE(semaphores) CASE(events) CASE(lists)
        CASE(indirect_dispatch) CASE(indirect_draws) CASE(dynamic) CASE(copies) CASE(timestamps)
        CASE(calibration) CASE(occlusion) CASE(two_devices) CASE(unsignalled_fence)
        CASE(unsignalled_fences) CASE(unsignalled_timeline) CASE(late_binary) CASE(unset_event)
        CASE(unwritten_query) CASE(resubmitted) CASE(rerecorded) CASE(stale_fence)
        CASE(destroyed_in_use) CASE(lost) CASE(destroy_all) CASE(two_threads) CASE(nested)
        CASE(long_polls) CASE(endless_polls) CASE(endless_timeouts) CASE(blits)
        CASE(multi_draws) return 2;
        if (device) vkDeviceWaitIdle(device);
    }
}
