// Presents 8 frames in the present mode of its argument, and prints each one's image.
// It takes an image's fence as the sign that its command buffer is free, as Vulkan allows.
// A second argument has it do more:
//   ask      says which images are still on the screen when it gets them
//   pace     waits for each present, and prints the time in sixtieths of a second
//   release  acquires and gives back an image before each frame

#include <time.h>

#include "kit.h"

// Just enough of Xlib to need none of its headers.
typedef struct Display Display;
typedef unsigned long Window, VisualID;
Display *XOpenDisplay(const char *);
Window XDefaultRootWindow(Display *);
Window XCreateSimpleWindow(Display *, Window, int, int, unsigned, unsigned, unsigned, long, long);
int XSync(Display *, int);
#include <vulkan/vulkan_xlib.h>

static void open_for(const char *job) {
    VkPhysicalDevicePresentIdFeaturesKHR id = {TYPE(PHYSICAL_DEVICE_PRESENT_ID_FEATURES_KHR)};
    VkPhysicalDevicePresentWaitFeaturesKHR wait = {TYPE(PHYSICAL_DEVICE_PRESENT_WAIT_FEATURES_KHR),
                                                   &id};
    VkPhysicalDeviceSwapchainMaintenance1FeaturesEXT release = {
        TYPE(PHYSICAL_DEVICE_SWAPCHAIN_MAINTENANCE_1_FEATURES_EXT)};
    if (!strcmp(job, "pace"))
        open_device_with("VK_KHR_present_id VK_KHR_present_wait", &wait);
    else if (!strcmp(job, "release"))
        open_device_with("VK_EXT_swapchain_maintenance1", &release);
    else
        open_device();
}

static void await_present(VkSwapchainKHR chain, uint64_t id) {
    if (FUNCTION(vkWaitForPresentKHR)(device, chain, id, 0) != VK_TIMEOUT) printf("early:");
    CHECK(FUNCTION(vkWaitForPresentKHR)(device, chain, id, FOREVER));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("@%.1f ", now.tv_nsec * 60e-9);
}

static void acquire_and_release(VkSwapchainKHR chain, VkFence fence) {
    uint32_t index;
    CHECK(vkAcquireNextImageKHR(device, chain, FOREVER, NULL, fence, &index));
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, FOREVER));
    CHECK(vkResetFences(device, 1, &fence));
    VkReleaseSwapchainImagesInfoEXT info = {TYPE(RELEASE_SWAPCHAIN_IMAGES_INFO_EXT), NULL, chain, 1,
                                            &index};
    CHECK(FUNCTION(vkReleaseSwapchainImagesEXT)(device, &info));
}

int main(int argc, char **argv) {
    const char *job = argc > 2 ? argv[2] : "";
    open_for(job);
    Display *display = XOpenDisplay(NULL);
    Window window = XCreateSimpleWindow(display, XDefaultRootWindow(display), 0, 0, 64, 32, 0, 0,
                                        0);
    XSync(display, 0);
    VkSurfaceKHR surface;
    VkXlibSurfaceCreateInfoKHR place = {TYPE(XLIB_SURFACE_CREATE_INFO_KHR), .dpy = display, window};
    CHECK(vkCreateXlibSurfaceKHR(instance, &place, NULL, &surface));
    VkSwapchainKHR chain;
    VkSwapchainCreateInfoKHR info = {
        TYPE(SWAPCHAIN_CREATE_INFO_KHR), .surface = surface, 3, VK_FORMAT_B8G8R8A8_UNORM,
        .imageExtent = {64, 32}, 1, VK_IMAGE_USAGE_TRANSFER_DST_BIT, .preTransform = 1,
        .compositeAlpha = 1, .presentMode = atoi(argv[1])};
    CHECK(vkCreateSwapchainKHR(device, &info, NULL, &chain));
    VkImage images[3];
    CHECK(vkGetSwapchainImagesKHR(device, chain, &(uint32_t){3}, images));

    VkFence acquired;
    CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &acquired));
    VkCommandBuffer lists[3] = {allocate(0), allocate(0), allocate(0)};
    VkImageSubresourceRange whole = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    for (int frame = 0; frame < 8; frame++) {
        uint32_t index;
        VkSemaphore ready, drawn;
        CHECK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO)},
                                NULL, &ready));
        CHECK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO)},
                                NULL, &drawn));
        if (!strcmp(job, "release")) acquire_and_release(chain, acquired);
        if (frame == 5 && !*job && info.presentMode == VK_PRESENT_MODE_FIFO_KHR) {
            printf("(%d", vkAcquireNextImageKHR(device, chain, 0, ready, acquired, &index));
            printf(" %d) ", vkAcquireNextImageKHR(device, chain, 1000000, ready, acquired, &index));
        }
        CHECK(vkAcquireNextImageKHR(device, chain, FOREVER, ready, acquired, &index));
        if (!strcmp(job, "ask") && vkGetFenceStatus(device, acquired)) printf("busy:");
        CHECK(vkWaitForFences(device, 1, &acquired, VK_TRUE, FOREVER));
        CHECK(vkResetFences(device, 1, &acquired));
        printf("%u ", index);

        VkCommandBuffer commands = begin_again(lists[index], 0);
        VkImageMemoryBarrier2 change = {TYPE(IMAGE_MEMORY_BARRIER_2), .image = images[index], whole,
                                        .newLayout = VK_IMAGE_LAYOUT_GENERAL};
        change.srcStageMask = change.dstStageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
        change.srcAccessMask = change.dstAccessMask = VK_ACCESS_2_MEMORY_WRITE_BIT;
        VkDependencyInfo dependency = {TYPE(DEPENDENCY_INFO), .imageMemoryBarrierCount = 1,
                                       &change};
        vkCmdPipelineBarrier2(commands, &dependency);
        vkCmdClearColorImage(commands, images[index], change.newLayout, &(VkClearColorValue){0},
                             1, &whole);
        change.oldLayout = change.newLayout, change.newLayout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR;
        vkCmdPipelineBarrier2(commands, &dependency);
        VkSubmitInfo work = {TYPE(SUBMIT_INFO), NULL, 1, &ready,
                             &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}, 1,
                             (VkCommandBuffer[]){end(commands)}, 1, &drawn};
        CHECK(vkQueueSubmit(queue, 1, &work, VK_NULL_HANDLE));
        VkSwapchainPresentFenceInfoEXT last = {TYPE(SWAPCHAIN_PRESENT_FENCE_INFO_EXT), NULL, 1,
                                               &acquired};
        VkPresentInfoKHR present = {TYPE(PRESENT_INFO_KHR), frame == 7 ? &last : NULL, 1, &drawn,
                                    1, &chain, &index};
        VkPresentIdKHR id = {TYPE(PRESENT_ID_KHR), present.pNext, 1, &(uint64_t){frame + 1}};
        if (!strcmp(job, "pace")) present.pNext = &id;
        CHECK(vkQueuePresentKHR(queue, &present));
        if (!strcmp(job, "pace")) await_present(chain, frame + 1);
    }
    CHECK(vkWaitForFences(device, 1, &acquired, VK_TRUE, FOREVER));
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroySwapchainKHR(device, chain, NULL);
}
