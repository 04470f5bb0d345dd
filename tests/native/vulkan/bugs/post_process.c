// A barrier within one queue, by descriptors: the scene is sampled after a barrier that waits for
// its fragment shaders, which end before their colours are written.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline pipeline = sprite_pipeline(), luminance = KERNEL(luminance);
    Image scene = new_image("scene");  // OBJECT
    Buffer sprites = counting_buffer(0);
    VkDescriptorSet set = image_set(scene, new_buffer(BYTES, ON_DEVICE, NULL));
    for (int frame = 0; frame < 3; frame++) {
        VkCommandBuffer commands = record(graphics, "frame");
        draw_sprites(commands, pipeline, scene, sprites, 20 + 10 * frame);
#ifdef FIXED
        Use drawing = AT(COLOR_ATTACHMENT_OUTPUT, COLOR_ATTACHMENT_WRITE);
#else
        Use drawing = AT(FRAGMENT_SHADER, SHADER_WRITE);  // BUG: an attachment is written later
#endif
        transition(commands, scene, drawing, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, AT(COMPUTE_SHADER, SHADER_READ), VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);  // BUG
        dispatch(commands, luminance, set, (Push){WORDS});
        wait_for(submit_with_fence(graphics, commands));
    }
    return close_gpu();
}
