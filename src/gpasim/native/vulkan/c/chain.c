/* The layer's place between the loader and lavapipe.
 *
 * The loader puts the layers that a program asks for below this one. Khronos's validation layer
 * would then take this layer's own waits for the program's, and miss its mistakes. So where the
 * loader has put it, the layer only adds one more link to the end of the chain, and works from
 * there. */

#include <pthread.h>

#include "layer.h"

static struct owner *owners;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *owner_of(const void *handle) {
    pthread_mutex_lock(&lock);
    struct owner *at = owners;
    while (at && at->key != *(void *const *)handle) at = at->next;
    pthread_mutex_unlock(&lock);
    return at;
}

static void remember(struct owner *owner, const void *handle) {
    pthread_mutex_lock(&lock);
    *owner = (struct owner){owners, *(void *const *)handle};
    owners = owner;
    pthread_mutex_unlock(&lock);
}

static void forget(struct owner *owner) {
    pthread_mutex_lock(&lock);
    struct owner **link = &owners;
    while (*link != owner) link = &(*link)->next;
    *link = owner->next;
    pthread_mutex_unlock(&lock);
    free(owner);
}

#define ANSWER(wanted, function) \
    if (!strcmp(name, wanted)) return (PFN_vkVoidFunction)function

/* Both kinds of create info start alike. */
static void *link_info(const void *chain, VkStructureType type) {
    VkLayerInstanceCreateInfo *info = find_structure(chain, type);
    while (info->function != VK_LAYER_LINK_INFO) info = find_structure(info->pNext, type);
    return info;
}
#define LINKS(info, kind) link_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_##kind##_CREATE_INFO)

/* At the end of the chain */

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *handle) {
    VkLayerInstanceCreateInfo *links = LINKS(info, INSTANCE);
    struct instance *made = calloc(1, sizeof *made);
    if (!made) return VK_ERROR_OUT_OF_HOST_MEMORY;
    made->driver = links->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    links->u.pLayerInfo = NULL;
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)made->driver(NULL, "vkCreateInstance");
    VkResult result = IN_DRIVER(create(info, allocator, handle));
    if (result) return free(made), result;
    made->handle = *handle;
    load_instance_commands(made);
    made->has_properties2 = ENABLES(info, "VK_KHR_get_physical_device_properties2");
    made->must_be_cpu = takes_only_cpu(info->pApplicationInfo);
    remember(&made->owner, *handle);
    return result;
}

void HOOK(vkDestroyInstance)(VkInstance handle, const VkAllocationCallbacks *allocator) {
    if (!handle) return;
    struct instance *instance = INSTANCE(handle);
    gpasim_enter_driver();
    instance->vkDestroyInstance(handle, allocator);
    gpasim_leave_driver();
    forget(&instance->owner);
}

/* gpa/c/audit.c takes a device that is asked for without this for one that the layer has missed. */
#define FROM_LAYER ((VkStructureType)0x67706173)

GPASIM_EXPORT void gpasim_report_unseen_device(const char *driver) {
    gpasim_vkCreateDevice_unseen(driver);
}

static VkResult create_in_driver(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDevice *handle) {
    VkDeviceCreateInfo *real = info_for_driver(info);
    if (!real) return VK_ERROR_OUT_OF_HOST_MEMORY;
    const VkBaseInStructure mark = {FROM_LAYER, real->pNext};
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    real->pNext = &mark;
    real->queueCreateInfoCount = 1;
    real->pQueueCreateInfos = &queue;
    struct instance *instance = INSTANCE(physical);
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)instance->driver(instance->handle, "vkCreateDevice");
    VkResult result = IN_DRIVER(create(physical, real, allocator, handle));
    free(real);
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *handle) {
    EACH(i, info->queueCreateInfoCount) {
        const VkDeviceQueueCreateInfo *queues = &info->pQueueCreateInfos[i];
        if (queues->queueFamilyIndex >= FAMILIES ||
            queues->queueCount > queue_counts[queues->queueFamilyIndex])
            return VK_ERROR_INITIALIZATION_FAILED;
    }
    VkResult result = IN_DRIVER(check_extensions(physical, info));
    if (result) return result;
    VkLayerDeviceCreateInfo *links = LINKS(info, DEVICE);
    struct device *made = calloc(1, sizeof *made);
    if (!made) return VK_ERROR_OUT_OF_HOST_MEMORY;
    made->driver = links->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    links->u.pLayerInfo = NULL;
    if ((result = create_in_driver(physical, info, allocator, handle))) return free(made), result;
    made->handle = *handle;
    made->own_commands = own_commands_of(info);
    load_device_commands(made);
    if ((result = IN_DRIVER(start_executor(made)))) {
        made->vkDestroyDevice(*handle, allocator);
        return free(made), result;
    }
    gpasim_vkCreateDevice_extensions(*handle, ENABLES(info, "VK_AMD_gpa_interface"),
                                     INSTANCE(physical)->has_properties2);
    remember(&made->owner, *handle);
    announce_device(made, info);
    return result;
}

void HOOK(vkDestroyDevice)(VkDevice handle, const VkAllocationCallbacks *allocator) {
    if (!handle) return;
    struct device *device = DEVICE(handle);
    gpasim_vkDestroyDevice_wait(handle);
    gpasim_vkDestroyDevice(handle);
    gpasim_enter_driver();
    stop_executor(device);
    destroy_all_retirees(device);
    free_blocks(device);
    device->vkDestroyBuffer(handle, device->scratch, NULL);
    device->vkFreeMemory(handle, device->scratch_memory, NULL);
    device->vkDestroyDevice(handle, allocator);
    gpasim_leave_driver();
    forget(&device->owner);
}

static PFN_vkVoidFunction last_device_function(VkDevice handle, const char *name) {
    ANSWER("vkGetDeviceProcAddr", last_device_function);
    struct device *device = DEVICE(handle);
    return own_command(name, device->own_commands) ?: hooked(name, device->driver(handle, name));
}

static PFN_vkVoidFunction last_instance_function(VkInstance handle, const char *name) {
    ANSWER("vkGetInstanceProcAddr", last_instance_function);
    ANSWER("vkGetDeviceProcAddr", last_device_function);
    ANSWER("vkCreateInstance", create_instance);
    ANSWER("vkCreateDevice", create_device);
    if (!handle) return NULL;
    return own_command(name, ~0u) ?: hooked(name, INSTANCE(handle)->driver(handle, name));
}

/* Where the loader has put it */

static VkResult link_instance(const VkInstanceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkInstance *handle) {
    gpasim_vkCreateInstance();
    gpasim__send_batched();
    VkLayerInstanceCreateInfo *links = LINKS(info, INSTANCE);
    VkLayerInstanceLink *own = links->u.pLayerInfo, *last = own;
    while (last->pNext) last = last->pNext;
    VkLayerInstanceLink added = *last;
    last->pNext = &added;
    last->pfnNextGetInstanceProcAddr = last_instance_function;
    links->u.pLayerInfo = own->pNext;
    PFN_vkGetInstanceProcAddr next = own->pfnNextGetInstanceProcAddr;
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)next(NULL, "vkCreateInstance");
    VkResult result = create(info, allocator, handle);
    if (!result) {
        struct instance *made = INSTANCE(*handle);
        made->outer_handle = *handle;
        made->other_layers = next;
        made->other_layers_physical = own->pfnNextGetPhysicalDeviceProcAddr;
    }
    *last = added;
    return result;
}

static VkResult link_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkDevice *handle) {
    /* Here, since a layer below may drop the structures that it does not know. */
    if (wants_hidden_feature(info)) return VK_ERROR_FEATURE_NOT_PRESENT;
    VkLayerDeviceCreateInfo *links = LINKS(info, DEVICE);
    VkLayerDeviceLink *own = links->u.pLayerInfo, *last = own;
    while (last->pNext) last = last->pNext;
    VkLayerDeviceLink added = *last;
    *last = (VkLayerDeviceLink){&added, last_instance_function, last_device_function};
    links->u.pLayerInfo = own->pNext;
    PFN_vkVoidFunction create =
        own->pfnNextGetInstanceProcAddr(INSTANCE(physical)->outer_handle, "vkCreateDevice");
    VkResult result = ((PFN_vkCreateDevice)create)(physical, info, allocator, handle);
    if (!result) {
        DEVICE(*handle)->other_layers = own->pfnNextGetDeviceProcAddr;
        DEVICE(*handle)->externsync = new_externsync(INSTANCE(physical)->next_synced);
    }
    *last = added;
    return result;
}

static PFN_vkVoidFunction device_function(VkDevice handle, const char *name) {
    ANSWER("vkGetDeviceProcAddr", device_function);
    struct device *device = DEVICE(handle);
    return checked_for_overlap(name, device->other_layers(handle, name), device->externsync->next);
}

static PFN_vkVoidFunction instance_function(VkInstance handle, const char *name) {
    ANSWER("vkGetInstanceProcAddr", instance_function);
    ANSWER("vkGetDeviceProcAddr", device_function);
    ANSWER("vkCreateInstance", link_instance);
    ANSWER("vkCreateDevice", link_device);
    if (!handle) return NULL;
    struct instance *instance = INSTANCE(handle);
    return checked_for_overlap(name, instance->other_layers(handle, name), instance->next_synced);
}

/* The loader asks here for the commands of a physical device that are newer than itself. */
static PFN_vkVoidFunction physical_function(VkInstance handle, const char *name) {
    if (strstr(name, "vkGetPhysicalDevice") && own_command(name, ~0u)) return named_hook(name);
    struct instance *instance = handle ? INSTANCE(handle) : NULL;
    PFN_vkGetInstanceProcAddr next = instance ? instance->other_layers_physical : NULL;
    return next ? next(handle, name) : NULL;
}

GPASIM_EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *layer) {
    layer->loaderLayerInterfaceVersion = 2;
    layer->pfnGetInstanceProcAddr = instance_function;
    layer->pfnGetDeviceProcAddr = device_function;
    layer->pfnGetPhysicalDeviceProcAddr = physical_function;
    return VK_SUCCESS;
}
