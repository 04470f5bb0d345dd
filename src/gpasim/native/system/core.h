/* What the files of the core library share. */

#ifndef GPASIM_CORE_H
#define GPASIM_CORE_H

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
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
#define MOST_THREADS 4096

enum role { UNSEEN, SIMULATED, FREE };

/* Whose code made a call. The system's libraries are simulated, but are given no turn to lose. */
enum origin { PROGRAM, SYSTEM, DRIVER };

/* What any thread may know of a simulated one. */
struct slot {
    _Atomic pid_t tid;
    const void *_Atomic waits_at;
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
    /* The timeouts of its latest waits for files, if they all timed out. */
    int64_t waited_in_vain;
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
void send_stack(int socket);
void await_first_turn(void);
void flush(void);

/* threads.c */
enum origin origin_of(const void *caller);
bool is_simulated(const void *caller);
void count_busy(const void *caller, const char *call);
void offer_turn(const void *caller, const char *call);
void begin_wait(const void *object);
enum outcome wait_at(const void *caller, const char *call, const void *object, const pid_t *owner,
                     int64_t deadline);
void end_wait(void);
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
struct timespec real_deadline(clockid_t clock, int64_t deadline);

/* signals.c */
void watch_process(void);
void watch_thread(void);
void unwatch_thread(void);

/* transfers.c */
long raw_call(long number, long arguments[6]);

/* timers.c */
void take_signal(const void *described);

/* Defines a function that tries to take an object. A try that fails is a poll. */
#define TRYING(name, type)                                              \
    GPASIM_EXPORT int name(type *object) {                              \
        if (!is_simulated(CALLER)) return REAL(name)(object);           \
        offer_turn(CALLER, #name);                                      \
        int status = REAL(name)(object);                                \
        if (status && origin_of(CALLER) == PROGRAM) gpasim_poll(#name); \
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
