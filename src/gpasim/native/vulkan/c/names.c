/* Takes the names, tags and labels that are for debuggers. lavapipe has no use for them, must not
 * be shown a queue that is not its own, and may lack these where the loader offers them. */

#include "layer.h"

VkResult HOOK(vkSetDebugUtilsObjectNameEXT)(VkDevice device,
                                            const VkDebugUtilsObjectNameInfoEXT *info) {
    (void)device;
    gpasim_vkSetDebugUtilsObjectNameEXT(info->objectHandle, info->pObjectName);
    return VK_SUCCESS;
}

VkResult HOOK(vkDebugMarkerSetObjectNameEXT)(VkDevice device,
                                             const VkDebugMarkerObjectNameInfoEXT *info) {
    (void)device;
    gpasim_vkSetDebugUtilsObjectNameEXT(info->object, info->pObjectName);
    return VK_SUCCESS;
}

#define TAG(name, type) \
    VkResult HOOK(name)(VkDevice device, const type *info) { \
        (void)device, (void)info; \
        return VK_SUCCESS; \
    }

TAG(vkSetDebugUtilsObjectTagEXT, VkDebugUtilsObjectTagInfoEXT)
TAG(vkDebugMarkerSetObjectTagEXT, VkDebugMarkerObjectTagInfoEXT)

#define LABEL(name) \
    void HOOK(name)(VkQueue queue, const VkDebugUtilsLabelEXT *label) { (void)queue, (void)label; }

LABEL(vkQueueBeginDebugUtilsLabelEXT)
LABEL(vkQueueInsertDebugUtilsLabelEXT)
void HOOK(vkQueueEndDebugUtilsLabelEXT)(VkQueue queue) { (void)queue; }
