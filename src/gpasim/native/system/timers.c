/* Timers, and the signals that a program sends itself. The simulator picks their threads. */

#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "core.h"

/* The one timer behind alarm and setitimer. No other has this id. */
#define ALARM ((timer_t)-1)

void take_signal(const void *described) {
    siginfo_t info;
    struct sigaction action;
    memcpy(&info, described, sizeof info);
    sigaction(info.si_signo, NULL, &action);
    REAL(syscall)(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info.si_signo, &info);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
    self.is_interrupted = true;
    self.restarts = action.sa_flags & SA_RESTART;
}

/* Sending */

static bool is_sent(const void *caller, pthread_t thread, int number, int code, void *value) {
    return number > 0 && number < NSIG && number != SIGKILL && number != SIGSTOP &&
           is_simulated(caller) &&
           gpasim_send_signal_from(caller, (uintptr_t)thread, number, code, value);
}

GPASIM_EXPORT int pthread_kill(pthread_t thread, int number) {
    bool is_other = !pthread_equal(thread, pthread_self());
    if (is_other && is_sent(CALLER, thread, number, SI_TKILL, NULL)) return 0;
    return REAL(pthread_kill)(thread, number);
}

GPASIM_EXPORT int kill(pid_t process, int number) {
    if (process == getpid() && is_sent(CALLER, 0, number, SI_USER, NULL)) return 0;
    return REAL(kill)(process, number);
}

GPASIM_EXPORT int sigqueue(pid_t process, int number, union sigval value) {
    if (process == getpid() && is_sent(CALLER, 0, number, SI_QUEUE, value.sival_ptr)) return 0;
    return REAL(sigqueue)(process, number, value);
}

/* Timers */

/* Give a timer's setting, and return its clock, or -1 if it is not simulated. */
static clockid_t read_timer(timer_t timer, struct itimerspec *setting) {
    int64_t times[2];
    if (timer == ALARM) gpasim_add_timer(ALARM, CLOCK_MONOTONIC, SIGALRM, NULL, 0);
    clockid_t clock = (clockid_t)gpasim_read_timer(timer, times);
    if (clock >= 0 && setting)
        *setting = (struct itimerspec){as_timespec(times[1]), as_timespec(times[0])};
    return clock;
}

/* Tell whether the timer is simulated and the setting valid, and so has been made. */
static bool set_timer(timer_t timer, int flags, struct itimerspec setting, struct itimerspec *old) {
    const struct timespec *first = &setting.it_value;
    clockid_t clock = is_span(first) && is_span(&setting.it_interval) ? read_timer(timer, old) : -1;
    if (clock < 0) return false;
    int64_t due = flags & TIMER_ABSTIME ? deadline_at(clock, first) : deadline_after(first);
    int64_t again = deadline_after(&setting.it_interval);
    gpasim_set_timer(timer, first->tv_sec || first->tv_nsec ? due : NEVER,
                     again == NEVER ? 0 : again - simulated_now);
    return true;
}

GPASIM_EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    int status = REAL(timer_create)(clock, event, timer);
    if (status || !is_simulated(CALLER)) return status;
    struct sigevent plain = {.sigev_value.sival_ptr = *timer, .sigev_signo = SIGALRM};
    if (!event) event = &plain;
    bool counts_work =
        clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    if (counts_work || event->sigev_notify == SIGEV_THREAD)
        gpasim_add_real_timer();
    else
        gpasim_add_timer(*timer, clock, event->sigev_notify == SIGEV_NONE ? 0 : event->sigev_signo,
                         event->sigev_value.sival_ptr,
                         event->sigev_notify == SIGEV_THREAD_ID ? event->_sigev_un._tid : 0);
    return 0;
}

GPASIM_EXPORT int timer_settime(timer_t timer, int flags, const struct itimerspec *setting,
                                struct itimerspec *old) {
    if (is_simulated(CALLER) && setting && set_timer(timer, flags, *setting, old)) return 0;
    return REAL(timer_settime)(timer, flags, setting, old);
}

GPASIM_EXPORT int timer_gettime(timer_t timer, struct itimerspec *setting) {
    if (is_simulated(CALLER) && read_timer(timer, setting) >= 0) return 0;
    return REAL(timer_gettime)(timer, setting);
}

GPASIM_EXPORT int timer_delete(timer_t timer) {
    if (is_simulated(CALLER)) gpasim_delete_timer(timer);
    return REAL(timer_delete)(timer);
}

static bool set_alarm(struct itimerspec setting, struct itimerspec *old) {
    /* A real one may be left from before the thread was simulated. */
    REAL(setitimer)(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    return set_timer(ALARM, 0, setting, old);
}

static void in_microseconds(const struct itimerspec *exact, struct itimerval *setting) {
    TIMESPEC_TO_TIMEVAL(&setting->it_value, &exact->it_value);
    TIMESPEC_TO_TIMEVAL(&setting->it_interval, &exact->it_interval);
}

GPASIM_EXPORT int setitimer(__itimer_which_t which, const struct itimerval *setting,
                            struct itimerval *old) {
    if (which != ITIMER_REAL || !setting || !is_simulated(CALLER))
        return REAL(setitimer)(which, setting, old);
    struct itimerspec exact;
    TIMEVAL_TO_TIMESPEC(&setting->it_value, &exact.it_value);
    TIMEVAL_TO_TIMESPEC(&setting->it_interval, &exact.it_interval);
    if (!set_alarm(exact, &exact)) return errno = EINVAL, -1;
    if (old) in_microseconds(&exact, old);
    return 0;
}

GPASIM_EXPORT int getitimer(__itimer_which_t which, struct itimerval *setting) {
    if (which != ITIMER_REAL || !is_simulated(CALLER)) return REAL(getitimer)(which, setting);
    struct itimerspec exact = {{0, 0}, {0, 0}};
    read_timer(ALARM, &exact);
    in_microseconds(&exact, setting);
    return 0;
}

GPASIM_EXPORT unsigned alarm(unsigned seconds) {
    if (!is_simulated(CALLER)) return REAL(alarm)(seconds);
    struct itimerspec setting = {.it_value.tv_sec = seconds};
    set_alarm(setting, &setting);
    struct timespec left = setting.it_value;
    return (unsigned)left.tv_sec + (left.tv_sec ? left.tv_nsec >= SECOND / 2 : left.tv_nsec > 0);
}
