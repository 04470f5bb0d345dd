// A barrier within one queue, by descriptor index: the graph puts a barrier after each upload that a
// pass declares, and one pass reads a table entry that it does not declare.
#include "gpu.h"

enum { CONSTANTS, MATERIALS, LIT, SHADED };
typedef struct { uint32_t reads, writes, declared; } Pass;

static const Pass PASSES[] = {
    {CONSTANTS, LIT, 1 << CONSTANTS},
#ifdef FIXED
    {MATERIALS, SHADED, 1 << MATERIALS},
#else
    {MATERIALS, SHADED, 1 << CONSTANTS},  // BUG: copied from the line above
#endif
};

int main(void) {
    open_gpu();
    VkPipeline kernel = KERNEL(by_index);
    Buffer table[4] = {counting_buffer(0)};
    table[MATERIALS] = new_buffer(BYTES, ON_DEVICE, "materials");  // OBJECT
    table[LIT] = new_buffer(BYTES, ON_DEVICE, NULL), table[SHADED] = new_buffer(BYTES, ON_DEVICE, NULL);
    VkDescriptorSet set = new_set(descriptors);
    for (int i = 0; i < 4; i++) bind_range(set, 3, i, table[i], 0, BYTES);
    for (int frame = 0; frame < 4; frame++) {
        const Pass *pass = &PASSES[frame % 2];
        uint32_t materials[WORDS];
        count_from(100 * frame + 1, materials, WORDS);
        VkCommandBuffer commands = record(graphics, NULL);
        if (frame % 2) vkCmdUpdateBuffer(commands, table[MATERIALS].handle, 0, BYTES, materials);
        if (pass->declared & 1 << MATERIALS) barrier(commands, AT(TRANSFER, TRANSFER_WRITE), ANY_USE);
        dispatch(commands, kernel, set, (Push){WORDS, .from_index = pass->reads, .to_index = pass->writes});  // BUG
        wait_for(submit_with_fence(graphics, commands));
    }
    return close_gpu();
}
