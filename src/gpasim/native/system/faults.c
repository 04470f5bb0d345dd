/* Lets a library protect pages, and see the faults on them before the program's handlers do.
 *
 * From then on the program's actions for SIGSEGV and SIGTRAP are kept here, and carried out for
 * each signal that the library does not claim. A fault kills a thread that blocks its signal, so
 * these two are blocked only in their own handlers. */

#include <signal.h>
#include <ucontext.h>

#include "core.h"

#define MOST_CLAIMANTS 2 /* the two layers */

static bool (*claimants[MOST_CLAIMANTS])(int, void *, void *);
static _Atomic int claimant_count;
static struct sigaction of_program[2];

static struct sigaction *kept_action(int number) {
    bool is_kept = claimant_count && (number == SIGSEGV || number == SIGTRAP);
    return is_kept ? &of_program[number == SIGTRAP] : NULL;
}

static void spare_faults(sigset_t *blocked) {
    sigdelset(blocked, SIGSEGV);
    sigdelset(blocked, SIGTRAP);
    if (self.role == SIMULATED) sigdelset(blocked, PROBE_SIGNAL);
}

static void pass_on(int number, siginfo_t *info, ucontext_t *context) {
    struct sigaction action = *kept_action(number);
    bool was_sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND) kept_action(number)->sa_handler = SIG_DFL;
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) > 0) sigaddset(&action.sa_mask, other);
    /* So a fault in the program's handler is the end, as it would be without this library. */
    if (!(action.sa_flags & SA_NODEFER)) sigaddset(&action.sa_mask, number);
    REAL(pthread_sigmask)(SIG_SETMASK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

static void on_fault(int number, siginfo_t *info, void *context) {
    int error = errno;
    bool is_claimed = false;
    for (int i = info->si_code > 0 ? claimant_count : 0; i-- && !is_claimed;)
        is_claimed = claimants[i](number, info->si_addr, context);
    errno = error;
    if (!is_claimed) pass_on(number, info, context);
}

void gpasim_catch_faults(bool (*handler)(int, void *, void *)) {
    for (int i = 0; i < claimant_count; i++)
        if (claimants[i] == handler) return;
    claimants[claimant_count] = handler;
    if (claimant_count++) return;
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    sigfillset(&action.sa_mask);
    spare_faults(&action.sa_mask);
    REAL(sigaction)(SIGSEGV, &action, kept_action(SIGSEGV));
    REAL(sigaction)(SIGTRAP, &action, kept_action(SIGTRAP));
}

GPASIM_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    struct sigaction given, *kept = kept_action(number);
    if (action) given = *action, spare_faults(&given.sa_mask);
    if (!kept) return REAL(sigaction)(number, action ? &given : NULL, old);
    if (old) *old = *kept;
    if (action) *kept = given;
    return 0;
}

#define SETS_HANDLER(name, flags) \
    GPASIM_EXPORT sighandler_t name(int number, sighandler_t handler) { \
        if (!kept_action(number)) return REAL(name)(number, handler); \
        struct sigaction old, action = {.sa_handler = handler, .sa_flags = flags}; \
        sigaction(number, &action, &old); \
        return old.sa_handler; \
    }

SETS_HANDLER(signal, SA_RESTART)
SETS_HANDLER(sysv_signal, SA_RESETHAND | SA_NODEFER)
SETS_HANDLER(__sysv_signal, SA_RESETHAND | SA_NODEFER) /* `signal`, in strict ISO C */

#define SETS_MASK(name) \
    GPASIM_EXPORT int name(int how, const sigset_t *set, sigset_t *old) { \
        if (!set || how == SIG_UNBLOCK) return REAL(name)(how, set, old); \
        sigset_t blocked = *set; \
        spare_faults(&blocked); \
        return REAL(name)(how, &blocked, old); \
    }

SETS_MASK(pthread_sigmask)
SETS_MASK(sigprocmask)
