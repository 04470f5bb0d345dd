// Two frames in flight, and one set of uniforms for both. -DFIXED gives each frame its own.

#include <unistd.h>

#include "renderer.h"

int main() {
    Renderer gpu;
    for (int frame = 0; frame < 6; frame++) {
        gpu.wait_for(frame - 2);
#ifdef FIXED
        int slot = frame % 2;
#else
        int slot = 0;  // BUG: the last frame may not have read it yet
#endif
        gpu.uniforms[slot].colour = {frame / 6.0f, 0.5f, 0.2f, 1};  // BUG
        gpu.draw(frame, slot);
        usleep(16000);  // surely long enough
    }
}
