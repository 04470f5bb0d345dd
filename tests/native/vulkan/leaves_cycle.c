// Exits while a batch waits for a value that only the batch behind it signals.
#include "kit.h"

int main(void) {
    open_device();
    VkSemaphoreTypeCreateInfo kind = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), NULL,
                                      VK_SEMAPHORE_TYPE_TIMELINE, 0};
    VkSemaphore timeline;
    CHECK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO), &kind},
                            NULL, &timeline));
    uint64_t one = 1;
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkTimelineSemaphoreSubmitInfo wait = {TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 1, &one};
    VkTimelineSemaphoreSubmitInfo set = {TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 0, NULL, 1, &one};
    VkSubmitInfo batches[] = {{TYPE(SUBMIT_INFO), &wait, 1, &timeline, &stages},
                              {TYPE(SUBMIT_INFO), &set, 0, NULL, NULL, 0, NULL, 1, &timeline}};
    CHECK(vkQueueSubmit(queue, 2, batches, VK_NULL_HANDLE));
    return 0;
}
