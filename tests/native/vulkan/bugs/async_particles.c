// Between two queues: graphics draws this frame's particles, but waits for the last frame's step.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline pipeline = sprite_pipeline(), step = KERNEL(scale);
    VkSemaphore stepped = new_timeline("stepped"), drawn = new_timeline("drawn");
    Image target = new_image(NULL);
    Buffer emitters = counting_buffer(0), particles[2];
    particles[0] = new_buffer(BYTES, ON_DEVICE, "particles 0");  // OBJECT
    particles[1] = new_buffer(BYTES, ON_DEVICE, "particles 1");  // OBJECT
    for (int frame = 1; frame <= FRAMES; frame++) {
        wait_until(drawn, frame - 2), wait_until(stepped, frame - 2);
        VkCommandBuffer commands = record(compute, "step");
        dispatch(commands, step, buffer_set(descriptors, emitters, particles[frame % 2]), (Push){WORDS, frame});
        submit(compute, commands, (Sync){.signal = {stepped, frame}});
        run_game();
        commands = record(graphics, NULL);
        draw_sprites(commands, pipeline, target, particles[frame % 2], 16);
#ifdef FIXED
        submit(graphics, commands, (Sync){{stepped, frame}, {drawn, frame}});
#else
        submit(graphics, commands, (Sync){{stepped, frame - 1}, {drawn, frame}});  // BUG: one step short
#endif
    }
    return close_gpu();
}
