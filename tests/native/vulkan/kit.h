// The set-up that the tests' Vulkan programs share. Shaders are NAME.spv in the folder $SHADERS.

#include <vulkan/vulkan.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) \
    do { \
        VkResult result = (call); \
        if (result) printf("%s gave %d\n", #call, result), exit(1); \
    } while (0)
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define FUNCTION(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define FOREVER UINT64_MAX

static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;
static VkQueue queue;
static VkCommandPool pool;
static VkPipelineLayout layout;

// With $VALIDATE, the program itself asks for the validation layer, which prints what it finds.
// `more` names further extensions, and all of `more_features` that the card has are turned on.
static void open_device_with(const char *more, void *more_features) {
    const char *validation = "VK_LAYER_KHRONOS_validation";
    const char *wanted[] = {"VK_KHR_surface", "VK_KHR_xlib_surface", "VK_EXT_debug_utils"};
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo about = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application,
                                  .enabledLayerCount = !!getenv("VALIDATE"),
                                  .ppEnabledLayerNames = &validation, .enabledExtensionCount = 3,
                                  .ppEnabledExtensionNames = wanted};
    CHECK(vkCreateInstance(&about, NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));

    VkPhysicalDeviceMultiDrawFeaturesEXT multi = {TYPE(PHYSICAL_DEVICE_MULTI_DRAW_FEATURES_EXT),
                                                  more_features};
    VkPhysicalDeviceGraphicsPipelineLibraryFeaturesEXT libraries = {
        TYPE(PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT), &multi};
    VkPhysicalDeviceVulkan13Features v13 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), &libraries};
    VkPhysicalDeviceVulkan12Features v12 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &v13};
    VkPhysicalDeviceVulkan11Features v11 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES), &v12};
    VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2), &v11};
    vkGetPhysicalDeviceFeatures2(physical, &features);
    const char *extensions[16] = {"VK_KHR_synchronization2", "VK_KHR_timeline_semaphore",
                                  "VK_KHR_swapchain", "VK_KHR_pipeline_library",
                                  "VK_EXT_graphics_pipeline_library", "VK_EXT_calibrated_timestamps",
                                  "VK_EXT_multi_draw", "VK_AMD_shader_core_properties",
                                  "VK_AMD_gpa_interface"};
    // The validation layer warns of AMD's profiling extension, which it does not know.
    uint32_t count = 9 - about.enabledLayerCount;
    for (char *rest = more ? strdupa(more) : NULL; rest;) extensions[count++] = strsep(&rest, " ");
    // With $QUEUES, it has one of each family.
    VkDeviceQueueCreateInfo queues[3];
    const float priority = 1;
    for (uint32_t i = 0; i < 3; i++)
        queues[i] = (VkDeviceQueueCreateInfo){TYPE(DEVICE_QUEUE_CREATE_INFO), NULL, 0, i, 1, &priority};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), &features,
                               .queueCreateInfoCount = getenv("QUEUES") ? 3 : 1,
                               .pQueueCreateInfos = queues, .ppEnabledExtensionNames = extensions,
                               .enabledExtensionCount = count};
    VkResult made = vkCreateDevice(physical, &info, NULL, &device);
    if (more && made == VK_ERROR_EXTENSION_NOT_PRESENT) printf("lacking %s", more), exit(0);
    CHECK(made);
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkCommandPoolCreateInfo pools = {TYPE(COMMAND_POOL_CREATE_INFO),
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    CHECK(vkCreateCommandPool(device, &pools, NULL, &pool));
    VkPushConstantRange address = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 8};
    VkPipelineLayoutCreateInfo layouts = {TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &address};
    CHECK(vkCreatePipelineLayout(device, &layouts, NULL, &layout));
}

static void open_device(void) { open_device_with(NULL, NULL); }

// Command buffers

static VkCommandBuffer allocate(VkCommandBufferLevel level) {
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool, level, 1};
    CHECK(vkAllocateCommandBuffers(device, &info, &commands));
    return commands;
}

static VkCommandBuffer begin_again(VkCommandBuffer commands, VkCommandBufferUsageFlags flags) {
    VkCommandBufferInheritanceInfo outer = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO)};
    VkCommandBufferBeginInfo info = {TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL, flags, &outer};
    CHECK(vkBeginCommandBuffer(commands, &info));
    return commands;
}

static VkCommandBuffer begin(void) { return begin_again(allocate(0), 0); }

static VkCommandBuffer end(VkCommandBuffer commands) {
    CHECK(vkEndCommandBuffer(commands));
    return commands;
}

static void submit(VkCommandBuffer commands, VkFence fence) {
    VkSubmitInfo info = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
    CHECK(vkQueueSubmit(queue, 1, &info, fence));
}

static void finish(VkCommandBuffer commands) {
    submit(end(commands), VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(queue));
}

static void barrier(VkCommandBuffer commands) {
    VkMemoryBarrier all = {TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                           VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &all,
                         0, NULL, 0, NULL);
}

// Memory

enum { HOST_MEMORY = 1 }; // the first of the card's types that can be mapped

static VkDeviceMemory memory_for(VkMemoryRequirements needs) {
    VkMemoryAllocateFlagsInfo flags = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), &flags, needs.size, HOST_MEMORY};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, &info, NULL, &memory));
    return memory;
}

enum {
    STAGING = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    ANY_USE = STAGING | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT |
              VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
};

struct buffer {
    VkBuffer handle;
    uint32_t *words;
    VkDeviceMemory memory;
};

static struct buffer new_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    struct buffer made;
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = size, .usage = usage};
    CHECK(vkCreateBuffer(device, &info, NULL, &made.handle));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, made.handle, &needs);
    made.memory = memory_for(needs);
    CHECK(vkBindBufferMemory(device, made.handle, made.memory, 0));
    CHECK(vkMapMemory(device, made.memory, 0, size, 0, (void **)&made.words));
    memset(made.words, 0, size);
    return made;
}

// An image in the general layout.
static VkImage new_multisampled(VkFormat format, uint32_t width, uint32_t height, uint32_t layers,
                                VkSampleCountFlagBits samples) {
    VkImage image;
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO), .imageType = VK_IMAGE_TYPE_2D, format,
                              {width, height, 1}, 1, layers, samples,
                              .usage = STAGING | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    CHECK(vkCreateImage(device, &info, NULL, &image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, image, &needs);
    CHECK(vkBindImageMemory(device, image, memory_for(needs), 0));
    VkImageMemoryBarrier2 change = {TYPE(IMAGE_MEMORY_BARRIER_2),
                                    .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                    .image = image, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, layers}};
    VkCommandBuffer commands = begin();
    vkCmdPipelineBarrier2(commands, &(VkDependencyInfo){TYPE(DEPENDENCY_INFO),
                                                        .imageMemoryBarrierCount = 1, &change});
    finish(commands);
    return image;
}

static VkImage new_image(VkFormat format, uint32_t width, uint32_t height, uint32_t layers) {
    return new_multisampled(format, width, height, layers, VK_SAMPLE_COUNT_1_BIT);
}

// Pipelines

// It lasts until this is called again.
static VkShaderModuleCreateInfo code_of(const char *name) {
    static uint32_t code[8192];
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.spv", getenv("SHADERS"), name);
    FILE *file = fopen(path, "rb");
    VkShaderModuleCreateInfo module = {TYPE(SHADER_MODULE_CREATE_INFO),
                                       .codeSize = fread(code, 1, sizeof code, file), code};
    fclose(file);
    return module;
}

static VkPipelineShaderStageCreateInfo stage(VkShaderStageFlagBits kind, const char *name) {
    VkShaderModuleCreateInfo module = code_of(name);
    VkPipelineShaderStageCreateInfo info = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = kind,
                                            .pName = "main"};
    CHECK(vkCreateShaderModule(device, &module, NULL, &info.module));
    return info;
}

// A target, with a render pass that clears it and one that keeps it.
struct target {
    VkImage image;
    VkImageView view;
    VkRenderPass passes[2];
    VkFramebuffer framebuffer;
    VkRect2D area;
};

static struct target new_target(uint32_t width, uint32_t height, uint32_t views) {
    struct target made = {new_image(VK_FORMAT_B8G8R8A8_UNORM, width, height, views),
                          .area.extent = {width, height}};
    VkImageViewCreateInfo view = {TYPE(IMAGE_VIEW_CREATE_INFO), .image = made.image,
                                  VK_IMAGE_VIEW_TYPE_2D_ARRAY, VK_FORMAT_B8G8R8A8_UNORM,
                                  .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, views}};
    CHECK(vkCreateImageView(device, &view, NULL, &made.view));
    for (int keeps = 0; keeps < 2; keeps++) {
        VkAttachmentDescription colour = {
            0, VK_FORMAT_B8G8R8A8_UNORM, VK_SAMPLE_COUNT_1_BIT,
            keeps ? VK_ATTACHMENT_LOAD_OP_LOAD : VK_ATTACHMENT_LOAD_OP_CLEAR,
            .initialLayout = VK_IMAGE_LAYOUT_GENERAL, .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
        VkSubpassDescription subpass = {.colorAttachmentCount = 1,
                                        &(VkAttachmentReference){0, VK_IMAGE_LAYOUT_GENERAL}};
        VkRenderPassMultiviewCreateInfo multiview = {TYPE(RENDER_PASS_MULTIVIEW_CREATE_INFO),
                                                     .subpassCount = 1,
                                                     &(uint32_t){(1 << views) - 1}};
        VkRenderPassCreateInfo info = {TYPE(RENDER_PASS_CREATE_INFO), views > 1 ? &multiview : NULL,
                                       0, 1, &colour, 1, &subpass};
        CHECK(vkCreateRenderPass(device, &info, NULL, &made.passes[keeps]));
    }
    VkFramebufferCreateInfo info = {TYPE(FRAMEBUFFER_CREATE_INFO), .renderPass = made.passes[0], 1,
                                    &made.view, width, height, 1};
    CHECK(vkCreateFramebuffer(device, &info, NULL, &made.framebuffer));
    return made;
}

static void begin_pass(VkCommandBuffer commands, const struct target *target, int keeps,
                       VkSubpassContents contents) {
    VkRenderPassBeginInfo info = {TYPE(RENDER_PASS_BEGIN_INFO), NULL, target->passes[keeps],
                                  target->framebuffer, target->area, 1, &(VkClearValue){0}};
    vkCmdBeginRenderPass(commands, &info, contents);
}

// Describes a pipeline for the cube, until it is called again. Vulkan ignores its two wild pointers.
static VkGraphicsPipelineCreateInfo describe_cube(const struct target *target, int wireframe) {
    static VkPipelineShaderStageCreateInfo stages[2];
    static VkViewport viewport;
    static VkRect2D scissor;
    static VkPipelineRasterizationStateCreateInfo raster = {
        TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1};
    static const VkPipelineVertexInputStateCreateInfo input = {
        TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)};
    static const VkPipelineInputAssemblyStateCreateInfo assembly = {
        TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
        .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    static const VkPipelineViewportStateCreateInfo viewports = {
        TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1, &viewport, 1, &scissor};
    static const VkPipelineMultisampleStateCreateInfo samples = {
        TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
        .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
    static const VkPipelineColorBlendAttachmentState written = {.colorWriteMask = 15};
    static const VkPipelineColorBlendStateCreateInfo blend = {
        TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1, &written};
    stages[0] = stage(VK_SHADER_STAGE_VERTEX_BIT, "cube");
    stages[1] = stage(VK_SHADER_STAGE_FRAGMENT_BIT, wireframe ? "white" : "filled");
    scissor = target->area;
    viewport = (VkViewport){0, 0, scissor.extent.width, scissor.extent.height, 0, 1};
    raster.polygonMode = wireframe ? VK_POLYGON_MODE_LINE : VK_POLYGON_MODE_FILL;
    raster.cullMode = wireframe ? VK_CULL_MODE_NONE : VK_CULL_MODE_BACK_BIT;
    void *wild = getenv("VALIDATE") ? NULL : (void *)8;
    return (VkGraphicsPipelineCreateInfo){
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO), .stageCount = 2, stages, &input, &assembly, wild,
        &viewports, &raster, &samples, wild, &blend, NULL, layout, target->passes[0]};
}

static VkPipeline new_graphics(VkGraphicsPipelineCreateInfo info) {
    VkPipeline made;
    CHECK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &made));
    return made;
}

// The cube's pipeline for dynamic rendering, and the start of that.

static VkPipeline new_cube_without_pass(const struct target *target) {
    VkGraphicsPipelineCreateInfo info = describe_cube(target, 0);
    info.pNext = &(VkPipelineRenderingCreateInfo){TYPE(PIPELINE_RENDERING_CREATE_INFO), NULL, 0, 1,
                                                  &(VkFormat){VK_FORMAT_B8G8R8A8_UNORM}};
    info.renderPass = NULL, info.pDepthStencilState = NULL;
    return new_graphics(info);
}

static void begin_rendering(VkCommandBuffer commands, const struct target *target) {
    VkRenderingAttachmentInfo colour = {TYPE(RENDERING_ATTACHMENT_INFO), NULL, target->view,
                                        VK_IMAGE_LAYOUT_GENERAL};
    vkCmdBeginRendering(commands, &(VkRenderingInfo){TYPE(RENDERING_INFO), NULL, 0, target->area,
                                                     1, 0, 1, &colour});
}
