// A barrier within one queue, by buffer address: a network's layers have barriers between them, but
// the head that was added after the loop has none.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline layer = KERNEL(by_address);
    Buffer input = counting_buffer(0), scores = new_buffer(BYTES, COHERENT, "scores");
    Buffer activations = new_buffer(3 * BYTES, ON_DEVICE, NULL);  // OBJECT
    for (int batch = 0; batch < 3; batch++) {
        count_from(100 * batch, input.words, WORDS);
        VkCommandBuffer commands = record(compute, NULL);
        VkDeviceAddress from = address_of(input), to = address_of(activations);
        for (int i = 0; i < 3; i++, from = to, to += BYTES) {
            if (i) barrier(commands, AT(COMPUTE_SHADER, SHADER_WRITE), AT(COMPUTE_SHADER, SHADER_READ));
            dispatch(commands, layer, NULL, (Push){WORDS, i, from, to});
        }
#ifdef FIXED
        barrier(commands, AT(COMPUTE_SHADER, SHADER_WRITE), AT(COMPUTE_SHADER, SHADER_READ));
#endif
        dispatch(commands, layer, NULL, (Push){WORDS, 7, from, address_of(scores)});  // BUG: no barrier before it
        to_host(commands);
        wait_for(submit_with_fence(compute, commands));
        printf("batch %d: %u\n", batch, scores.words[5]);
    }
    return close_gpu();
}
