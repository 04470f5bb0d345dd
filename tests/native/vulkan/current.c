// Uses what is newer than Vulkan 1.3. It says "lacking" if the card has not what a case needs.

#include <unistd.h>

#include "objects.h"

// By name alone, for the commands that some headers lack.
#define CALL(name, ...) ((VkResult(*)())vkGetDeviceProcAddr(device, #name))(__VA_ARGS__)
#define NEW_TYPE(number) {(VkStructureType)(number)}

static VkDeviceAddress address_of(struct buffer buffer) {
    VkBufferDeviceAddressInfo info = {TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, buffer.handle};
    return vkGetBufferDeviceAddress(device, &info);
}

// Shader objects

struct shader_info {
    VkBaseInStructure head;
    VkFlags flags, stage, next_stages, is_spirv;
    size_t size;
    const void *code;
    const char *name;
    uint32_t layout_count;
    const VkDescriptorSetLayout *layouts;
    uint32_t range_count;
    const VkPushConstantRange *ranges;
    const VkSpecializationInfo *constants;
};

static void open_with_shader_objects(void) {
    struct { VkBaseOutStructure head; VkBool32 is_on; } objects = {NEW_TYPE(1000482000)};
    open_device_with("VK_EXT_shader_object", &objects);
}

static struct shader_info describe_shader(VkShaderStageFlagBits kind, const char *name) {
    static const VkPushConstantRange address = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 8};
    VkShaderModuleCreateInfo module = code_of(name);
    return (struct shader_info){NEW_TYPE(1000482002), 0, kind, 0, 1, module.codeSize, module.pCode,
                                "main", 0, NULL, 1, &address};
}

static void *new_shader(struct shader_info info) {
    void *made;
    CHECK(CALL(vkCreateShadersEXT, device, 1, &info, NULL, &made));
    return made;
}

// The same dispatch with a pipeline, a shader object, and one that is made from that one's binary.
static void computing_objects(void) {
    open_with_shader_objects();
    struct shader_info info = describe_shader(VK_SHADER_STAGE_COMPUTE_BIT, "add");
    info.constants =
        &(VkSpecializationInfo){1, &(VkSpecializationMapEntry){5, 0, 4}, 4, &(uint32_t){96}};
    void *shaders[2] = {new_shader(info)}, *refused;
    size_t size;
    CHECK(CALL(vkGetShaderBinaryDataEXT, device, shaders[0], &size, NULL));
    char *binary = aligned_alloc(16, size + -size % 16);
    printf("%d ", CALL(vkGetShaderBinaryDataEXT, device, shaders[0], &(size_t){size - 1}, binary));
    CHECK(CALL(vkGetShaderBinaryDataEXT, device, shaders[0], &size, binary));
    info.is_spirv = 0, info.code = binary, info.size = size, info.constants = NULL;
    shaders[1] = new_shader(info);
    binary[0] ^= 1;
    printf("%d ", CALL(vkCreateShadersEXT, device, 1, &info, NULL, &refused));

    struct buffer data = new_buffer(4096, ANY_USE);
    VkCommandBuffer commands = begin();
    bind_adder(commands, data, 96);
    for (int i = 0; i < 3; i++) {
        if (i) CALL(vkCmdBindShadersEXT, commands, 1, &info.stage, &shaders[i - 1]);
        vkCmdDispatch(commands, 10, 1, 1);
        barrier(commands);
    }
    submit(end(commands), NULL);
    if (getenv("TOO_SOON")) CALL(vkDestroyShaderEXT, device, shaders[1], NULL);
    CHECK(vkQueueWaitIdle(queue));
    printf("%u %u\n", data.words[959], data.words[960]);
}

static void set_all_state(VkCommandBuffer commands, VkRect2D area) {
    vkCmdSetViewportWithCount(commands, 1,
                              &(VkViewport){0, 0, area.extent.width, area.extent.height, 0, 1});
    vkCmdSetScissorWithCount(commands, 1, &area);
    vkCmdSetPrimitiveTopology(commands, VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST);
    vkCmdSetCullMode(commands, VK_CULL_MODE_BACK_BIT);
    const char *zeros[] = {"RasterizerDiscardEnable", "PrimitiveRestartEnable", "FrontFace",
                           "DepthTestEnable", "DepthWriteEnable", "DepthBiasEnable",
                           "DepthBoundsTestEnable", "StencilTestEnable", "PolygonModeEXT",
                           "DepthClampEnableEXT", "AlphaToCoverageEnableEXT", "AlphaToOneEnableEXT",
                           "LogicOpEnableEXT"};
    for (size_t i = 0; i < sizeof zeros / sizeof *zeros; i++) {
        char name[64];
        snprintf(name, sizeof name, "vkCmdSet%s", zeros[i]);
        ((void (*)(VkCommandBuffer, uint32_t))vkGetDeviceProcAddr(device, name))(commands, 0);
    }
    CALL(vkCmdSetVertexInputEXT, commands, 0, NULL, 0, NULL);
    CALL(vkCmdSetRasterizationSamplesEXT, commands, 1);
    CALL(vkCmdSetSampleMaskEXT, commands, 1, &(uint32_t){1});
    CALL(vkCmdSetColorWriteMaskEXT, commands, 0, 1, &(uint32_t){15});
    CALL(vkCmdSetColorBlendEnableEXT, commands, 0, 1, &(VkBool32){VK_FALSE});
    CALL(vkCmdSetColorBlendEquationEXT, commands, 0, 1, (uint32_t[6]){1, 1, 0, 1, 1, 0});
}

// The cube with a pipeline, with shader objects, blended, with no pixel shader, and as at first.
static void drawing_objects(void) {
    open_with_shader_objects();
    struct target target = new_target(256, 128, 1);
    VkPipeline pipeline = new_cube_without_pass(&target);
    struct shader_info vertex = describe_shader(VK_SHADER_STAGE_VERTEX_BIT, "cube");
    vertex.next_stages = VK_SHADER_STAGE_FRAGMENT_BIT;
    void *shaders[5] = {new_shader(vertex)};
    shaders[4] = new_shader(describe_shader(VK_SHADER_STAGE_FRAGMENT_BIT, "filled"));
    const VkShaderStageFlagBits stages[] = {1, 2, 4, 8, 16};

    VkCommandBuffer commands = begin();
    begin_rendering(commands, &target);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDraw(commands, 36, 1, 0, 0);
    CALL(vkCmdBindShadersEXT, commands, 5, stages, shaders);
    set_all_state(commands, target.area);
    vkCmdDraw(commands, 36, 1, 0, 0);
    CALL(vkCmdSetColorBlendEnableEXT, commands, 0, 1, &(VkBool32){VK_TRUE});
    vkCmdDraw(commands, 36, 1, 0, 0);
    CALL(vkCmdBindShadersEXT, commands, 1, &stages[4], NULL);
    vkCmdDraw(commands, 36, 1, 0, 0);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDraw(commands, 36, 1, 0, 0);
    vkCmdEndRendering(commands);
    finish(commands);
}

// Draws

static void meshes(void) {
    VkPhysicalDeviceMeshShaderFeaturesEXT mesh = {TYPE(PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT)};
    open_device_with("VK_EXT_mesh_shader", &mesh);
    struct target target = new_target(64, 64, 1);
    VkGraphicsPipelineCreateInfo info = describe_cube(&target, 0);
    info.pStages = (VkPipelineShaderStageCreateInfo[]){stage(VK_SHADER_STAGE_MESH_BIT_EXT, "mesh"),
                                                       stage(VK_SHADER_STAGE_FRAGMENT_BIT, "white"),
                                                       stage(VK_SHADER_STAGE_TASK_BIT_EXT, "task")};
    info.pVertexInputState = NULL, info.pInputAssemblyState = NULL, info.pDepthStencilState = NULL;
    struct buffer counts = new_buffer(28, ANY_USE);
    memcpy(counts.words, (uint32_t[]){1, 2, 1, 1, 2, 2, 1}, 28);

    VkCommandBuffer commands = begin();
    begin_pass(commands, &target, 0, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, new_graphics(info));
    FUNCTION(vkCmdDrawMeshTasksEXT)(commands, 3, 2, 1);
    FUNCTION(vkCmdDrawMeshTasksIndirectEXT)(commands, counts.handle, 4, 2, 12);
    FUNCTION(vkCmdDrawMeshTasksIndirectCountEXT)(commands, counts.handle, 4, counts.handle, 0, 2, 12);
    info.stageCount = 3;
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, new_graphics(info));
    FUNCTION(vkCmdDrawMeshTasksEXT)(commands, 3, 2, 1);
    vkCmdEndRenderPass(commands);
    finish(commands);
}

static void feedback(void) {
    VkPhysicalDeviceTransformFeedbackFeaturesEXT feedback = {
        TYPE(PHYSICAL_DEVICE_TRANSFORM_FEEDBACK_FEATURES_EXT)};
    open_device_with("VK_EXT_transform_feedback", &feedback);
    struct target target = new_target(64, 64, 1);
    struct buffer counter = new_buffer(8, ANY_USE);
    counter.words[1] = 32 + 9 * 16;
    VkCommandBuffer commands = begin();
    begin_pass(commands, &target, 0, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS,
                      new_graphics(describe_cube(&target, 0)));
    FUNCTION(vkCmdDrawIndirectByteCountEXT)(commands, 2, 0, counter.handle, 4, 32, 16);
    vkCmdEndRenderPass(commands);
    finish(commands);
}

// Ray tracing

enum {
    FOR_RAYS = ANY_USE | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
               VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR |
               VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR |
               VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR,
};

static VkAccelerationStructureKHR new_structure(VkAccelerationStructureTypeKHR type, uint64_t size) {
    VkAccelerationStructureKHR made;
    VkAccelerationStructureCreateInfoKHR info = {TYPE(ACCELERATION_STRUCTURE_CREATE_INFO_KHR),
                                                 .buffer = new_buffer(size, FOR_RAYS).handle,
                                                 .size = size, type};
    CHECK(FUNCTION(vkCreateAccelerationStructureKHR)(device, &info, NULL, &made));
    return made;
}

static VkDeviceAddress place_of(VkAccelerationStructureKHR structure) {
    VkAccelerationStructureDeviceAddressInfoKHR info = {
        TYPE(ACCELERATION_STRUCTURE_DEVICE_ADDRESS_INFO_KHR), NULL, structure};
    return FUNCTION(vkGetAccelerationStructureDeviceAddressKHR)(device, &info);
}

static VkAccelerationStructureKHR build(VkCommandBuffer commands, VkGeometryTypeKHR kind,
                                        VkAccelerationStructureGeometryDataKHR data, uint32_t count) {
    VkAccelerationStructureGeometryKHR geometry = {TYPE(ACCELERATION_STRUCTURE_GEOMETRY_KHR), NULL,
                                                   kind, data, VK_GEOMETRY_OPAQUE_BIT_KHR};
    VkAccelerationStructureBuildGeometryInfoKHR info = {
        TYPE(ACCELERATION_STRUCTURE_BUILD_GEOMETRY_INFO_KHR), NULL,
        kind != VK_GEOMETRY_TYPE_INSTANCES_KHR,
        VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_COMPACTION_BIT_KHR, .geometryCount = 1, &geometry};
    VkAccelerationStructureBuildSizesInfoKHR sizes = {
        TYPE(ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR)};
    FUNCTION(vkGetAccelerationStructureBuildSizesKHR)(
        device, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR, &info, &count, &sizes);
    info.dstAccelerationStructure = new_structure(info.type, sizes.accelerationStructureSize);
    info.scratchData.deviceAddress = address_of(new_buffer(sizes.buildScratchSize, FOR_RAYS));
    const VkAccelerationStructureBuildRangeInfoKHR range = {count}, *ranges = &range;
    FUNCTION(vkCmdBuildAccelerationStructuresKHR)(commands, 1, &info, &ranges);
    barrier(commands);
    return info.dstAccelerationStructure;
}

// Of 100 triangles, the first covers the rays whose x is below 4. Prints their compacted size.
static VkAccelerationStructureKHR compacted_triangles(void) {
    struct buffer corners = new_buffer(100 * 36, FOR_RAYS);
    memcpy(corners.words, (float[]){3.5, -99, 1, 3.5, 99, 1, -99, 0, 1}, 36);
    VkAccelerationStructureGeometryDataKHR data = {
        .triangles = {TYPE(ACCELERATION_STRUCTURE_GEOMETRY_TRIANGLES_DATA_KHR), NULL,
                      VK_FORMAT_R32G32B32_SFLOAT, {address_of(corners)}, 12, 299,
                      VK_INDEX_TYPE_NONE_KHR}};
    const VkQueryType kind = VK_QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR;
    VkQueryPool sizes = new_queries(kind, 2);
    VkCommandBuffer commands = begin();
    VkAccelerationStructureKHR loose = build(commands, VK_GEOMETRY_TYPE_TRIANGLES_KHR, data, 100);
    FUNCTION(vkCmdWriteAccelerationStructuresPropertiesKHR)(commands, 1, &loose, kind, sizes, 1);
    submit(end(commands), NULL);
    uint64_t size;
    CHECK(vkGetQueryPoolResults(device, sizes, 1, 1, 8, &size, 8, WIDE | VK_QUERY_RESULT_WAIT_BIT));
    printf("%lu", size);

    VkCopyAccelerationStructureInfoKHR copy = {
        TYPE(COPY_ACCELERATION_STRUCTURE_INFO_KHR), NULL, loose,
        new_structure(VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR, size),
        VK_COPY_ACCELERATION_STRUCTURE_MODE_COMPACT_KHR};
    FUNCTION(vkCmdCopyAccelerationStructureKHR)(commands = begin(), &copy);
    barrier(commands);
    finish(commands);
    return copy.dst;
}

// Binds a pipeline, and gives the tables of its three shaders and an empty one.
static void bind_tracer(VkCommandBuffer commands, VkDeviceAddress scene, struct buffer hits,
                        VkStridedDeviceAddressRegionKHR tables[4]) {
    VkPushConstantRange range = {VK_SHADER_STAGE_RAYGEN_BIT_KHR, 0, 16};
    VkPipelineLayoutCreateInfo layouts = {TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                          .pushConstantRangeCount = 1, &range};
    CHECK(vkCreatePipelineLayout(device, &layouts, NULL, &layout));
    VkPipelineShaderStageCreateInfo stages[] = {stage(VK_SHADER_STAGE_RAYGEN_BIT_KHR, "rgen"),
                                                stage(VK_SHADER_STAGE_MISS_BIT_KHR, "rmiss"),
                                                stage(VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR, "rchit")};
    VkRayTracingShaderGroupCreateInfoKHR groups[3];
    for (uint32_t i = 0, none = VK_SHADER_UNUSED_KHR; i < 3; i++)
        groups[i] = (VkRayTracingShaderGroupCreateInfoKHR){
            TYPE(RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR), NULL, i == 2, i < 2 ? i : none,
            i == 2 ? i : none, none, none};
    VkRayTracingPipelineCreateInfoKHR info = {TYPE(RAY_TRACING_PIPELINE_CREATE_INFO_KHR), NULL, 0,
                                              3, stages, 3, groups, 1, .layout = layout};
    VkPipeline pipeline;
    CHECK(FUNCTION(vkCreateRayTracingPipelinesKHR)(device, NULL, NULL, 1, &info, NULL, &pipeline));
    struct buffer handles = new_buffer(3 * 64, FOR_RAYS);
    for (uint32_t i = 0; i < 3; i++) {
        CHECK(FUNCTION(vkGetRayTracingShaderGroupHandlesKHR)(device, pipeline, i, 1, 64,
                                                             handles.words + 16 * i));
        tables[i] = (VkStridedDeviceAddressRegionKHR){address_of(handles) + 64 * i, 64, 64};
    }
    tables[3] = (VkStridedDeviceAddressRegionKHR){0};
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, pipeline);
    vkCmdPushConstants(commands, layout, range.stageFlags, 0, 16,
                       (VkDeviceAddress[]){scene, address_of(hits)});
}

static void rays(void) {
    VkPhysicalDeviceRayTracingMaintenance1FeaturesKHR more = {
        TYPE(PHYSICAL_DEVICE_RAY_TRACING_MAINTENANCE_1_FEATURES_KHR)};
    VkPhysicalDeviceRayTracingPipelineFeaturesKHR pipelines = {
        TYPE(PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR), &more};
    VkPhysicalDeviceAccelerationStructureFeaturesKHR structures = {
        TYPE(PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR), &pipelines};
    open_device_with("VK_KHR_acceleration_structure VK_KHR_deferred_host_operations "
                     "VK_KHR_ray_tracing_pipeline VK_KHR_ray_tracing_maintenance1", &structures);
    struct buffer one = new_buffer(64, FOR_RAYS), hits = new_buffer(4096, FOR_RAYS);
    *(VkAccelerationStructureInstanceKHR *)one.words = (VkAccelerationStructureInstanceKHR){
        {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}}, .mask = 255,
        .accelerationStructureReference = place_of(compacted_triangles())};
    VkAccelerationStructureGeometryDataKHR data = {
        .instances = {TYPE(ACCELERATION_STRUCTURE_GEOMETRY_INSTANCES_DATA_KHR),
                      .data = {address_of(one)}}};
    VkCommandBuffer commands = begin();
    VkStridedDeviceAddressRegionKHR t[4];
    VkAccelerationStructureKHR scene = build(commands, VK_GEOMETRY_TYPE_INSTANCES_KHR, data, 1);
    bind_tracer(commands, place_of(scene), hits, t);
    FUNCTION(vkCmdTraceRaysKHR)(commands, &t[0], &t[1], &t[2], &t[3], 20, 1, 1);
    barrier(commands);

    struct buffer counts = new_buffer(256, FOR_RAYS);
    memcpy(counts.words + 1, (uint32_t[]){32, 1, 1}, 12);
    *(VkTraceRaysIndirectCommand2KHR *)(counts.words + 4) = (VkTraceRaysIndirectCommand2KHR){
        t[0].deviceAddress, 64, t[1].deviceAddress, 64, 64, t[2].deviceAddress, 64, 64,
        .width = 40, 1, 1};
    FUNCTION(vkCmdTraceRaysIndirectKHR)(commands, &t[0], &t[1], &t[2], &t[3],
                                        address_of(counts) + 4);
    barrier(commands);
    FUNCTION(vkCmdTraceRaysIndirect2KHR)(commands, address_of(counts) + 16);
    barrier(commands);
    finish(commands);
    printf(" %u %u %u\n", hits.words[3], hits.words[4], hits.words[39]);
}

// The rest

// Writes through a second kind of mapping, and with $TOO_SOON reads it before the work has run.
static void mapping(void) {
    open_device_with("VK_KHR_map_memory2", NULL);
    struct buffer data = new_buffer(4096, ANY_USE);
    struct { VkBaseInStructure head; VkFlags flags; VkDeviceMemory memory; uint64_t offset, size; }
        unmap = {NEW_TYPE(1000271001), 0, data.memory},
        map = {NEW_TYPE(1000271000), 0, data.memory, 8, VK_WHOLE_SIZE};
    volatile uint32_t *third;
    CHECK(CALL(vkUnmapMemory2KHR, device, &unmap));
    CHECK(CALL(vkMapMemory2KHR, device, &map, &third));
    *third = 41;
    submit(end(add(begin(), data, 4)), NULL);
    if (!getenv("TOO_SOON")) CHECK(vkQueueWaitIdle(queue));
    printf("%u\n", *third);
    CHECK(vkQueueWaitIdle(queue));
}

static VkPipelineLayout layout_with_one_set(VkFlags flags, VkDescriptorSetLayout *set) {
    VkDescriptorSetLayoutBinding binding = {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                            VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo sets = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL, flags, 1,
                                            &binding};
    CHECK(vkCreateDescriptorSetLayout(device, &sets, NULL, set));
    VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, set};
    CHECK(vkCreatePipelineLayout(device, &info, NULL, &layout));
    return layout;
}

// Destroys the buffer of a bound set in flight. With $PUSH, another has taken that set's place.
static void sets(void) {
    open_device_with("VK_KHR_maintenance6 VK_KHR_push_descriptor", NULL);
    struct buffer bound = new_buffer(4, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
                  pushed = new_buffer(4, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    VkDescriptorSetLayout shape;
    VkDescriptorSet set;
    struct {
        VkBaseInStructure head;
        VkShaderStageFlags stages;
        VkPipelineLayout layout;
        uint32_t first, count;
        const void *items, *rest[2];
    } info = {NEW_TYPE(1000545003), VK_SHADER_STAGE_COMPUTE_BIT, layout_with_one_set(0, &shape), 0,
              1, &set};
    VkDescriptorPoolCreateInfo room = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 1, 1,
                                       &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1}};
    VkDescriptorSetAllocateInfo one = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, NULL, 1, &shape};
    CHECK(vkCreateDescriptorPool(device, &room, NULL, &one.descriptorPool));
    CHECK(vkAllocateDescriptorSets(device, &one, &set));
    VkDescriptorBufferInfo held = {bound.handle, 0, 4};
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), NULL, set, 1, 0, 1,
                                  VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, NULL, &held};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);

    VkCommandBuffer commands = begin();
    CALL(vkCmdBindDescriptorSets2KHR, commands, &info);
    if (getenv("PUSH")) {
        held.buffer = pushed.handle;
        info.head.sType = 1000545005, info.items = &write;
        info.layout =
            layout_with_one_set(VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR, &shape);
        CALL(vkCmdPushDescriptorSet2KHR, commands, &info);
    }
    VkComputePipelineCreateInfo program = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), NULL, 0,
                                           stage(VK_SHADER_STAGE_COMPUTE_BIT, "bound"), layout};
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, NULL, 1, &program, NULL, &pipeline));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdDispatch(commands, 1, 1, 1);
    barrier(commands);
    submit(end(commands), NULL);
    vkDestroyBuffer(device, bound.handle, NULL);
    CHECK(vkQueueWaitIdle(queue));
    printf("%u %u\n", *bound.words, *pushed.words);
}

// Prints the time domains, and how far each clock has gone in a sleep of 3 s, in ms.
static void calibration(void) {
    open_device_with("VK_KHR_calibrated_timestamps", NULL);
    PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT list =
        (void *)vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceCalibrateableTimeDomainsKHR");
    uint32_t count = 8;
    VkTimeDomainEXT domains[8];
    CHECK(list(physical, &count, domains));
    for (uint32_t i = 0; i < count; i++) {
        VkCalibratedTimestampInfoEXT info = {TYPE(CALIBRATED_TIMESTAMP_INFO_EXT), NULL, domains[i]};
        uint64_t before, after, deviation;
        CHECK(CALL(vkGetCalibratedTimestampsKHR, device, 1, &info, &before, &deviation));
        sleep(3);
        CHECK(CALL(vkGetCalibratedTimestampsKHR, device, 1, &info, &after, &deviation));
        printf("%d:%lu ", domains[i], (after - before) * (domains[i] ? 1 : 10) / 1000000);
    }
}

#define CASE(name) if (!strcmp(argv[1], #name)) name(); else

int main(int argc, char **argv) {
    CASE(computing_objects) CASE(drawing_objects) CASE(meshes) CASE(feedback) CASE(rays)
    CASE(mapping) CASE(sets) CASE(calibration) return 2;
}
