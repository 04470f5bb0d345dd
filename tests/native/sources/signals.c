// Waits that signals end. The argument names the case, and times are printed in milliseconds.

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000

static sem_t posted;
static int ends[2];
static volatile sig_atomic_t count;
static pthread_t main_thread;
static struct timespec start;

static void say(const char *what, long number) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long nanoseconds = (now.tv_sec - start.tv_sec) * 1000 * MS + now.tv_nsec - start.tv_nsec;
    printf("%s %ld at %ld\n", what, number, nanoseconds / MS);
}

static void post(int number) { count++, sem_post(&posted); }
static void tally(int number) { count++; }
static void write_byte(int number) { count += write(ends[1], "x", 1); }
static void post_value(int number, siginfo_t *info, void *context) {
    sem_post(info->si_value.sival_ptr);
}

static void handle(int number, void (*handler)(int), int flags) {
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static sigset_t block(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void every(long first, long interval) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval * 1000}, {0, first * 1000}}, NULL);
}

static pthread_t spawn(void *(*function)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    return thread;
}

static void *take(void *unused) { return say("taken", sem_wait(&posted)), unused; }
static void *kill_main(void *unused) {
    return sleep(2), pthread_kill(main_thread, SIGUSR1), unused;
}
static void *kill_process(void *unused) { return sleep(2), kill(getpid(), SIGUSR1), unused; }
static void *raise_own(void *unused) { return sleep(2), raise(SIGUSR1), unused; }
static void *take_signals(void *unused) {
    sigset_t set = block(SIGUSR1);
    for (int number; !sigwait(&set, &number);) say("signal", number), sem_post(&posted);
    return unused;
}

// Timers

static void alarm_posts(void) {
    handle(SIGALRM, post, SA_RESTART);
    alarm(30);
    take(NULL);
}

static void alarm_during_join(void) {
    handle(SIGALRM, post, 0);
    alarm(30);
    pthread_join(spawn(take), NULL);
}

static void alarm_interrupts(void) {
    handle(SIGALRM, tally, 0);
    alarm(2);
    say("left", sleep(5));
    alarm(1);
    say("interrupted", sem_wait(&posted) && errno == EINTR);
    every(250, 0);
    struct timespec left;
    say("interrupted", nanosleep(&(struct timespec){1, 0}, &left) && errno == EINTR);
    say("left", left.tv_nsec / MS);
}

static void alarm_unheard(void) {
    alarm(9);
    sleep(2);
    say("left", alarm(0));
    handle(SIGALRM, SIG_IGN, 0);
    alarm(1);
    say("left", sleep(10));
    handle(SIGALRM, tally, 0);
    sigset_t set = block(SIGALRM);
    alarm(1);
    say("left", sleep(3));
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    say("handled", count);
}

static void ticks(void) {
    handle(SIGALRM, tally, 0);
    every(100, 500);
    while (count < 5) pause();
    struct itimerval left;
    getitimer(ITIMER_REAL, &left);
    every(0, 0);
    say("next in", left.it_value.tv_usec / 1000);
}

static void posix_timer(void) {
    struct sigaction action = {.sa_sigaction = post_value, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMIN, &action, NULL);
    struct sigevent event = {.sigev_signo = SIGRTMIN, .sigev_value.sival_ptr = &posted};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    struct itimerspec times = {{20, 0}, {start.tv_sec + 5, start.tv_nsec}};
    timer_settime(timer, TIMER_ABSTIME, &times, NULL);
    take(NULL), take(NULL);
    timer_gettime(timer, &times);
    timer_delete(timer);
    say("left", times.it_value.tv_sec + sleep(60));
}

static void own_pipe(void) {
    handle(SIGALRM, write_byte, SA_RESTART);
    every(150, 0);
    say("read", read(ends[0], &(char){0}, 1));
    handle(SIGALRM, tally, 0);
    every(20, 0);
    say("interrupted", read(ends[0], &(char){0}, 1) < 0 && errno == EINTR);
    every(20, 0);
    say("interrupted", poll(&(struct pollfd){ends[0], POLLIN}, 1, -1) < 0 && errno == EINTR);
}

static void spins(void) {
    handle(SIGALRM, tally, 0);
    alarm(30);
    while (!count) continue;
    say("handled", count);
}

// Signals from other threads

static void kill_posts(void) {
    handle(SIGUSR1, post, SA_RESTART);
    spawn(kill_main), take(NULL);
    spawn(kill_process), take(NULL);
    spawn(raise_own), take(NULL);
}

static void suspends(void) {
    sigset_t none;
    sigemptyset(&none);
    handle(SIGUSR1, tally, 0);
    spawn(kill_process), pause();
    say("handled", count);
    block(SIGUSR1);
    spawn(kill_main), sigsuspend(&none);
    say("handled", count);
    spawn(kill_process), sleep(3), sigsuspend(&none);
    say("handled", count);
}

static void signal_thread(void) {
    block(SIGUSR1);
    pthread_t thread = spawn(take_signals);
    kill_process(NULL), sem_wait(&posted);
    sleep(1), pthread_kill(thread, SIGUSR1), sem_wait(&posted);
    sleep(1), sigqueue(getpid(), SIGUSR1, (union sigval){0}), sem_wait(&posted);
    pthread_cancel(thread), pthread_join(thread, NULL);
}

// What is not simulated

static void child_ends(void) {
    handle(SIGCHLD, post, SA_RESTART);
    if (!fork()) execlp("sleep", "sleep", "0.2", NULL);
    printf("%d\n", sem_wait(&posted));
}

static void post_from_thread(union sigval unused) { sem_post(&posted); }

static void timer_thread(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = post_from_thread};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 200 * MS}}, NULL);
    printf("%d\n", sem_wait(&posted));
}

static void awaits_term(void) { handle(SIGTERM, post, 0), take(NULL); }
static void pauses_for_ever(void) { pause(); }
static void never_posted(void) { take(NULL); }
static void watchdog(void) { alarm(60), take(NULL); }

static void alarm_at_barrier(void) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    alarm(1);
    pthread_barrier_wait(&barrier);
}

#define CASE(name) if (!strcmp(argv[1], #name)) name(); else

int main(int argc, char **argv) {
    main_thread = pthread_self();
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (sem_init(&posted, 0, 0) || pipe(ends)) return 1;
    CASE(alarm_posts) CASE(alarm_during_join) CASE(alarm_interrupts) CASE(alarm_unheard) CASE(ticks)
    CASE(posix_timer) CASE(own_pipe) CASE(spins) CASE(kill_posts) CASE(suspends) CASE(signal_thread)
    CASE(child_ends) CASE(timer_thread) CASE(awaits_term) CASE(pauses_for_ever) CASE(never_posted)
    CASE(watchdog) CASE(alarm_at_barrier) return 2;
}
