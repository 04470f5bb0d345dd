/* Uses of POSIX's and C11's threads, clocks and processes. The first argument names one. */

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static struct timespec start;

static struct timespec in_seconds(clockid_t clock, int seconds) {
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += seconds;
    return time;
}

static void say(const char *text) {
    struct timespec now = in_seconds(CLOCK_MONOTONIC, 0);
    long milliseconds = (now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000;
    printf("%s at %ld\n", text, milliseconds);
}

static pthread_t run(void *(*function)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument)) abort();
    return thread;
}

static void sleeps(void) {
    struct timespec ten = {10, 0}, until = in_seconds(CLOCK_REALTIME, 80), spec;
    struct timeval before, after;
    time_t first = time(NULL);
    gettimeofday(&before, NULL);
    sleep(10), usleep(10000000), nanosleep(&ten, NULL), thrd_sleep(&ten, NULL);
    clock_nanosleep(CLOCK_MONOTONIC, 0, &ten, NULL);
    poll(NULL, 0, 10000), select(0, NULL, NULL, NULL, &(struct timeval){10, 0});
    say("slept");
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
    gettimeofday(&after, NULL);
    timespec_get(&spec, TIME_UTC);
    printf("%ld %ld %ld\n", time(NULL) - first, after.tv_sec - before.tv_sec, spec.tv_sec - first);
}

static void *unlock_it(void *mutex) { return (void *)(long)pthread_mutex_unlock(mutex); }

static void mutex_types(void) {
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    void *by_other;
    pthread_mutex_lock(&checked), pthread_mutex_lock(&recursive), pthread_mutex_lock(&plain);
    pthread_rwlock_wrlock(&lock);
    pthread_join(run(unlock_it, &checked), &by_other);
    struct timespec until = in_seconds(CLOCK_REALTIME, 2);
    if (pthread_mutex_lock(&checked) == EDEADLK && !pthread_mutex_lock(&recursive) &&
        (long)by_other == EPERM && pthread_mutex_trylock(&plain) == EBUSY &&
        pthread_rwlock_rdlock(&lock) == EDEADLK &&
        pthread_mutex_timedlock(&plain, &until) == ETIMEDOUT)
        say("as specified");
}

static pthread_barrier_t barrier;
static sem_t semaphore;
static _Atomic int serials;

static void *meet(void *seconds) {
    for (int round = 0; round < 2; round++) {
        sleep((unsigned)(long)seconds);
        serials += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
    }
    sem_post(&semaphore);
    return NULL;
}

static void barriers(void) {
    pthread_barrier_init(&barrier, NULL, 3);
    sem_init(&semaphore, 0, 0);
    for (long seconds = 1; seconds <= 3; seconds++) pthread_detach(run(meet, (void *)seconds));
    struct timespec until = in_seconds(CLOCK_REALTIME, 1);
    if (sem_timedwait(&semaphore, &until) && errno == ETIMEDOUT) say("timeout");
    for (int i = 0; i < 3; i++) sem_wait(&semaphore);
    say(serials == 2 ? "met" : "wrong");
}

static mtx_t c11_mutex;
static cnd_t c11_condition;
static int c11_ready;

static int c11_worker(void *unused) {
    (void)unused;
    sleep(4);
    mtx_lock(&c11_mutex), c11_ready = 1, cnd_signal(&c11_condition), mtx_unlock(&c11_mutex);
    return -5;
}

static void c11(void) {
    thrd_t thread;
    int result;
    mtx_init(&c11_mutex, mtx_plain), cnd_init(&c11_condition);
    thrd_create(&thread, c11_worker, NULL);
    mtx_lock(&c11_mutex);
    struct timespec until = in_seconds(CLOCK_REALTIME, 1);
    if (cnd_timedwait(&c11_condition, &c11_mutex, &until) == thrd_timedout) say("timeout");
    while (!c11_ready) cnd_wait(&c11_condition, &c11_mutex);
    mtx_unlock(&c11_mutex);
    thrd_join(thread, &result);
    say(result == -5 ? "joined" : "wrong");
}

static void *sleep_long(void *unused) { return sleep(1000), unused; }
static void *finish_last(void *unused) { return sleep(1), say("last"), unused; }

static void endings(void) {
    void *result;
    pthread_t thread = run(sleep_long, NULL);
    struct timespec until = in_seconds(CLOCK_REALTIME, 2);
    if (pthread_tryjoin_np(thread, NULL) == EBUSY && pthread_timedjoin_np(thread, NULL, &until))
        say("running");
    pthread_cancel(thread);
    pthread_join(thread, &result);
    if (result == PTHREAD_CANCELED) say("cancelled");
    pthread_detach(run(finish_last, NULL));
    pthread_exit(NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void *listener(void *unused) {
    pthread_setname_np(pthread_self(), "audio");
    pthread_mutex_lock(&mutex);
    pthread_cond_wait(&condition, &mutex); /* the lost wake-up */
    return unused;
}

static void lost_wake_up(void) {
    pthread_cond_signal(&condition);
    puts("signalled");
    pthread_join(run(listener, NULL), NULL);
}

static int ends[2];

static void *reader(void *unused) {
    char byte;
    if (read(ends[0], &byte, 1) == 1) say("read"); /* the read */
    return unused;
}

static void pipe_between_threads(void) {
    if (pipe(ends)) abort();
    pthread_t thread = run(reader, NULL);
    usleep(20000);
    if (write(ends[1], "x", 1) != 1) abort();
    pthread_join(thread, NULL);
}

static void reads_for_ever(void) {
    if (!pipe(ends)) pthread_join(run(reader, NULL), NULL);
}

static void reads_a_socket(void) {
    if (!socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) reader(NULL);
}

/* Return one opening of a file, which is locked, and keep another for `locker`. */
static int locked_file(void) {
    int held = open("/proc/self/stat", O_RDONLY);
    ends[0] = open("/proc/self/stat", O_RDONLY);
    return flock(held, LOCK_EX) ? -1 : held;
}

static void *locker(void *unused) {
    flock(ends[0], LOCK_EX); /* the unseen wait */
    pthread_mutex_lock(&mutex), say("locked"), pthread_mutex_unlock(&mutex);
    return unused;
}

static void lock_between_threads(void) {
    int held = locked_file();
    pthread_t thread = run(locker, NULL);
    pthread_mutex_lock(&mutex), close(held);
    for (volatile int i = 0; i < 20000000; i++) continue; /* meanwhile it asks for the mutex */
    pthread_mutex_unlock(&mutex), pthread_join(thread, NULL);
}

static void event_loop(void) {
    if (pipe(ends)) abort();
    struct pollfd file = {ends[0], POLLIN, 0};
    for (int round = 0; round < 3; round++) poll(&file, 1, 2);
    say("polled");
}

static void *waits_for_signal(void *unused) { return pause(), unused; }

static void deadlock_beside_listener(void) {
    run(waits_for_signal, NULL);
    pthread_mutex_lock(&mutex), pthread_mutex_lock(&mutex);
}

static void blocked_for_ever(void) { locked_file(), pthread_join(run(locker, NULL), NULL); }
static void blocked_alone(void) { locked_file(), locker(NULL); }

static volatile long counter;

static void spins_for_ever(void) {
    while (!counter) continue; /* the spin */
}

static void counts_for_ever(void) {
    while (counter >= 0) counter++; /* the count */
}

static void *compute(void *unused) {
    while (counter < 100000000) counter++;
    return say("computed"), unused;
}

static void long_computation(void) {
    pthread_t sleeper = run(finish_last, NULL);
    pthread_join(run(compute, NULL), NULL);
    pthread_join(sleeper, NULL);
}

static void forks(void) {
    sem_t *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    sem_init(shared, 1, 0);
    if (!fork()) sleep(30), sem_post(shared), exit(7);
    int status;
    sem_wait(shared);
    wait(&status);
    printf("%d %d\n", WEXITSTATUS(status), WEXITSTATUS(system("exit 5")));
}

static void *crasher(void *pointer) { return *(void *volatile *)pointer; /* the crash */ }
static void crashes(void) { pthread_join(run(crasher, NULL), NULL); }

static int deeper(volatile int depth) { return depth < 0 ? 0 : deeper(depth + 1) + depth; }
static void overflows(void) { deeper(0); }

static void echoes(void) {
    for (int byte; (byte = getchar()) != EOF;) putchar(byte);
    fputs("to stderr\n", stderr);
    exit(3);
}

static void tells_time(void) { printf("%ld %ld\n", (long)time(NULL), (long)start.tv_sec); }

static void sleeps_for_ever(void) {
    puts("started"), fflush(stdout);
    for (;;) sleep(1);
}

int main(int count, char **words) {
#define USE(name) {#name, name}
    const struct {
        const char *name;
        void (*use)(void);
    } uses[] = {
        USE(sleeps),           USE(mutex_types),   USE(barriers),       USE(c11),
        USE(endings),          USE(lost_wake_up),  USE(forks),          USE(pipe_between_threads),
        USE(blocked_for_ever), USE(blocked_alone), USE(spins_for_ever), USE(counts_for_ever),
        USE(long_computation), USE(crashes),       USE(overflows),      USE(echoes),
        USE(tells_time),       USE(sleeps_for_ever), USE(event_loop), USE(deadlock_beside_listener),
        USE(reads_for_ever),   USE(reads_a_socket), USE(lock_between_threads),
    };
    start = in_seconds(CLOCK_MONOTONIC, 0);
    for (size_t i = 0; count > 1 && i < sizeof uses / sizeof *uses; i++)
        if (!strcmp(words[1], uses[i].name)) return uses[i].use(), 0;
    return 64;
}
