/* Cases that must print under gpasim what they print bare. The first argument names one. */

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SHOW(value) printf("%s: %ld\n", #value, (long)(value))
#define OR_ERRNO(call) ((call) < 0 ? -errno : 0)
#define MS 1000000L
#define SHORT (&(struct timespec){0, 20 * MS})

static long now_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static struct timespec *soon(void) {
    static struct timespec time;
    long then = now_on(CLOCK_REALTIME) + 20 * MS;
    time = (struct timespec){then / (1000 * MS), then % (1000 * MS)};
    return &time;
}

/* Show what a call with a timeout of 20 ms gives, and that the clock has moved by as much. */
#define TIMES_OUT(call) \
    ({ \
        long start = now_on(CLOCK_MONOTONIC); \
        SHOW(call); \
        SHOW(now_on(CLOCK_MONOTONIC) - start >= 19 * MS); \
    })

struct job {
    void (*function)(void);
    _Atomic pid_t id;
};

static void *start_job(void *given) {
    struct job *job = given;
    void (*function)(void) = job->function;
    job->id = gettid();
    function();
    return NULL;
}

static char state_of(pid_t id) {
    char path[32], text[64] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", id);
    int file = open(path, O_RDONLY);
    const char *end = read(file, text, sizeof text - 3) > 0 ? strrchr(text, ')') : NULL;
    close(file);
    return end ? end[2] : 'Z';
}

/* Start a thread, and return once it is asleep or has ended. */
static pthread_t run(void (*function)(void)) {
    struct job job = {function, 0};
    pthread_t thread;
    pthread_create(&thread, NULL, start_job, &job);
    do usleep(1000);
    while (!job.id);
    while (!strchr("SZ", state_of(job.id))) continue; /* how long this takes is up to the machine */
    return thread;
}

static void join(pthread_t thread) { pthread_join(thread, NULL); }

static void *shared(void) {
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* Locks */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void die_with_mutex(void) { pthread_mutex_lock(&mutex), usleep(30000); }

static void robust_mutex(void) {
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust), pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &robust);
    run(die_with_mutex);
    SHOW(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    SHOW(pthread_mutex_consistent(&mutex));
}

static int tokens;

static void unlock(void *held) { pthread_mutex_unlock(held); }

static void take_token(void) {
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    while (!tokens) pthread_cond_wait(&condition, &mutex);
    pthread_cond_signal(&condition);
    pthread_cleanup_pop(1);
}

static void cancelled_waiter(void) {
    pthread_t first = run(take_token), second = run(take_token);
    pthread_mutex_lock(&mutex);
    tokens = 1, pthread_cond_signal(&condition), pthread_cancel(first);
    pthread_mutex_unlock(&mutex);
    join(first), join(second);
    puts("both have ended");
}

static void write_lock(void) { pthread_rwlock_wrlock(&lock), puts("written"), pthread_rwlock_unlock(&lock); }

static void writer_preference(void) {
    pthread_rwlock_rdlock(&lock);
    pthread_t writer = run(write_lock);
    SHOW(pthread_rwlock_tryrdlock(&lock));
    TIMES_OUT(pthread_rwlock_timedrdlock(&lock, soon()));
    pthread_rwlock_unlock(&lock);
    join(writer);
}

static void second_read_lock(void) {
    pthread_rwlock_rdlock(&lock), run(write_lock);
    pthread_rwlock_rdlock(&lock);
}

static void destroyed_condition(void) { run(take_token), pthread_cond_destroy(&condition); }

static void destroyed_after_broadcast(void) {
    pthread_t waiter = run(take_token);
    pthread_mutex_lock(&mutex), tokens = 1, pthread_cond_broadcast(&condition);
    SHOW(pthread_cond_destroy(&condition));
    pthread_cond_init(&condition, NULL), pthread_mutex_unlock(&mutex), join(waiter);
}

static void between_processes(void) {
    struct {
        pthread_mutex_t mutex;
        pthread_cond_t condition;
        pthread_barrier_t barrier;
        sem_t semaphore;
        int turn;
    } *all = shared();
    pthread_mutexattr_t for_mutex;
    pthread_condattr_t for_condition;
    pthread_barrierattr_t for_barrier;
    pthread_mutexattr_init(&for_mutex), pthread_mutexattr_setpshared(&for_mutex, 1);
    pthread_condattr_init(&for_condition), pthread_condattr_setpshared(&for_condition, 1);
    pthread_barrierattr_init(&for_barrier), pthread_barrierattr_setpshared(&for_barrier, 1);
    pthread_mutex_init(&all->mutex, &for_mutex), pthread_cond_init(&all->condition, &for_condition);
    pthread_barrier_init(&all->barrier, &for_barrier, 2), sem_init(&all->semaphore, 1, 0);
    TIMES_OUT(OR_ERRNO(sem_timedwait(&all->semaphore, soon())));
    pthread_mutex_lock(&all->mutex);
    TIMES_OUT(pthread_cond_timedwait(&all->condition, &all->mutex, soon()));
    pthread_mutex_unlock(&all->mutex), fflush(stdout);
    int is_child = !fork();
    pthread_mutex_lock(&all->mutex);
    for (int round = 0; round < 3; round++) {
        while (all->turn % 2 != is_child) pthread_cond_wait(&all->condition, &all->mutex);
        usleep(1000), all->turn++, pthread_cond_signal(&all->condition);
    }
    pthread_mutex_unlock(&all->mutex), pthread_barrier_wait(&all->barrier);
    if (is_child) sem_post(&all->semaphore), _exit(0);
    sem_wait(&all->semaphore), SHOW(all->turn), wait(NULL);
}

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pid_t parent;
static sem_t semaphore;

static void initialise(void) { getpid() == parent ? sem_wait(&semaphore) : puts("again in the child"); }
static void initialise_once(void) { pthread_once(&once, initialise); }

static void once_across_fork(void) {
    parent = getpid(), sem_init(&semaphore, 0, 0);
    pthread_t thread = run(initialise_once);
    if (!fork()) initialise_once(), exit(0);
    wait(NULL), sem_post(&semaphore), join(thread);
}

static void print_locked(void) { puts("after the lock"); }

static void lock_of_stdio(void) {
    flockfile(stdout);
    pthread_t thread = run(print_locked);
    puts("with the lock"), funlockfile(stdout), join(thread);
}

/* Futexes */

static unsigned word, other_word;

static long futex(unsigned *at, int command, long value, long second, unsigned *other, long third) {
    long result = syscall(SYS_futex, at, command | FUTEX_PRIVATE_FLAG, value, second, other, third);
    return result < 0 ? -errno : result;
}

static void await_word(void) { futex(&word, FUTEX_WAIT, 0, 0, NULL, 0); }
static void await_other(void) { futex(&other_word, FUTEX_WAIT, 0, 0, NULL, 0); }
static void await_bit(void) { futex(&word, FUTEX_WAIT_BITSET, 0, 0, NULL, 2); }

static void futex_answers(void) {
    SHOW(futex(&word, FUTEX_WAIT, 1, 0, NULL, 0));
    TIMES_OUT(futex(&word, FUTEX_WAIT, 0, (long)SHORT, NULL, 0));
    pthread_t threads[] = {run(await_word), run(await_word), run(await_bit)};
    SHOW(futex(&word, FUTEX_WAKE, 1, 0, NULL, 0));
    SHOW(futex(&word, FUTEX_WAKE_BITSET, 9, 0, NULL, 1));
    SHOW(futex(&word, FUTEX_WAKE, 9, 0, NULL, 0));
    SHOW(futex(&word, FUTEX_WAKE, 9, 0, NULL, 0));
    for (int i = 0; i < 3; i++) join(threads[i]);
}

static void futex_requeue(void) {
    pthread_t threads[] = {run(await_word), run(await_word), run(await_word)};
    SHOW(futex(&word, FUTEX_CMP_REQUEUE, 1, 9, &other_word, 1));
    SHOW(futex(&word, FUTEX_CMP_REQUEUE, 1, 9, &other_word, 0));
    SHOW(futex(&word, FUTEX_WAKE, 9, 0, NULL, 0));
    SHOW(futex(&other_word, FUTEX_WAKE, 9, 0, NULL, 0));
    for (int i = 0; i < 3; i++) join(threads[i]);
}

static void futex_wake_op(void) {
    pthread_t first = run(await_word), second = run(await_other);
    SHOW(futex(&word, FUTEX_WAKE_OP, 1, 1, &other_word, FUTEX_OP(FUTEX_OP_SET, 5, FUTEX_OP_CMP_NE, 0)));
    SHOW(futex(&word, FUTEX_WAKE_OP, 1, 1, &other_word, FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_GT, 4)));
    SHOW(other_word), join(first), join(second);
}

/* Clocks */

static void processor_clocks(void) {
    long start = now_on(CLOCK_PROCESS_CPUTIME_ID), own = now_on(CLOCK_THREAD_CPUTIME_ID);
    usleep(200000);
    SHOW(now_on(CLOCK_PROCESS_CPUTIME_ID) - start < 100 * MS);
    SHOW(now_on(CLOCK_THREAD_CPUTIME_ID) - own < 100 * MS);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 200; clock() < end;) continue;
    SHOW(now_on(CLOCK_THREAD_CPUTIME_ID) - own >= 4 * MS);
}

static int ends[2];
static volatile nfds_t one = 1; /* so that a fortified build cannot check it while compiling */

static void timeouts(void) {
    struct pollfd file = {ends[0], POLLIN, 0};
    struct epoll_event event = {EPOLLIN, {0}};
    int set = epoll_create1(0), pair[2];
    fd_set files;
    sigset_t signals;
    FD_ZERO(&files);
    epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event), FD_SET(ends[0], &files);
    sigemptyset(&signals), sigaddset(&signals, SIGUSR1), socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval));
    TIMES_OUT(poll(&file, one, 20));
    TIMES_OUT(ppoll(&file, one, SHORT, &signals));
    TIMES_OUT(select(ends[0] + 1, &files, NULL, NULL, &(struct timeval){0, 20000}));
    SHOW(FD_ISSET(ends[0], &files));
    TIMES_OUT(epoll_wait(set, &event, 1, 20));
    TIMES_OUT(epoll_pwait(set, &event, 1, 20, &signals));
    TIMES_OUT(OR_ERRNO(sigtimedwait(&signals, NULL, SHORT)));
    TIMES_OUT(OR_ERRNO(recv(pair[0], &event, 1, 0)));
}

static pthread_t first_thread;
static void signal_first(void) { usleep(30000), pthread_kill(first_thread, SIGUSR1); }
static void signal_all(void) { usleep(30000), kill(getpid(), SIGUSR1); }

static void awaited_signals(void) {
    sigset_t signals;
    struct signalfd_siginfo info;
    sigemptyset(&signals), sigaddset(&signals, SIGUSR1), sigprocmask(SIG_BLOCK, &signals, NULL);
    first_thread = pthread_self(), run(signal_first);
    SHOW(sigtimedwait(&signals, NULL, &(struct timespec){60, 0}));
    run(signal_all);
    SHOW(read(signalfd(-1, &signals, 0), &info, sizeof info));
}

static void timer_files(void) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    unsigned long count;
    struct itimerspec left;
    TIMES_OUT((timerfd_settime(timer, 0, &(struct itimerspec){*SHORT, *SHORT}, NULL), read(timer, &count, 8)));
    usleep(70000);
    SHOW(read(timer, &count, 8) == 8 && count >= 3);
    timerfd_settime(timer, 0, &(struct itimerspec){{0, 0}, {60, 0}}, NULL);
    SHOW(poll(&(struct pollfd){timer, POLLIN, 0}, 1, 20));
    SHOW(!timerfd_gettime(timer, &left) && left.it_value.tv_sec < 60 && left.it_value.tv_sec > 0);
    close(timer);
}

/* Files */

static char large[1 << 18];

static void write_large(void) { SHOW(write(ends[1], large, sizeof large)), close(ends[1]); }

static void full_pipe(void) {
    pthread_t writer = run(write_large);
    long size = 0;
    for (long more; (more = readv(ends[0], &(struct iovec){large, 50000}, 1)) > 0;) size += more;
    join(writer), SHOW(size);
}

static void read_lines(void) {
    FILE *stream = fdopen(ends[0], "r");
    for (char line[16]; fgets(line, sizeof line, stream);) fputs(line, stdout);
}

static void pipe_under_stdio(void) {
    pthread_t reader = run(read_lines);
    dprintf(ends[1], "one\n"), usleep(1000), dprintf(ends[1], "two\n"), close(ends[1]);
    join(reader);
}

static void event_loop(void) {
    char byte;
    SHOW(read(ends[0], &byte, 1)), pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
}

static void wake_under_mutex(void) {
    pthread_t loop = run(event_loop);
    pthread_mutex_lock(&mutex);
    if (write(ends[1], "x", 1) == 1) usleep(1000);
    pthread_mutex_unlock(&mutex), join(loop);
}

static void cancelled_read(void) {
    void *result;
    pthread_t loop = run(event_loop);
    pthread_cancel(loop), pthread_join(loop, &result);
    SHOW(result == PTHREAD_CANCELED);
}

static void on_signal(int number) { (void)number; }

static void interrupted_waits(void) {
    char byte;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    first_thread = pthread_self(), run(signal_first);
    SHOW(OR_ERRNO(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1)));
    run(signal_first);
    SHOW(OR_ERRNO(read(ends[0], &byte, 1)));
}

static int listener;

static void echo(void) {
    char byte;
    int client = accept(listener, NULL, NULL);
    while (recv(client, &byte, 1, 0) == 1) send(client, &byte, 1, 0);
}

static void own_server(void) {
    struct sockaddr_storage address = {.ss_family = AF_UNIX};
    socklen_t size = sizeof address;
    char byte = 'a';
    bind(listener = socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address.ss_family);
    listen(listener, 1), getsockname(listener, (void *)&address, &size);
    pthread_t server = run(echo);
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    SHOW(connect(client, (void *)&address, size));
    for (int round = 0; round < 3; round++) byte++, send(client, &byte, 1, 0), recv(client, &byte, 1, 0);
    close(client), join(server), SHOW(byte);
}

static void output_of_child(void) {
    char line[16];
    FILE *child = popen("echo one; sleep 0.05; echo two", "r");
    while (fgets(line, sizeof line, child)) fputs(line, stdout);
    SHOW(pclose(child));
}

static pthread_barrier_t barrier;

static void openmp(void) {
    int count = 0;
    pthread_barrier_init(&barrier, NULL, 3);
#pragma omp parallel num_threads(3)
    for (int round = 0; round < 3; round++) {
        pthread_barrier_wait(&barrier);
        pthread_mutex_lock(&mutex), usleep(100), count++, pthread_mutex_unlock(&mutex);
#pragma omp barrier
#pragma omp critical
        usleep(100), count += 0;
    }
    SHOW(count);
}

int main(int count, char **words) {
#define CASE(name) \
    if (!strcmp(words[1], #name)) return name(), 0
    if (count < 2 || pipe(ends)) return 64;
    CASE(robust_mutex);
    CASE(cancelled_waiter);
    CASE(writer_preference);
    CASE(destroyed_after_broadcast);
    CASE(between_processes);
    CASE(once_across_fork);
    CASE(lock_of_stdio);
    CASE(futex_answers);
    CASE(futex_requeue);
    CASE(futex_wake_op);
    CASE(processor_clocks);
    CASE(timeouts);
    CASE(awaited_signals);
    CASE(timer_files);
    CASE(full_pipe);
    CASE(pipe_under_stdio);
    CASE(wake_under_mutex);
    CASE(cancelled_read);
    CASE(interrupted_waits);
    CASE(own_server);
    CASE(output_of_child);
    CASE(openmp);
#define HANGS CASE
    HANGS(second_read_lock);
    HANGS(destroyed_condition);
    return 64;
}
