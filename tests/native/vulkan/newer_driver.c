// A driver that is $LAVAPIPE, but lacks vkCmdDrawMultiEXT, and has vkCmdEndRendering2 as $OFFERED.

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_icd.h>

static PFN_vkGetDeviceProcAddr real_device_function;
static PFN_vkCmdEndRendering real_end;

static void *in_lavapipe(const char *name) {
    return dlsym(dlopen(getenv("LAVAPIPE"), RTLD_NOW), name);
}

static void end_rendering_2(VkCommandBuffer commands, const void *info) { real_end(commands); }

static PFN_vkVoidFunction device_function(VkDevice device, const char *name) {
    if (!strcmp(name, "vkCmdDrawMultiEXT")) return NULL;
    if (strncmp(name, "vkCmdEndRendering2", 18)) return real_device_function(device, name);
    real_end = (PFN_vkCmdEndRendering)real_device_function(device, "vkCmdEndRendering");
    return strcmp(name, getenv("OFFERED")) ? NULL : (PFN_vkVoidFunction)end_rendering_2;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vkVoidFunction real = ((PFN_vkGetInstanceProcAddr)in_lavapipe(__func__))(instance, name);
    if (!real || strcmp(name, "vkGetDeviceProcAddr")) return real;
    real_device_function = (PFN_vkGetDeviceProcAddr)real;
    return (PFN_vkVoidFunction)device_function;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    if (*version > 5) *version = 5;
    return ((PFN_vkNegotiateLoaderICDInterfaceVersion)in_lavapipe(__func__))(version);
}
