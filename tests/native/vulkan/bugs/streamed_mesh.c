// Destroyed in flight, by address: a mesh is deleted two frames after its last use, but three
// frames can be in flight.
#include "gpu.h"

enum { IN_FLIGHT = 3 };
#ifdef FIXED
enum { DELAY = IN_FLIGHT };
#else
enum { DELAY = 2 };
#endif

int main(void) {
    open_gpu();
    VkPipeline kernel = KERNEL(by_address);
    VkSemaphore done = new_timeline("done");
    Buffer meshes[FRAMES], posed[FRAMES];
    for (int frame = 0; frame < FRAMES; frame++) {
        wait_until(done, frame + 1 - IN_FLIGHT);
        if (frame >= DELAY) {
            destroy(meshes[frame - DELAY].handle);  // BUG
            destroy(meshes[frame - DELAY].memory);
        }
        meshes[frame] = counting_buffer(100 * frame), posed[frame] = new_buffer(BYTES, ON_DEVICE, NULL);
        VkCommandBuffer commands = record(graphics, NULL);
        dispatch(commands, kernel, NULL, (Push){WORDS, 1, address_of(meshes[frame]), address_of(posed[frame])});
        submit(graphics, commands, (Sync){.signal = {done, frame + 1}});
        run_game();
    }
    return close_gpu();
}
