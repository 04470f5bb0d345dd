// Draws indirectly in a render pass that $OFFERED ends, a command that is newer than some headers.

#include "kit.h"

int main(void) {
    open_device();
    const char *names[] = {"vkCmdEndRendering2KHR", "vkCmdEndRendering2EXT", "vkCmdDrawMultiEXT"};
    for (int i = 0; i < 3; i++)
        if (vkGetDeviceProcAddr(device, names[i])) puts(names[i]);

    struct target target = new_target(16, 16, 1);
    VkPipeline pipeline = new_cube_without_pass(&target);
    struct buffer arguments = new_buffer(16, ANY_USE);
    arguments.words[0] = 9, arguments.words[1] = 2;

    VkCommandBuffer commands = begin();
    begin_rendering(commands, &target);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDrawIndirect(commands, arguments.handle, 0, 1, 16);
    void (*end_rendering)(VkCommandBuffer, const void *) =
        (void *)vkGetDeviceProcAddr(device, getenv("OFFERED"));
    end_rendering(commands, NULL);
    finish(commands);
}
