/* Clocks and sleeps. Time stands still while a thread runs, so a reading needs no call. */

#include <sched.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include "core.h"

#define CENTURY (SECOND * 86400 * 365 * 100)

/* What the clocks read at the start of the simulation. */
static int64_t wall_start = WALL_START * SECOND, steady_start = STEADY_START * SECOND;

static int64_t used_by_process;

void use_time_since(int64_t then) {
    self.used += simulated_now - then;
    used_by_process += simulated_now - then;
}

static int64_t start_of(clockid_t clock) {
    if (clock == CLOCK_PROCESS_CPUTIME_ID) return used_by_process - simulated_now;
    if (clock == CLOCK_THREAD_CPUTIME_ID) return self.used - simulated_now;
    bool is_wall = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
                   clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
    return is_wall ? wall_start : steady_start;
}

static bool is_known(clockid_t clock) { return clock >= 0 && clock <= CLOCK_TAI; }

static int64_t nanoseconds(const struct timespec *time) {
    if (!time || time->tv_sec > 2 * CENTURY / SECOND) return NEVER;
    return time->tv_sec < 0 ? 0 : time->tv_sec * SECOND + time->tv_nsec;
}

struct timespec as_timespec(int64_t time) {
    return (struct timespec){time / SECOND, time % SECOND};
}

static int64_t real_now(clockid_t clock) {
    struct timespec now;
    REAL(clock_gettime)(clock, &now);
    return nanoseconds(&now);
}

/* For a thread that has read the real clocks until now, which must not see them go back. They go on
 * from a whole second, so that times are rounded alike in every run. */
void continue_real_clocks(void) {
    static bool has_continued;
    int64_t wall = (real_now(CLOCK_REALTIME) - simulated_now) / SECOND * SECOND + SECOND;
    int64_t steady = (real_now(CLOCK_MONOTONIC) - simulated_now) / SECOND * SECOND + SECOND;
    if (!has_continued || steady > steady_start) wall_start = wall, steady_start = steady;
    has_continued = true;
}

bool is_valid(const struct timespec *time) {
    return time && time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

bool is_span(const struct timespec *span) { return is_valid(span) && span->tv_sec >= 0; }

int64_t deadline_in(int64_t span) { return span > CENTURY ? NEVER : simulated_now + span; }

int64_t deadline_at(clockid_t clock, const struct timespec *time) {
    return deadline_in(nanoseconds(time) - start_of(clock) - simulated_now);
}

int64_t deadline_after(const struct timespec *span) { return deadline_in(nanoseconds(span)); }

/* For a wait that is left to the C library. It lasts long enough for the simulator to find it. */
struct timespec real_deadline(clockid_t clock, int64_t deadline) {
    int64_t left = deadline == NEVER ? CENTURY : deadline - simulated_now;
    return as_timespec(real_now(clock) + (left <= 0 ? 0 : left < SECOND ? SECOND : left));
}

/* Reading */

static struct timespec read_clock(const void *caller, const char *call, clockid_t clock) {
    count_busy(caller, call);
    return as_timespec(start_of(clock) + simulated_now);
}

int64_t gpasim_steady_now(void) { return steady_start + simulated_now; }

GPASIM_EXPORT int clock_gettime(clockid_t clock, struct timespec *now) {
    if (!is_simulated(CALLER) || !is_known(clock)) return REAL(clock_gettime)(clock, now);
    *now = read_clock(CALLER, __func__, clock);
    return 0;
}

GPASIM_EXPORT int gettimeofday(struct timeval *now, void *zone) {
    int status = REAL(gettimeofday)(now, zone);
    struct timeval *volatile given = now; /* it may be null, whatever the header says */
    if (given && is_simulated(CALLER)) {
        struct timespec read = read_clock(CALLER, __func__, CLOCK_REALTIME);
        *now = (struct timeval){read.tv_sec, read.tv_nsec / 1000};
    }
    return status;
}

GPASIM_EXPORT time_t time(time_t *copy) {
    if (!is_simulated(CALLER)) return REAL(time)(copy);
    time_t now = read_clock(CALLER, __func__, CLOCK_REALTIME).tv_sec;
    return copy ? *copy = now : now;
}

GPASIM_EXPORT int timespec_get(struct timespec *now, int base) {
    if (!is_simulated(CALLER) || base != TIME_UTC) return REAL(timespec_get)(now, base);
    *now = read_clock(CALLER, __func__, CLOCK_REALTIME);
    return base;
}

GPASIM_EXPORT clock_t clock(void) {
    if (!is_simulated(CALLER)) return REAL(clock)();
    struct timespec used = read_clock(CALLER, __func__, CLOCK_PROCESS_CPUTIME_ID);
    return nanoseconds(&used) / (SECOND / CLOCKS_PER_SEC);
}

/* Sleeping */

/* As nanosleep does, it gives -1 and the time that is left if a signal's handler has run. */
int sleep_until(const void *caller, const char *call, int64_t deadline, struct timespec *left) {
    do {
        pthread_testcancel();
        if (wait_at(caller, call, NULL, NULL, deadline) == OUTCOME_TIMED_OUT) return 0;
    } while (!self.is_interrupted);
    if (left) *left = as_timespec(deadline > simulated_now ? deadline - simulated_now : 0);
    return errno = EINTR, -1;
}

GPASIM_EXPORT int nanosleep(const struct timespec *span, struct timespec *left) {
    if (!is_simulated(CALLER) || !is_span(span)) return REAL(nanosleep)(span, left);
    return sleep_until(CALLER, __func__, deadline_after(span), left);
}

GPASIM_EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                                  struct timespec *left) {
    if (!is_simulated(CALLER) || !is_known(clock) || !is_span(time))
        return REAL(clock_nanosleep)(clock, flags, time, left);
    int64_t deadline = flags & TIMER_ABSTIME ? deadline_at(clock, time) : deadline_after(time);
    return sleep_until(CALLER, __func__, deadline, flags & TIMER_ABSTIME ? NULL : left) ? EINTR : 0;
}

GPASIM_EXPORT int thrd_sleep(const struct timespec *span, struct timespec *left) {
    if (!is_simulated(CALLER) || !is_span(span)) return REAL(thrd_sleep)(span, left);
    return sleep_until(CALLER, __func__, deadline_after(span), left);
}

GPASIM_EXPORT unsigned sleep(unsigned seconds) {
    if (!is_simulated(CALLER)) return REAL(sleep)(seconds);
    struct timespec left = {0, 0};
    sleep_until(CALLER, __func__, deadline_in(seconds * SECOND), &left);
    return (unsigned)left.tv_sec;
}

GPASIM_EXPORT int usleep(useconds_t microseconds) {
    if (!is_simulated(CALLER)) return REAL(usleep)(microseconds);
    return sleep_until(CALLER, __func__, deadline_in(microseconds * INT64_C(1000)), NULL);
}

GPASIM_EXPORT int sched_yield(void) {
    if (!is_simulated(CALLER)) return REAL(sched_yield)();
    pause_after_poll(CALLER, __func__);
    return 0;
}

GPASIM_EXPORT void thrd_yield(void) {
    if (is_simulated(CALLER))
        pause_after_poll(CALLER, __func__);
    else
        REAL(thrd_yield)();
}
