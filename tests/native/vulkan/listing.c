// Asks the card what it offers, and makes devices with and without that.

#include <unistd.h>

#include "kit.h"

struct any_structure {
    VkStructureType type;
    void *next;
    uint32_t words[64];
};

static void open_instance(void) {
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .pEngineName = getenv("ENGINE"),
                                     .apiVersion = VK_MAKE_API_VERSION(0, 1, 4, 0)};
    CHECK(vkCreateInstance(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), NULL, 0, &application},
                           NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
}

static VkResult try_device(const char *extension, const void *features) {
    VkDeviceQueueCreateInfo one = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), features, 0, 1, &one,
                               .enabledExtensionCount = !!extension, &extension};
    return vkCreateDevice(physical, &info, NULL, &device);
}

static void list(char **unused) {
    static VkExtensionProperties found[1024];
    uint32_t count, room = 1024;
    CHECK(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, NULL));
    CHECK(vkEnumerateDeviceExtensionProperties(physical, NULL, &room, found));
    if (room > count) exit(1);
    for (uint32_t i = 0; i < room; i++) puts(found[i].extensionName);
}

static void enable(char **names) {
    for (; *names; names++) printf("%d\n", try_device(*names, NULL));
}

// Takes pairs of a structure's type and a feature's offset. Says if it is there, and can be had.
static void features(char **numbers) {
    for (; *numbers; numbers += 2) {
        struct any_structure asked = {atoi(numbers[0])}, wanted = asked;
        int at = (atoi(numbers[1]) - 16) / 4;
        asked.words[at] = wanted.words[at] = VK_TRUE;
        vkGetPhysicalDeviceFeatures2(
            physical, &(VkPhysicalDeviceFeatures2){TYPE(PHYSICAL_DEVICE_FEATURES_2), &asked});
        printf("%u %d\n", asked.words[at], try_device(NULL, &wanted));
    }
}

static void limits(char **types) {
    for (; *types; types++) {
        struct any_structure asked = {atoi(*types), NULL, {7}};
        vkGetPhysicalDeviceProperties2(
            physical, &(VkPhysicalDeviceProperties2){TYPE(PHYSICAL_DEVICE_PROPERTIES_2), &asked});
        printf("%u\n", asked.words[0]);
    }
}

static void sharing(char **unused) {
    VkExternalFenceProperties fence = {TYPE(EXTERNAL_FENCE_PROPERTIES), NULL, 9, 9, 9};
    VkExternalSemaphoreProperties semaphore = {TYPE(EXTERNAL_SEMAPHORE_PROPERTIES), NULL, 9, 9, 9};
    VkPhysicalDeviceExternalFenceInfo of_fence = {TYPE(PHYSICAL_DEVICE_EXTERNAL_FENCE_INFO), NULL,
                                                  VK_EXTERNAL_FENCE_HANDLE_TYPE_SYNC_FD_BIT};
    VkPhysicalDeviceExternalSemaphoreInfo of_semaphore = {
        TYPE(PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO), NULL,
        VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT};
    vkGetPhysicalDeviceExternalFenceProperties(physical, &of_fence, &fence);
    vkGetPhysicalDeviceExternalSemaphoreProperties(physical, &of_semaphore, &semaphore);
    printf("%u %u\n", fence.externalFenceFeatures, semaphore.externalSemaphoreFeatures);
}

static void commands(char **names) {
    CHECK(try_device(NULL, NULL));
    for (; *names; names++)
        if (vkGetDeviceProcAddr(device, *names)) puts(*names);
}

// As mpv does, it calls what it is given, though VK_EXT_debug_utils is off.
static void names(char **unused) {
    CHECK(try_device(NULL, NULL));
    VkFence fence;
    CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence));
    VkDebugUtilsObjectNameInfoEXT name = {TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL,
                                          VK_OBJECT_TYPE_FENCE, (uintptr_t)fence, "frame"};
    VkDebugUtilsObjectTagInfoEXT tag = {TYPE(DEBUG_UTILS_OBJECT_TAG_INFO_EXT), NULL,
                                        VK_OBJECT_TYPE_FENCE, (uintptr_t)fence, 1, 1, ""};
#define CALL_IF_GIVEN(command, info) \
    if (FUNCTION(command)) CHECK(FUNCTION(command)(device, info)); \
    if (vkGetInstanceProcAddr(instance, #command)) \
        CHECK(((PFN_##command)vkGetInstanceProcAddr(instance, #command))(device, info))
    CALL_IF_GIVEN(vkSetDebugUtilsObjectNameEXT, &name);
    CALL_IF_GIVEN(vkSetDebugUtilsObjectTagEXT, &tag);
    puts("named");
}

static void device_type(char **unused) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(physical, &properties);
    printf("%d\n", properties.deviceType);
}

static void leave(char **unused) { _exit(0); }

#define CASE(name) if (!strcmp(argv[1], #name)) name(argv + 2); else

int main(int argc, char **argv) {
    open_instance();
    CASE(list) CASE(enable) CASE(features) CASE(limits) CASE(sharing) CASE(commands) CASE(names)
    CASE(device_type) CASE(leave) return 2;
}
