/* C11's threads. glibc builds them on its own pthread functions, past any that is preloaded. */

#include <limits.h>
#include <threads.h>

#include "core.h"

static int as_c11(int status) {
    if (status == ETIMEDOUT) return thrd_timedout;
    return status == EBUSY ? thrd_busy : status ? thrd_error : thrd_success;
}

GPASIM_EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
    if (!is_simulated(CALLER)) return REAL(thrd_create)(thread, function, argument);
    /* The int comes back in the register that a pointer would, and thrd_join cuts it to size. */
    void *(*start)(void *) = (void *(*)(void *))(void (*)(void))function;
    return as_c11(create_thread(CALLER, thread, NULL, start, argument));
}

GPASIM_EXPORT int thrd_join(thrd_t thread, int *result) {
    if (!is_simulated(CALLER)) return REAL(thrd_join)(thread, result);
    void *returned = NULL;
    int status = join_thread(CALLER, __func__, thread, &returned, NEVER);
    if (result && !status) *result = (int)(intptr_t)returned;
    return as_c11(status);
}

GPASIM_EXPORT int mtx_lock(mtx_t *mutex) {
    if (!is_simulated(CALLER)) return REAL(mtx_lock)(mutex);
    return as_c11(lock_mutex(CALLER, __func__, (pthread_mutex_t *)mutex, NEVER));
}

GPASIM_EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *until) {
    if (!is_simulated(CALLER)) return REAL(mtx_timedlock)(mutex, until);
    int64_t deadline = deadline_at(CLOCK_REALTIME, until);
    return as_c11(lock_mutex(CALLER, __func__, (pthread_mutex_t *)mutex, deadline));
}

TRYING(mtx_trylock, mtx_t)
RELEASING(mtx_unlock, mtx_t, 1)
RELEASING(cnd_signal, cnd_t, 1)
RELEASING(cnd_broadcast, cnd_t, INT_MAX)

GPASIM_EXPORT int cnd_wait(cnd_t *condition, mtx_t *mutex) {
    if (!is_simulated(CALLER)) return REAL(cnd_wait)(condition, mutex);
    return as_c11(await_condition(CALLER, __func__, (void *)condition, (void *)mutex, NEVER));
}

GPASIM_EXPORT int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until) {
    if (!is_simulated(CALLER)) return REAL(cnd_timedwait)(condition, mutex, until);
    int64_t deadline = deadline_at(CLOCK_REALTIME, until);
    return as_c11(await_condition(CALLER, __func__, (void *)condition, (void *)mutex, deadline));
}

GPASIM_EXPORT void call_once(once_flag *once, void (*function)(void)) {
    run_once(CALLER, __func__, (pthread_once_t *)once, function);
}
