/* Waits for files. The files are real, and only the waiting is the simulator's.
 *
 * Nobody announces that a file has become ready, or that a word has changed which the C library
 * waits on. So before time passes, descriptors.py has one of the waiting threads look for all. */

#undef _FORTIFY_SOURCE /* it would define poll */

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "core.h"

#define AT_ONCE (&(struct timespec){0, 0})

/* Looking */

static bool has_changed(const struct awaited *awaited) {
    if (awaited->is_interrupted) return true;
    if (awaited->word) return __atomic_load_n(awaited->word, __ATOMIC_SEQ_CST) != awaited->expected;
    return REAL(poll)(awaited->files, awaited->count, 0) > 0;
}

void send_changes(void) {
    static struct {
        int64_t next_timer, count;
        pid_t threads[MOST_THREADS];
    } found;
    found.next_timer = next_timerfd();
    found.count = 0;
    for (struct slot *slot = slots; slot < slots + slots_used; slot++) {
        const struct awaited *awaited = slot->awaits;
        if (awaited && has_changed(awaited)) found.threads[found.count++] = slot->tid;
    }
    send_all(self.slot->socket, &found, 2 * sizeof(int64_t) + found.count * sizeof(pid_t));
}

/* Waiting */

static void stop_awaiting(struct awaited **outer) { self.slot->awaits = *outer; }

enum outcome await_change(const void *caller, const char *call, struct awaited *awaited,
                          int64_t deadline) {
    struct awaited *outer __attribute__((cleanup(stop_awaiting))) = self.slot->awaits;
    const pid_t *owner = self.real_wait ? self.real_wait->owner : NULL;
    bool expects_answer = self.expects_answer;
    self.expects_answer = self.is_interrupted = false;
    self.slot->awaits = awaited;
    uint64_t outcome = gpasim_await_change_from(caller, call, awaited->word, owner, awaited->files,
                                                awaited->count * sizeof *awaited->files, deadline,
                                                has_children(), expects_answer);
    if (awaited->is_interrupted) self.is_interrupted = self.restarts = true;
    awaited->is_interrupted = false;
    return (enum outcome)outcome;
}

static void restore_mask(const sigset_t **mask) {
    if (*mask) REAL(pthread_sigmask)(SIG_SETMASK, *mask, NULL);
}

/* As ppoll does. */
int await_files(const void *caller, const char *call, struct pollfd *files, size_t count,
                int64_t deadline, const sigset_t *mask) {
    int ready = REAL(ppoll)(files, count, AT_ONCE, mask);
    if (ready) return ready;
    if (deadline <= simulated_now && count && origin_of(caller) != PROGRAM)
        return count_busy(caller, call), 0; /* an event loop that has more to do */
    sigset_t before;
    const sigset_t *kept __attribute__((cleanup(restore_mask))) = mask ? &before : NULL;
    if (mask) pthread_sigmask(SIG_SETMASK, mask, &before);
    if (!count || deadline <= simulated_now) return sleep_until(caller, call, deadline, NULL);
    for (struct awaited awaited = {.files = files, .count = count};;) {
        enum outcome outcome = await_change(caller, call, &awaited, deadline);
        if ((ready = REAL(poll)(files, count, 0))) return ready;
        if (self.is_interrupted) return errno = EINTR, -1;
        if (outcome == OUTCOME_TIMED_OUT) return 0;
    }
}

/* Wait for as long as a call on a file would. False: it is to fail, with errno as it is now. */
bool await_file(const void *caller, const char *call, int file, short events) {
    int error = errno;
    struct pollfd wanted = {file, events, 0};
    if (file < 0 || REAL(poll)(&wanted, 1, 0)) return errno = error, true;
    int flags = fcntl(file, F_GETFL), wrong_way = events == POLLIN ? O_WRONLY : O_RDONLY;
    if (flags & O_NONBLOCK || (flags & O_ACCMODE) == wrong_way) return errno = error, true;
    struct timeval span = {0, 0};
    getsockopt(file, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &span,
               &(socklen_t){sizeof span});
    int64_t timeout = span.tv_sec * SECOND + span.tv_usec * 1000;
    int64_t deadline = timeout ? deadline_in(timeout) : NEVER;
    int ready;
    do ready = await_files(caller, call, &wanted, 1, deadline, NULL);
    while (ready < 0 && self.restarts && !timeout);
    errno = ready > 0 ? error : ready ? errno : EAGAIN;
    return ready > 0;
}

int select_files(const void *caller, const char *call, int count, fd_set *sets[3], int64_t deadline,
                 const sigset_t *mask) {
    static const short events[3] = {POLLIN, POLLOUT, POLLPRI};
    struct pollfd files[FD_SETSIZE];
    size_t used = 0;
    for (int file = 0; file < count; file++) {
        files[used] = (struct pollfd){file, 0, 0};
        for (int i = 0; i < 3; i++)
            if (sets[i] && FD_ISSET(file, sets[i])) files[used].events |= events[i];
        used += files[used].events != 0;
    }
    if (await_files(caller, call, files, used, deadline, mask) < 0) return -1;
    return REAL(pselect)(count, sets[0], sets[1], sets[2], AT_ONCE, NULL);
}

int await_events(const void *caller, const char *call, int set, void *events, int most,
                 int64_t deadline, const sigset_t *mask) {
    for (int ready = 1;;) {
        int found = REAL(epoll_wait)(set, events, most, 0);
        if (found || !ready) return found;
        ready = await_files(caller, call, &(struct pollfd){set, POLLIN, 0}, 1, deadline, mask);
        if (ready < 0) return -1;
    }
}

/* The C library's functions */

static int64_t in_milliseconds(int span) { return span < 0 ? NEVER : deadline_in(span * MILLISECOND); }

static bool is_timeout(const struct timespec *span) { return !span || is_span(span); }

static int poll_for(const void *caller, struct pollfd *files, nfds_t count, int milliseconds) {
    if (!is_simulated(caller)) return REAL(poll)(files, count, milliseconds);
    if (!strstr(file_at(caller), "/libxcb.so"))
        return await_files(caller, "poll", files, count, in_milliseconds(milliseconds), NULL);
    /* The thread that waits there reads for all others, so the driver needs it to present. */
    WAITING_FOR_REAL(NULL, NULL, NEVER);
    return REAL(poll)(files, count, milliseconds);
}

static int ppoll_for(const void *caller, struct pollfd *files, nfds_t count,
                     const struct timespec *span, const sigset_t *mask) {
    if (!is_simulated(caller) || !is_timeout(span)) return REAL(ppoll)(files, count, span, mask);
    return await_files(caller, "ppoll", files, count, deadline_after(span), mask);
}

GPASIM_EXPORT int poll(struct pollfd *files, nfds_t count, int milliseconds) {
    return poll_for(CALLER, files, count, milliseconds);
}

GPASIM_EXPORT int __poll_chk(struct pollfd *files, nfds_t count, int milliseconds, size_t room) {
    if (room / sizeof *files < count) return REAL(__poll_chk)(files, count, milliseconds, room);
    return poll_for(CALLER, files, count, milliseconds);
}

GPASIM_EXPORT int ppoll(struct pollfd *files, nfds_t count, const struct timespec *span,
                        const sigset_t *mask) {
    return ppoll_for(CALLER, files, count, span, mask);
}

GPASIM_EXPORT int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *span,
                              const sigset_t *mask, size_t room) {
    if (room / sizeof *files < count) return REAL(__ppoll_chk)(files, count, span, mask, room);
    return ppoll_for(CALLER, files, count, span, mask);
}

GPASIM_EXPORT int select(int count, fd_set *in, fd_set *out, fd_set *urgent, struct timeval *span) {
    struct timespec left = {0, 0};
    if (span) TIMEVAL_TO_TIMESPEC(span, &left);
    left.tv_sec += left.tv_nsec / SECOND, left.tv_nsec %= SECOND;
    if (!is_simulated(CALLER) || !is_span(&left) || count >= FD_SETSIZE)
        return REAL(select)(count, in, out, urgent, span);
    int64_t deadline = deadline_after(span ? &left : NULL);
    int ready = select_files(CALLER, __func__, count, (fd_set *[]){in, out, urgent}, deadline, NULL);
    left = as_timespec(deadline > simulated_now ? deadline - simulated_now : 0);
    if (deadline != NEVER) TIMESPEC_TO_TIMEVAL(span, &left);
    return ready;
}

GPASIM_EXPORT int pselect(int count, fd_set *in, fd_set *out, fd_set *urgent,
                          const struct timespec *span, const sigset_t *mask) {
    if (!is_simulated(CALLER) || !is_timeout(span) || count >= FD_SETSIZE)
        return REAL(pselect)(count, in, out, urgent, span, mask);
    fd_set *sets[] = {in, out, urgent};
    return select_files(CALLER, __func__, count, sets, deadline_after(span), mask);
}

GPASIM_EXPORT int epoll_wait(int set, struct epoll_event *events, int most, int milliseconds) {
    if (!is_simulated(CALLER)) return REAL(epoll_wait)(set, events, most, milliseconds);
    return await_events(CALLER, __func__, set, events, most, in_milliseconds(milliseconds), NULL);
}

GPASIM_EXPORT int epoll_pwait(int set, struct epoll_event *events, int most, int milliseconds,
                              const sigset_t *mask) {
    if (!is_simulated(CALLER)) return REAL(epoll_pwait)(set, events, most, milliseconds, mask);
    return await_events(CALLER, __func__, set, events, most, in_milliseconds(milliseconds), mask);
}

GPASIM_EXPORT int epoll_pwait2(int set, struct epoll_event *events, int most,
                               const struct timespec *span, const sigset_t *mask) {
    if (!is_simulated(CALLER) || !is_timeout(span))
        return REAL(epoll_pwait2)(set, events, most, span, mask);
    return await_events(CALLER, __func__, set, events, most, deadline_after(span), mask);
}

GPASIM_EXPORT int accept(int file, __SOCKADDR_ARG from, socklen_t *length) {
    if (is_simulated(CALLER) && !await_file(CALLER, __func__, file, POLLIN)) return -1;
    return REAL(accept)(file, from, length);
}

GPASIM_EXPORT int accept4(int file, __SOCKADDR_ARG from, socklen_t *length, int flags) {
    if (is_simulated(CALLER) && !await_file(CALLER, __func__, file, POLLIN)) return -1;
    return REAL(accept4)(file, from, length, flags);
}

static void close_file(const struct pollfd *file) {
    int error = errno;
    close(file->fd);
    errno = error;
}

GPASIM_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *span) {
    if (!is_simulated(CALLER) || !is_span(span)) return REAL(sigtimedwait)(set, info, span);
    int64_t deadline = deadline_after(span);
    struct pollfd file __attribute__((cleanup(close_file))) = {signalfd(-1, set, SFD_CLOEXEC), POLLIN, 0};
    for (int ready = 1;;) {
        int number = REAL(sigtimedwait)(set, info, AT_ONCE);
        if (number > 0 || errno != EAGAIN || !ready) return number;
        if ((ready = await_files(CALLER, __func__, &file, 1, deadline, NULL)) < 0) return -1;
    }
}
