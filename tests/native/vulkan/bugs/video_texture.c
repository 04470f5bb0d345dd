// Between two queues: a frame waits for its picture, but the next upload does not wait for the frame.
#include "gpu.h"

int main(void) {
    open_gpu();
    VkPipeline luminance = KERNEL(luminance);
    VkSemaphore uploaded = new_timeline(NULL), shown = new_timeline(NULL);
    Image video = new_image("video");  // OBJECT
    Buffer staging[2], lights[2];
    for (int slot = 0; slot < 2; slot++)
        staging[slot] = new_buffer(4 * PIXELS, COHERENT, NULL), lights[slot] = new_buffer(BYTES, ON_DEVICE, NULL);
    VkDescriptorSet sets[] = {image_set(video, lights[0]), image_set(video, lights[1])};
    for (int frame = 1; frame <= FRAMES; frame++) {
        wait_until(shown, frame - 2);
        memset(staging[frame % 2].words, 40 * frame, 4 * PIXELS);
        VkCommandBuffer commands = record(transfer, "upload");
        transition(commands, video, AT(TRANSFER, TRANSFER_WRITE), VK_IMAGE_LAYOUT_UNDEFINED,
                   AT(TRANSFER, TRANSFER_WRITE), VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
        vkCmdCopyBufferToImage(commands, staging[frame % 2].handle, video.handle, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1, &ALL_PIXELS);
        transition(commands, video, AT(TRANSFER, TRANSFER_WRITE), VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                   ANY_USE, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
#ifdef FIXED
        submit(transfer, commands, (Sync){{shown, frame - 1}, {uploaded, frame}});
#else
        submit(transfer, commands, (Sync){.signal = {uploaded, frame}});  // BUG: the last frame may still sample it
#endif
        commands = record(graphics, NULL);
        dispatch(commands, luminance, sets[frame % 2], (Push){WORDS});
        submit(graphics, commands, (Sync){{uploaded, frame}, {shown, frame}});
        run_game();
    }
    return close_gpu();
}
