// Plain Vulkan that draws a triangle in the colour of a uniform buffer, with two frames in flight.

#pragma once

#include <vulkan/vulkan.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

#define CHECK(call)                                              \
    do {                                                         \
        if (int status = (call); status < 0) {                   \
            std::fprintf(stderr, "%s gave %d\n", #call, status); \
            std::exit(1);                                        \
        }                                                        \
    } while (0)

// void main() { gl_Position = vec4(gl_VertexIndex & 1, gl_VertexIndex >> 1, 0, 1); }
const uint32_t kVertexShader[] = {
    0x7230203, 0x10000, 0x8000b, 29, 0, 0x20011, 1, 0x6000b, 1, 0x4c534c47, 0x6474732e, 0x3035342e,
    0, 0x3000e, 0, 1, 0x7000f, 0, 2, 0x6e69616d, 0, 3, 4, 0x50048, 5, 0, 11, 0, 0x50048, 5, 1, 11,
    1, 0x50048, 5, 2, 11, 3, 0x50048, 5, 3, 11, 4, 0x30047, 5, 2, 0x40047, 4, 11, 42, 0x20013, 6,
    0x30021, 7, 6, 0x30016, 8, 32, 0x40017, 9, 8, 4, 0x40015, 10, 32, 0, 0x4002b, 10, 11, 1,
    0x4001c, 12, 8, 11, 0x6001e, 5, 9, 8, 12, 12, 0x40020, 13, 3, 5, 0x4003b, 13, 3, 3, 0x40015, 14,
    32, 1, 0x4002b, 14, 15, 0, 0x40020, 16, 1, 14, 0x4003b, 16, 4, 1, 0x4002b, 14, 17, 1, 0x4002b,
    8, 18, 0, 0x4002b, 8, 19, 0x3f800000, 0x40020, 20, 3, 9, 0x50036, 6, 2, 0, 7, 0x200f8, 21,
    0x4003d, 14, 22, 4, 0x500c7, 14, 23, 22, 17, 0x4006f, 8, 24, 23, 0x500c3, 14, 25, 22, 17,
    0x4006f, 8, 26, 25, 0x70050, 9, 27, 24, 26, 18, 19, 0x50041, 20, 28, 3, 15, 0x3003e, 28, 27,
    0x100fd, 0x10038};

// layout(binding = 0) uniform Uniforms { vec4 colour; };
// layout(location = 0) out vec4 pixel;
// void main() { pixel = colour; }
const uint32_t kPixelShader[] = {
    0x7230203, 0x10000, 0x8000b, 18, 0, 0x20011, 1, 0x6000b, 1, 0x4c534c47, 0x6474732e, 0x3035342e,
    0, 0x3000e, 0, 1, 0x6000f, 4, 2, 0x6e69616d, 0, 3, 0x30010, 2, 7, 0x40047, 3, 30, 0, 0x50048, 4,
    0, 35, 0, 0x30047, 4, 2, 0x40047, 5, 34, 0, 0x40047, 5, 33, 0, 0x20013, 6, 0x30021, 7, 6,
    0x30016, 8, 32, 0x40017, 9, 8, 4, 0x40020, 10, 3, 9, 0x4003b, 10, 3, 3, 0x3001e, 4, 9, 0x40020,
    11, 2, 4, 0x4003b, 11, 5, 2, 0x40015, 12, 32, 1, 0x4002b, 12, 13, 0, 0x40020, 14, 2, 9, 0x50036,
    6, 2, 0, 7, 0x200f8, 15, 0x50041, 14, 16, 5, 13, 0x4003d, 9, 17, 16, 0x3003e, 3, 17, 0x100fd,
    0x10038};

struct Uniforms {
    std::array<float, 4> colour;
    char padding[240];  // to an offset that every card can bind
};

class Renderer {
public:
    Uniforms *uniforms;  // two, in mapped memory

    Renderer() {
        create_device();
        create_uniforms();
        create_pass();
        create_pipeline();
        for (int i = 0; i < 2; i++) create_frame(frames_[i], "target-" + std::to_string(i));
    }

    ~Renderer() { vkDeviceWaitIdle(device_); }  // the end of the process frees the rest

    void wait_for(int number) {
        if (number >= 0) CHECK(vkWaitForFences(device_, 1, &frames_[number % 2].fence, true, -1));
    }

    // Submits frame `number`, which reads `uniforms[slot]`.
    void draw(int number, int slot) {
        Frame &frame = frames_[number % 2];
        VkCommandBuffer commands = frame.commands;
        name(VK_OBJECT_TYPE_COMMAND_BUFFER, commands, "frame-" + std::to_string(number));
        VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        CHECK(vkBeginCommandBuffer(commands, &begin));
        VkClearValue black = {};
        VkRenderPassBeginInfo pass = {VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, nullptr, pass_,
                                      frame.target, kArea, 1, &black};
        vkCmdBeginRenderPass(commands, &pass, VK_SUBPASS_CONTENTS_INLINE);
        vkCmdBindPipeline(commands, kGraphics, pipeline_);
        uint32_t offset = slot * sizeof(Uniforms);
        vkCmdBindDescriptorSets(commands, kGraphics, layout_, 0, 1, &set_, 1, &offset);
        vkCmdDraw(commands, 3, 1, 0, 0);
        vkCmdEndRenderPass(commands);
        CHECK(vkEndCommandBuffer(commands));
        VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
        submit.commandBufferCount = 1;
        submit.pCommandBuffers = &commands;
        CHECK(vkResetFences(device_, 1, &frame.fence));
        CHECK(vkQueueSubmit(queue_, 1, &submit, frame.fence));
    }

private:
    struct Frame {
        VkFramebuffer target;
        VkCommandBuffer commands;
        VkFence fence;
    };

    static constexpr uint32_t kSide = 64;
    static constexpr VkRect2D kArea = {{0, 0}, {kSide, kSide}};
    static constexpr VkFormat kFormat = VK_FORMAT_R8G8B8A8_UNORM;
    static constexpr VkPipelineBindPoint kGraphics = VK_PIPELINE_BIND_POINT_GRAPHICS;

    VkInstance instance_;
    VkPhysicalDevice physical_;
    VkDevice device_;
    VkQueue queue_;
    VkCommandPool pool_;
    VkDescriptorSetLayout set_layout_;
    VkDescriptorSet set_;
    VkRenderPass pass_;
    VkPipelineLayout layout_;
    VkPipeline pipeline_;
    Frame frames_[2];

    void name(VkObjectType type, void *handle, const std::string &text) {
        VkDebugUtilsObjectNameInfoEXT info = {VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                                              nullptr, type, uint64_t(handle), text.c_str()};
        auto set = vkGetInstanceProcAddr(instance_, "vkSetDebugUtilsObjectNameEXT");
        CHECK(PFN_vkSetDebugUtilsObjectNameEXT(set)(device_, &info));
    }

    VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
        VkPhysicalDeviceMemoryProperties has;
        vkGetPhysicalDeviceMemoryProperties(physical_, &has);
        uint32_t type = 0;
        while (!(needs.memoryTypeBits >> type & 1) || flags & ~has.memoryTypes[type].propertyFlags)
            type++;
        VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type};
        VkDeviceMemory memory;
        CHECK(vkAllocateMemory(device_, &info, nullptr, &memory));
        return memory;
    }

    void create_device() {
        const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
        VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
        instance.enabledExtensionCount = 1;
        instance.ppEnabledExtensionNames = &extension;
        CHECK(vkCreateInstance(&instance, nullptr, &instance_));
        uint32_t count = 1;
        CHECK(vkEnumeratePhysicalDevices(instance_, &count, &physical_));
        const float priority = 1;
        VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
        VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue};
        CHECK(vkCreateDevice(physical_, &device, nullptr, &device_));
        vkGetDeviceQueue(device_, 0, 0, &queue_);
        name(VK_OBJECT_TYPE_QUEUE, queue_, "graphics");
        VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                        VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
        CHECK(vkCreateCommandPool(device_, &pool, nullptr, &pool_));
    }

    void create_uniforms() {
        VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0,
                                   2 * sizeof(Uniforms), VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT};
        VkBuffer buffer;
        CHECK(vkCreateBuffer(device_, &info, nullptr, &buffer));
        name(VK_OBJECT_TYPE_BUFFER, buffer, "uniforms");
        VkMemoryRequirements needs;
        vkGetBufferMemoryRequirements(device_, buffer, &needs);
        VkDeviceMemory memory =
            allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
        CHECK(vkBindBufferMemory(device_, buffer, memory, 0));
        CHECK(vkMapMemory(device_, memory, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void **>(&uniforms)));

        const VkDescriptorType type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
        VkDescriptorSetLayoutBinding binding = {0, type, 1, VK_SHADER_STAGE_FRAGMENT_BIT};
        VkDescriptorSetLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                  nullptr, 0, 1, &binding};
        CHECK(vkCreateDescriptorSetLayout(device_, &layout, nullptr, &set_layout_));
        VkDescriptorPoolSize size = {type, 1};
        VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size};
        VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, {}, 1, &set_layout_};
        CHECK(vkCreateDescriptorPool(device_, &pool, nullptr, &set.descriptorPool));
        CHECK(vkAllocateDescriptorSets(device_, &set, &set_));
        VkDescriptorBufferInfo range = {buffer, 0, sizeof uniforms->colour};
        VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set_, 0, 0, 1, type, nullptr, &range};
        vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);
    }

    void create_pass() {
        VkAttachmentDescription target = {0, kFormat, VK_SAMPLE_COUNT_1_BIT, VK_ATTACHMENT_LOAD_OP_CLEAR};
        target.stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE;
        target.finalLayout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
        VkAttachmentReference colour = {0, target.finalLayout};
        VkSubpassDescription subpass = {0, kGraphics, 0, nullptr, 1, &colour};
        VkRenderPassCreateInfo info = {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, nullptr, 0, 1, &target, 1, &subpass};
        CHECK(vkCreateRenderPass(device_, &info, nullptr, &pass_));
    }

    VkPipelineShaderStageCreateInfo stage(VkShaderStageFlagBits kind, const uint32_t *code, size_t size) {
        VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, size, code};
        VkShaderModule shader;
        CHECK(vkCreateShaderModule(device_, &info, nullptr, &shader));
        return {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, kind, shader, "main"};
    }

    void create_pipeline() {
        VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout_};
        CHECK(vkCreatePipelineLayout(device_, &layout, nullptr, &layout_));
        VkPipelineShaderStageCreateInfo stages[] = {
            stage(VK_SHADER_STAGE_VERTEX_BIT, kVertexShader, sizeof kVertexShader),
            stage(VK_SHADER_STAGE_FRAGMENT_BIT, kPixelShader, sizeof kPixelShader)};
        VkPipelineVertexInputStateCreateInfo input = {VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
        VkPipelineInputAssemblyStateCreateInfo assembly = {VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO};
        assembly.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
        VkViewport viewport = {0, 0, kSide, kSide, 0, 1};
        VkPipelineViewportStateCreateInfo view = {VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO,
                                                  nullptr, 0, 1, &viewport, 1, &kArea};
        VkPipelineRasterizationStateCreateInfo raster = {VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO};
        raster.lineWidth = 1;
        VkPipelineMultisampleStateCreateInfo samples = {VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO};
        samples.rasterizationSamples = VK_SAMPLE_COUNT_1_BIT;
        VkPipelineColorBlendAttachmentState output = {};
        output.colorWriteMask = 0xf;
        VkPipelineColorBlendStateCreateInfo blend = {VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO};
        blend.attachmentCount = 1;
        blend.pAttachments = &output;
        VkGraphicsPipelineCreateInfo info = {VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO, nullptr, 0, 2, stages,
                                             &input, &assembly, nullptr, &view, &raster, &samples, nullptr, &blend,
                                             nullptr, layout_, pass_};
        CHECK(vkCreateGraphicsPipelines(device_, {}, 1, &info, nullptr, &pipeline_));
    }

    void create_frame(Frame &frame, const std::string &target_name) {
        VkImageCreateInfo image = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, nullptr, 0, VK_IMAGE_TYPE_2D, kFormat,
                                   {kSide, kSide, 1}, 1, 1, VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL,
                                   VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
        VkImageViewCreateInfo view = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, nullptr, 0, {}, VK_IMAGE_VIEW_TYPE_2D,
                                      kFormat, {}, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
        CHECK(vkCreateImage(device_, &image, nullptr, &view.image));
        name(VK_OBJECT_TYPE_IMAGE, view.image, target_name);
        VkMemoryRequirements needs;
        vkGetImageMemoryRequirements(device_, view.image, &needs);
        CHECK(vkBindImageMemory(device_, view.image, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
        VkImageView attachment;
        CHECK(vkCreateImageView(device_, &view, nullptr, &attachment));
        VkFramebufferCreateInfo target = {VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, nullptr, 0, pass_, 1,
                                          &attachment, kSide, kSide, 1};
        CHECK(vkCreateFramebuffer(device_, &target, nullptr, &frame.target));
        VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                                VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        CHECK(vkAllocateCommandBuffers(device_, &commands, &frame.commands));
        VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        CHECK(vkCreateFence(device_, &fence, nullptr, &frame.fence));
    }
};
