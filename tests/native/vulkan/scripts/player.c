/* Plays a script, as oracle.py describes it, and prints a digest of all that the host read and of
 * the memory at the end. Given a second argument, it fails unless that is the digest. */
#include "../bugs/gpu.h"

enum { BUFFERS = 3, SIZE = 128, QUEUES = 3, HOST = QUEUES, MOST = 64 };

/* Two buffers share a page with half of the third. */
static const VkDeviceSize PLACES[BUFFERS] = {0, SIZE, 4096 - SIZE / 2};
static Buffer buffers[BUFFERS];
static uint32_t digest;

static unsigned char *bytes_of(int buffer) { return (unsigned char *)buffers[buffer].words; }

static void host_write(int buffer, int offset, int size, int first) {
    unsigned char bytes[SIZE];
    for (int i = 0; i < size; i++) bytes[i] = first + i;
    memcpy(bytes_of(buffer) + offset, bytes, size);
}

static void host_read(int buffer, int offset, int size) {
    unsigned char bytes[SIZE];
    memcpy(bytes, bytes_of(buffer) + offset, size);
    for (int i = 0; i < size; i++) digest = digest * 16777619 + bytes[i];
}

static void play(FILE *script) {
    const Queue queues[QUEUES] = {graphics, compute, transfer};
    VkSemaphore timelines[] = {new_timeline("graphics"), new_timeline("compute"), new_timeline("transfer"), new_timeline("host")};
    VkPipeline scale = NULL, by_address = NULL;
    VkFence fences[QUEUES][MOST];
    VkCommandBuffer commands = NULL;
    Point wait = {0};
    int queue = 0, submitted[QUEUES] = {0}, n[6];
    for (char line[100], word[16]; fgets(line, sizeof line, script);) {
        MUST(sscanf(line, "%15s %d %d %d %d %d %d", word, n, n + 1, n + 2, n + 3, n + 4, n + 5) > 0);
#define IS(step) (!strcmp(word, step))
        if (IS("write")) host_write(n[0], n[1], n[2], n[3]);
        else if (IS("read")) host_read(n[0], n[1], n[2]);
        else if (IS("sleep")) usleep(1000 * n[0]);
        else if (IS("signal"))
            OK(vkSignalSemaphore(device, INFO(SemaphoreSignalInfo, SEMAPHORE_SIGNAL_INFO, .semaphore = timelines[HOST], .value = n[0])));
        else if (IS("wait_fence")) wait_for(fences[n[0]][n[1]]);
        else if (IS("poll_fence")) while (vkGetFenceStatus(device, fences[n[0]][n[1]])) usleep(2000);
        else if (IS("wait_timeline")) wait_until(timelines[n[0]], n[1]);
        else if (IS("poll_timeline")) while (value_of(timelines[n[0]]) < n[1]) usleep(2000);
        else if (IS("peek")) vkGetFenceStatus(device, fences[n[0]][n[1]]);
        else if (IS("begin")) {
            commands = record(queues[queue = n[0]], NULL);
            wait = (Point){n[2] ? timelines[n[1]] : NULL, n[2]};
            if (n[2] && n[1] == HOST) barrier(commands, (Use){ANY_USE.stage | HOST_USE.stage, ANY_USE.access | HOST_USE.access}, ANY_USE);
        } else if (IS("barrier")) full_barrier(commands);
        else if (IS("fill")) vkCmdFillBuffer(commands, buffers[n[0]].handle, n[1], n[2], n[3]);
        else if (IS("copy")) copy(commands, buffers[n[3]], n[4], buffers[n[0]], n[1], n[2]);
        else if (IS("by_descriptor")) {
            VkDescriptorSet set = new_set(descriptors);
            bind_range(set, 0, 0, buffers[n[3]], n[4], n[2]);
            bind_range(set, 1, 0, buffers[n[0]], n[1], n[2]);
            dispatch(commands, scale = scale ?: KERNEL(scale), set, (Push){n[2] / 4, n[5]});
        } else if (IS("by_address"))
            dispatch(commands, by_address = by_address ?: KERNEL(by_address), NULL,
                     (Push){n[2] / 4, n[5], address_of(buffers[n[3]]) + n[4], address_of(buffers[n[0]]) + n[1]});
        else {
            int value = ++submitted[queue];
            MUST(IS("submit") && value < MOST);
            to_host(commands);
            submit(queues[queue], commands, (Sync){wait, {timelines[queue], value}, fences[queue][value] = new_fence(NULL)});
        }
    }
}

int main(int argc, char **argv) {
    FILE *script = argc > 1 ? fopen(argv[1], "r") : NULL;
    MUST(script);
    open_gpu();
    Buffer block = new_buffer(2 * 4096, COHERENT, NULL);
    destroy(block.handle);
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = placed_buffer(block, PLACES[i], SIZE, (const char *[]){"a", "b", "c"}[i]);
        host_write(i, 0, SIZE, 50 * i);
    }
    play(script);
    OK(vkDeviceWaitIdle(device));
    for (int i = 0; i < BUFFERS; i++) host_read(i, 0, SIZE);
    printf("%u\n", digest);
    MUST(argc < 3 || digest == strtoul(argv[2], NULL, 10));
    return close_gpu();
}
