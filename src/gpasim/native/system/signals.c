/* Tells the simulator where a thread is when it crashes, or when the simulator asks by a signal. */

#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#include "core.h"

#define SIGNAL_STACK (128 * 1024)

extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
extern void *__dso_handle;

static pid_t announces_end;

void gpasim_announce_end(void) { announces_end = getpid(); }

static void before_end(void *unused) {
    (void)unused;
    if (announces_end != getpid() || !gpasim_has_turn()) return;
    announces_end = 0;
    gpasim__ending();
}

static void on_crash(int number, siginfo_t *info, void *context) {
    (void)info, (void)context;
    before_end(NULL);
    self.inside++;
    int socket = open_socket(GREETING_CRASH, (uint64_t)number);
    send_stack(socket);
    /* The simulator hangs up once it has read the map of this process's memory. */
    while (read(socket, &(char){0}, 1) < 0 && errno == EINTR) continue;
    close(socket);
    self.inside--;
    raise(number);
}

static void on_probe(int number, siginfo_t *info, void *context) {
    (void)number;
    self.was_probed = true;
    if (info->si_code == SI_QUEUE) return take_over_call(info, context);
    if (self.inside || self.role != SIMULATED) return;
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    struct {
        greg_t general[REG_EFL];
        struct _libc_xmmreg vector[16];
    } registers;
    memcpy(registers.general, machine->gregs, sizeof registers.general);
    memcpy(registers.vector, machine->fpregs->_xmm, sizeof registers.vector);
    uint64_t stack = (uint64_t)machine->gregs[REG_RSP];
#elif defined(__aarch64__)
    mcontext_t registers = *machine;
    uint64_t stack = machine->sp;
#else
#error "Native programs run only on x86-64 and AArch64."
#endif
    struct timespec used;
    REAL(clock_gettime)(CLOCK_THREAD_CPUTIME_ID, &used);
    /* With no caller, the stack is not unwound. The signal may have stopped the unwinder itself. */
    gpasim_probe_from(NULL, &registers, sizeof registers, stack,
                      used.tv_sec * SECOND + used.tv_nsec);
}

/* A signal that the program or a sanitizer handles stays theirs. */
static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction old, action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    if (!sigaction(number, NULL, &old) && old.sa_handler == SIG_DFL) sigaction(number, &action, NULL);
}

void watch_process(void) {
    static const int crashes[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        handle(crashes[i], on_crash, SA_ONSTACK | SA_RESETHAND);
    handle(PROBE_SIGNAL, on_probe, SA_RESTART);
}

/* A thread that has overflowed its stack needs another one to say so. */
void watch_thread(void) {
    /* Unlike a function for `atexit`, this runs before any library is taken down. */
    if (gettid() == getpid()) __cxa_thread_atexit_impl(before_end, NULL, &__dso_handle);
    stack_t old;
    if (sigaltstack(NULL, &old) || !(old.ss_flags & SS_DISABLE)) return;
    if ((self.signal_stack = malloc(SIGNAL_STACK)))
        sigaltstack(&(stack_t){.ss_sp = self.signal_stack, .ss_size = SIGNAL_STACK}, NULL);
}

void unwatch_thread(void) {
    if (!self.signal_stack) return;
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(self.signal_stack);
    self.signal_stack = NULL;
}
