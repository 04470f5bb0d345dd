// Stands for a validation layer that has a bug of its own. It crashes in vkCreateImage.

#include <string.h>
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr next_instance;
static PFN_vkGetDeviceProcAddr next_device;

static void *links_in(const void *chain, VkStructureType type) {
    const VkLayerInstanceCreateInfo *info = chain;
    while (info->sType != type || info->function != VK_LAYER_LINK_INFO) info = info->pNext;
    return (void *)info;
}

static VkResult create_instance(const VkInstanceCreateInfo *info, void *allocator, VkInstance *made) {
    VkLayerInstanceCreateInfo *links = links_in(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_instance = links->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    return ((PFN_vkCreateInstance)next_instance(NULL, "vkCreateInstance"))(info, allocator, made);
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              void *allocator, VkDevice *made) {
    VkLayerDeviceCreateInfo *links = links_in(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_device = links->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    links->u.pLayerInfo = links->u.pLayerInfo->pNext;
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)next_instance(NULL, "vkCreateDevice");
    return create(physical, info, allocator, made);
}

static VkResult do_nothing(void) { return VK_SUCCESS; }
static void crash(void) { *(volatile char *)8 = 0; }

static PFN_vkVoidFunction device_function(VkDevice device, const char *name) {
    return strcmp(name, "vkCreateImage") ? next_device(device, name) : crash;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    if (!strcmp(name, "vkCreateInstance")) return (PFN_vkVoidFunction)create_instance;
    if (!strcmp(name, "vkCreateDevice")) return (PFN_vkVoidFunction)create_device;
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (PFN_vkVoidFunction)device_function;
    if (strstr(name, "DebugUtilsMessenger")) return (PFN_vkVoidFunction)do_nothing;
    return next_instance(instance, name);
}
