/* Timers that are files. Each is an eventfd, which is read in the same way, and is written here. */

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core.h"

#define MOST_TIMERS 1024 /* any more are real */

static struct timerfd {
    int file;
    pid_t process;
    clockid_t clock;
    int64_t due, interval;
} timers[MOST_TIMERS];
static _Atomic int count;

static struct timerfd *timer_of(int file) {
    for (struct timerfd *timer = timers; timer < timers + count; timer++)
        if (timer->file == file) return timer;
    return NULL;
}

static bool has_expired(const struct timerfd *timer) {
    return REAL(poll)(&(struct pollfd){timer->file, POLLIN, 0}, 1, 0);
}

void expire_timerfds(void) {
    for (struct timerfd *timer = timers; timer < timers + count; timer++) {
        if (timer->due > simulated_now) continue;
        int64_t times = 1 + (timer->interval ? (simulated_now - timer->due) / timer->interval : 0);
        timer->due = timer->interval ? timer->due + times * timer->interval : NEVER;
        eventfd_write(timer->file, (eventfd_t)times);
    }
}

/* Return when the next one becomes ready. */
int64_t next_timerfd(void) {
    int64_t next = NEVER;
    for (struct timerfd *timer = timers; timer < timers + count; timer++)
        if (timer->due < next && !has_expired(timer)) next = timer->due;
    return next;
}

void forget_timerfds(void) { count = 0; }

GPASIM_EXPORT int timerfd_create(clockid_t clock, int flags) {
    int file = REAL(timerfd_create)(clock, flags);
    if (file < 0 || !is_simulated(CALLER) || count == MOST_TIMERS) return file;
    close(file);
    if ((file = eventfd(0, flags)) < 0) return file;
    timers[count++] = (struct timerfd){file, getpid(), clock, NEVER, 0};
    return file;
}

GPASIM_EXPORT int timerfd_gettime(int file, struct itimerspec *setting) {
    const struct timerfd *timer = timer_of(file);
    if (!timer) return REAL(timerfd_gettime)(file, setting);
    int64_t left = timer->due == NEVER ? 0 : timer->due - simulated_now;
    *setting = (struct itimerspec){as_timespec(timer->interval), as_timespec(left)};
    return 0;
}

GPASIM_EXPORT int timerfd_settime(int file, int flags, const struct itimerspec *setting,
                                  struct itimerspec *old) {
    struct timerfd *timer = timer_of(file);
    if (!timer) return REAL(timerfd_settime)(file, flags, setting, old);
    struct timespec first = setting->it_value, again = setting->it_interval;
    if (!is_span(&first) || !is_span(&again)) return errno = EINVAL, -1;
    if (old) timerfd_gettime(file, old);
    if (has_expired(timer)) eventfd_read(file, &(eventfd_t){0});
    timer->due = flags & TFD_TIMER_ABSTIME ? deadline_at(timer->clock, &first) : deadline_after(&first);
    if (!first.tv_sec && !first.tv_nsec) timer->due = NEVER;
    timer->interval = deadline_after(&again) == NEVER ? 0 : deadline_after(&again) - simulated_now;
    expire_timerfds();
    return 0;
}

GPASIM_EXPORT int close(int file) {
    struct timerfd *timer = timer_of(file);
    if (timer && timer->process == getpid()) *timer = timers[--count]; /* and not in a vfork */
    return REAL(close)(file);
}
