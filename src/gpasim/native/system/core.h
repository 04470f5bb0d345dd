/* What the files of the core library share. */

#ifndef GPASIM_CORE_H
#define GPASIM_CORE_H

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/types.h>
#include <time.h>

#include "core_calls.h"

#define SECOND INT64_C(1000000000)
#define CALLER __builtin_return_address(0)

/* The function that `name` would be without this library. */
#define REAL(name)                                \
    __extension__({                               \
        static void *found;                       \
        if (!found) found = next_function(#name); \
        (__typeof__(&name))found;                 \
    })

#define NEVER INT64_MAX
#define MILLISECOND (SECOND / 1000)
#define MOST_THREADS 4096

enum role { UNSEEN, SIMULATED, FREE };

/* Whose code made a call. The system's libraries are simulated, but are given no turn to lose. */
enum origin { PROGRAM, SYSTEM, DRIVER };

/* What a thread waits for that nobody announces: one of some files, or a change in a word. */
struct awaited {
    struct pollfd *files;
    size_t count;
    const uint32_t *word;
    uint32_t expected;
    bool is_interrupted; /* by a signal from outside */
};

/* A wait that is left to the C library, for blocked.c to find. */
struct real_wait {
    const char *call; /* NULL if it is to stay real */
    const pid_t *owner;
    int64_t deadline;
};

/* What any thread may know of a simulated one. */
struct slot {
    _Atomic pid_t tid;
    const void *_Atomic waits_at;
    struct awaited *_Atomic awaits;
    int socket;
};

struct thread {
    /* Above 0 in the driver and in this library. The simulator reads it from outside. */
    int inside;
    enum role role;
    struct slot *slot;
    unsigned char *batch;
    size_t batched, room;
    /* Locks and readings of a clock since time last passed. */
    unsigned busy;
    /* The time that has passed while it was busy or polled. */
    int64_t used;
    const struct real_wait *real_wait;
    /* Whether it has written to the network since it last waited, and whether a probe has come. */
    bool expects_answer, was_probed;
    void *signal_stack;
    const void *relay, *relayed_caller;
    /* Whether a signal's handler has run in its latest wait, and whether that has SA_RESTART. */
    bool is_interrupted, restarts;
};

extern __thread struct thread self __attribute__((tls_model("initial-exec")));

/* From the simulator's latest reply. */
extern int64_t simulated_now;
extern bool turns_are_open;

/* wire.c */
void give_up(const char *why) __attribute__((noreturn));
void *next_function(const char *name);
int open_socket(enum greeting greeting, uint64_t number);
void notify(enum greeting greeting, uint64_t number);
void send_all(int socket, const void *start, size_t size);
void send_stack(int socket);
void await_first_turn(void);
void flush(void);

/* threads.c */
extern struct slot slots[MOST_THREADS];
extern _Atomic int slots_used, forks;
bool has_children(void);
bool is_waited_at(const void *object);
void pause_after_poll(const void *caller, const char *call);
const char *file_at(const void *address);
enum origin origin_of(const void *caller);
bool is_simulated(const void *caller);
void count_busy(const void *caller, const char *call);
void offer_turn(const void *caller, const char *call);
void begin_wait(const void *object);
enum outcome wait_at(const void *caller, const char *call, const void *object, const pid_t *owner,
                     int64_t deadline);
void end_wait(void);
void stop_waiting(const void **object);
void end_real_wait(const struct real_wait *wait);
void wake(const void *caller, const char *call, const void *object, int count);
int create_thread(const void *caller, pthread_t *thread, const pthread_attr_t *attributes,
                  void *(*function)(void *), void *argument);
int join_thread(const void *caller, const char *call, pthread_t thread, void **result,
                int64_t deadline);

/* locks.c */
int lock_mutex(const void *caller, const char *call, pthread_mutex_t *mutex, int64_t deadline);
int await_condition(const void *caller, const char *call, pthread_cond_t *condition,
                    pthread_mutex_t *mutex, int64_t deadline);
int run_once(const void *caller, const char *call, pthread_once_t *once, void (*function)(void));

/* clocks.c */
void continue_real_clocks(void);
bool is_valid(const struct timespec *time);
bool is_span(const struct timespec *span);
struct timespec as_timespec(int64_t time);
int64_t deadline_at(clockid_t clock, const struct timespec *time);
int64_t deadline_after(const struct timespec *span);
int64_t deadline_in(int64_t span);
struct timespec real_deadline(clockid_t clock, int64_t deadline);
void use_time_since(int64_t then);
int sleep_until(const void *caller, const char *call, int64_t deadline, struct timespec *left);

/* descriptors.c */
enum outcome await_change(const void *caller, const char *call, struct awaited *awaited,
                          int64_t deadline);
void send_changes(void);
int await_files(const void *caller, const char *call, struct pollfd *files, size_t count,
                int64_t deadline, const sigset_t *mask);
bool await_file(const void *caller, const char *call, int file, short events);
int select_files(const void *caller, const char *call, int count, fd_set *sets[3], int64_t deadline,
                 const sigset_t *mask);
int await_events(const void *caller, const char *call, int set, void *events, int most,
                 int64_t deadline, const sigset_t *mask);

/* peers.c */
void let_peer_answer(int file);

/* timerfds.c */
void expire_timerfds(void);
int64_t next_timerfd(void);
void forget_timerfds(void);

/* futexes.c */
extern _Atomic bool has_requeued;
long await_word(const void *caller, long arguments[6]);

/* blocked.c */
void take_over_call(const siginfo_t *info, void *context);

/* random.c */
void fill_random(void *start, size_t size);
void forget_random(void);

/* signals.c */
void watch_process(void);
void watch_thread(void);
void unwatch_thread(void);

/* transfers.c */
long raw_call(const void *caller, long number, long arguments[6]);

/* timers.c */
void take_signal(const void *described);

/* For the rest of the block, even if that is left by a cancellation. */
#define WAITING_AT(object) \
    const void *waited __attribute__((cleanup(stop_waiting))) = (begin_wait(object), object)
#define WAITING_FOR_REAL(...)                                                               \
    const struct real_wait real_wait __attribute__((cleanup(end_real_wait))) = {__VA_ARGS__}; \
    self.real_wait = &real_wait

/* Defines a function that tries to take an object. A try that fails is a poll. */
#define TRYING(name, type)                                              \
    GPASIM_EXPORT int name(type *object) {                              \
        if (!is_simulated(CALLER)) return REAL(name)(object);           \
        offer_turn(CALLER, #name);                                      \
        int status = REAL(name)(object);                                \
        if (status && origin_of(CALLER) == PROGRAM) pause_after_poll(CALLER, #name); \
        return status;                                                  \
    }

/* Defines a function after which up to `count` of an object's waiters try again. */
#define RELEASING(name, type, count)                      \
    GPASIM_EXPORT int name(type *object) {                \
        int status = REAL(name)(object);                  \
        wake(CALLER, #name, (const void *)object, count); \
        return status;                                    \
    }

#endif
