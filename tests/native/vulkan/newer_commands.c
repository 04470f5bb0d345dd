// Draws indirectly in a render pass that $OFFERED ends, a command that is newer than some headers.

#include "kit.h"

int main(void) {
    open_device();
    const char *names[] = {"vkCmdEndRendering2KHR", "vkCmdEndRendering2EXT", "vkCmdDrawMultiEXT"};
    for (int i = 0; i < 3; i++)
        if (vkGetDeviceProcAddr(device, names[i])) puts(names[i]);

    struct target target = new_target(16, 16, 1);
    VkGraphicsPipelineCreateInfo info = describe_cube(&target, 0);
    info.pNext = &(VkPipelineRenderingCreateInfo){TYPE(PIPELINE_RENDERING_CREATE_INFO), NULL, 0, 1,
                                                  &(VkFormat){VK_FORMAT_B8G8R8A8_UNORM}};
    info.renderPass = NULL, info.pDepthStencilState = NULL;
    VkPipeline pipeline = new_graphics(info);
    struct buffer arguments = new_buffer(16, ANY_USE);
    arguments.words[0] = 9, arguments.words[1] = 2;

    VkCommandBuffer commands = begin();
    VkRenderingAttachmentInfo colour = {TYPE(RENDERING_ATTACHMENT_INFO), NULL, target.view,
                                        VK_IMAGE_LAYOUT_GENERAL};
    vkCmdBeginRendering(commands, &(VkRenderingInfo){TYPE(RENDERING_INFO), NULL, 0, target.area,
                                                     1, 0, 1, &colour});
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDrawIndirect(commands, arguments.handle, 0, 1, 16);
    void (*end_rendering)(VkCommandBuffer, const void *) =
        (void *)vkGetDeviceProcAddr(device, getenv("OFFERED"));
    end_rendering(commands, NULL);
    finish(commands);
}
