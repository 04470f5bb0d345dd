// `app FIRST SECOND GUARD [ROUNDS]`: two threads do one action each, a few times, under a guard.

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "kit.h"

// Just enough of Xlib to need none of its headers.
typedef struct Display Display;
typedef unsigned long Window, VisualID;
Display *XOpenDisplay(const char *);
Window XDefaultRootWindow(Display *);
Window XCreateSimpleWindow(Display *, Window, int, int, unsigned, unsigned, unsigned, long, long);
int XSync(Display *, int);
#include <vulkan/vulkan_xlib.h>

#define IS(text, word) !strcmp(text, word)
#define NAME(type, handle, name) \
    FUNCTION(vkSetDebugUtilsObjectNameEXT)( \
        device, &(VkDebugUtilsObjectNameInfoEXT){TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL, \
                                                 VK_OBJECT_TYPE_##type, (uint64_t)handle, name})

static VkCommandBuffer recording[2], apart[2];
static VkDescriptorSetLayout set_layout;
static VkDescriptorPool set_pool;
static VkDescriptorSet sets[2];
static VkSampler sampler;
static VkPipelineCache caches[2];
static VkPipelineShaderStageCreateInfo shader;
static VkFence fences[3];
static VkSwapchainKHR chain;
static uint32_t image;

static void prepare_sets(void) {
    VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_SAMPLER, 2, VK_SHADER_STAGE_ALL},
        {5, VK_DESCRIPTOR_TYPE_SAMPLER, 2, VK_SHADER_STAGE_ALL}};
    VkDescriptorSetLayoutBindingFlagsCreateInfo flags = {
        TYPE(DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO), NULL, 2,
        (VkDescriptorBindingFlags[]){0, VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT}};
    VkDescriptorSetLayoutCreateInfo about = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
                                             getenv("VALIDATE") ? NULL : &flags, 0, 2, bindings};
    CHECK(vkCreateDescriptorSetLayout(device, &about, NULL, &set_layout));
    VkDescriptorPoolCreateInfo sizes = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL,
                                        VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT, 100, 1,
                                        &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_SAMPLER, 400}};
    CHECK(vkCreateDescriptorPool(device, &sizes, NULL, &set_pool));
    VkDescriptorSetAllocateInfo two = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, set_pool, 2,
                                       (VkDescriptorSetLayout[]){set_layout, set_layout}};
    CHECK(vkAllocateDescriptorSets(device, &two, sets));
    VkSamplerCreateInfo plain = {TYPE(SAMPLER_CREATE_INFO)};
    CHECK(vkCreateSampler(device, &plain, NULL, &sampler));
    NAME(DESCRIPTOR_POOL, set_pool, "materials");
    NAME(DESCRIPTOR_SET, sets[0], "stone");
}

static void prepare_window(void) {
    Display *display = XOpenDisplay(NULL);
    Window window = XCreateSimpleWindow(display, XDefaultRootWindow(display), 0, 0, 8, 8, 0, 0, 0);
    XSync(display, 0);
    VkSurfaceKHR surface;
    VkXlibSurfaceCreateInfoKHR place = {TYPE(XLIB_SURFACE_CREATE_INFO_KHR), .dpy = display, window};
    CHECK(vkCreateXlibSurfaceKHR(instance, &place, NULL, &surface));
    VkSwapchainCreateInfoKHR info = {
        TYPE(SWAPCHAIN_CREATE_INFO_KHR), .surface = surface, 3, VK_FORMAT_B8G8R8A8_UNORM,
        .imageExtent = {8, 8}, 1, VK_IMAGE_USAGE_TRANSFER_DST_BIT, .preTransform = 1,
        .compositeAlpha = 1, .presentMode = VK_PRESENT_MODE_FIFO_KHR};
    CHECK(vkCreateSwapchainKHR(device, &info, NULL, &chain));
    NAME(SWAPCHAIN_KHR, chain, "window");
    CHECK(vkAcquireNextImageKHR(device, chain, FOREVER, VK_NULL_HANDLE, fences[2], &image));
    CHECK(vkWaitForFences(device, 1, &fences[2], VK_TRUE, FOREVER));
    CHECK(vkResetFences(device, 1, &fences[2]));
}

static void prepare(void) {
    open_device();
    NAME(QUEUE, queue, "main");
    NAME(COMMAND_POOL, pool, "shared");
    recording[0] = begin(), recording[1] = begin();
    VkCommandPool shared = pool;
    for (int i = 0; i < 2; i++) {
        VkCommandPoolCreateInfo own = {TYPE(COMMAND_POOL_CREATE_INFO)};
        CHECK(vkCreateCommandPool(device, &own, NULL, &pool));
        apart[i] = begin();
        VkPipelineCacheCreateInfo cache = {TYPE(PIPELINE_CACHE_CREATE_INFO), .flags = i};
        CHECK(vkCreatePipelineCache(device, &cache, NULL, &caches[i]));
    }
    pool = shared;
    VkFenceCreateInfo unsignalled = {TYPE(FENCE_CREATE_INFO)};
    for (int i = 0; i < 3; i++) CHECK(vkCreateFence(device, &unsignalled, NULL, &fences[i]));
    shader = stage(VK_SHADER_STAGE_COMPUTE_BIT, "add");
    prepare_sets();
}

static void update(VkDescriptorSet set, uint32_t binding, uint32_t element) {
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), NULL, set, binding, element, 1,
                                  VK_DESCRIPTOR_TYPE_SAMPLER, &(VkDescriptorImageInfo){sampler}};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
}

static void compile(VkPipelineCache cache) {
    VkPipeline made;
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .stage = shader,
                                        layout};
    CHECK(vkCreateComputePipelines(device, cache, 1, &info, NULL, &made));
    vkDestroyPipeline(device, made, NULL);
}

static void act(const char *action, int me) {
    VkDescriptorSet set;
    VkFence fence;
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo another = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool, 0, 1};
    VkDescriptorSetAllocateInfo one = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, set_pool, 1,
                                       &set_layout};
    VkPresentInfoKHR present = {TYPE(PRESENT_INFO_KHR), .swapchainCount = 1, &chain, &image};
    if (IS(action, "submit")) CHECK(vkQueueSubmit(queue, 0, NULL, VK_NULL_HANDLE));
    if (IS(action, "submit_alias")) FUNCTION(vkQueueSubmit2KHR)(queue, 0, NULL, VK_NULL_HANDLE);
    if (IS(action, "queue_idle")) CHECK(vkQueueWaitIdle(queue));
    if (IS(action, "device_idle")) CHECK(vkDeviceWaitIdle(device));
    if (IS(action, "present")) CHECK(vkQueuePresentKHR(queue, &present));
    if (IS(action, "acquire"))
        CHECK(vkAcquireNextImageKHR(device, chain, FOREVER, NULL, fences[2], &(uint32_t){0}));
    if (IS(action, "name_queue")) NAME(QUEUE, queue, "main");
    if (IS(action, "record")) vkCmdSetLineWidth(recording[me], 1);
    if (IS(action, "record_apart")) vkCmdSetLineWidth(apart[me], 1);
    if (IS(action, "allocate")) CHECK(vkAllocateCommandBuffers(device, &another, &commands));
    if (IS(action, "allocate_set")) CHECK(vkAllocateDescriptorSets(device, &one, &set));
    if (IS(action, "free_own_set")) CHECK(vkFreeDescriptorSets(device, set_pool, 1, &sets[me]));
    if (IS(action, "reset_sets")) CHECK(vkResetDescriptorPool(device, set_pool, 0));
    if (IS(action, "update")) update(sets[0], 0, me);
    if (IS(action, "update_own")) update(sets[me], 0, 0);
    if (IS(action, "update_flagged")) update(sets[0], 5, me);
    if (IS(action, "compile")) compile(caches[0]);
    if (IS(action, "compile_unlocked")) compile(caches[1]);
    if (IS(action, "merge")) CHECK(vkMergePipelineCaches(device, caches[0], 1, &caches[1]));
    if (IS(action, "reset_fences")) CHECK(vkResetFences(device, 2, fences));
    if (IS(action, "reset_last_fence")) CHECK(vkResetFences(device, 1, &fences[1]));
    if (IS(action, "poll_fence")) vkGetFenceStatus(device, fences[1]);
    if (IS(action, "own_fence")) {
        CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence));
        CHECK(vkResetFences(device, 1, &fence));
        vkDestroyFence(device, fence, NULL);
    }
}

static char **words;
static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static atomic_flag flag = ATOMIC_FLAG_INIT;
static sem_t turns[2];
static pthread_barrier_t start;

static void *work(void *which) {
    const char *guard = words[3];
    int me = which != NULL;
    pthread_mutex_t *mutex = IS(guard, "mutex") ? mutexes : &mutexes[me];
    pthread_barrier_wait(&start);
    if (IS(guard, "whole_run")) pthread_mutex_lock(mutexes);
    for (int round = words[4] ? atoi(words[4]) : 1; round--;) {
        if (IS(guard, "sleep")) usleep(me ? 3000 : 2000);
        if (strstr(guard, "mutex")) pthread_mutex_lock(mutex);
        while (strstr(guard, "spin") && atomic_flag_test_and_set(&flag))
            if (IS(guard, "spin_and_yield")) sched_yield();
        if (IS(guard, "hand_over")) sem_wait(&turns[me]);
        act(words[1 + me], me);
        sem_post(&turns[!me]);
        atomic_flag_clear(&flag);
        if (strstr(guard, "mutex")) pthread_mutex_unlock(mutex);
    }
    if (IS(guard, "whole_run")) pthread_mutex_unlock(mutexes);
    return NULL;
}

int main(int argc, char **argv) {
    words = argv;
    prepare();
    if (IS(argv[1], "present")) prepare_window();
    enum { INTERNALLY_SYNCHRONIZED = 4 };
    VkDeviceQueueInfo2 locking = {TYPE(DEVICE_QUEUE_INFO_2), .flags = INTERNALLY_SYNCHRONIZED};
    if (IS(argv[3], "in_the_queue")) vkGetDeviceQueue2(device, &locking, &queue);
    sem_init(&turns[0], 0, 1), sem_init(&turns[1], 0, 0);
    pthread_barrier_init(&start, NULL, 2);
    pthread_t other;
    pthread_create(&other, NULL, work, &other);
    work(NULL);
    pthread_join(other, NULL);
    CHECK(vkDeviceWaitIdle(device));
}
