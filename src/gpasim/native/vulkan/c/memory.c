/* Shows AMD's memory types over lavapipe's one, and forwards allocations, bindings and mappings. */

#include "blocks.h"

#define MEBIBYTE (UINT64_C(1) << 20)
#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define VISIBLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

static const VkPhysicalDeviceMemoryProperties card_memory = {
    .memoryTypeCount = 4,
    .memoryTypes = {{LOCAL, 0},
                    {VISIBLE, 1},
                    {LOCAL | VISIBLE, 2},
                    {VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}},
    .memoryHeapCount = 3,
    .memoryHeaps = {{(8192 - 256) * MEBIBYTE, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                    {8192 * MEBIBYTE, 0},
                    {256 * MEBIBYTE, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}},
};
enum { ALL_TYPES = 0xF, HOST_TYPES = 0xA };

void HOOK(vkGetPhysicalDeviceMemoryProperties)(VkPhysicalDevice physical,
                                               VkPhysicalDeviceMemoryProperties *properties) {
    (void)physical;
    *properties = card_memory;
}

void HOOK(vkGetPhysicalDeviceMemoryProperties2)(VkPhysicalDevice physical,
                                                VkPhysicalDeviceMemoryProperties2 *properties) {
    (void)physical;
    properties->memoryProperties = card_memory;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget =
        FIND(properties, PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
    EACH(i, budget ? VK_MAX_MEMORY_HEAPS : 0) {
        budget->heapBudget[i] = card_memory.memoryHeaps[i].size;
        budget->heapUsage[i] = 0;
    }
}

#define REQUIREMENTS(name, type) \
    void HOOK(name)(VkDevice device, type of, VkMemoryRequirements *needs) { \
        DEVICE(device)->name(device, of, needs); \
        needs->memoryTypeBits = ALL_TYPES; \
    }
#define REQUIREMENTS_2(name, type) \
    void HOOK(name)(VkDevice device, const type *of, VkMemoryRequirements2 *needs) { \
        DEVICE(device)->name(device, of, needs); \
        needs->memoryRequirements.memoryTypeBits = ALL_TYPES; \
    }

REQUIREMENTS(vkGetBufferMemoryRequirements, VkBuffer)
REQUIREMENTS(vkGetImageMemoryRequirements, VkImage)
REQUIREMENTS_2(vkGetBufferMemoryRequirements2, VkBufferMemoryRequirementsInfo2)
REQUIREMENTS_2(vkGetImageMemoryRequirements2, VkImageMemoryRequirementsInfo2)
REQUIREMENTS_2(vkGetDeviceBufferMemoryRequirements, VkDeviceBufferMemoryRequirements)
REQUIREMENTS_2(vkGetDeviceImageMemoryRequirements, VkDeviceImageMemoryRequirements)

#define IMPORTABLE(name, source, type, types) \
    VkResult HOOK(name)(VkDevice device, VkExternalMemoryHandleTypeFlagBits kind, source from, \
                        type *properties) { \
        VkResult result = DEVICE(device)->name(device, kind, from, properties); \
        if (!result) properties->memoryTypeBits = types; \
        return result; \
    }

IMPORTABLE(vkGetMemoryHostPointerPropertiesEXT, const void *, VkMemoryHostPointerPropertiesEXT,
           HOST_TYPES)
IMPORTABLE(vkGetMemoryFdPropertiesKHR, int, VkMemoryFdPropertiesKHR, ALL_TYPES)

/* The layer makes and frees a block in its own time, so no allocator of the program's has a part. */
VkResult HOOK(vkAllocateMemory)(VkDevice handle, const VkMemoryAllocateInfo *info,
                                const VkAllocationCallbacks *allocator, VkDeviceMemory *made) {
    (void)allocator;
    struct device *device = DEVICE(handle);
    if (info->memoryTypeIndex >= card_memory.memoryTypeCount) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    destroy_retired(device);
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = 0;
    bool is_visible = card_memory.memoryTypes[info->memoryTypeIndex].propertyFlags & VISIBLE;
    struct block *block;
    VkResult result = allocate_block(device, &real, is_visible, made, &block);
    if (result || !*made) return result;
    gpasim_vkAllocateMemory(handle, *made, block->plain, info->allocationSize, is_visible,
                            block->is_foreign);
    return result;
}

void HOOK(vkFreeMemory)(VkDevice device, VkDeviceMemory memory,
                        const VkAllocationCallbacks *allocator) {
    (void)allocator;
    gpasim_vkFreeMemory(memory);
    forget_foreign(memory);
    retire(DEVICE(device), free_block, memory, NULL);
}

VkResult HOOK(vkMapMemory)(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                           VkDeviceSize size, VkMemoryMapFlags flags, void **start) {
    if ((*start = mapping_of(memory, offset))) return VK_SUCCESS;
    return DEVICE(device)->vkMapMemory(device, memory, offset, size, flags, start);
}

VkResult HOOK(vkMapMemory2)(VkDevice device, const void *given, void **start) {
    const struct {
        VkBaseInStructure head;
        VkMemoryMapFlags flags;
        VkDeviceMemory memory;
        VkDeviceSize offset, size;
    } *info = given;
    return HOOK(vkMapMemory)(device, info->memory, info->offset, info->size, info->flags, start);
}

/* The layer keeps all memory mapped. */
void HOOK(vkUnmapMemory)(VkDevice device, VkDeviceMemory memory) { (void)device, (void)memory; }

VkResult HOOK(vkUnmapMemory2)(VkDevice device, const void *info) {
    (void)device, (void)info;
    return VK_SUCCESS;
}

VkDeviceAddress HOOK(vkGetBufferDeviceAddress)(VkDevice device,
                                               const VkBufferDeviceAddressInfo *info) {
    VkDeviceAddress address = DEVICE(device)->vkGetBufferDeviceAddress(device, info);
    gpasim__address_of(info->buffer, address);
    return address;
}

VkResult HOOK(vkBindBufferMemory)(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                                  VkDeviceSize offset) {
    gpasim_vkBindBufferMemory(buffer, memory, offset, 0);
    return DEVICE(device)->vkBindBufferMemory(device, buffer, memory, offset);
}

VkResult HOOK(vkBindBufferMemory2)(VkDevice device, uint32_t count,
                                   const VkBindBufferMemoryInfo *infos) {
    EACH(i, count)
        gpasim_vkBindBufferMemory(infos[i].buffer, infos[i].memory, infos[i].memoryOffset, 0);
    return DEVICE(device)->vkBindBufferMemory2(device, count, infos);
}

static uint64_t image_bytes(VkDevice device, VkImage image) {
    VkMemoryRequirements needs;
    DEVICE(device)->vkGetImageMemoryRequirements(device, image, &needs);
    return needs.size ?: 1;
}

VkResult HOOK(vkBindImageMemory)(VkDevice device, VkImage image, VkDeviceMemory memory,
                                 VkDeviceSize offset) {
    gpasim_vkBindImageMemory(image, memory, offset, image_bytes(device, image));
    return DEVICE(device)->vkBindImageMemory(device, image, memory, offset);
}

VkResult HOOK(vkBindImageMemory2)(VkDevice device, uint32_t count,
                                  const VkBindImageMemoryInfo *infos) {
    EACH(i, count)
        gpasim_vkBindImageMemory(infos[i].image, infos[i].memory, infos[i].memoryOffset,
                                 image_bytes(device, infos[i].image));
    return DEVICE(device)->vkBindImageMemory2(device, count, infos);
}
