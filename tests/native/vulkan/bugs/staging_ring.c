// The host overwrites what work has yet to read: three uploads may be in flight, and the staging
// ring holds three only while they are small.
#include "gpu.h"

enum { RING = 4 * BYTES, UPLOADS = 9, IN_FLIGHT = 3 };
static const uint32_t SIZES[UPLOADS] = {256, 256, 256, 256, 256, 512, 512, 256, 256};

int main(void) {
    open_gpu();
    VkSemaphore copied = new_timeline(NULL);
    Buffer ring = new_buffer(RING, CACHED, "staging ring");  // OBJECT
    Buffer meshes = new_buffer(UPLOADS * 512, ON_DEVICE, "meshes");
    uint32_t head = 0, starts[UPLOADS];
    for (int n = 0; n < UPLOADS; n++) {
        wait_until(copied, n + 1 - IN_FLIGHT);
        if (head + SIZES[n] > RING) head = 0;  // BUG: it wraps with no look at the tail
#ifdef FIXED
        for (int old = 0; old < n; old++)
            if (starts[old] < head + SIZES[n] && head < starts[old] + SIZES[old]) wait_until(copied, old + 1);
#endif
        count_from(1000 * n, ring.words + head / 4, SIZES[n] / 4);  // BUG
        flush(ring, head, SIZES[n]);
        VkCommandBuffer commands = record(transfer, NULL);
        copy(commands, ring, head, meshes, 512 * n, SIZES[n]);
        submit(transfer, commands, (Sync){.signal = {copied, n + 1}});
        starts[n] = head, head += SIZES[n];
        run_game();
    }
    return close_gpu();
}
