// Programs that never end. The argument says how.

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static const struct timespec next_year = {.tv_sec = 1735689600};
static int is_timed;

static void *take_both(void *first) {
    pthread_mutex_t *second = first == locks ? locks + 1 : locks;
    pthread_mutex_lock(first);
    usleep(1000);
    if (is_timed)
        pthread_mutex_timedlock(second, &next_year);
    else
        pthread_mutex_lock(second);
    return NULL;
}

static void *signal_soon(void *unused) {
    usleep(1000);
    pthread_cond_signal(&changed);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    is_timed = !strcmp(argv[1], "timed_locks");
    if (argc > 2) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    }
    if (is_timed || strstr(argv[1], "deadlock")) {
        pthread_create(&thread, NULL, take_both, locks);
        pthread_create(&thread, NULL, take_both, locks + 1);
        if (!strcmp(argv[1], "deadlock")) pthread_join(thread, NULL);
    }
    if (!strcmp(argv[1], "hangs_after_a_timed_wait")) {
        pthread_create(&thread, NULL, signal_soon, NULL);
        pthread_mutex_lock(locks);
        pthread_cond_timedwait(&changed, locks, &next_year);
        pthread_cond_wait(&changed, locks);
    }
    for (int tick = 0;; tick++) {
        printf("%d ", tick);
        sleep(strcmp(argv[1], "sleeps_long") ? 1 : 3600);
    }
}
