// An object used by two threads at once: the loader moved to the graphics queue, to draw its
// thumbnails, and still takes the transfer queue's lock.
#include "gpu.h"

static pthread_mutex_t graphics_lock = PTHREAD_MUTEX_INITIALIZER, transfer_lock = PTHREAD_MUTEX_INITIALIZER;
static VkPipeline pipeline;
static Buffer sprites;

static void draw_under(pthread_mutex_t *lock, Queue queue, Image target) {
    VkFence fence = new_fence(NULL);
    VkCommandBuffer commands = record(queue, NULL);
    draw_sprites(commands, pipeline, target, sprites, 8);
    pthread_mutex_lock(lock);
    submit(queue, commands, (Sync){.fence = fence});  // BUG
    pthread_mutex_unlock(lock);
    wait_for(fence);
}

static void *load(void *unused) {
    Queue own = graphics;
    own.pool = new_pool(graphics);
    for (int asset = 0; asset < 3; asset++) {
        usleep(11000);  // the disk
#ifdef FIXED
        draw_under(&graphics_lock, own, new_image(NULL));
#else
        draw_under(&transfer_lock, own, new_image(NULL));  // BUG: the wrong lock
#endif
    }
    return unused;
}

int main(void) {
    open_gpu();
    pipeline = sprite_pipeline(), sprites = counting_buffer(0);
    Image target = new_image("scene");
    pthread_t loader;
    MUST(!pthread_create(&loader, NULL, load, NULL));
    for (int frame = 0; frame < FRAMES; frame++) {
        draw_under(&graphics_lock, graphics, target);
        run_game();
    }
    pthread_join(loader, NULL);
    return close_gpu();
}
