/* Locks, conditions and their kin.
 *
 * The real object keeps its state, so every type of mutex behaves as it does, and the driver's
 * threads can share one with the program's. Only the waiting is the simulator's.
 * Where glibc itself must know of a waiter, the wait is left to it, and blocked.c finds that.
 */

#include <limits.h>
#include <semaphore.h>
#include <unistd.h>

#include "core.h"

/* What glibc keeps in its objects, and has no function to tell. */
#define MUTEX_OWNER offsetof(pthread_mutex_t, __data.__owner)
#define LOCK_WRITER offsetof(pthread_rwlock_t, __data.__cur_writer)
#define CONDITION_IS_SHARED(condition) ((condition)->__data.__wrefs & 1)
#define CONDITION_CLOCK(condition) \
    ((condition)->__data.__wrefs & 2 ? CLOCK_MONOTONIC : CLOCK_REALTIME)
#define BARRIER_COUNT(barrier) (((const unsigned *)(barrier))[2])
#define BARRIER_IS_SHARED(barrier) (((const unsigned *)(barrier))[3])
#define MUTEX_IS_ROBUST(mutex) (((pthread_mutex_t *)(mutex))->__data.__kind & 16)
#define LOCK_PREFERS_WRITERS(lock) \
    (((pthread_rwlock_t *)(lock))->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP)
/* One that was running in the parent of a fork has a lower count, and is run again. */
#define ONCE_IS_RUNNING(once) (__atomic_load_n(once, __ATOMIC_SEQ_CST) == (forks << 2 | 1))
#define ONCE_IS_DONE(once) (__atomic_load_n(once, __ATOMIC_ACQUIRE) & 2)

/* One way to take an object. */
struct lock {
    /* Really waits, until a time of CLOCK_REALTIME. Gives ETIMEDOUT or another status. */
    int (*take)(void *object, const struct timespec *until);
    /* Where it keeps the id of the thread that holds it, if it does. */
    size_t owner_at;
    bool can_be_cancelled;
};

static int take_mutex(void *mutex, const struct timespec *until) {
    return REAL(pthread_mutex_timedlock)(mutex, until);
}
static int take_to_read(void *lock, const struct timespec *until) {
    return REAL(pthread_rwlock_timedrdlock)(lock, until);
}
static int take_to_write(void *lock, const struct timespec *until) {
    return REAL(pthread_rwlock_timedwrlock)(lock, until);
}
static int take_semaphore(void *semaphore, const struct timespec *until) {
    int error = errno, status = REAL(sem_timedwait)(semaphore, until) ? errno : 0;
    errno = error;
    return status;
}
static int take_spinlock(void *lock, const struct timespec *until) {
    if (until->tv_sec) return REAL(pthread_spin_lock)(lock);
    return REAL(pthread_spin_trylock)(lock) ? ETIMEDOUT : 0;
}

static const struct lock MUTEX = {take_mutex, MUTEX_OWNER, false};
static const struct lock READING = {take_to_read, LOCK_WRITER, false};
static const struct lock WRITING = {take_to_write, LOCK_WRITER, false};
static const struct lock SEMAPHORE = {take_semaphore, 0, true};
static const struct lock SPINLOCK = {take_spinlock, 0, false};

static bool is_left_to_glibc(const struct lock *lock, void *object) {
    if (lock == &MUTEX) return MUTEX_IS_ROBUST(object);
    return (lock == &READING || lock == &WRITING) && LOCK_PREFERS_WRITERS(object);
}

/* A real wait that the simulator has not found has to take its time all the same. */
static int after_real_wait(const void *caller, const char *call, int status, int64_t deadline) {
    if (status == ETIMEDOUT && deadline > simulated_now) sleep_until(caller, call, deadline, NULL);
    return status;
}

static int acquire(const void *caller, const char *call, const struct lock *lock, void *object,
                   int64_t deadline) {
    static const struct timespec at_once;
    offer_turn(caller, call);
    int status = lock->take(object, &at_once);
    const void *owner = lock->owner_at ? (char *)object + lock->owner_at : NULL;
    bool is_unseen = deadline > simulated_now && is_left_to_glibc(lock, object);
    for (enum outcome outcome = is_unseen ? OUTCOME_UNSEEN : OUTCOME_WOKEN; status == ETIMEDOUT;) {
        if (outcome == OUTCOME_TIMED_OUT) break;
        if (outcome == OUTCOME_UNSEEN) {
            struct timespec until = real_deadline(CLOCK_REALTIME, deadline);
            WAITING_FOR_REAL(call, owner, deadline);
            return after_real_wait(caller, call, lock->take(object, &until), deadline);
        }
        WAITING_AT(object);
        if ((status = lock->take(object, &at_once)) != ETIMEDOUT) break;
        outcome = wait_at(caller, call, object, owner, deadline);
        if (lock->can_be_cancelled) pthread_testcancel();
        status = lock->take(object, &at_once);
        if (status == ETIMEDOUT && lock == &SEMAPHORE && self.is_interrupted && !self.restarts)
            return EINTR;
    }
    return status;
}

int lock_mutex(const void *caller, const char *call, pthread_mutex_t *mutex, int64_t deadline) {
    return acquire(caller, call, &MUTEX, mutex, deadline);
}

static int with_errno(int status) { return status ? (errno = status, -1) : 0; }

#define BLOCKING(name, type, lock, result)                                   \
    GPASIM_EXPORT int name(type *object) {                                   \
        if (!is_simulated(CALLER)) return REAL(name)(object);                \
        return result(acquire(CALLER, #name, &lock, (void *)object, NEVER)); \
    }

#define TIMED(name, type, lock, result)                                                  \
    GPASIM_EXPORT int name(type *object, const struct timespec *until) {                 \
        if (!is_simulated(CALLER) || !is_valid(until)) return REAL(name)(object, until); \
        int64_t deadline = deadline_at(CLOCK_REALTIME, until);                           \
        return result(acquire(CALLER, #name, &lock, object, deadline));                  \
    }

#define CLOCKED(name, type, lock, result)                                                       \
    GPASIM_EXPORT int name(type *object, clockid_t clock, const struct timespec *until) {       \
        if (!is_simulated(CALLER) || !is_valid(until)) return REAL(name)(object, clock, until); \
        return result(acquire(CALLER, #name, &lock, object, deadline_at(clock, until)));        \
    }

BLOCKING(pthread_mutex_lock, pthread_mutex_t, MUTEX, )
TIMED(pthread_mutex_timedlock, pthread_mutex_t, MUTEX, )
CLOCKED(pthread_mutex_clocklock, pthread_mutex_t, MUTEX, )
TRYING(pthread_mutex_trylock, pthread_mutex_t)
RELEASING(pthread_mutex_unlock, pthread_mutex_t, 1)

BLOCKING(pthread_rwlock_rdlock, pthread_rwlock_t, READING, )
TIMED(pthread_rwlock_timedrdlock, pthread_rwlock_t, READING, )
CLOCKED(pthread_rwlock_clockrdlock, pthread_rwlock_t, READING, )
TRYING(pthread_rwlock_tryrdlock, pthread_rwlock_t)
BLOCKING(pthread_rwlock_wrlock, pthread_rwlock_t, WRITING, )
TIMED(pthread_rwlock_timedwrlock, pthread_rwlock_t, WRITING, )
CLOCKED(pthread_rwlock_clockwrlock, pthread_rwlock_t, WRITING, )
TRYING(pthread_rwlock_trywrlock, pthread_rwlock_t)
RELEASING(pthread_rwlock_unlock, pthread_rwlock_t, INT_MAX)

BLOCKING(pthread_spin_lock, pthread_spinlock_t, SPINLOCK, )
TRYING(pthread_spin_trylock, pthread_spinlock_t)
RELEASING(pthread_spin_unlock, pthread_spinlock_t, 1)

BLOCKING(sem_wait, sem_t, SEMAPHORE, with_errno)
TIMED(sem_timedwait, sem_t, SEMAPHORE, with_errno)
CLOCKED(sem_clockwait, sem_t, SEMAPHORE, with_errno)
TRYING(sem_trywait, sem_t)
RELEASING(sem_post, sem_t, 1)

/* Conditions */

RELEASING(pthread_cond_signal, pthread_cond_t, 1)
RELEASING(pthread_cond_broadcast, pthread_cond_t, INT_MAX)

/* As in glibc, it waits until each waiter has been signalled. */
GPASIM_EXPORT int pthread_cond_destroy(pthread_cond_t *condition) {
    if (is_waited_at(condition) && is_simulated(CALLER)) gpasim_await_no_waiters(__func__, condition);
    return REAL(pthread_cond_destroy)(condition);
}

/* A waiter that is cancelled must not use up a signal. */
static void pass_signal_on(pthread_cond_t **condition) {
    if (*condition) gpasim_wake(*condition, 1);
}

static int await_shared_condition(const void *caller, const char *call, pthread_cond_t *condition,
                                  pthread_mutex_t *mutex, int64_t deadline) {
    struct timespec until = real_deadline(CONDITION_CLOCK(condition), deadline);
    WAITING_FOR_REAL(call, NULL, deadline);
    gpasim_wake_from(caller, mutex, 1);
    int status = REAL(pthread_cond_timedwait)(condition, mutex, &until);
    return after_real_wait(caller, call, status, deadline);
}

int await_condition(const void *caller, const char *call, pthread_cond_t *condition,
                    pthread_mutex_t *mutex, int64_t deadline) {
    if (CONDITION_IS_SHARED(condition))
        return await_shared_condition(caller, call, condition, mutex, deadline);
    offer_turn(caller, call);
    pthread_testcancel();
    begin_wait(condition);
    int status = REAL(pthread_mutex_unlock)(mutex);
    enum outcome outcome = OUTCOME_WOKEN;
    if (!status) {
        /* It is batched, so no other thread can signal between the unlock and the wait. */
        gpasim_wake_from(caller, mutex, 1);
        if (origin_of(caller) == PROGRAM) gpasim__may_wake_by_itself();
        outcome = wait_at(caller, call, condition, NULL, deadline);
    }
    end_wait();
    if (status || (status = lock_mutex(caller, call, mutex, NEVER))) return status;
    pthread_cond_t *signalled __attribute__((cleanup(pass_signal_on))) = condition;
    pthread_testcancel();
    signalled = NULL;
    return outcome == OUTCOME_TIMED_OUT ? ETIMEDOUT : 0;
}

GPASIM_EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    if (!is_simulated(CALLER)) return REAL(pthread_cond_wait)(condition, mutex);
    return await_condition(CALLER, __func__, condition, mutex, NEVER);
}

GPASIM_EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                         const struct timespec *until) {
    if (!is_simulated(CALLER) || !is_valid(until))
        return REAL(pthread_cond_timedwait)(condition, mutex, until);
    int64_t deadline = deadline_at(CONDITION_CLOCK(condition), until);
    return await_condition(CALLER, __func__, condition, mutex, deadline);
}

GPASIM_EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                         clockid_t clock, const struct timespec *until) {
    if (!is_simulated(CALLER) || !is_valid(until))
        return REAL(pthread_cond_clockwait)(condition, mutex, clock, until);
    return await_condition(CALLER, __func__, condition, mutex, deadline_at(clock, until));
}

/* Barriers and once */

GPASIM_EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier) {
    if (!is_simulated(CALLER)) return REAL(pthread_barrier_wait)(barrier);
    if (BARRIER_IS_SHARED(barrier)) {
        WAITING_FOR_REAL(__func__, NULL, NEVER);
        return REAL(pthread_barrier_wait)(barrier);
    }
    return gpasim_barrier(__func__, barrier, BARRIER_COUNT(barrier)) ? PTHREAD_BARRIER_SERIAL_THREAD
                                                                     : 0;
}

static void end_once(pthread_once_t **once) {
    wake((const void *)end_once, "pthread_once", *once, INT_MAX);
}

int run_once(const void *caller, const char *call, pthread_once_t *once, void (*function)(void)) {
    if (ONCE_IS_DONE(once)) return 0;
    while (ONCE_IS_RUNNING(once) && is_simulated(caller) && origin_of(caller) == PROGRAM) {
        WAITING_AT(once);
        if (ONCE_IS_RUNNING(once)) wait_at(caller, call, once, NULL, NEVER);
    }
    /* std::call_once lets an exception through. */
    pthread_once_t *running __attribute__((cleanup(end_once))) = once;
    return REAL(pthread_once)(running, function);
}

GPASIM_EXPORT int pthread_once(pthread_once_t *once, void (*function)(void)) {
    return run_once(CALLER, __func__, once, function);
}
