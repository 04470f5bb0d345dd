// Makes a device as ncnn does: in the library that its argument names, or else in the driver whose
// manifest is $VK_DRIVER_FILES, or else through the loader. Prints the device's name.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define FIND(name) ((PFN_##name)find(instance, #name))

int main(int argc, char **argv) {
    char line[4096], path[4096] = "libvulkan.so.1";
    FILE *manifest = fopen(getenv("VK_DRIVER_FILES"), "r");
    while (manifest && fgets(line, sizeof line, manifest))
        sscanf(line, " \"library_path\": \"%4095[^\"]", path);
    void *library = dlopen(argc > 1 ? argv[1] : path, RTLD_NOW);
    PFN_vkGetInstanceProcAddr find =
        dlsym(library, "vk_icdGetInstanceProcAddr") ?: dlsym(library, "vkGetInstanceProcAddr");

    VkInstance instance = NULL;
    VkPhysicalDevice physical;
    VkPhysicalDeviceProperties properties;
    VkDevice device;
    VkInstanceCreateInfo about = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, NULL, 0, 1, &queue};
    if (FIND(vkCreateInstance)(&about, NULL, &instance)) return 1;
    FIND(vkEnumeratePhysicalDevices)(instance, &(uint32_t){1}, &physical);
    FIND(vkGetPhysicalDeviceProperties)(physical, &properties);
    puts(properties.deviceName);
    return FIND(vkCreateDevice)(physical, &info, NULL, &device);
}
