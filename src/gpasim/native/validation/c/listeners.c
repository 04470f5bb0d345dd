/* The messengers and report callbacks of a program that has turned validation on itself.
 *
 * The validation layer is not told of them. They hear its messages from here. */

#include "validation.h"

struct listener {
    struct listener *next;
    uint64_t handle; /* 0 once it is destroyed. It stays, as a thread may be in its callback. */
    VkDebugUtilsMessengerCreateInfoEXT messenger;
    VkDebugReportCallbackCreateInfoEXT report;
};

static void add_listener(struct owner *instance, struct listener listener) {
    struct listener **link = &instance->listeners;
    while (*link && (*link)->handle) link = &(*link)->next;
    if (!*link && !(*link = calloc(1, sizeof listener))) abort();
    listener.next = (*link)->next;
    **link = listener;
}

#define NEXT(name) ((PFN_##name)keep_below(instance, #name, NULL))
#define LISTENER(Kind, member) \
    static VkResult create_##member(VkInstance handle, const Vk##Kind##CreateInfoEXT *info, \
                                    const VkAllocationCallbacks *allocator, Vk##Kind##EXT *made) { \
        struct owner *instance = owner_of(handle); \
        VkResult result = NEXT(vkCreate##Kind##EXT)(handle, info, allocator, made); \
        if (result) return result; \
        add_listener(instance, (struct listener){.handle = (uint64_t)*made, .member = *info}); \
        return result; \
    } \
    static void destroy_##member(VkInstance handle, Vk##Kind##EXT made, \
                                 const VkAllocationCallbacks *allocator) { \
        struct owner *instance = owner_of(handle); \
        for (struct listener *at = instance->listeners; at; at = at->next) \
            if (at->handle == (uint64_t)made) at->handle = 0; \
        NEXT(vkDestroy##Kind##EXT)(handle, made, allocator); \
    }

LISTENER(DebugUtilsMessenger, messenger)
LISTENER(DebugReportCallback, report)

PFN_vkVoidFunction listener_function(const char *name) {
    ANSWER("vkCreateDebugUtilsMessengerEXT", create_messenger);
    ANSWER("vkDestroyDebugUtilsMessengerEXT", destroy_messenger);
    ANSWER("vkCreateDebugReportCallbackEXT", create_report);
    ANSWER("vkDestroyDebugReportCallbackEXT", destroy_report);
    return NULL;
}

static VkDebugReportFlagsEXT report_flag(VkFlags severity, VkFlags types) {
    if (severity == VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT)
        return VK_DEBUG_REPORT_ERROR_BIT_EXT;
    if (severity != VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT)
        return VK_DEBUG_REPORT_INFORMATION_BIT_EXT;
    return types & VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT
               ? VK_DEBUG_REPORT_PERFORMANCE_WARNING_BIT_EXT
               : VK_DEBUG_REPORT_WARNING_BIT_EXT;
}

void tell_listeners(const struct owner *instance, VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                    VkFlags types, const VkDebugUtilsMessengerCallbackDataEXT *data) {
    VkDebugReportFlagsEXT flag = report_flag(severity, types);
    VkDebugUtilsObjectNameInfoEXT object = {0};
    if (data->objectCount) object = data->pObjects[0];
    /* The two enums agree on the types of Vulkan 1.0. */
    unsigned type = object.objectType <= VK_OBJECT_TYPE_COMMAND_POOL ? object.objectType : 0;
    for (const struct listener *at = instance->listeners; at; at = at->next) {
        if (!at->handle) continue;
        if (at->messenger.messageSeverity & severity && at->messenger.messageType & types)
            at->messenger.pfnUserCallback(severity, types, data, at->messenger.pUserData);
        else if (at->report.flags & flag)
            at->report.pfnCallback(flag, type, object.objectHandle, 0, data->messageIdNumber,
                                   "Validation", data->pMessage, at->report.pUserData);
    }
}
