// A barrier within one queue, by address: a table of pointers is uploaded for the vertex stage, and
// a compute pass follows them first. Without the upload they are null.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline kernel = KERNEL(by_pointer);
    Buffer table = new_buffer(BYTES, ON_DEVICE, "scene");  // OBJECT
    Buffer culled = new_buffer(BYTES, ON_DEVICE, NULL);
    VkDeviceAddress mesh = address_of(counting_buffer(1));
    VkCommandBuffer commands = record(graphics, NULL);
    vkCmdUpdateBuffer(commands, table.handle, 0, sizeof mesh, &mesh);
    barrier(commands, AT(TRANSFER, TRANSFER_WRITE), AT(VERTEX_SHADER, SHADER_READ));
#ifdef FIXED
    barrier(commands, AT(TRANSFER, TRANSFER_WRITE), AT(COMPUTE_SHADER, SHADER_READ));
#endif
    dispatch(commands, kernel, NULL, (Push){WORDS, 1, address_of(table), address_of(culled)});  // BUG
    wait_for(submit_with_fence(graphics, commands));
    return close_gpu();
}
