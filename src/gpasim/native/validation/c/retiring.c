/* Waits for the threads on which the validation layer retires work, one for each queue.
 *
 * A call can return while they are still at it. What the layer takes to be in use at the next call
 * would then depend on the machine. */

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "validation.h"

#define MOST_SECONDS 10

struct threads {
    size_t count;
    pid_t ids[];
};

static struct retirer {
    pid_t id;
    int stat; /* its file in /proc, which costs far more to open than to read */
} *retiring;
static size_t retiring_count;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

static struct threads *with(struct threads *threads, pid_t id) {
    size_t count = threads ? threads->count : 0;
    if (!(threads = realloc(threads, sizeof *threads + (count + 1) * sizeof id))) abort();
    threads->ids[count] = id;
    threads->count = count + 1;
    return threads;
}

struct threads *list_threads(void) {
    struct threads *threads = NULL;
    DIR *folder = opendir("/proc/self/task");
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.') threads = with(threads, atoi(entry->d_name));
    if (folder) closedir(folder);
    return threads;
}

static void adopt(pid_t id) {
    char path[48];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    if (!(retiring = realloc(retiring, (retiring_count + 1) * sizeof *retiring))) abort();
    retiring[retiring_count++] = (struct retirer){id, open(path, O_RDONLY | O_CLOEXEC)};
}

bool adopt_new_threads(struct threads *before) {
    struct threads *now = list_threads();
    bool has_any = false;
    pthread_mutex_lock(&list_lock);
    for (size_t i = 0; before && now && i < now->count; i++) {
        size_t at = 0;
        while (at < before->count && before->ids[at] != now->ids[i]) at++;
        if (at == before->count) adopt(now->ids[i]), has_any = true;
    }
    pthread_mutex_unlock(&list_lock);
    free(before), free(now);
    return has_any;
}

/* Its letter in /proc, or 0 if it has ended. */
static char state_of(struct retirer thread) {
    char text[64] = "";
    const char *end = pread(thread.stat, text, sizeof text - 3, 0) > 0 ? strrchr(text, ')') : NULL;
    return end ? end[2] : 0;
}

static int64_t nanoseconds_on(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* One thread can wake another and fall asleep between two looks. Its processor time shows that. */
static int64_t time_used(void) {
    int64_t sum = 0;
    for (size_t i = 0; i < retiring_count; i++)
        sum += nanoseconds_on((clockid_t)(~(unsigned)retiring[i].id << 3 | 6));
    return sum;
}

static bool are_asleep(void) {
    int64_t before = time_used();
    for (size_t i = retiring_count; i--;) {
        char state = state_of(retiring[i]);
        if (state == 'R' || state == 'D') return false;
        if (!state) close(retiring[i].stat), retiring[i] = retiring[--retiring_count];
    }
    return time_used() == before;
}

void await_retirement(void) {
    pthread_mutex_lock(&list_lock);
    int64_t deadline = nanoseconds_on(CLOCK_MONOTONIC) + MOST_SECONDS * INT64_C(1000000000);
    while (!are_asleep() && nanoseconds_on(CLOCK_MONOTONIC) < deadline) sched_yield();
    pthread_mutex_unlock(&list_lock);
}
