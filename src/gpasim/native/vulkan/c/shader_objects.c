/* Forwards the shaders of VK_EXT_shader_object, which is newer than some headers.
 *
 * A shader's cost is counted from its SPIR-V. So the card's binary of a shader is that SPIR-V, with
 * its entry point and its constants, and lavapipe's own binaries are never handed out. */

#include "layer.h"

enum { BINARY_CODE, SPIRV_CODE };
enum { SHADER_OBJECT_PROPERTIES = 1000482001, INCOMPATIBLE_SHADER_BINARY = 1000482000 };

struct shader_info { /* VkShaderCreateInfoEXT */
    VkBaseInStructure head;
    VkFlags flags, stage, next_stages, code_type;
    size_t size;
    const void *code;
    const char *name;
    uint32_t layout_count;
    const VkDescriptorSetLayout *layouts;
    uint32_t range_count;
    const VkPushConstantRange *ranges;
    const VkSpecializationInfo *constants;
};

/* Binaries */

static const char binary_uuid[VK_UUID_SIZE] = "gpasim SPIR-V 1";

struct binary {
    char uuid[VK_UUID_SIZE];
    uint32_t entry_count, code_size, data_size, name_size;
    VkSpecializationMapEntry entries[]; /* the other three follow, in that order */
};

static size_t size_of_binary(const struct binary *binary) {
    return sizeof *binary + binary->entry_count * sizeof *binary->entries + binary->code_size +
           binary->data_size + binary->name_size;
}

void mark_shader_binaries(VkPhysicalDeviceProperties2 *properties) {
    VkBaseOutStructure *found = FIND_NEW(properties, SHADER_OBJECT_PROPERTIES);
    if (found) memcpy(found + 1, binary_uuid, sizeof binary_uuid);
}

static struct binary *new_binary(const struct shader_info *info) {
    const VkSpecializationInfo none = {0}, *constants = info->constants ?: &none;
    struct binary head = {.entry_count = constants->mapEntryCount, .code_size = info->size,
                          .data_size = constants->dataSize, .name_size = strlen(info->name) + 1};
    memcpy(head.uuid, binary_uuid, sizeof binary_uuid);
    struct binary *made = malloc(size_of_binary(&head));
    if (!made) abort();
    *made = head;
    EACH(i, head.entry_count) made->entries[i] = constants->pMapEntries[i];
    char *end = mempcpy(made->entries + head.entry_count, info->code, head.code_size);
    if (head.data_size) end = mempcpy(end, constants->pData, head.data_size);
    strcpy(end, info->name);
    return made;
}

/* Have `info` give the SPIR-V in its binary, or tell that the binary is not the card's. */
static bool unpack_binary(struct shader_info *info, VkSpecializationInfo *constants) {
    const struct binary *binary = info->code;
    if (info->size < sizeof *binary || memcmp(binary->uuid, binary_uuid, sizeof binary_uuid) ||
        info->size != size_of_binary(binary))
        return false;
    const char *code = (const char *)(binary->entries + binary->entry_count);
    *constants = (VkSpecializationInfo){binary->entry_count, binary->entries, binary->data_size,
                                        code + binary->code_size};
    info->code_type = SPIRV_CODE;
    info->code = code;
    info->size = binary->code_size;
    info->name = code + binary->code_size + binary->data_size;
    info->constants = constants;
    return true;
}

VkResult HOOK(vkGetShaderBinaryDataEXT)(VkDevice device, void *shader, size_t *size, void *data) {
    (void)device;
    size_t needed = gpasim_vkGetShaderBinaryDataEXT(shader, data, data ? *size : 0);
    bool fits = !data || needed <= *size;
    *size = fits ? needed : 0;
    return fits ? VK_SUCCESS : VK_INCOMPLETE;
}

/* Shaders */

static void send_shader(void *shader, const struct shader_info *info) {
    struct binary *binary = new_binary(info);
    gpasim_vkCreateShadersEXT(shader, binary, size_of_binary(binary));
    gpasim_vkCreateShadersEXT_stage(shader, info->stage, NULL, info->code, info->size, info->name,
                                    binary->entries, binary->entry_count * sizeof *binary->entries,
                                    info->constants ? info->constants->pData : NULL,
                                    binary->data_size);
    free(binary);
}

VkResult HOOK(vkCreateShadersEXT)(VkDevice device, uint32_t count, const struct shader_info *given,
                                  const VkAllocationCallbacks *allocator, void **made) {
    struct shader_info infos[count + 1];
    VkSpecializationInfo constants[count + 1];
    EACH(i, count) infos[i] = given[i], made[i] = NULL;
    EACH(i, count)
        if (infos[i].code_type == BINARY_CODE && !unpack_binary(&infos[i], &constants[i]))
            return (VkResult)INCOMPATIBLE_SHADER_BINARY;
    VkResult result =
        IN_DRIVER(DEVICE(device)->vkCreateShadersEXT(device, count, infos, allocator, made));
    EACH(i, count) if (made[i]) send_shader(made[i], &infos[i]);
    return result;
}

COMMAND(vkCmdBindShadersEXT, (uint32_t count, const uint32_t *stages, void *const *shaders),
        (count, stages, shaders),
        gpasim_vkCmdBindShadersEXT(commands, stages, count, shaders, count))
