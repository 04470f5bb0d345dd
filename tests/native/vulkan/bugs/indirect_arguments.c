// The host overwrites what work has yet to read: culling writes a slot's draw arguments before the
// wait for that slot's fence.
#include "gpu.h"

static void cull(VkDrawIndirectCommand *draw, int frame) {
    *draw = (VkDrawIndirectCommand){.vertexCount = 3, .instanceCount = 10 + 7 * frame};  // BUG
}

int main(void) {
    open_gpu();
    VkPipeline pipeline = sprite_pipeline();
    VkFence fences[] = {new_fence("slot 0"), new_fence("slot 1")};
    Image target = new_image("scene");
    Buffer sprites = counting_buffer(0);
    Buffer arguments = new_buffer(2 * sizeof(VkDrawIndirectCommand), COHERENT, NULL);  // OBJECT
    VkDrawIndirectCommand *draws = (VkDrawIndirectCommand *)arguments.words;
    for (int frame = 0; frame < FRAMES; frame++) {
        int slot = frame % 2;
#ifndef FIXED
        cull(&draws[slot], frame);  // BUG: moved up, to overlap the wait
#endif
        if (frame >= 2) wait_and_reset(fences[slot]);
#ifdef FIXED
        cull(&draws[slot], frame);
#endif
        VkCommandBuffer commands = record(graphics, NULL);
        begin_sprites(commands, pipeline, target, sprites);
        vkCmdDrawIndirect(commands, arguments.handle, slot * sizeof *draws, 1, sizeof *draws);
        vkCmdEndRenderPass(commands);
        submit(graphics, commands, (Sync){.fence = fences[slot]});
        run_game();
    }
    return close_gpu();
}
