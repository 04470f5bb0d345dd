/* What the card lists, works. It has those of lavapipe's extensions that are simulated, and a few
 * of its own, which the manifest has the loader add. */

#include "layer.h"
#include "vk_extensions.h"

static const char *const driver_extensions[] = {DRIVER_EXTENSIONS};
static const char *const own_extensions[] = {OWN_EXTENSIONS};
#define IS_AMONG(names, name) has_name(names, COUNT(names), name)

/* Return all that lavapipe has, to be freed, or NULL. */
static VkExtensionProperties *extensions_of(VkPhysicalDevice physical, uint32_t *count) {
    PFN_vkEnumerateDeviceExtensionProperties list =
        INSTANCE(physical)->vkEnumerateDeviceExtensionProperties;
    VkExtensionProperties *all =
        list(physical, NULL, count, NULL) ? NULL : calloc(*count + 1, sizeof *all);
    if (all && list(physical, NULL, count, all)) return free(all), NULL;
    return all;
}

static bool is_listed(const char *name) {
    return IS_AMONG(driver_extensions, name) || IS_AMONG(own_extensions, name);
}

VkResult HOOK(vkEnumerateDeviceExtensionProperties)(VkPhysicalDevice physical, const char *layer,
                                                    uint32_t *count, VkExtensionProperties *out) {
    struct instance *instance = INSTANCE(physical);
    if (layer && *layer)
        return instance->vkEnumerateDeviceExtensionProperties(physical, layer, count, out);
    uint32_t total, listed = 0;
    VkExtensionProperties *all = extensions_of(physical, &total);
    if (!all) return VK_ERROR_OUT_OF_HOST_MEMORY;
    EACH(i, total) if (is_listed(all[i].extensionName)) all[listed++] = all[i];
    if (!out || *count > listed) *count = listed;
    if (out) memcpy(out, all, *count * sizeof *out);
    free(all);
    return *count < listed ? VK_INCOMPLETE : VK_SUCCESS;
}

/* Features and limits */

static const struct hidden_bytes {
    uint32_t type, start, end;
} hidden_features[] = {HIDDEN_FEATURES};

static bool is_hidden_limit(const VkBaseOutStructure *structure) {
    static const uint32_t types[] = {HIDDEN_LIMITS};
    EACH(i, COUNT(types)) if (types[i] == structure->sType) return true;
    return false;
}

/* Hidden limits stay as the program has set them, as with any driver that lacks their extension.
 * libplacebo puts its defaults there. */
void get_offered_limits(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *properties) {
    VkBaseOutStructure *before = (void *)properties;
    while (before->pNext && !is_hidden_limit(before->pNext)) before = before->pNext;
    VkBaseOutStructure *hidden = before->pNext;
    if (!hidden) {
        INSTANCE(physical)->vkGetPhysicalDeviceProperties2(physical, properties);
        return;
    }
    before->pNext = hidden->pNext;
    get_offered_limits(physical, properties);
    before->pNext = hidden;
}

void HOOK(vkGetPhysicalDeviceFeatures2)(VkPhysicalDevice physical,
                                        VkPhysicalDeviceFeatures2 *features) {
    INSTANCE(physical)->vkGetPhysicalDeviceFeatures2(physical, features);
    EACH(i, COUNT(hidden_features)) {
        const struct hidden_bytes *row = &hidden_features[i];
        char *found = find_structure(features, row->type);
        if (found) memset(found + row->start, 0, row->end - row->start);
    }
    VkPhysicalDevicePresentIdFeaturesKHR *id =
        FIND(features, PHYSICAL_DEVICE_PRESENT_ID_FEATURES_KHR);
    VkPhysicalDevicePresentWaitFeaturesKHR *wait =
        FIND(features, PHYSICAL_DEVICE_PRESENT_WAIT_FEATURES_KHR);
    if (id) id->presentId = VK_TRUE;
    if (wait) wait->presentWait = VK_TRUE;
}

void HOOK(vkGetPhysicalDeviceFormatProperties2)(VkPhysicalDevice physical, VkFormat format,
                                                VkFormatProperties2 *properties) {
    const VkFormatFeatureFlags2 host_image_transfer = UINT64_C(1) << 46;
    INSTANCE(physical)->vkGetPhysicalDeviceFormatProperties2(physical, format, properties);
    VkFormatProperties3 *wide = FIND(properties, FORMAT_PROPERTIES_3);
    if (!wide) return;
    wide->linearTilingFeatures &= ~host_image_transfer;
    wide->optimalTilingFeatures &= ~host_image_transfer;
}

/* Fences and semaphores exist only in the simulator, so no handle can stand for one. */
#define NOT_EXTERNAL(kind) \
    void HOOK(vkGetPhysicalDeviceExternal##kind##Properties)( \
        VkPhysicalDevice physical, const VkPhysicalDeviceExternal##kind##Info *info, \
        VkExternal##kind##Properties *properties) { \
        (void)physical, (void)info; \
        *properties = (VkExternal##kind##Properties){.sType = properties->sType, \
                                                     .pNext = properties->pNext}; \
    }

NOT_EXTERNAL(Fence)
NOT_EXTERNAL(Semaphore)

/* Devices */

/* One that lavapipe lacks is another layer's, or the loader would have refused it. */
VkResult check_extensions(VkPhysicalDevice physical, const VkDeviceCreateInfo *info) {
    uint32_t total;
    VkExtensionProperties *all = extensions_of(physical, &total);
    if (!all) return VK_ERROR_OUT_OF_HOST_MEMORY;
    bool wants_hidden = false;
    EACH(i, total)
        wants_hidden |= ENABLES(info, all[i].extensionName) && !is_listed(all[i].extensionName);
    free(all);
    return wants_hidden ? VK_ERROR_EXTENSION_NOT_PRESENT : VK_SUCCESS;
}

bool wants_hidden_feature(const VkDeviceCreateInfo *info) {
    EACH(i, COUNT(hidden_features)) {
        const struct hidden_bytes *row = &hidden_features[i];
        const char *found = find_structure(info->pNext, row->type);
        for (uint32_t at = row->start; found && at < row->end; at++)
            if (found[at]) return true;
    }
    return false;
}

static size_t size_for_driver(VkStructureType type) {
    static const struct {
        uint32_t type, size;
    } rows[] = {DRIVER_STRUCTURES};
    EACH(i, COUNT(rows)) if (rows[i].type == type) return rows[i].size;
    return 0;
}

/* The program's structures may be read-only, so those that stay are copied. */
VkDeviceCreateInfo *info_for_driver(const VkDeviceCreateInfo *info) {
    size_t size = sizeof *info + info->enabledExtensionCount * sizeof(char *);
    for (const VkBaseInStructure *at = info->pNext; at; at = at->pNext)
        size += size_for_driver(at->sType);
    VkDeviceCreateInfo *copy = malloc(size);
    if (!copy) return NULL;
    *copy = *info;
    VkBaseInStructure *last = (void *)copy;
    void *end = copy + 1;
    for (const VkBaseInStructure *at = info->pNext; at; at = at->pNext) {
        if (!(size = size_for_driver(at->sType))) continue;
        last->pNext = end;
        last = end;
        end = mempcpy(end, at, size);
    }
    last->pNext = NULL;
    const char **names = end;
    copy->ppEnabledExtensionNames = names;
    copy->enabledExtensionCount = 0;
    EACH(i, info->enabledExtensionCount) {
        const char *name = info->ppEnabledExtensionNames[i];
        if (!IS_AMONG(own_extensions, name)) names[copy->enabledExtensionCount++] = name;
    }
    return copy;
}

/* The commands of the card's own extensions, which lavapipe may lack */

static const struct {
    const char *name, *extension;
} own_commands[] = {
    {"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR", NULL}, /* which no device has */
    {"vkGetCalibratedTimestampsKHR", "VK_KHR_calibrated_timestamps"},
    {"vkWaitForPresentKHR", "VK_KHR_present_wait"},
};

unsigned own_commands_of(const VkDeviceCreateInfo *info) {
    unsigned enabled = 0;
    EACH(i, COUNT(own_commands))
        if (own_commands[i].extension && ENABLES(info, own_commands[i].extension))
            enabled |= 1 << i;
    return enabled;
}

PFN_vkVoidFunction own_command(const char *name, unsigned enabled) {
    EACH(i, COUNT(own_commands))
        if (enabled >> i & 1 && !strcmp(name, own_commands[i].name)) return named_hook(name);
    return NULL;
}
