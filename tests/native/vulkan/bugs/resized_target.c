// Destroyed in flight: a resize waits for this slot's fence, and drops the target that both slots draw to.
#include "gpu.h"

static void drop(Image image) {
    destroy(image.target), destroy(image.view), destroy(image.handle), destroy(image.memory);
}

int main(void) {
    open_gpu();
    VkPipeline pipeline = sprite_pipeline();
    VkFence fences[] = {new_fence(NULL), new_fence(NULL)};
    Buffer sprites = counting_buffer(0);
    Image target = new_image(NULL);  // OBJECT
    for (int frame = 0; frame < FRAMES; frame++) {
        if (frame >= 2) wait_and_reset(fences[frame % 2]);
        if (frame == 4) {
#ifdef FIXED
            wait_for(fences[(frame + 1) % 2]);
#endif
            drop(target);  // BUG: the other slot's frame may not have been drawn
            target = new_image("resized");
        }
        VkCommandBuffer commands = record(graphics, "frame");
        draw_sprites(commands, pipeline, target, sprites, 10 + frame);
        submit(graphics, commands, (Sync){.fence = fences[frame % 2]});
        run_game();
    }
    return close_gpu();
}
