/* long_run FRAMES IDLE_MIB: each frame uploads 1 MiB, computes on it, draws, and is read two frames
 * later. The idle memory is in buffers that nothing touches, every second one of them mapped. */
#include "../../native/vulkan/bugs/gpu.h"

enum { MIB = 1 << 20, COUNT = MIB / 4, IDLE_MIB_EACH = 50 };

int main(int argc, char **argv) {
    MUST(argc == 3);
    open_gpu();
    for (int i = 0; i < atoi(argv[2]) / IDLE_MIB_EACH; i++) new_buffer(IDLE_MIB_EACH * MIB, i % 2 ? COHERENT : ON_DEVICE, NULL);
    VkPipeline pipeline = sprite_pipeline(), scale = KERNEL(scale);
    struct { Buffer input, output; Image target; VkDescriptorSet set; VkCommandBuffer commands; VkFence fence; } slots[2], *slot;
    for (slot = slots; slot < slots + 2; slot++) {
        slot->input = new_buffer(MIB, COHERENT, NULL), slot->output = new_buffer(MIB, COHERENT, NULL);
        slot->set = buffer_set(descriptors, slot->input, slot->output);
        slot->target = new_image(NULL), slot->fence = new_fence(NULL);
    }
    for (int frame = 0, frames = atoi(argv[1]); frame < frames; frame++) {
        slot = &slots[frame % 2];
        if (frame >= 2) {
            wait_and_reset(slot->fence);
            MUST(slot->output.words[COUNT - 1] == 3 * (frame - 2 + COUNT - 1));
            vkFreeCommandBuffers(device, graphics.pool, 1, &slot->commands);
        }
        count_from(frame, slot->input.words, COUNT);
        VkCommandBuffer commands = slot->commands = record(graphics, NULL);
        dispatch(commands, scale, slot->set, (Push){COUNT});
        full_barrier(commands);
        draw_sprites(commands, pipeline, slot->target, slot->output, WORDS);
        to_host(commands);
        submit(graphics, commands, (Sync){.fence = slot->fence});
    }
    return close_gpu();
}
