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

static struct threads *retiring;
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

bool adopt_new_threads(struct threads *before) {
    struct threads *now = list_threads();
    bool has_any = false;
    pthread_mutex_lock(&list_lock);
    for (size_t i = 0; before && now && i < now->count; i++) {
        size_t at = 0;
        while (at < before->count && before->ids[at] != now->ids[i]) at++;
        if (at == before->count) retiring = with(retiring, now->ids[i]), has_any = true;
    }
    pthread_mutex_unlock(&list_lock);
    free(before), free(now);
    return has_any;
}

/* Its letter in /proc, or 0 if it has ended. */
static char state_of(pid_t id) {
    char path[48], text[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const char *end = read(file, text, sizeof text - 3) > 0 ? strrchr(text, ')') : NULL;
    close(file);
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
    for (size_t i = 0; i < retiring->count; i++)
        sum += nanoseconds_on((clockid_t)(~(unsigned)retiring->ids[i] << 3 | 6));
    return sum;
}

static bool are_asleep(void) {
    int64_t before = time_used();
    for (size_t i = retiring->count; i--;) {
        char state = state_of(retiring->ids[i]);
        if (state == 'R' || state == 'D') return false;
        if (!state) retiring->ids[i] = retiring->ids[--retiring->count];
    }
    return time_used() == before;
}

void await_retirement(void) {
    pthread_mutex_lock(&list_lock);
    int64_t deadline = nanoseconds_on(CLOCK_MONOTONIC) + MOST_SECONDS * INT64_C(1000000000);
    while (retiring && !are_asleep() && nanoseconds_on(CLOCK_MONOTONIC) < deadline) sched_yield();
    pthread_mutex_unlock(&list_lock);
}
