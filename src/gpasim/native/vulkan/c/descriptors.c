/* Forwards descriptor sets, and what else is bound, so that the simulator knows what work uses. */

#include <search.h>

#include "layer.h"

/* What the layer keeps for a descriptor pool or an update template. */
struct extra {
    const void *handle;
    /* A pool's sets come from this one. A reset replaces it, as its old sets may yet be needed. */
    VkDescriptorPool source;
    uint32_t count;
    VkDescriptorUpdateTemplateEntry entries[];
};

static void *extras;
static pthread_mutex_t extras_lock = PTHREAD_MUTEX_INITIALIZER;

static int compare_extras(const void *one, const void *other) {
    return memcmp(one, other, sizeof(void *));
}

static struct extra *extra_of(const void *handle) {
    pthread_mutex_lock(&extras_lock);
    struct extra **found = tfind(&handle, &extras, compare_extras);
    struct extra *extra = found ? *found : NULL;
    pthread_mutex_unlock(&extras_lock);
    return extra;
}

static void drop_extra(const void *handle) {
    struct extra *extra = extra_of(handle);
    pthread_mutex_lock(&extras_lock);
    tdelete(&handle, &extras, compare_extras);
    pthread_mutex_unlock(&extras_lock);
    free(extra);
}

static struct extra *add_extra(const void *handle, uint32_t count) {
    drop_extra(handle);
    struct extra *extra = calloc(1, sizeof *extra + count * sizeof *extra->entries);
    if (!extra) abort();
    extra->handle = handle, extra->count = count;
    pthread_mutex_lock(&extras_lock);
    if (!tsearch(extra, &extras, compare_extras)) abort();
    pthread_mutex_unlock(&extras_lock);
    return extra;
}

static void send_layout(VkDescriptorSetLayout layout, const VkDescriptorSetLayoutCreateInfo *info) {
    const VkDescriptorSetLayoutBindingFlagsCreateInfo *flags =
        FIND(info, DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
    bool is_certain = !info->flags;
    EACH(i, flags ? flags->bindingCount : 0) is_certain &= !flags->pBindingFlags[i];
    uint32_t count = info->bindingCount, bindings[count + 1], counts[count + 1];
    EACH(i, count) {
        bindings[i] = info->pBindings[i].binding;
        counts[i] = info->pBindings[i].descriptorCount;
    }
    gpasim_vkCreateDescriptorSetLayout(layout, bindings, count, counts, count, is_certain);
}

CREATE(DescriptorSetLayout, send_layout(*made, info))
DESTROY(vkDestroyDescriptorSetLayout, VkDescriptorSetLayout)

/* Pools. lavapipe's have no limits, so one is as good as another. */

VkResult HOOK(vkAllocateDescriptorSets)(VkDevice handle, const VkDescriptorSetAllocateInfo *info,
                                        VkDescriptorSet *made) {
    struct device *device = DEVICE(handle);
    struct extra *pool = extra_of(info->descriptorPool) ?: add_extra(info->descriptorPool, 0);
    VkDescriptorPoolCreateInfo source = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                         .flags = VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT,
                                         .maxSets = UINT32_MAX};
    if (!pool->source && device->vkCreateDescriptorPool(handle, &source, NULL, &pool->source))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkDescriptorSetAllocateInfo real = *info;
    real.descriptorPool = pool->source;
    VkResult result = device->vkAllocateDescriptorSets(handle, &real, made);
    if (!result)
        gpasim_vkAllocateDescriptorSets(info->descriptorPool, made, info->descriptorSetCount,
                                        info->pSetLayouts, info->descriptorSetCount);
    return result;
}

VkResult HOOK(vkFreeDescriptorSets)(VkDevice device, VkDescriptorPool pool, uint32_t count,
                                    const VkDescriptorSet *sets) {
    gpasim_vkFreeDescriptorSets(pool, sets, count);
    struct extra *extra = extra_of(pool);
    EACH(i, extra ? count : 0) retire_set(DEVICE(device), extra->source, sets[i]);
    return VK_SUCCESS;
}

static void retire_sets(struct device *device, VkDescriptorPool pool) {
    struct extra *extra = extra_of(pool);
    if (extra) retire(device, (destructor)device->vkDestroyDescriptorPool, extra->source, NULL);
    drop_extra(pool);
}

VkResult HOOK(vkResetDescriptorPool)(VkDevice device, VkDescriptorPool pool,
                                     VkDescriptorPoolResetFlags flags) {
    (void)flags;
    gpasim_vkResetDescriptorPool(pool);
    retire_sets(DEVICE(device), pool);
    return VK_SUCCESS;
}

void HOOK(vkDestroyDescriptorPool)(VkDevice device, VkDescriptorPool pool,
                                   const VkAllocationCallbacks *allocator) {
    gpasim_vkDestroyDescriptorPool(pool);
    retire_sets(DEVICE(device), pool);
    DEVICE(device)->vkDestroyDescriptorPool(device, pool, allocator);
}

/* Updates */

enum holding { NOTHING, IMAGE_VIEW, BUFFER_VIEW, BUFFER };

static enum holding holding_of(VkDescriptorType type) {
    if (type == VK_DESCRIPTOR_TYPE_SAMPLER || type > VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT)
        return NOTHING;
    if (type <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE || type == VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT)
        return IMAGE_VIEW;
    return type <= VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER ? BUFFER_VIEW : BUFFER;
}

static void send_update(VkDescriptorSet set, VkDescriptorUpdateTemplateEntry entry,
                        const void *data) {
    enum holding holding = holding_of(entry.descriptorType);
    if (holding == IMAGE_VIEW) entry.offset += offsetof(VkDescriptorImageInfo, imageView);
    uint64_t held[256] = {0};
    for (uint32_t done = 0, count; (count = entry.descriptorCount - done); done += count) {
        if (count > COUNT(held)) count = COUNT(held);
        EACH(i, holding ? count : 0)
            memcpy(&held[i], (const char *)data + entry.offset + (done + i) * entry.stride, 8);
        gpasim_vkUpdateDescriptorSets(set, entry.dstBinding, entry.dstArrayElement + done, held,
                                      count);
    }
}

void HOOK(vkUpdateDescriptorSets)(VkDevice device, uint32_t count,
                                  const VkWriteDescriptorSet *writes, uint32_t copy_count,
                                  const VkCopyDescriptorSet *copies) {
    DEVICE(device)->vkUpdateDescriptorSets(device, count, writes, copy_count, copies);
    static const size_t strides[] = {0, sizeof(VkDescriptorImageInfo), sizeof(VkBufferView),
                                     sizeof(VkDescriptorBufferInfo)};
    for (const VkWriteDescriptorSet *write = writes; write < writes + count; write++) {
        const void *data[] = {NULL, write->pImageInfo, write->pTexelBufferView, write->pBufferInfo};
        enum holding holding = holding_of(write->descriptorType);
        VkDescriptorUpdateTemplateEntry entry = {write->dstBinding, write->dstArrayElement,
                                                 write->descriptorCount, write->descriptorType, 0,
                                                 strides[holding]};
        send_update(write->dstSet, entry, data[holding]);
    }
    for (const VkCopyDescriptorSet *copy = copies; copy < copies + copy_count; copy++) {
        const uint32_t places[] = {copy->srcBinding, copy->srcArrayElement, copy->dstBinding,
                                   copy->dstArrayElement};
        gpasim_vkUpdateDescriptorSets_copy(copy->srcSet, copy->dstSet, places, COUNT(places),
                                           copy->descriptorCount);
    }
}

CREATE(DescriptorUpdateTemplate,
       struct extra *extra = add_extra(*made, info->descriptorUpdateEntryCount);
       EACH(i, extra->count) extra->entries[i] = info->pDescriptorUpdateEntries[i])

void HOOK(vkDestroyDescriptorUpdateTemplate)(VkDevice handle, VkDescriptorUpdateTemplate template,
                                             const VkAllocationCallbacks *allocator) {
    struct device *device = DEVICE(handle);
    drop_extra(template);
    retire(device, (destructor)device->vkDestroyDescriptorUpdateTemplate, template, allocator);
}

void HOOK(vkUpdateDescriptorSetWithTemplate)(VkDevice device, VkDescriptorSet set,
                                             VkDescriptorUpdateTemplate template,
                                             const void *data) {
    DEVICE(device)->vkUpdateDescriptorSetWithTemplate(device, set, template, data);
    const struct extra *extra = extra_of(template);
    EACH(i, extra->count) send_update(set, extra->entries[i], data);
}

/* Bindings */

COMMAND(vkCmdBindDescriptorSets,
        (VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t first, uint32_t count,
         const VkDescriptorSet *sets, uint32_t offset_count, const uint32_t *offsets),
        (point, layout, first, count, sets, offset_count, offsets),
        gpasim_vkCmdBindDescriptorSets(commands, point, first, sets, count))

/* The structures of VK_KHR_maintenance6, which is newer than some headers, start like this. */
struct sets_info {
    VkBaseInStructure head;
    VkShaderStageFlags stages;
    VkPipelineLayout layout;
    uint32_t first, count;
    const VkDescriptorSet *sets;
};
struct template_info {
    VkBaseInStructure head;
    VkDescriptorUpdateTemplate template;
    VkPipelineLayout layout;
    uint32_t set;
};

COMMAND(vkCmdBindDescriptorSets2, (const struct sets_info *info), (info),
        gpasim_vkCmdBindDescriptorSets2(commands, info->stages, info->first, info->sets,
                                        info->count))

/* These put descriptors that are not followed in the place of sets. */
#define REPLACES(name, parameters, arguments, first, count) \
    COMMAND(name, parameters, arguments, gpasim_##name(commands, first, count))

REPLACES(vkCmdPushDescriptorSet,
         (VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t set, uint32_t count,
          const VkWriteDescriptorSet *writes),
         (point, layout, set, count, writes), set, 1)
REPLACES(vkCmdPushDescriptorSetWithTemplate,
         (VkDescriptorUpdateTemplate template, VkPipelineLayout layout, uint32_t set,
          const void *data),
         (template, layout, set, data), set, 1)
REPLACES(vkCmdSetDescriptorBufferOffsetsEXT,
         (VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t first, uint32_t count,
          const uint32_t *buffers, const VkDeviceSize *offsets),
         (point, layout, first, count, buffers, offsets), first, count)
REPLACES(vkCmdBindDescriptorBufferEmbeddedSamplersEXT,
         (VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t set), (point, layout, set),
         set, 1)
REPLACES(vkCmdPushDescriptorSet2, (const struct sets_info *info), (info), info->first, 1)
REPLACES(vkCmdPushDescriptorSetWithTemplate2, (const struct template_info *info), (info), info->set,
         1)
REPLACES(vkCmdSetDescriptorBufferOffsets2EXT, (const struct sets_info *info), (info), info->first,
         info->count)
REPLACES(vkCmdBindDescriptorBufferEmbeddedSamplers2EXT, (const struct sets_info *info), (info),
         info->first, 1)

COMMAND(vkCmdBindIndexBuffer2,
        (VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size, VkIndexType type),
        (buffer, offset, size, type), gpasim_vkCmdBindIndexBuffer(commands, &buffer, 1))
COMMAND(vkCmdBindIndexBuffer, (VkBuffer buffer, VkDeviceSize offset, VkIndexType type),
        (buffer, offset, type), gpasim_vkCmdBindIndexBuffer(commands, &buffer, 1))
COMMAND(vkCmdBindVertexBuffers,
        (uint32_t first, uint32_t count, const VkBuffer *buffers, const VkDeviceSize *offsets),
        (first, count, buffers, offsets), gpasim_vkCmdBindVertexBuffers(commands, buffers, count))
COMMAND(vkCmdBindVertexBuffers2,
        (uint32_t first, uint32_t count, const VkBuffer *buffers, const VkDeviceSize *offsets,
         const VkDeviceSize *sizes, const VkDeviceSize *strides),
        (first, count, buffers, offsets, sizes, strides),
        gpasim_vkCmdBindVertexBuffers(commands, buffers, count))
