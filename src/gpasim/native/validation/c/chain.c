/* Puts the validation layer between two links of this layer's own.
 *
 * The loader is not asked for it, so the program sees the same layers and extensions with it and
 * without. If the loader has it in the chain anyway, it is moved here. */

#include <dlfcn.h>
#include <stdatomic.h>

#include "validation.h"

static struct owner *_Atomic owners;

struct owner *owner_of(const void *handle) {
    struct owner *at = owners;
    while (at && at->key != *(void *const *)handle) at = at->next;
    return at;
}

/* The loader makes one instance or device at a time. A key comes again once its owner is gone. */
static struct owner *remember(const struct owner *made, const void *handle) {
    struct owner *old = owner_of(handle), *kept = old ?: malloc(sizeof *kept);
    if (!kept) abort();
    struct owner *next = old ? old->next : owners;
    *kept = *made;
    kept->next = next;
    kept->key = *(void *const *)handle;
    kept->instance = made->instance ?: kept;
    if (!old) owners = kept;
    return kept;
}

/* What is being created, for the link below the validation layer. */
static __thread struct owner *making;
static __thread const VkInstanceCreateInfo *wanted;
static __thread const VkDeviceCreateInfo *wanted_device;

/* Both kinds of create info start alike. */
static void *link_info(const void *chain, VkStructureType type) {
    const VkLayerInstanceCreateInfo *info = chain;
    while (info->sType != type || info->function != VK_LAYER_LINK_INFO) info = info->pNext;
    return (void *)info;
}
#define LINKS(info, kind) link_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_##kind##_CREATE_INFO)

static bool is_validation(PFN_vkGetInstanceProcAddr function) {
    Dl_info found;
    return dladdr((void *)function, &found) && strstr(found.dli_fname, "_khronos_validation");
}

/* Take the validation layer out of the chain. `taken` is the link that led to it. */
#define UNLINK(first, taken) \
    for (__typeof__(first) link = first; link->pNext; link = link->pNext) \
        if (is_validation(link->pfnNextGetInstanceProcAddr)) { \
            taken = *link; \
            *link = *link->pNext; \
            break; \
        }

/* Below the validation layer */

static VkResult create_next_instance(const VkInstanceCreateInfo *info,
                                     const VkAllocationCallbacks *allocator, VkInstance *handle) {
    PFN_vkVoidFunction create = making->next_instance(NULL, "vkCreateInstance");
    VkResult result = ((PFN_vkCreateInstance)create)(info, allocator, handle);
    if (!result) remember(making, *handle)->handle = *handle;
    return result;
}

static VkResult create_next_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkDevice *handle) {
    PFN_vkVoidFunction create = making->next_instance(making->instance->handle, "vkCreateDevice");
    VkResult result = ((PFN_vkCreateDevice)create)(physical, info, allocator, handle);
    if (!result) remember(making, *handle);
    return result;
}

static VkResult create_checked_instance(const VkInstanceCreateInfo *info,
                                        const VkAllocationCallbacks *allocator,
                                        VkInstance *handle) {
    (void)info;
    struct visit *visit = leave_validation();
    VkResult result = create_next_instance(wanted, allocator, handle);
    enter_validation(visit);
    return result;
}

static VkResult create_checked_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                      const VkAllocationCallbacks *allocator, VkDevice *handle) {
    /* Its copy lacks the structures that it does not know. */
    if (!making->instance->is_asked_for) info = wanted_device;
    struct visit *visit = leave_validation();
    VkResult result = create_next_device(physical, info, allocator, handle);
    enter_validation(visit);
    return result;
}

static PFN_vkVoidFunction lower_device_function(VkDevice handle, const char *name) {
    ANSWER("vkGetDeviceProcAddr", lower_device_function);
    struct owner *device = owner_of(handle);
    return relay_out(device, name, device->next_device(handle, name));
}

static PFN_vkVoidFunction lower_instance_function(VkInstance handle, const char *name) {
    ANSWER("vkGetInstanceProcAddr", lower_instance_function);
    ANSWER("vkGetDeviceProcAddr", lower_device_function);
    ANSWER("vkCreateInstance", create_checked_instance);
    ANSWER("vkCreateDevice", create_checked_device);
    struct owner *instance = handle ? owner_of(handle) : NULL;
    return instance ? relay_out(instance, name, instance->next_instance(handle, name)) : NULL;
}

/* Above it */

static void load_validation(struct owner *made, const char *path) {
    gpasim_enter_driver();
    /* Handlers run last to first, so these two enclose the library's destructors. */
    atexit(gpasim_leave_driver);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    atexit(gpasim_enter_driver);
    gpasim_leave_driver();
    gpasim_catch_faults(escape_from_crash);
    if (library)
        made->checking_instance = dlsym(library, "vkGetInstanceProcAddr");
    else
        gpasim_validation_failed(dlerror());
}

static VkResult create_validated_instance(const VkInstanceCreateInfo *info,
                                          const VkAllocationCallbacks *allocator,
                                          VkInstance *handle) {
    static const VkValidationFeatureEnableEXT on[] = {
        VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT};
    static const VkValidationFeatureDisableEXT off[] = {
        VK_VALIDATION_FEATURE_DISABLE_UNIQUE_HANDLES_EXT,
        VK_VALIDATION_FEATURE_DISABLE_SHADERS_EXT,
        VK_VALIDATION_FEATURE_DISABLE_THREAD_SAFETY_EXT};
    VkValidationFeaturesEXT features = {
        VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, NULL, 1, on, sizeof off / sizeof *off, off};
    /* Only a program that has asked for the layer has a say in it, or hears from it. */
    VkDebugUtilsMessengerCreateInfoEXT messenger = messenger_for(NULL);
    messenger.pNext = making->is_asked_for ? info->pNext : &features;
    VkLayerInstanceLink link = {NULL, lower_instance_function, NULL};
    VkLayerInstanceCreateInfo links = {
        VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, &messenger, VK_LAYER_LINK_INFO, {&link}};

    VkInstanceCreateInfo shown = *info;
    const char *extensions[info->enabledExtensionCount + 2];
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        extensions[i] = info->ppEnabledExtensionNames[i];
    extensions[shown.enabledExtensionCount++] = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    extensions[shown.enabledExtensionCount++] = VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME;
    shown.ppEnabledExtensionNames = extensions;
    shown.pNext = &links;
    wanted = info;

    PFN_vkGetInstanceProcAddr find = making->checking_instance;
    enter_validation(&(struct visit){.name = "vkCreateInstance"});
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    VkResult result = create(&shown, allocator, handle);
    leave_validation();
    if (result) return result;

    struct owner *instance = owner_of(*handle);
    messenger = messenger_for(instance);
    instance->messenger = (VkDebugUtilsMessengerEXT)instance;
    enter_validation(&(struct visit){.name = "vkCreateDebugUtilsMessengerEXT"});
    PFN_vkVoidFunction listen = find(*handle, "vkCreateDebugUtilsMessengerEXT");
    ((PFN_vkCreateDebugUtilsMessengerEXT)listen)(*handle, &messenger, NULL, &instance->messenger);
    leave_validation();
    return result;
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *handle) {
    VkLayerInstanceCreateInfo *links = LINKS(info, INSTANCE);
    VkLayerInstanceLink *own = links->u.pLayerInfo, taken = {0};
    UNLINK(own, taken)
    links->u.pLayerInfo = own->pNext;
    if (!(making = calloc(1, sizeof *making))) return VK_ERROR_OUT_OF_HOST_MEMORY;
    making->next_instance = own->pfnNextGetInstanceProcAddr;
    making->checking_instance = taken.pfnNextGetInstanceProcAddr;
    making->is_asked_for = making->checking_instance;
    const char *library =
        gpasim_validation_library(getenv(LIBRARY), getenv(OLD_LAYER), making->is_asked_for);
    if (library) load_validation(making, library);
    VkResult result = making->checking_instance ? create_validated_instance(info, allocator, handle)
                                                : create_next_instance(info, allocator, handle);
    free(making);
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *handle) {
    VkLayerDeviceCreateInfo *links = LINKS(info, DEVICE);
    VkLayerDeviceLink *own = links->u.pLayerInfo, taken = {0};
    UNLINK(own, taken)
    (void)taken;
    if (!(making = calloc(1, sizeof *making))) return VK_ERROR_OUT_OF_HOST_MEMORY;
    struct owner *instance = making->instance = owner_of(physical);
    making->next_instance = own->pfnNextGetInstanceProcAddr;
    making->next_device = own->pfnNextGetDeviceProcAddr;
    VkResult result;
    if (instance->checking_instance) {
        VkLayerDeviceLink link = {own->pNext, lower_instance_function, lower_device_function};
        links->u.pLayerInfo = &link;
        wanted_device = info;
        enter_validation(&(struct visit){.name = "vkCreateDevice"});
        PFN_vkGetInstanceProcAddr find = instance->checking_instance;
        making->checking_device =
            (PFN_vkGetDeviceProcAddr)find(instance->handle, "vkGetDeviceProcAddr");
        PFN_vkCreateDevice create = (PFN_vkCreateDevice)find(instance->handle, "vkCreateDevice");
        result = create(physical, info, allocator, handle);
        leave_validation();
    } else {
        links->u.pLayerInfo = own->pNext;
        result = create_next_device(physical, info, allocator, handle);
    }
    free(making);
    return result;
}

#define QUIETLY(call) \
    ({ \
        gpasim_enter_driver(); \
        PFN_vkVoidFunction found_ = (call); \
        gpasim_leave_driver(); \
        found_; \
    })

static PFN_vkVoidFunction device_function(VkDevice handle, const char *name) {
    ANSWER("vkGetDeviceProcAddr", device_function);
    struct owner *device = owner_of(handle);
    PFN_vkVoidFunction below = device->next_device(handle, name);
    if (!device->checking_device) return below;
    return relay_in(device, name, QUIETLY(device->checking_device(handle, name)), below);
}

static PFN_vkVoidFunction instance_function(VkInstance handle, const char *name) {
    ANSWER("vkGetInstanceProcAddr", instance_function);
    ANSWER("vkGetDeviceProcAddr", device_function);
    ANSWER("vkCreateInstance", create_instance);
    ANSWER("vkCreateDevice", create_device);
    struct owner *instance = handle ? owner_of(handle) : NULL;
    if (!instance) return NULL;
    PFN_vkVoidFunction below = instance->next_instance(handle, name);
    if (!instance->checking_instance) return below;
    if (instance->is_asked_for && listener_function(name))
        return keep_below(instance, name, below) ? listener_function(name) : NULL;
    return relay_in(instance, name, QUIETLY(instance->checking_instance(handle, name)), below);
}

GPASIM_EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *layer) {
    layer->loaderLayerInterfaceVersion = 2;
    layer->pfnGetInstanceProcAddr = instance_function;
    layer->pfnGetDeviceProcAddr = device_function;
    layer->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
