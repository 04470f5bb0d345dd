// Has work fill some bytes of a mapped buffer, and touches that as its arguments say, in order.

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "objects.h"

#define IS(word) (!strcmp(*argv, #word))
#define MUST(condition) \
    ((condition) ? (void)0 : (printf("%s is false\n", #condition), exit(1)))

enum { SIZE = 1 << 20, START = 8192, END = START + 16 };

static struct buffer data;
static char *bytes;
static VkFence fence;
static size_t at, size; // of the accesses
static char copy[SIZE];
static sigjmp_buf back;

static VkCommandBuffer fill(void) {
    VkCommandBuffer commands = begin();
    vkCmdFillBuffer(commands, data.handle, START, END - START, 0x01010100); // as a float's can be
    barrier(commands);
    return end(commands);
}

typedef char vector __attribute__((vector_size(16), aligned(1)));

static void *load(void *unused) {
    if (size == 1) copy[0] = *(volatile char *)(bytes + at);
    if (size == 4) *(uint32_t *)copy = *(volatile uint32_t *)(bytes + at); // the load
    if (size == 8) *(double *)copy = *(volatile double *)(bytes + at);
    if (size == 16) *(vector *)copy = *(volatile vector *)(bytes + at);
    return unused;
}

static void system_call(const char *const *argv) {
    int pair[2], zeros = open("/dev/zero", O_RDWR);
    FILE *stream = fdopen(zeros, "r+"), *file = tmpfile();
    setvbuf(stream, NULL, _IONBF, 0), setvbuf(file, NULL, _IONBF, 0);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    MUST(write(pair[1], copy, size) == (ssize_t)size);
    struct iovec parts[] = {{copy, 0}, {bytes + at, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    char *start = bytes + at;
    size_t moved = IS(read)        ? read(zeros, start, size)
                   : IS(write)     ? write(pair[0], start, size)
                   : IS(pread)     ? pread(zeros, start, size, 0)
                   : IS(pwrite)    ? pwrite(fileno(file), start, size, 0)
                   : IS(readv)     ? readv(zeros, parts, 2)
                   : IS(writev)    ? writev(pair[0], parts, 2)
                   : IS(fread)     ? fread(start, 1, size, stream)
                   : IS(fwrite)    ? fwrite(start, 1, size, file)
                   : IS(recv)      ? recv(pair[0], start, size, 0)
                   : IS(send)      ? send(pair[0], start, size, 0)
                   : IS(recvmsg)   ? recvmsg(pair[0], &message, 0)
                   : IS(sendmsg)   ? sendmsg(pair[0], &message, 0)
                   : IS(getrandom) ? getrandom(start, size, 0)
                                   : syscall(SYS_getrandom, start, size, 0);
    MUST(moved == size);
}

static void on_fault(int number) { siglongjmp(back, number); }

static void catch_own_fault(void) {
    volatile char *closed = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!sigsetjmp(back, 1)) *closed = 1, exit(1);
    printf("caught ");
}

static void in_blocking_thread(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    pthread_create(&thread, NULL, load, NULL);
    pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int main(int argc, const char **argv) {
    (void)argc;
    open_device();
    data = new_buffer(SIZE, ANY_USE), bytes = (char *)data.words, fence = new_fence(0);
    give_name(VK_OBJECT_TYPE_BUFFER, data.handle, "data");
    VkSemaphore gate = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, 0);
    while (*++argv) {
        if (sscanf(*argv, "%zu+%zu", &at, &size) == 2) at += START - 100;
        else if IS(submit) submit(fill(), fence);
        else if IS(submit_held) submit_between(gate, 1, fill(), NULL, 0, fence);
        else if IS(signal) signal_to(gate, 1);
        else if IS(sleep) usleep(10000);
        else if IS(wait) vkWaitForFences(device, 1, &fence, 1, FOREVER);
        else if IS(load) load(NULL);
        else if IS(store) bytes[at] = 7;
        else if IS(memcpy) memcpy(copy, bytes + at, size);
        else if IS(memset) memset(bytes + at, 7, size);
        else if IS(memcmp) MUST(!memcmp(copy, bytes + at, size));
        else if IS(strlen) MUST(!strlen(bytes + at));
        else if IS(loop) for (size_t i = 0; i < 20000; i++) load(NULL);
        else if IS(spin) while (!*(volatile uint32_t *)(bytes + START));
        else if IS(call) system_call(++argv);
        else if IS(thread) in_blocking_thread();
        else if IS(handler) signal(SIGSEGV, on_fault);
        else if IS(fault) catch_own_fault();
        else if IS(crash) *(volatile char *)8 = 0; // the crash
        else if IS(assert) assert(data.words[START / 4]);
        else if IS(print) printf("%x", *(uint32_t *)(bytes + at));
        else if IS(exit) return 0;
        else return 2;
    }
    vkDeviceWaitIdle(device);
}
