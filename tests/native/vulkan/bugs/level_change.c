// The host overwrites what work has yet to read, once and late: a new level's table replaces the
// old one in frame 90.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline kernel = KERNEL(by_address);
    VkSemaphore done = new_timeline("done");
    Buffer table = counting_buffer(0), lit[] = {new_buffer(BYTES, ON_DEVICE, NULL), new_buffer(BYTES, ON_DEVICE, NULL)};
    for (int frame = 0; frame < 100; frame++) {
        wait_until(done, frame - 1);
        if (frame == 90) {
#ifdef FIXED
            wait_until(done, frame);
#endif
            count_from(1000, table.words, WORDS);  // BUG
        }
        VkCommandBuffer commands = record(graphics, NULL);
        dispatch(commands, kernel, NULL, (Push){WORDS, frame, address_of(table), address_of(lit[frame % 2])});
        submit(graphics, commands, (Sync){.signal = {done, frame + 1}});
        run_game();
    }
    return close_gpu();
}
