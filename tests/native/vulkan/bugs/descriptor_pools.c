// Recycled in flight: the frames in flight went from two to three, and the descriptor pools did not.
#include "gpu.h"

enum { IN_FLIGHT = 3 };
#ifdef FIXED
enum { POOLS = IN_FLIGHT };
#else
enum { POOLS = 2 };  // BUG
#endif

int main(void) {
    open_gpu();
    VkPipeline scale = KERNEL(scale);
    VkSemaphore finished = new_timeline(NULL);
    VkDescriptorPool pools[POOLS];
    for (int i = 0; i < POOLS; i++) pools[i] = new_descriptor_pool("frame descriptors");  // OBJECT
    Buffer input = counting_buffer(0), outputs[IN_FLIGHT];
    for (int i = 0; i < IN_FLIGHT; i++) outputs[i] = new_buffer(BYTES, ON_DEVICE, NULL);
    for (int frame = 1; frame <= FRAMES; frame++) {
        wait_until(finished, frame - IN_FLIGHT);
        OK(vkResetDescriptorPool(device, pools[frame % POOLS], 0));  // BUG: its sets may be in use
        VkCommandBuffer commands = record(graphics, NULL);
        dispatch(commands, scale, buffer_set(pools[frame % POOLS], input, outputs[frame % IN_FLIGHT]), (Push){WORDS, frame});
        submit(graphics, commands, (Sync){.signal = {finished, frame}});
        run_game();
    }
    return close_gpu();
}
