/* Correct programs that a check for races could take for wrong ones. The argument names the case,
 * and each case checks its own results. */
#include "../bugs/gpu.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <time.h>

enum { PAGE = 4096 };

static void must_count_from(uint32_t first, uint32_t step, const uint32_t *words, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) MUST(words[i] == first + step * i);
}

static VkFence start_copy(Buffer from, VkDeviceSize from_offset, Buffer to, VkDeviceSize to_offset, VkDeviceSize size) {
    VkCommandBuffer commands = record(transfer, NULL);
    copy(commands, from, from_offset, to, to_offset, size);
    to_host(commands);
    return submit_with_fence(transfer, commands);
}

/* Pages that the host shares with work */

/* Slots of 12 bytes, so that the host's and the work's bytes meet within a cache line too. */
static void ring_slots(void) {
    Buffer ring = new_buffer(3 * 24, COHERENT, "ring");
    VkFence fences[3];
    for (int frame = 0; frame < 9; frame++) {
        int slot = frame % 3;
        if (frame >= 3) {
            wait_for(fences[slot]);
            must_count_from(10 * (frame - 3), 1, ring.words + 6 * slot + 3, 3);
        }
        count_from(10 * frame, ring.words + 6 * slot, 3);
        fences[slot] = start_copy(ring, 24 * slot, ring, 24 * slot + 12, 12);
    }
}

/* The C library reads whole vectors, past the bytes that it was asked for. */
static void string_functions(void) {
    Buffer both = new_buffer(BYTES, COHERENT, NULL);
    char *text = (char *)both.words, copied[12];
    strcpy(text, "eleven long");
    VkFence fence = start_copy(counting_buffer(1), 0, both, 12, 116);
    volatile size_t size = sizeof copied;
    MUST(strlen(text) == 11 && memchr(text, 'g', size) == text + 10);
    MUST(!memcmp(memcpy(copied, text, size), text, size) && !strcmp(text, copied));
    memset(text, 0, size), memset(text + 128, 0, size);
    wait_for(fence);
    must_count_from(1, 1, both.words + 3, 29);
}

static void both_read(void) {
    Buffer input = counting_buffer(5), output = new_buffer(BYTES, COHERENT, NULL);
    VkCommandBuffer commands = record(compute, NULL);
    dispatch(commands, KERNEL(scale), buffer_set(descriptors, input, output), (Push){WORDS, 1});
    to_host(commands);
    VkFence fence = submit_with_fence(compute, commands);
    must_count_from(5, 1, input.words, WORDS);
    run_game();
    must_count_from(5, 1, input.words, WORDS);
    wait_for(fence);
    must_count_from(16, 3, output.words, WORDS);
}

/* Work writes both ends of three pages, and system calls use all that lies between. */
static void system_calls(void) {
    enum { SIZE = 3 * PAGE - 2 * BYTES, COUNT = SIZE / 4 };
    Buffer pages = new_buffer(3 * PAGE, COHERENT, "pages"), input = counting_buffer(7);
    uint32_t *middle = pages.words + WORDS;
    struct iovec parts[] = {{middle, 100}, {middle + 25, SIZE - 100}};
    for (int way = 0; way < 4; way++) {
        FILE *file = tmpfile();
        int fd = fileno(file);
        VkFence fences[] = {start_copy(input, 0, pages, 0, BYTES), start_copy(input, 0, pages, BYTES + SIZE, BYTES)};
        run_game();
        count_from(way, middle, COUNT);
        MUST(SIZE == (way == 0 ? write(fd, middle, SIZE) : way == 1 ? pwrite(fd, middle, SIZE, 0)
                    : way == 2 ? writev(fd, parts, 2) : (ssize_t)fwrite(middle, 1, SIZE, file)));
        MUST(!fflush(file) && !(way == 3 ? fseek(file, 0, SEEK_SET) : lseek(fd, 0, SEEK_SET)));
        memset(middle, 0, SIZE);
        MUST(SIZE == (way == 0 ? read(fd, middle, SIZE) : way == 1 ? pread(fd, middle, SIZE, 0)
                    : way == 2 ? readv(fd, parts, 2) : (ssize_t)fread(middle, 1, SIZE, file)));
        must_count_from(way, 1, middle, COUNT);
        wait_for(fences[0]), wait_for(fences[1]);
        must_count_from(7, 1, pages.words, WORDS), must_count_from(7, 1, middle + COUNT, WORDS);
        memset(pages.words, 0, 3 * PAGE);
        fclose(file);
    }
}

static char *guard;
static volatile sig_atomic_t faults;

static void on_fault(int number, siginfo_t *info, void *context) {
    if (info->si_addr != guard) _exit(3);
    faults++;
    mprotect(guard, PAGE, PROT_READ | PROT_WRITE);
}

static void own_handler(void) {
    Buffer both = new_buffer(2 * BYTES, COHERENT, NULL), input = counting_buffer(1);
    guard = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < 3; round++) {
        VkFence fence = start_copy(input, 0, both, 0, BYTES);
        run_game();
        struct sigaction old;
        MUST(!sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &old));
        MUST(!round || old.sa_sigaction == on_fault);
        count_from(round, both.words + WORDS, WORDS);
        MUST(!mprotect(guard, PAGE, PROT_NONE));
        *(volatile char *)guard = 1;
        MUST(faults == round + 1);
        wait_for(fence);
        must_count_from(1, 1, both.words, WORDS), must_count_from(round, 1, both.words + WORDS, WORDS);
    }
}

/* Ways to learn that work has run */

static void polling(void) {
    Buffer input = counting_buffer(0), output = new_buffer(BYTES, COHERENT, NULL);
    VkSemaphore timeline = new_timeline(NULL);
    for (int way = 0; way < 4; way++) {
        count_from(way + 1, input.words, WORDS);
        VkFence fence = new_fence(NULL);
        VkCommandBuffer commands = record(graphics, NULL);
        copy(commands, input, 0, output, 0, BYTES);
        to_host(commands);
        submit(graphics, commands, (Sync){.signal = {timeline, way + 1}, .fence = fence});
        if (way == 0) while (vkGetFenceStatus(device, fence) == VK_NOT_READY) {}
        if (way == 1) while (vkWaitForFences(device, 1, &fence, true, 0) == VK_TIMEOUT) usleep(1000);
        if (way == 2) while (vkWaitForFences(device, 1, &fence, true, 1000000) == VK_TIMEOUT) {}
        if (way == 3) while (value_of(timeline) <= way) sched_yield();
        must_count_from(way + 1, 1, output.words, WORDS);
    }
}

/* What the host submits depends on how far the GPU is, so late runs write other bytes. */
static void skipped_frames(void) {
    Buffer input = counting_buffer(0), output = new_buffer(BYTES, COHERENT, NULL);
    VkFence fence = start_copy(input, 0, output, 0, BYTES);
    for (int frame = 1, sent = 0; frame <= FRAMES; frame++) {
        run_game();
        if (vkGetFenceStatus(device, fence) == VK_NOT_READY) continue;
        must_count_from(sent, 1, output.words, WORDS);
        count_from(sent = frame, input.words, WORDS);
        fence = start_copy(input, 0, output, 0, BYTES);
    }
}

static bool copied_in_time(void) {
    Buffer output = new_buffer(BYTES, COHERENT, NULL);
    VkFence fence = start_copy(counting_buffer(3), 0, output, 0, BYTES);
    if (vkWaitForFences(device, 1, &fence, true, 500000000) == VK_TIMEOUT) return false;
    must_count_from(3, 1, output.words, WORDS);
    return true;
}

static void timeout_goes_on(void) { puts(copied_in_time() ? "copied" : "gave up"); }

static void timeout_exits(void) {
    if (!copied_in_time()) exit(1);
}

static struct { Buffer output; VkFence fence; sem_t posted; atomic_bool flag; pthread_mutex_t lock; pthread_cond_t changed; bool done; }
    job = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void *wait_and_tell(void *way) {
    wait_for(job.fence);
    if (way == (void *)0) {
        pthread_mutex_lock(&job.lock);
        job.done = true;
        pthread_cond_signal(&job.changed);
        pthread_mutex_unlock(&job.lock);
    }
    if (way == (void *)1) sem_post(&job.posted);
    if (way == (void *)2) job.flag = true;
    return NULL;
}

/* By a condition, a semaphore, an atomic flag, and the thread's end. */
static void handed_over(void) {
    job.output = new_buffer(BYTES, COHERENT, "results");
    sem_init(&job.posted, 0, 0);
    for (intptr_t way = 0; way < 4; way++) {
        job.fence = start_copy(counting_buffer(way + 1), 0, job.output, 0, BYTES);
        pthread_t waiter;
        MUST(!pthread_create(&waiter, NULL, wait_and_tell, (void *)way));
        if (way == 0) {
            pthread_mutex_lock(&job.lock);
            while (!job.done) pthread_cond_wait(&job.changed, &job.lock);
            pthread_mutex_unlock(&job.lock);
        }
        if (way == 1) sem_wait(&job.posted);
        if (way == 2) while (!job.flag) usleep(2000);
        if (way == 3) pthread_join(waiter, NULL);
        must_count_from(way + 1, 1, job.output.words, WORDS);
        if (way != 3) pthread_join(waiter, NULL);
    }
}

/* This one is a data race, which the program means, and has to allow. */
static void spin_on_marker(void) {
    Buffer marker = new_buffer(BYTES, COHERENT, "marker");
    volatile uint32_t *word = marker.words;
    *word = 0;
    for (uint32_t frame = 1; frame <= 3; frame++) {
        VkCommandBuffer commands = record(graphics, NULL);
        vkCmdFillBuffer(commands, marker.handle, 0, 4, frame);
        to_host(commands);
        VkFence fence = submit_with_fence(graphics, commands);
        while (*word != frame) {}
        wait_for(fence);
    }
}

/* Bytes that differ between two runs */

static void stream(void (*fill)(uint32_t *words)) {
    Buffer ring = new_buffer(4 * BYTES, COHERENT, NULL);
    uint32_t sent[2][WORDS];
    VkFence fences[2];
    for (int frame = 0; frame < FRAMES; frame++) {
        int slot = frame % 2;
        if (frame >= 2) {
            wait_for(fences[slot]);
            MUST(!memcmp(ring.words + (2 + slot) * WORDS, sent[slot], BYTES));
        }
        fill(ring.words + slot * WORDS);
        memcpy(sent[slot], ring.words + slot * WORDS, BYTES);
        fences[slot] = start_copy(ring, slot * BYTES, ring, (2 + slot) * BYTES, BYTES);
        run_game();
    }
}

static void fill_from_clock(uint32_t *words) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    count_from(now.tv_nsec, words, WORDS);
    clock_gettime(CLOCK_REALTIME, (struct timespec *)words);
}

static void fill_at_random(uint32_t *words) { MUST(getrandom(words, BYTES, 0) == BYTES); }

/* Two runs have an even chance to agree, so one repeat does not show that runs differ. */
static void fill_by_coin(uint32_t *words) {
    static int coin = -1;
    unsigned char byte;
    MUST(getrandom(&byte, 1, 0) == 1);
    if (coin < 0) coin = byte & 1;
    count_from(coin, words, WORDS);
}

static void fill_from_process(uint32_t *words) { count_from(getpid() ^ (uintptr_t)&words >> 4, words, WORDS); }

static void from_clock(void) { stream(fill_from_clock); }
static void from_getrandom(void) { stream(fill_at_random); }
static void from_coin(void) { stream(fill_by_coin); }
static void from_process(void) { stream(fill_from_process); }

static void append_in(int dispatches) {
    enum { ITEMS = 2048 };
    VkPipeline append = KERNEL(append);
    Buffer input = new_buffer(4 * ITEMS, COHERENT, NULL), list = new_buffer(4 + 4 * ITEMS * dispatches, COHERENT, "list");
    count_from(0, input.words, ITEMS);
    list.words[0] = 0;
    VkDescriptorSet set = buffer_set(descriptors, input, list);
    VkCommandBuffer commands = record(compute, NULL);
    for (int i = 0; i < dispatches; i++) dispatch(commands, append, set, (Push){ITEMS, i * ITEMS});
    to_host(commands);
    wait_for(submit_with_fence(compute, commands));
    bool seen[2 * ITEMS] = {0};
    MUST(list.words[0] == ITEMS * dispatches);
    for (int i = 1; i <= ITEMS * dispatches; i++) {
        MUST(list.words[i] < ITEMS * dispatches && !seen[list.words[i]]);
        seen[list.words[i]] = true;
    }
}

static void atomics(void) { append_in(1); }

/* Atomics do not race with each other, so two dispatches need no barrier to append to one list. */
static void atomics_of_two_dispatches(void) { append_in(2); }

/* Memory */

/* Buffers come and go in one allocation, while their neighbours are in flight. */
static void suballocated(void) {
    Buffer block = new_buffer(3 * BYTES, COHERENT, "block"), parts[3];
    VkFence fences[3];
    for (int frame = 0; frame < 8; frame++) {
        int slot = frame % 3;
        if (frame >= 3) {
            wait_for(fences[slot]);
            must_count_from(frame - 3, 1, parts[slot].words, WORDS);
            destroy(parts[slot].handle);
        }
        parts[slot] = placed_buffer(block, slot * BYTES, BYTES, NULL);
        memset(parts[slot].words, 0xff, BYTES);
        fences[slot] = start_copy(counting_buffer(frame), 0, parts[slot], 0, BYTES);
    }
}

/* An image and two buffers take turns in the same memory, as in a render graph. */
static void aliased(void) {
    VkPipeline pipeline = sprite_pipeline();
    Buffer block = new_buffer(1 << 17, ON_DEVICE, NULL), sprites = counting_buffer(0);
    Buffer first = placed_buffer(block, 0, BYTES, "first"), second = placed_buffer(block, 0, BYTES, "second");
    Image target = placed_image(block.memory, "target");
    Buffer pixels = new_buffer(4 * PIXELS, COHERENT, NULL), output = new_buffer(BYTES, COHERENT, NULL);
    VkFence fence;
    for (int frame = 0; frame < 3; frame++) {
        VkCommandBuffer commands = record(graphics, NULL);
        full_barrier(commands);
        draw_sprites(commands, pipeline, target, sprites, 1);
        read_back(commands, target, pixels);
        full_barrier(commands);
        vkCmdFillBuffer(commands, first.handle, 0, BYTES, frame);
        full_barrier(commands);
        copy(commands, second, 0, output, 0, BYTES);
        to_host(commands);
        fence = submit_with_fence(graphics, commands);
    }
    wait_for(fence);
    must_count_from(2, 0, output.words, WORDS);
    MUST(pixels.words[0] == 2654435761u && !pixels.words[PIXELS - 1]);
}

/* Whole buffers are copied, of which only the first word was ever written. */
static void uninitialised(void) {
    Buffer output = new_buffer(PAGE, COHERENT, NULL);
    for (uint32_t frame = 1; frame <= 4; frame++) {
        Buffer fresh = new_buffer(PAGE, frame % 2 ? ON_DEVICE : COHERENT, NULL);
        VkCommandBuffer commands = record(graphics, NULL);
        vkCmdFillBuffer(commands, fresh.handle, 0, 4, frame);
        full_barrier(commands);
        copy(commands, fresh, 0, output, 0, PAGE);
        to_host(commands);
        wait_for(submit_with_fence(graphics, commands));
        MUST(output.words[0] == frame);
        destroy(fresh.handle), destroy(fresh.memory);
    }
}

/* Semaphores are destroyed with a signal that nothing has waited for, as when a window is resized.
 * The driver would give the next ones the same handles. */
static void remade_semaphores(void) {
    Buffer middle = new_buffer(BYTES, ON_DEVICE, NULL), output = new_buffer(BYTES, COHERENT, NULL);
    for (uint32_t frame = 0; frame < 12; frame++) {
        VkSemaphore filled = CREATE(Semaphore, SEMAPHORE), spare = CREATE(Semaphore, SEMAPHORE);
        VkCommandBuffer fill = record(compute, NULL), use = record(graphics, NULL);
        vkCmdFillBuffer(fill, middle.handle, 0, BYTES, frame);
        submit(compute, fill, (Sync){.signal = {filled}});
        copy(use, middle, 0, output, 0, BYTES);
        to_host(use);
        submit(graphics, use, (Sync){.wait = {filled}, .signal = {spare}});
        OK(vkDeviceWaitIdle(device));
        MUST(output.words[0] == frame);
        destroy(filled), destroy(spare);
    }
}

#define CASE(name) \
    if (!strcmp(argv[1], #name)) return open_gpu(), name(), close_gpu()

int main(int argc, char **argv) {
    MUST(argc == 2);
    CASE(ring_slots);
    CASE(string_functions);
    CASE(both_read);
    CASE(system_calls);
    CASE(own_handler);
    CASE(polling);
    CASE(skipped_frames);
    CASE(timeout_goes_on);
    CASE(timeout_exits);
    CASE(handed_over);
    CASE(spin_on_marker);
    CASE(from_clock);
    CASE(from_getrandom);
    CASE(from_coin);
    CASE(from_process);
    CASE(atomics);
    CASE(atomics_of_two_dispatches);
    CASE(suballocated);
    CASE(aliased);
    CASE(uninitialised);
    CASE(remade_semaphores);
    MUST(!"a known case");
}
