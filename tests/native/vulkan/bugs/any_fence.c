// The host reads too early: a job is split between two queues, and the wait ends with either half.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline scale = KERNEL(scale);
    Queue queues[] = {graphics, compute};
    Buffer input = counting_buffer(1);
    Buffer output = new_buffer(2 * BYTES, COHERENT, NULL);  // OBJECT
    for (int job = 0; job < 3; job++) {
        VkFence halves[2];
        for (int half = 0; half < 2; half++) {
            VkDescriptorSet set = new_set(descriptors);
            bind_range(set, 0, 0, input, 0, BYTES);
            bind_range(set, 1, 0, output, half * BYTES, BYTES);
            VkCommandBuffer commands = record(queues[half], half ? "upper half" : "lower half");
            dispatch(commands, scale, set, (Push){WORDS, 10 * job + half});
            to_host(commands);
            halves[half] = submit_with_fence(queues[half], commands);
        }
        run_game();
#ifdef FIXED
        OK(vkWaitForFences(device, 2, halves, VK_TRUE, UINT64_MAX));
#else
        OK(vkWaitForFences(device, 2, halves, VK_FALSE, UINT64_MAX));  // BUG: one of them will do
#endif
        uint32_t sum = 0;
        for (int i = 0; i < 2 * WORDS; i++) sum += output.words[i];  // BUG
        printf("job %d: %u\n", job, sum);
        wait_for(halves[0]), wait_for(halves[1]);
        destroy(halves[0]), destroy(halves[1]);
    }
    return close_gpu();
}
