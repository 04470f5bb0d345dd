/* Presents the simulated card in lavapipe's place. launch.py describes it in GPASIM_CARD. */

#include <inttypes.h>
#include <stdio.h>

#include "layer.h"

#define AMD 0x1002

static struct {
    unsigned id, is_apu, engines, arrays, units, simds, waves, wave_size;
    uint64_t nanoseconds, ticks;
    char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
} card;

__attribute__((constructor)) static void read_card(void) {
    const char *text = getenv("GPASIM_CARD");
    sscanf(text ? text : "", "%u %u %u %u %u %u %u %u %" SCNu64 " %" SCNu64 " %255[^\n]", &card.id,
           &card.is_apu, &card.engines, &card.arrays, &card.units, &card.simds, &card.waves,
           &card.wave_size, &card.nanoseconds, &card.ticks, card.name);
}

/* With this variable, zink refuses any device but a CPU. Mesa takes these words as no. */
bool takes_only_cpu(const VkApplicationInfo *application) {
    static const char *const no[] = {"0", "n", "no", "f", "false"};
    const char *engine = application ? application->pEngineName : NULL;
    const char *wish = getenv("LIBGL_ALWAYS_SOFTWARE");
    if (!wish || !*wish || !engine || strcmp(engine, "mesa zink")) return false;
    EACH(i, COUNT(no)) if (!strcasecmp(wish, no[i])) return false;
    return true;
}

static void present(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    properties->vendorID = AMD;
    properties->deviceID = card.id;
    properties->deviceType =
        card.is_apu ? VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (INSTANCE(physical)->must_be_cpu) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU;
    memcpy(properties->deviceName, card.name, sizeof card.name);
    properties->limits.timestampPeriod = (float)((double)card.nanoseconds / (double)card.ticks);
}

void HOOK(vkGetPhysicalDeviceProperties)(VkPhysicalDevice physical,
                                         VkPhysicalDeviceProperties *properties) {
    INSTANCE(physical)->vkGetPhysicalDeviceProperties(physical, properties);
    present(physical, properties);
}

void HOOK(vkGetPhysicalDeviceProperties2)(VkPhysicalDevice physical,
                                          VkPhysicalDeviceProperties2 *properties) {
    get_offered_limits(physical, properties);
    present(physical, &properties->properties);
    mark_shader_binaries(properties);
    VkPhysicalDeviceShaderCorePropertiesAMD *core =
        FIND(properties, PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
    if (!core || !card.arrays) return;
    *core = (VkPhysicalDeviceShaderCorePropertiesAMD){
        .sType = core->sType,
        .pNext = core->pNext,
        .shaderEngineCount = card.engines,
        .shaderArraysPerEngineCount = card.arrays / card.engines,
        .computeUnitsPerShaderArray = (card.units + card.arrays - 1) / card.arrays,
        .simdPerComputeUnit = card.simds / card.units,
        .wavefrontsPerSimd = card.waves,
        .wavefrontSize = card.wave_size,
    };
}

/* Queue families */

const uint32_t queue_counts[FAMILIES] = {1, 4, 2};

static VkQueueFamilyProperties family_of(VkPhysicalDevice physical, uint32_t index) {
    static const VkQueueFlags lacking[FAMILIES] = {0, VK_QUEUE_GRAPHICS_BIT,
                                                   VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT};
    VkQueueFamilyProperties family;
    INSTANCE(physical)->vkGetPhysicalDeviceQueueFamilyProperties(physical, &(uint32_t){1}, &family);
    family.queueFlags &= ~lacking[index];
    family.queueCount = queue_counts[index];
    if (!(family.queueFlags & VK_QUEUE_COMPUTE_BIT))
        family.minImageTransferGranularity = (VkExtent3D){16, 16, 8};
    return family;
}

void HOOK(vkGetPhysicalDeviceQueueFamilyProperties)(VkPhysicalDevice physical, uint32_t *count,
                                                    VkQueueFamilyProperties *families) {
    if (!families || *count > FAMILIES) *count = FAMILIES;
    EACH(i, families ? *count : 0) families[i] = family_of(physical, i);
}

void HOOK(vkGetPhysicalDeviceQueueFamilyProperties2)(VkPhysicalDevice physical, uint32_t *count,
                                                     VkQueueFamilyProperties2 *families) {
    if (!families || *count > FAMILIES) *count = FAMILIES;
    EACH(i, families ? *count : 0) {
        INSTANCE(physical)->vkGetPhysicalDeviceQueueFamilyProperties2(physical, &(uint32_t){1},
                                                                      &families[i]);
        families[i].queueFamilyProperties = family_of(physical, i);
    }
}

VkResult HOOK(vkGetPhysicalDeviceSurfaceSupportKHR)(VkPhysicalDevice physical, uint32_t family,
                                                    VkSurfaceKHR surface, VkBool32 *presents) {
    VkResult result = IN_DRIVER(
        INSTANCE(physical)->vkGetPhysicalDeviceSurfaceSupportKHR(physical, 0, surface, presents));
    if (family >= FAMILIES - 1) *presents = VK_FALSE;
    return result;
}
