// The host reads too early: picking waits for the frame's number, but a frame signals its number + 1.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline pipeline = sprite_pipeline();
    VkSemaphore finished = new_timeline("frames finished");
    Image ids = new_image(NULL);
    Buffer sprites = counting_buffer(0);
    Buffer pixels = new_buffer(4 * PIXELS, CACHED, "picked ids");  // OBJECT
    for (int frame = 0; frame < FRAMES; frame++) {
        bool clicked = frame == 3;
        wait_until(finished, frame - 1);
        VkCommandBuffer commands = record(graphics, NULL);
        draw_sprites(commands, pipeline, ids, sprites, 20 + frame);
        if (clicked) read_back(commands, ids, pixels);
        submit(graphics, commands, (Sync){.signal = {finished, frame + 1}});
        run_game();
        if (!clicked) continue;
#ifdef FIXED
        wait_until(finished, frame + 1);
#else
        wait_until(finished, frame);  // BUG: that is the frame before
#endif
        invalidate(pixels, 0, VK_WHOLE_SIZE);
        printf("picked %08x\n", pixels.words[4 * SIDE + 8]);  // BUG
    }
    return close_gpu();
}
