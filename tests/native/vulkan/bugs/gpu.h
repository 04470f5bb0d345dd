/* The Vulkan that the programs with a bug, and the correct ones beside them, have in common.
 * A name may be NULL. What is made here lasts until `destroy` or `close_gpu`. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include "spirv.h" /* shaders/, as building.py compiles it */

#define MUST(condition)                                                          \
    do {                                                                         \
        if (!(condition)) {                                                      \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition);  \
            _exit(2);                                                            \
        }                                                                        \
    } while (0)
#define OK(call) MUST((call) == VK_SUCCESS)
#define INFO(Type, TAG, ...) (&(Vk##Type){.sType = VK_STRUCTURE_TYPE_##TAG, __VA_ARGS__})
#define CREATE(Type, TAG, ...)                                                                  \
    ({                                                                                          \
        Vk##Type made;                                                                          \
        OK(vkCreate##Type(device, INFO(Type##CreateInfo, TAG##_CREATE_INFO, __VA_ARGS__), NULL, \
                          &made));                                                              \
        (Vk##Type) keep(made, (Destroy)vkDestroy##Type);                                        \
    })
#define AT(STAGE, ACCESS) ((Use){VK_PIPELINE_STAGE_##STAGE##_BIT, VK_ACCESS_##ACCESS##_BIT})

enum { SIDE = 32, PIXELS = SIDE * SIDE, WORDS = 64, BYTES = 4 * WORDS, FRAMES = 6 };
typedef enum { ON_DEVICE, COHERENT, CACHED } Heap; /* CACHED needs `flush` and `invalidate` */
typedef void (*Destroy)(VkDevice, void *, const VkAllocationCallbacks *);
typedef struct { VkQueue handle; uint32_t family; VkCommandPool pool; } Queue;
typedef struct { VkBuffer handle; VkDeviceMemory memory; uint32_t *words; } Buffer;
typedef struct { VkImage handle; VkDeviceMemory memory; VkImageView view; VkFramebuffer target; } Image;
typedef struct { VkPipelineStageFlags stage; VkAccessFlags access; } Use;
typedef struct { VkSemaphore semaphore; uint64_t value; } Point;
typedef struct { Point wait, signal; VkFence fence; } Sync;
typedef struct { uint32_t count, add; VkDeviceAddress from, to; uint32_t from_index, to_index; } Push;

static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;
static Queue graphics, compute, transfer; /* the graphics queue stands in for one that is missing */
static uint32_t families[3], family_count;
static VkDescriptorSetLayout set_layout;
static VkDescriptorPool descriptors;
static VkPipelineLayout layout;
static VkRenderPass render_pass;
static struct { void *handle; Destroy destroy; } kept[512];
static _Atomic int kept_count;

/* Objects */

static void *keep(void *handle, Destroy destroy) {
    int at = kept_count++;
    MUST(at < 512);
    kept[at].handle = handle, kept[at].destroy = destroy;
    return handle;
}

static void destroy(void *handle) {
    for (int at = 0; handle && at < kept_count; at++)
        if (kept[at].handle == handle) kept[at].destroy(device, handle, NULL), kept[at].handle = NULL;
}

static void *named(void *handle, VkObjectType type, const char *name) {
    PFN_vkSetDebugUtilsObjectNameEXT set = (void *)vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT");
    if (name)
        OK(set(device, INFO(DebugUtilsObjectNameInfoEXT, DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                            .objectType = type, .objectHandle = (uint64_t)handle, .pObjectName = name)));
    return handle;
}

static VkCommandPool new_pool(Queue queue) {
    return CREATE(CommandPool, COMMAND_POOL, .queueFamilyIndex = queue.family);
}

static VkDescriptorPool new_descriptor_pool(const char *name) {
    VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 6 * 64},
                                    {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 64}};
    return named(CREATE(DescriptorPool, DESCRIPTOR_POOL, .maxSets = 64, .poolSizeCount = 2, .pPoolSizes = sizes),
                 VK_OBJECT_TYPE_DESCRIPTOR_POOL, name);
}

static uint32_t family_with(VkQueueFlags wanted, VkQueueFlags unwanted, uint32_t otherwise) {
    VkQueueFamilyProperties all[16];
    uint32_t count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, all);
    for (uint32_t i = 0; i < count; i++)
        if ((all[i].queueFlags & (wanted | unwanted)) == wanted) return families[family_count++] = i;
    return otherwise;
}

static void open_gpu(void) {
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    OK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
                             .pApplicationInfo = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2),
                             .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension), NULL, &instance));
    MUST(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) >= 0 && physical);
    graphics.family = family_with(VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, 0, 0);
    compute.family = family_with(VK_QUEUE_COMPUTE_BIT, VK_QUEUE_GRAPHICS_BIT, graphics.family);
    transfer.family = family_with(VK_QUEUE_TRANSFER_BIT, VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, graphics.family);
    VkDeviceQueueCreateInfo queues[3];
    const float priority = 1;
    for (uint32_t i = 0; i < family_count; i++)
        queues[i] = *INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = families[i],
                          .queueCount = 1, .pQueuePriorities = &priority);
    OK(vkCreateDevice(physical, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO,
        .pNext = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                      .timelineSemaphore = true, .bufferDeviceAddress = true),
        .queueCreateInfoCount = family_count, .pQueueCreateInfos = queues,
        .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderStorageBufferArrayDynamicIndexing = true}), NULL, &device));
    for (Queue **queue = (Queue *[]){&graphics, &compute, &transfer, NULL}; *queue; queue++) {
        vkGetDeviceQueue(device, (*queue)->family, 0, &(*queue)->handle);
        (*queue)->pool = new_pool(**queue);
    }
    const VkShaderStageFlags stage = VK_SHADER_STAGE_COMPUTE_BIT;
    VkSampler sampler = CREATE(Sampler, SAMPLER);
    VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, stage}, {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, stage},
        {2, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1, stage, &sampler}, {3, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 4, stage}};
    set_layout = CREATE(DescriptorSetLayout, DESCRIPTOR_SET_LAYOUT, .bindingCount = 4, .pBindings = bindings);
    layout = CREATE(PipelineLayout, PIPELINE_LAYOUT, .setLayoutCount = 1, .pSetLayouts = &set_layout,
                    .pushConstantRangeCount = 1, .pPushConstantRanges = &(VkPushConstantRange){stage, 0, sizeof(Push)});
    descriptors = new_descriptor_pool(NULL);
    const VkImageLayout drawn = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
    render_pass = CREATE(RenderPass, RENDER_PASS, .attachmentCount = 1, .subpassCount = 1,
        .pAttachments = &(VkAttachmentDescription){.format = VK_FORMAT_R8G8B8A8_UNORM, .samples = 1,
            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .initialLayout = drawn, .finalLayout = drawn},
        .pSubpasses = &(VkSubpassDescription){.colorAttachmentCount = 1, .pColorAttachments = &(VkAttachmentReference){0, drawn}});
}

static int close_gpu(void) {
    OK(vkDeviceWaitIdle(device));
    for (int at = kept_count; at--;) destroy(kept[at].handle);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    return 0;
}

/* Memory */

static VkDeviceMemory new_memory(VkMemoryRequirements needs, Heap heap) {
    const VkMemoryPropertyFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, coherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkMemoryPropertyFlags wanted[] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, visible | coherent, visible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT};
    VkPhysicalDeviceMemoryProperties has;
    vkGetPhysicalDeviceMemoryProperties(physical, &has);
    uint32_t type = 0; /* Vulkan lists the types so that the first that fits has the fewest flags */
    while (!(needs.memoryTypeBits >> type & 1) || wanted[heap] & ~has.memoryTypes[type].propertyFlags)
        MUST(++type < has.memoryTypeCount);
    VkDeviceMemory memory;
    OK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type,
        .pNext = INFO(MemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)), NULL, &memory));
    return keep(memory, (Destroy)vkFreeMemory);
}

#define SHARED_BY_ALL_QUEUES \
    .sharingMode = family_count > 1, .queueFamilyIndexCount = family_count, .pQueueFamilyIndices = families

static VkBuffer unbound_buffer(VkDeviceSize size, const char *name) {
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT |
        VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    return named(CREATE(Buffer, BUFFER, .size = size, .usage = usage, SHARED_BY_ALL_QUEUES), VK_OBJECT_TYPE_BUFFER, name);
}

static Buffer new_buffer(VkDeviceSize size, Heap heap, const char *name) {
    Buffer buffer = {unbound_buffer(size, name)};
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
    OK(vkBindBufferMemory(device, buffer.handle, buffer.memory = new_memory(needs, heap), 0));
    if (heap != ON_DEVICE) OK(vkMapMemory(device, buffer.memory, 0, VK_WHOLE_SIZE, 0, (void **)&buffer.words));
    return buffer;
}

/* Another buffer in the memory of `block`. */
static Buffer placed_buffer(Buffer block, VkDeviceSize offset, VkDeviceSize size, const char *name) {
    Buffer buffer = {unbound_buffer(size, name), block.memory, block.words ? block.words + offset / 4 : NULL};
    OK(vkBindBufferMemory(device, buffer.handle, block.memory, offset));
    return buffer;
}

static void count_from(uint32_t first, uint32_t *words, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) words[i] = first + i;
}

/* A buffer that holds `first`, `first` + 1, and so on. */
static Buffer counting_buffer(uint32_t first) {
    Buffer buffer = new_buffer(BYTES, COHERENT, NULL);
    count_from(first, buffer.words, WORDS);
    return buffer;
}

static VkDeviceAddress address_of(Buffer buffer) {
    return vkGetBufferDeviceAddress(device, INFO(BufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer.handle));
}

static void flush(Buffer buffer, VkDeviceSize offset, VkDeviceSize size) {
    OK(vkFlushMappedMemoryRanges(device, 1, INFO(MappedMemoryRange, MAPPED_MEMORY_RANGE, .memory = buffer.memory, .offset = offset, .size = size)));
}

static void invalidate(Buffer buffer, VkDeviceSize offset, VkDeviceSize size) {
    OK(vkInvalidateMappedMemoryRanges(device, 1, INFO(MappedMemoryRange, MAPPED_MEMORY_RANGE, .memory = buffer.memory, .offset = offset, .size = size)));
}

static const VkImageSubresourceRange WHOLE_IMAGE = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
static const VkBufferImageCopy ALL_PIXELS = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {SIDE, SIDE, 1}};

/* An image in `memory`, or in its own if that is NULL. */
static Image placed_image(VkDeviceMemory memory, const char *name) {
    const VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
    Image image = {CREATE(Image, IMAGE, .imageType = VK_IMAGE_TYPE_2D, .format = format, .extent = {SIDE, SIDE, 1},
        .mipLevels = 1, .arrayLayers = 1, .samples = 1, SHARED_BY_ALL_QUEUES,
        .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_SAMPLED_BIT |
                 VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT)};
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, named(image.handle, VK_OBJECT_TYPE_IMAGE, name), &needs);
    OK(vkBindImageMemory(device, image.handle, image.memory = memory ? memory : new_memory(needs, ON_DEVICE), 0));
    image.view = CREATE(ImageView, IMAGE_VIEW, .image = image.handle, .viewType = VK_IMAGE_VIEW_TYPE_2D,
                        .format = format, .subresourceRange = WHOLE_IMAGE);
    image.target = CREATE(Framebuffer, FRAMEBUFFER, .renderPass = render_pass, .attachmentCount = 1,
                          .pAttachments = &image.view, .width = SIDE, .height = SIDE, .layers = 1);
    return image;
}

static Image new_image(const char *name) { return placed_image(NULL, name); }

/* Pipelines and descriptors */

#define STAGE_OF(code, STAGE)                                                                                 \
    *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .pName = "main",                  \
          .stage = VK_SHADER_STAGE_##STAGE##_BIT,                                                             \
          .module = CREATE(ShaderModule, SHADER_MODULE, .codeSize = sizeof code, .pCode = code))
#define KERNEL(name) kernel_of(STAGE_OF(name##_comp, COMPUTE))

static VkPipeline kernel_of(VkPipelineShaderStageCreateInfo stage) {
    VkPipeline pipeline;
    OK(vkCreateComputePipelines(device, NULL, 1, INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .stage = stage, .layout = layout), NULL, &pipeline));
    return keep(pipeline, (Destroy)vkDestroyPipeline);
}

#define STATE(Kind, KIND, ...) \
    .p##Kind##State = INFO(Pipeline##Kind##StateCreateInfo, PIPELINE_##KIND##_STATE_CREATE_INFO, __VA_ARGS__)

static VkPipeline sprite_pipeline(void) {
    VkPipelineShaderStageCreateInfo stages[] = {STAGE_OF(sprite_vert, VERTEX), STAGE_OF(sprite_frag, FRAGMENT)};
    VkPipeline pipeline;
    OK(vkCreateGraphicsPipelines(device, NULL, 1, INFO(GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO,
        .stageCount = 2, .pStages = stages, .layout = layout, .renderPass = render_pass,
        STATE(VertexInput, VERTEX_INPUT, .vertexBindingDescriptionCount = 1, .vertexAttributeDescriptionCount = 1,
              .pVertexBindingDescriptions = &(VkVertexInputBindingDescription){0, 4, VK_VERTEX_INPUT_RATE_INSTANCE},
              .pVertexAttributeDescriptions = &(VkVertexInputAttributeDescription){.format = VK_FORMAT_R32_UINT}),
        STATE(InputAssembly, INPUT_ASSEMBLY, .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        STATE(Viewport, VIEWPORT, .viewportCount = 1, .pViewports = &(VkViewport){0, 0, SIDE, SIDE, 0, 1},
              .scissorCount = 1, .pScissors = &(VkRect2D){.extent = {SIDE, SIDE}}),
        STATE(Rasterization, RASTERIZATION, .lineWidth = 1),
        STATE(Multisample, MULTISAMPLE, .rasterizationSamples = 1),
        STATE(ColorBlend, COLOR_BLEND, .attachmentCount = 1,
              .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 15})), NULL, &pipeline));
    return keep(pipeline, (Destroy)vkDestroyPipeline);
}

static VkDescriptorSet new_set(VkDescriptorPool pool) {
    VkDescriptorSet set;
    OK(vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &set_layout), &set));
    return set;
}

static void bind_range(VkDescriptorSet set, uint32_t binding, uint32_t index, Buffer buffer, VkDeviceSize offset, VkDeviceSize size) {
    vkUpdateDescriptorSets(device, 1, INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = binding,
        .dstArrayElement = index, .descriptorCount = 1, .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        .pBufferInfo = &(VkDescriptorBufferInfo){buffer.handle, offset, size}), 0, NULL);
}

static VkDescriptorSet buffer_set(VkDescriptorPool pool, Buffer from, Buffer to) {
    VkDescriptorSet set = new_set(pool);
    bind_range(set, 0, 0, from, 0, VK_WHOLE_SIZE);
    bind_range(set, 1, 0, to, 0, VK_WHOLE_SIZE);
    return set;
}

static VkDescriptorSet image_set(Image from, Buffer to) {
    VkDescriptorSet set = new_set(descriptors);
    VkDescriptorImageInfo image = {NULL, from.view, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
    vkUpdateDescriptorSets(device, 1, INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = 2,
        .descriptorCount = 1, .descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, .pImageInfo = &image), 0, NULL);
    bind_range(set, 1, 0, to, 0, VK_WHOLE_SIZE);
    return set;
}

/* Commands */

static VkCommandBuffer record(Queue queue, const char *name) {
    VkCommandBuffer commands;
    OK(vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                             .commandPool = queue.pool, .commandBufferCount = 1), &commands));
    OK(vkBeginCommandBuffer(named(commands, VK_OBJECT_TYPE_COMMAND_BUFFER, name), INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    return commands;
}

static void barrier(VkCommandBuffer commands, Use before, Use after) {
    vkCmdPipelineBarrier(commands, before.stage, after.stage, 0, 1,
        INFO(MemoryBarrier, MEMORY_BARRIER, .srcAccessMask = before.access, .dstAccessMask = after.access), 0, NULL, 0, NULL);
}

static const Use ANY_USE = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
static const Use HOST_USE = {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};

static void full_barrier(VkCommandBuffer commands) { barrier(commands, ANY_USE, ANY_USE); }
static void to_host(VkCommandBuffer commands) { barrier(commands, ANY_USE, HOST_USE); }

static void transition(VkCommandBuffer commands, Image image, Use before, VkImageLayout from, Use after, VkImageLayout to) {
    vkCmdPipelineBarrier(commands, before.stage, after.stage, 0, 0, NULL, 0, NULL, 1, INFO(ImageMemoryBarrier, IMAGE_MEMORY_BARRIER,
        .srcAccessMask = before.access, .dstAccessMask = after.access, .oldLayout = from, .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image.handle, .subresourceRange = WHOLE_IMAGE));
}

static void copy(VkCommandBuffer commands, Buffer from, VkDeviceSize from_offset, Buffer to, VkDeviceSize to_offset, VkDeviceSize size) {
    vkCmdCopyBuffer(commands, from.handle, to.handle, 1, &(VkBufferCopy){from_offset, to_offset, size});
}

static void dispatch(VkCommandBuffer commands, VkPipeline kernel, VkDescriptorSet set, Push push) {
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel);
    if (set) vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, &push);
    vkCmdDispatch(commands, (push.count + 15) / 16, 1, 1);
}

/* Begins a render pass, which clears `target` once the queue's earlier work is done with it. */
static void begin_sprites(VkCommandBuffer commands, VkPipeline pipeline, Image target, Buffer sprites) {
    transition(commands, target, ANY_USE, VK_IMAGE_LAYOUT_UNDEFINED,
               AT(COLOR_ATTACHMENT_OUTPUT, COLOR_ATTACHMENT_WRITE), VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL);
    vkCmdBeginRenderPass(commands, INFO(RenderPassBeginInfo, RENDER_PASS_BEGIN_INFO, .renderPass = render_pass, .framebuffer = target.target,
        .renderArea.extent = {SIDE, SIDE}, .clearValueCount = 1, .pClearValues = &(VkClearValue){0}), VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindVertexBuffers(commands, 0, 1, &sprites.handle, &(VkDeviceSize){0});
}

static void draw_sprites(VkCommandBuffer commands, VkPipeline pipeline, Image target, Buffer sprites, uint32_t count) {
    begin_sprites(commands, pipeline, target, sprites);
    vkCmdDraw(commands, 3, count, 0, 0);
    vkCmdEndRenderPass(commands);
}

static void read_back(VkCommandBuffer commands, Image drawn, Buffer to) {
    transition(commands, drawn, AT(COLOR_ATTACHMENT_OUTPUT, COLOR_ATTACHMENT_WRITE), VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
               AT(TRANSFER, TRANSFER_READ), VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
    vkCmdCopyImageToBuffer(commands, drawn.handle, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, to.handle, 1, &ALL_PIXELS);
    to_host(commands);
}

/* Submissions and waits */

static VkFence new_fence(const char *name) { return named(CREATE(Fence, FENCE), VK_OBJECT_TYPE_FENCE, name); }

static VkSemaphore new_timeline(const char *name) {
    return named(CREATE(Semaphore, SEMAPHORE, .pNext = INFO(SemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE)),
                 VK_OBJECT_TYPE_SEMAPHORE, name);
}

/* Ends `commands` and submits them. All their stages wait. */
static void submit(Queue queue, VkCommandBuffer commands, Sync sync) {
    uint32_t waits = sync.wait.semaphore != NULL, signals = sync.signal.semaphore != NULL;
    OK(vkEndCommandBuffer(commands));
    OK(vkQueueSubmit(queue.handle, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands,
        .pNext = INFO(TimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
                      .waitSemaphoreValueCount = waits, .pWaitSemaphoreValues = &sync.wait.value,
                      .signalSemaphoreValueCount = signals, .pSignalSemaphoreValues = &sync.signal.value),
        .waitSemaphoreCount = waits, .pWaitSemaphores = &sync.wait.semaphore, .pWaitDstStageMask = &ANY_USE.stage,
        .signalSemaphoreCount = signals, .pSignalSemaphores = &sync.signal.semaphore), sync.fence));
}

static VkFence submit_with_fence(Queue queue, VkCommandBuffer commands) {
    VkFence fence = new_fence(NULL);
    submit(queue, commands, (Sync){.fence = fence});
    return fence;
}

static void wait_for(VkFence fence) { OK(vkWaitForFences(device, 1, &fence, true, UINT64_MAX)); }

static void wait_and_reset(VkFence fence) {
    wait_for(fence);
    OK(vkResetFences(device, 1, &fence));
}

/* A value of 0 or less needs no wait. */
static void wait_until(VkSemaphore timeline, int64_t value) {
    if (value > 0)
        OK(vkWaitSemaphores(device, INFO(SemaphoreWaitInfo, SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                         .pSemaphores = &timeline, .pValues = &(uint64_t){value}), UINT64_MAX));
}

static uint64_t value_of(VkSemaphore timeline) {
    uint64_t value;
    OK(vkGetSemaphoreCounterValue(device, timeline, &value));
    return value;
}

/* The host's own work for a frame, which is time enough for a real card to finish its share. */
static void run_game(void) { usleep(8000); }
