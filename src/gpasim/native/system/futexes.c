/* Futexes, on which C++ builds futures, atomic waits and the guards of static variables, and Rust
 * all its locks. */

#include <limits.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core.h"

#define WAIT "a futex wait"
#define WAKE "a futex wake"

_Atomic bool has_requeued;

static int command_of(const long a[6]) { return (int)a[1] & FUTEX_CMD_MASK; }

static int64_t deadline_of(const long a[6]) {
    const struct timespec *time = (const struct timespec *)a[3];
    if (command_of(a) == FUTEX_WAIT) return deadline_after(time);
    return deadline_at(a[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC, time);
}

static long result_of(enum outcome outcome, int64_t deadline) {
    if (outcome == OUTCOME_TIMED_OUT) return errno = ETIMEDOUT, -1;
    if (self.is_interrupted && (deadline != NEVER || !self.restarts)) return errno = EINTR, -1;
    return 0;
}

/* For a word whose wakes may not be seen. The wait ends when it changes. */
long await_word(const void *caller, long a[6]) {
    const struct real_wait *real = self.real_wait;
    struct awaited awaited = {.word = (const uint32_t *)a[0], .expected = (uint32_t)a[2]};
    int64_t deadline = real ? real->deadline : deadline_of(a);
    WAITING_AT(awaited.word);
    return result_of(await_change(caller, real ? real->call : WAIT, &awaited, deadline), deadline);
}

static long await_futex(const void *caller, long a[6]) {
    const uint32_t *word = (const uint32_t *)a[0];
    int64_t deadline = deadline_of(a);
    offer_turn(caller, WAIT);
    enum outcome outcome;
    {
        WAITING_AT(word);
        if (__atomic_load_n(word, __ATOMIC_SEQ_CST) != (uint32_t)a[2]) return errno = EAGAIN, -1;
        if (command_of(a) == FUTEX_WAIT_BITSET) gpasim__choose_bits((uint32_t)a[5]);
        outcome = wait_at(caller, WAIT, word, NULL, deadline);
    }
    return outcome == OUTCOME_UNSEEN ? await_word(caller, a) : result_of(outcome, deadline);
}

/* Wake some of the actors that wait at `word`, move some more to `other`, and count them all. */
static long wake_actors(long word, int count, uint32_t bits, long other, int moved) {
    if (!is_waited_at((const void *)word)) return 0;
    has_requeued |= moved > 0;
    return (long)gpasim__wake_futex((const void *)word, count, bits, (const void *)other, moved);
}

/* Tell whether FUTEX_WAKE_OP wakes at its second word, which has held `old`. */
static bool holds(uint32_t operation, int old) {
    int given = (int)(operation << 20) >> 20;
    const bool answers[] = {old == given, old != given, old < given,
                            old <= given, old > given,  old >= given};
    return answers[(operation >> 24 & 15) % 6];
}

/* Threads that are no actors wait in the kernel, so the real call is made too. */
static long wake_futex(const void *caller, long a[6]) {
    int command = command_of(a), count = (int)a[2], second = (int)a[3];
    int old = command == FUTEX_WAKE_OP && a[4] ? *(int *)a[4] : 0;
    long woken = raw_call(caller, SYS_futex, a);
    if (woken < 0) return woken;
    bool moves = command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE;
    bool has_second = command == FUTEX_WAKE_OP && holds((uint32_t)a[5], old);
    if (!gpasim_has_turn()) {
        wake(caller, WAKE, (const void *)a[0], INT_MAX);
        if (has_second) wake(caller, WAKE, (const void *)a[4], INT_MAX);
        return woken;
    }
    uint32_t bits = command == FUTEX_WAKE_BITSET ? (uint32_t)a[5] : UINT32_MAX;
    if (!moves && count < 1) count = 1;
    woken += wake_actors(a[0], count > woken ? count - (int)woken : 0, bits, a[4], moves * second);
    if (has_second) woken += wake_actors(a[4], second < 1 ? 1 : second, bits, 0, 0);
    offer_turn(caller, WAKE);
    return woken;
}

/* The C library reads six arguments too, however many there are. */
__attribute__((no_sanitize("address"))) GPASIM_EXPORT long syscall(long number, ...) {
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(arguments, long);
    va_end(arguments);
    switch (number == SYS_futex ? command_of(a) : -1) {
    case FUTEX_WAIT_BITSET:
        if (!(uint32_t)a[5]) break;
        /* fall through */
    case FUTEX_WAIT:
        if (!a[0] || !is_simulated(CALLER) || (a[3] && !is_span((const struct timespec *)a[3]))) break;
        return await_futex(CALLER, a);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_WAKE_OP:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        return wake_futex(CALLER, a);
    }
    return raw_call(CALLER, number, a);
}
