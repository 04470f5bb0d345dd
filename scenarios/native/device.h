// A Vulkan device with one queue and one compute pipeline.

#pragma once

#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

// Both Vulkan and GPUPerfAPI give 0 for success.
#define CHECK(call)                                                  \
    do {                                                             \
        if (int status = (call)) {                                   \
            std::fprintf(stderr, "%s gave %d\n", #call, status);     \
            std::exit(1);                                            \
        }                                                            \
    } while (0)

class Device {
public:
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice handle;

    Device() {
        VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO};
        application.apiVersion = VK_API_VERSION_1_1;  // VK_AMD_shader_core_properties needs it
        VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
        instance_info.pApplicationInfo = &application;
        const char *properties2 = "VK_KHR_get_physical_device_properties2";  // for GPUPerfAPI
        instance_info.enabledExtensionCount = 1;
        instance_info.ppEnabledExtensionNames = &properties2;
        CHECK(vkCreateInstance(&instance_info, nullptr, &instance));
        uint32_t count = 1;
        vkEnumeratePhysicalDevices(instance, &count, &physical);
        const float priority = 1;
        VkDeviceQueueCreateInfo queue_info = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO};
        queue_info.queueCount = 1;
        queue_info.pQueuePriorities = &priority;
        const char *extensions[] = {"VK_AMD_gpa_interface", "VK_AMD_shader_core_properties"};
        VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
        info.queueCreateInfoCount = 1;
        info.pQueueCreateInfos = &queue_info;
        info.enabledExtensionCount = 2;
        info.ppEnabledExtensionNames = extensions;
        CHECK(vkCreateDevice(physical, &info, nullptr, &handle));
        vkGetDeviceQueue(handle, 0, 0, &queue_);
        create_pipeline();
    }

    VkCommandPool create_pool() {
        VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
        VkCommandPool pool;
        CHECK(vkCreateCommandPool(handle, &info, nullptr, &pool));
        return pool;
    }

    VkCommandBuffer begin(VkCommandPool pool) {
        VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO};
        info.commandPool = pool;
        info.commandBufferCount = 1;
        VkCommandBuffer commands;
        CHECK(vkAllocateCommandBuffers(handle, &info, &commands));
        VkCommandBufferBeginInfo begin_info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        CHECK(vkBeginCommandBuffer(commands, &begin_info));
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
        return commands;
    }

    void submit(VkCommandBuffer commands) {
        CHECK(vkEndCommandBuffer(commands));
        VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
        info.commandBufferCount = 1;
        info.pCommandBuffers = &commands;
        std::lock_guard<std::mutex> lock(queue_mutex_);
        CHECK(vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE));
    }

private:
    void create_pipeline() {
        // layout(local_size_x = 64) in; void main() {}
        static const uint32_t spirv[] = {
            0x07230203, 0x00010000, 0, 5, 0,          // the header
            0x00020011, 1,                            // OpCapability Shader
            0x0003000e, 0, 1,                         // OpMemoryModel Logical GLSL450
            0x0005000f, 5, 1, 0x6e69616d, 0,          // OpEntryPoint GLCompute %1 "main"
            0x00060010, 1, 17, 64, 1, 1,              // OpExecutionMode %1 LocalSize 64 1 1
            0x00020013, 2,                            // %2 = OpTypeVoid
            0x00030021, 3, 2,                         // %3 = OpTypeFunction %2
            0x00050036, 2, 1, 0, 3,                   // %1 = OpFunction %2 None %3
            0x000200f8, 4, 0x000100fd, 0x00010038,    // OpLabel, OpReturn, OpFunctionEnd
        };
        VkShaderModuleCreateInfo module_info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
        module_info.codeSize = sizeof spirv;
        module_info.pCode = spirv;
        VkPipelineLayoutCreateInfo layout_info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO};
        VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
        info.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
        info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
        info.stage.pName = "main";
        CHECK(vkCreateShaderModule(handle, &module_info, nullptr, &info.stage.module));
        CHECK(vkCreatePipelineLayout(handle, &layout_info, nullptr, &info.layout));
        CHECK(vkCreateComputePipelines(handle, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline_));
    }

    VkQueue queue_;
    std::mutex queue_mutex_;
    VkPipeline pipeline_;
};
