/* Takes over a system call in which a thread has blocked past every function that is preloaded: in
 * the C library itself, in OpenMP's runtime, or in a program's own assembly.
 *
 * The simulator sees the call from outside, and sends a signal. The handler waits in simulated time,
 * and then lets the call return what it would have. No other thread has run since the call began, so
 * the run repeats. That needs no privileges and no tracer, and works beside a debugger. */

#include <limits.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "core.h"

#if defined(__x86_64__)
#define INSTRUCTION_BYTES 2
#define PLACE(machine) (machine)->gregs[REG_RIP]
#define RESULT(machine) (machine)->gregs[REG_RAX]
#define ARGUMENTS(machine) \
    {(machine)->gregs[REG_RDI], (machine)->gregs[REG_RSI], (machine)->gregs[REG_RDX], \
     (machine)->gregs[REG_R10], (machine)->gregs[REG_R8],  (machine)->gregs[REG_R9]}
#define RESULT_BEFORE(number, first) (number)
#else
#define INSTRUCTION_BYTES 4
#define PLACE(machine) (machine)->pc
#define RESULT(machine) (machine)->regs[0]
#define ARGUMENTS(machine) \
    {(machine)->regs[0], (machine)->regs[1], (machine)->regs[2], \
     (machine)->regs[3], (machine)->regs[4], (machine)->regs[5]}
#define RESULT_BEFORE(number, first) (first)
#endif

#define REPEAT LONG_MIN /* The call is to be made again, for real. */

static int64_t in_milliseconds(long span) {
    return (int)span < 0 ? NEVER : deadline_in((int)span * MILLISECOND);
}

static long once_ready(const void *place, const char *call, long file, short events) {
    return await_file(place, call, (int)file, events) ? REPEAT : -1;
}

/* A pipe or a socket that was full has taken `done` bytes. The rest goes in pieces that fit. */
static long write_on(const void *place, long number, const long a[6], long done) {
    while (done < a[2] && await_file(place, "write", (int)a[0], POLLOUT)) {
        long size = a[2] - done < PIPE_BUF ? a[2] - done : PIPE_BUF;
        long more = REAL(syscall)(number, a[0], a[1] + done, size, a[3], a[4], a[5]);
        if (more < 0) break;
        done += more;
    }
    return done ?: -1;
}

static long wait_instead(const void *place, long number, long a[6], long done) {
    switch (number) {
    case SYS_futex:
        if ((a[1] & FUTEX_CMD_MASK) != FUTEX_WAIT && (a[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET) break;
        return await_word(place, a);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return once_ready(place, "read", a[0], POLLIN);
    case SYS_accept:
    case SYS_accept4:
        return once_ready(place, "accept", a[0], POLLIN);
    case SYS_write:
    case SYS_sendto:
        return write_on(place, number, a, done);
    case SYS_writev:
    case SYS_sendmsg:
        return once_ready(place, "write", a[0], POLLOUT);
#ifdef SYS_poll
    case SYS_poll:
        return await_files(place, "poll", (void *)a[0], a[1], in_milliseconds(a[2]), NULL);
    case SYS_epoll_wait:
        a[4] = 0;
#endif
        /* fall through */
    case SYS_epoll_pwait:
        return await_events(place, "epoll_wait", (int)a[0], (void *)a[1], (int)a[2],
                            in_milliseconds(a[3]), (void *)a[4]);
    case SYS_ppoll: /* the kernel has taken the real wait off the timeout, which would show */
        if (a[2]) break;
        return await_files(place, "ppoll", (void *)a[0], a[1], NEVER, (void *)a[3]);
    }
    return REPEAT;
}

/* watch.py puts the call's number, its place and its first argument into the signal. */
void take_over_call(const siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    long number = info->si_errno, first = (long)info->si_value.sival_ptr, a[6] = ARGUMENTS(machine);
    uintptr_t place = (uintptr_t)PLACE(machine);
    bool restarts = (uid_t)(place + INSTRUCTION_BYTES) == info->si_uid;
    if (!restarts && (uid_t)place != info->si_uid) return; /* it has returned meanwhile */
    long done = restarts ? -EINTR : (long)RESULT(machine);
    bool is_write = number == SYS_write || number == SYS_sendto;
    if (done != -EINTR && !(is_write && done > 0)) return;
    place += restarts * INSTRUCTION_BYTES, a[0] = first;
    int error = errno;
    bool stays_real = !is_simulated((void *)place) || (self.real_wait && !self.real_wait->call);
    long result = stays_real ? done > 0 ? done : REPEAT
                             : wait_instead((void *)place, number, a, done > 0 ? done : 0);
    PLACE(machine) = place - (result == REPEAT) * INSTRUCTION_BYTES;
    RESULT(machine) = result == REPEAT ? RESULT_BEFORE(number, first) : result < 0 ? -errno : result;
    errno = error;
}
