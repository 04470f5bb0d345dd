/* What the tests' clients of GPUPerfAPI share. gpa_clients.py puts `struct table` before it. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n", #condition), exit(1)))
#define GIVES(status, call) gives(status, gpa.call, #call)
#define DO(call) GIVES(OK, call)

static struct table gpa = {.major = MAJOR, .size = sizeof gpa};
static struct { VkInstance instance; VkPhysicalDevice physical; VkDevice device; } vk;
static VkQueue queue;
static VkCommandPool pool;
static VkBuffer buffer;
static void *context, *session;
static uint32_t instance_extensions = 1, device_extensions = 2;

static void gives(int expected, int status, const char *call) {
    if (status == expected) return;
    fprintf(stderr, "%s gave %d, not %d\n", call, status, expected);
    exit(1);
}

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    int (*get_table)(void *) = dlsym(library, "GpaGetFuncTable");
    CHECK(get_table(&gpa) == OK);
    return library;
}

static void start_vulkan(void) {
    uint32_t count = 1;
    const char *properties2 = "VK_KHR_get_physical_device_properties2";
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .enabledExtensionCount = instance_extensions, &properties2};
    CHECK(!vkCreateInstance(&instance, NULL, &vk.instance));
    CHECK(vkEnumeratePhysicalDevices(vk.instance, &count, &vk.physical) >= 0);
    VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueCount = 1, .pQueuePriorities = &(float){1}};
    const char *extensions[] = {"VK_AMD_shader_core_properties", "VK_AMD_gpa_interface"};
    VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues,
                                 .enabledExtensionCount = device_extensions, extensions};
    CHECK(!vkCreateDevice(vk.physical, &device, NULL, &vk.device));
    vkGetDeviceQueue(vk.device, 0, 0, &queue);
    VkCommandPoolCreateInfo pools = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    CHECK(!vkCreateCommandPool(vk.device, &pools, NULL, &pool));
    VkBufferCreateInfo buffers = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 1 << 20,
                                  .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    CHECK(!vkCreateBuffer(vk.device, &buffers, NULL, &buffer));
    VkMemoryAllocateInfo room = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = 1 << 20};
    VkDeviceMemory memory;
    CHECK(!vkAllocateMemory(vk.device, &room, NULL, &memory));
    CHECK(!vkBindBufferMemory(vk.device, buffer, memory, 0));
}

static void open_session(void) {
    start_vulkan();
    DO(GpaInitialize(0));
    DO(GpaOpenContext(&vk, 0, &context));
    DO(GpaCreateSession(context, 0, &session));
}

static VkCommandBuffer new_commands(int secondary) {
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = pool, .level = secondary,
                                        .commandBufferCount = 1};
    CHECK(!vkAllocateCommandBuffers(vk.device, &info, &commands));
    VkCommandBufferInheritanceInfo parent = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .pInheritanceInfo = &parent};
    CHECK(!vkBeginCommandBuffer(commands, &begin));
    return commands;
}

/* Record one sample of a pass around some work, and end the buffer. */
static VkCommandBuffer sampled(VkCommandBuffer commands, uint32_t pass, uint32_t sample) {
    void *list = NULL;
    DO(GpaBeginCommandList(session, pass, commands, PRIMARY, &list));
    DO(GpaBeginSample(sample, list));
    vkCmdFillBuffer(commands, buffer, 0, 1 << 20, 0);
    DO(GpaEndSample(list));
    DO(GpaEndCommandList(list));
    CHECK(!vkEndCommandBuffer(commands));
    return commands;
}

static void submit(VkCommandBuffer commands) {
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
    CHECK(!vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
}
