/* What the files of the layer share. Its hooks call lavapipe, and tell the simulator. */

#ifndef LAYER_H
#define LAYER_H

#define VK_NO_PROTOTYPES
#include <pthread.h>
#include <stdlib.h>
#include <vulkan/vk_layer.h>

#ifndef VK_VERSION_1_3
#error "gpasim's layer needs the headers of Vulkan 1.3 or later."
#endif

#include "commands.h"
#include "externsync.h"
#include "vulkan_calls.h"

/* An instance or a device, found by the loader's pointer with which all its handles start. */
struct owner {
    struct owner *next;
    void *key;
};

struct instance {
    struct owner owner;
    VkInstance handle, outer_handle; /* they differ if a layer in between wraps it */
    PFN_vkGetInstanceProcAddr other_layers, other_layers_physical, driver;
    PFN_vkVoidFunction next_synced[SYNCED_COUNT];
    INSTANCE_POINTERS
    bool has_properties2, must_be_cpu;
};

/* The card's queue families are for graphics, compute and transfer, in that order. */
enum { FAMILIES = 3, MOST_QUEUES = 4 };

/* What a VkQueue of the program points to. lavapipe never sees one. */
struct queue {
    void *key;
};

struct executor {
    pthread_t thread;
    int socket;
    VkQueue queue; /* lavapipe's only one */
    VkFence fence;
    VkEvent stopped, go, gone;
};

struct device {
    struct owner owner;
    VkDevice handle;
    PFN_vkGetDeviceProcAddr other_layers, driver;
    struct queue queues[FAMILIES][MOST_QUEUES];
    unsigned own_commands; /* a bit for each that is enabled */
    struct executor executor;
    _Atomic uint64_t submitted, retired; /* the last batch, and the last up to which all have run */
    struct retiree *first_retiree, *last_retiree, *lasting_retirees;
    VkBuffer scratch; /* for the arguments of indirect work, and for timestamps */
    VkDeviceMemory scratch_memory;
    struct externsync *externsync;
    bool tracks_all, watches_writes; /* while some batch is being checked */
    DEVICE_POINTERS
};

void *owner_of(const void *handle);
#define INSTANCE(handle) ((struct instance *)owner_of(handle))
#define DEVICE(handle) ((struct device *)owner_of(handle))

/* Make a call to lavapipe that gives a VkResult, and can take long or start threads. */
#define IN_DRIVER(call) \
    ({ \
        gpasim_enter_driver(); \
        VkResult result_ = (call); \
        gpasim_leave_driver(); \
        result_; \
    })

/* Hook a command: record it for lavapipe, and then do the rest. */
#define UNWRAPPED(...) __VA_ARGS__
#define COMMAND(name, parameters, arguments, ...) \
    void HOOK(name)(VkCommandBuffer commands, UNWRAPPED parameters) { \
        DEVICE(commands)->name(commands, UNWRAPPED arguments); \
        __VA_ARGS__; \
    }

#define CREATE(kind, ...) \
    VkResult HOOK(vkCreate##kind)(VkDevice device, const Vk##kind##CreateInfo *info, \
                                  const VkAllocationCallbacks *allocator, Vk##kind *made) { \
        VkResult result = DEVICE(device)->vkCreate##kind(device, info, allocator, made); \
        if (!result) { __VA_ARGS__; } \
        return result; \
    }

/* Hook a destruction: do the rest, and have lavapipe destroy it once no batch can need it. */
#define RETIRE(name, type, ...) \
    void HOOK(name)(VkDevice device, type handle, const VkAllocationCallbacks *allocator) { \
        __VA_ARGS__; \
        retire(DEVICE(device), (destructor)DEVICE(device)->name, handle, allocator); \
    }
#define DESTROY(name, type) RETIRE(name, type, gpasim_##name(handle))

/* Tell the simulator of a VkPipelineShaderStageCreateInfo. */
#define SEND_STAGE(call, pipeline, info) \
    do { \
        const VkShaderModuleCreateInfo *code = FIND(info, SHADER_MODULE_CREATE_INFO); \
        VkSpecializationInfo given = {0}; \
        if ((info)->pSpecializationInfo) given = *(info)->pSpecializationInfo; \
        gpasim_##call##_stage(pipeline, (info)->stage, (info)->module, code ? code->pCode : NULL, \
                              code ? code->codeSize : 0, (info)->pName, given.pMapEntries, \
                              given.mapEntryCount * sizeof *given.pMapEntries, given.pData, \
                              given.dataSize); \
    } while (0)

/* Declare `name` as an array of one member of each of `infos`. */
#define GATHER(name, infos, count, member) \
    uint64_t name[count + 1]; \
    EACH(i, count) name[i] = (uint64_t)infos[i].member

#define EACH(i, count) for (uint32_t i = 0; i < (count); i++)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The structure of a type in a pNext chain, or NULL. */
#define FIND(chain, type) find_structure(chain, VK_STRUCTURE_TYPE_##type)
static inline void *find_structure(const void *chain, VkStructureType type) {
    const VkBaseInStructure *at = chain;
    while (at && at->sType != type) at = at->pNext;
    return (void *)at;
}

/* The same for a type that is newer than some headers, by its number. */
#define FIND_NEW(chain, number) find_structure(chain, (VkStructureType)(number))

static inline bool has_name(const char *const *names, uint32_t count, const char *name) {
    while (count && strcmp(names[count - 1], name)) count--;
    return count;
}
#define ENABLES(info, name) \
    has_name(info->ppEnabledExtensionNames, info->enabledExtensionCount, name)

static inline uint64_t viewport_pixels(const VkViewport *viewport) {
    return (uint64_t)(viewport->width * __builtin_fabsf(viewport->height));
}
static inline uint64_t scissor_pixels(const VkRect2D *scissor) {
    return (uint64_t)scissor->extent.width * scissor->extent.height;
}

/* card.c */
extern const uint32_t queue_counts[FAMILIES];
bool takes_only_cpu(const VkApplicationInfo *application);

/* An executor's answer to an order. With a `tail`, `value` bytes from there follow it. */
struct answer {
    int64_t result;
    uint64_t value;
    void *tail;
};

/* blocks.c, dirty.c and guards.c. The rest is in blocks.h. */
void free_blocks(struct device *device);
void before_run(struct device *device);
bool after_run(bool has_ended); /* tells whether tracked memory is dirty */
struct answer serve_memory(struct device *device, uint64_t kind, const uint64_t *words);
void arm_pages(void);

/* executor.c */
VkResult start_executor(struct device *device);
void stop_executor(struct device *device);
void record_stop(VkCommandBuffer commands);

/* extensions.c */
void get_offered_limits(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *properties);
VkResult check_extensions(VkPhysicalDevice physical, const VkDeviceCreateInfo *info);
bool wants_hidden_feature(const VkDeviceCreateInfo *info);
VkDeviceCreateInfo *info_for_driver(const VkDeviceCreateInfo *info); /* to be freed */
unsigned own_commands_of(const VkDeviceCreateInfo *info);
PFN_vkVoidFunction own_command(const char *name, unsigned enabled);

/* indirect.c */
void need_scratch(VkCommandBuffer commands);
void record_argument_copies(VkCommandBuffer commands);

/* queue.c */
void announce_device(struct device *device, const VkDeviceCreateInfo *info);

/* retiring.c */
typedef void (*destructor)(VkDevice, void *, const VkAllocationCallbacks *);
void retire(struct device *device, destructor destroy, void *handle,
            const VkAllocationCallbacks *allocator);
void retire_set(struct device *device, VkDescriptorPool pool, VkDescriptorSet set);
void retire_with_device(struct device *device, destructor destroy, void *handle);
void destroy_retired(struct device *device);
void destroy_all_retirees(struct device *device);

/* shader_objects.c */
void mark_shader_binaries(VkPhysicalDeviceProperties2 *properties);

#endif
