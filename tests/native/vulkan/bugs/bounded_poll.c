// "Not yet" taken for "done": a screenshot polls thirty times, and goes on whatever the last answer was.
#include "gpu.h"

static bool poll_for(VkSemaphore timeline, uint64_t value) {
    for (int tries = 0; tries < 30; tries++, usleep(2000))
        if (value_of(timeline) >= value) return true;
    return false;
}

int main(void) {
    open_gpu();
    VkSemaphore finished = new_timeline("screenshot taken");
    Image target = new_image(NULL);
    Buffer screenshot = new_buffer(4 * PIXELS, CACHED, "screenshot");  // OBJECT
    VkCommandBuffer commands = record(graphics, NULL);
    draw_sprites(commands, sprite_pipeline(), target, counting_buffer(0), WORDS);
    read_back(commands, target, screenshot);
    submit(graphics, commands, (Sync){.signal = {finished, 1}});
#ifdef FIXED
    if (!poll_for(finished, 1)) return close_gpu();
#else
    poll_for(finished, 1);  // BUG: it may have given up
#endif
    invalidate(screenshot, 0, VK_WHOLE_SIZE);
    FILE *file = tmpfile();
    fwrite(screenshot.words, 4, PIXELS, file);  // BUG
    fclose(file);
    return close_gpu();
}
