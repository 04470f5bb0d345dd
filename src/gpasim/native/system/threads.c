/* Makes threads actors, and lets them wait for each other at an address. */

#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core.h"

#define BUSY_AFTER 1000
#define OFFERS_AT_ONE_PLACE 500
#define LATER_OFFERS_APART 199

struct slot slots[MOST_THREADS];
atomic_int slots_used, forks;
static atomic_int waiting;
static atomic_bool has_joined;
static pthread_key_t end_key;

/* Whose code is this? */

static bool has_any(const char *text, const char *const *parts) {
    while (*parts && !strstr(text, *parts)) parts++;
    return *parts;
}

const char *file_at(const void *address) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) ? "" : found.dlfo_link_map->l_name;
#else
    Dl_info found;
    return dladdr(address, &found) && found.dli_fname ? found.dli_fname : "";
#endif
}

enum origin origin_of(const void *caller) {
    static const char *const drivers[] = {DRIVER_LIBRARIES, NULL};
    /* A thread must not lose its turn while it holds a lock that the driver needs to present. */
    static const char *const shared_with_driver[] = {"/libvulkan.so", "/libxcb", "/libX",
                                                     "/libwayland-client", NULL};
    const char *file = file_at(caller);
    if (!*file) return PROGRAM;
    if (has_any(file, drivers)) return DRIVER;
    if (has_any(file, shared_with_driver)) return SYSTEM;
    bool is_installed = !strncmp(file, "/usr/lib", 8) || !strncmp(file, "/lib", 4);
    return is_installed && !strstr(file, "++.so") ? SYSTEM : PROGRAM;
}

static bool matches(const char *path, const char *const *patterns) {
    while (*patterns && fnmatch(*patterns, path, 0)) patterns++;
    return *patterns;
}

static int is_for_graphics(struct dl_phdr_info *library, size_t size, void *unused) {
    static const char *const names[] = {GRAPHICS_LIBRARIES, NULL};
    (void)size, (void)unused;
    return has_any(library->dlpi_name, names);
}

static bool is_wrapper(void) {
    static const char *const launchers[] = {LAUNCHERS, NULL}, *const installed[] = {INSTALLED, NULL};
    char path[PATH_MAX] = "";
    const char *preloaded = getenv("LD_PRELOAD");
    if (!getenv("GPASIM_SOCKET") || readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        return true;
    /* RenderDoc's launcher gives its child little real time to reach main. */
    if (preloaded && strstr(preloaded, "librenderdoc")) return true;
    return matches(path, launchers) ||
           (matches(path, installed) && !dl_iterate_phdr(is_for_graphics, NULL));
}

/* Joining and leaving the simulation */

static void forget_thread(void) {
    self.batched = 0;
    self.slot = NULL;
}

static void end_thread(void *round) {
    /* The destructors of the program's own keys come first. */
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(end_key, (char *)round + 1);
    } else if (self.role == SIMULATED) {
        gpasim_end();
        self.role = FREE;
        flush();
        close(self.slot->socket);
        self.slot->tid = 0;
        forget_thread();
        unwatch_thread();
        free(self.batch);
        self.batch = NULL, self.room = 0;
    }
}

static void start_afresh_in_child(void) {
    for (struct slot *slot = slots; slot < slots + slots_used; slot++) {
        if (slot->tid) close(slot->socket);
        slot->tid = 0;
        slot->waits_at = NULL;
        slot->awaits = NULL;
    }
    waiting = 0;
    forks++;
    forget_timerfds();
    forget_random();
    self.role = UNSEEN;
    forget_thread();
}

static struct slot *take_slot(void) {
    for (int index = 0; index < MOST_THREADS; index++) {
        if (!atomic_compare_exchange_strong(&slots[index].tid, &(pid_t){0}, gettid())) continue;
        for (int used = slots_used; used <= index;)
            atomic_compare_exchange_weak(&slots_used, &used, index + 1);
        return &slots[index];
    }
    give_up("a process can have at most 4,096 threads at once.");
}

static void prepare_process(void) {
    pthread_key_create(&end_key, end_thread);
    pthread_atfork(NULL, NULL, start_afresh_in_child);
    watch_process();
}

static void become_actor(enum greeting greeting) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int error = errno;
    self.inside++;
    pthread_once(&once, prepare_process);
    pthread_setspecific(end_key, (void *)1);
    watch_thread();
    self.slot = take_slot();
    self.slot->socket = open_socket(greeting, (uintptr_t)pthread_self());
    self.role = SIMULATED;
    self.inside--;
    await_first_turn();
    errno = error;
}

/* The user's own program is simulated from its start, and a wrapper only if it calls in. */
static void decide_role(void) {
    int error = errno;
    self.role = FREE;
    if (gettid() == getpid() && !is_wrapper()) {
        has_joined = true;
        become_actor(GREETING_ADOPT);
    }
    errno = error;
}

__attribute__((constructor)) static void start_process(void) {
    const char *simulator = getenv("GPASIM_PID");
    if (simulator && atoi(simulator) == getppid()) prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (self.role == UNSEEN) decide_role();
}

void gpasim_join(void) {
    static atomic_bool is_late;
    if (self.role == UNSEEN) decide_role();
    if (self.role == SIMULATED) return;
    if (!atomic_exchange(&has_joined, true)) is_late = true;
    become_actor(GREETING_ADOPT);
    if (is_late) continue_real_clocks();
}

bool is_simulated(const void *caller) {
    if (self.inside) return false;
    if (self.role == UNSEEN) decide_role();
    return self.role == SIMULATED && origin_of(caller) != DRIVER;
}

/* Turns and waits */

void count_busy(const void *caller, const char *call) {
    int64_t then = simulated_now;
    if (++self.busy >= BUSY_AFTER) gpasim_busy_from(caller, call);
    use_time_since(then);
}

void pause_after_poll(const void *caller, const char *call) {
    int64_t then = simulated_now;
    gpasim_poll_from(caller, call);
    use_time_since(then);
}

/* A library such as GLib takes some locks a hundred thousand times. Places are told apart only within
 * a page, which is alike wherever the code is loaded. */
static bool is_worth_offering(const void *caller) {
    static unsigned offers[4096];
    unsigned count = ++offers[(uintptr_t)caller % 4096];
    return count <= OFFERS_AT_ONE_PLACE || count % LATER_OFFERS_APART == 0;
}

void offer_turn(const void *caller, const char *call) {
    if (origin_of(caller) != PROGRAM) return;
    count_busy(caller, call);
    if (turns_are_open && is_worth_offering(caller)) gpasim_offer_from(caller, call);
}

/* Say where the thread will wait, before its last look at the object. A free thread that changes
 * the object after that look then knows whom to wake. */
void begin_wait(const void *object) {
    self.slot->waits_at = object;
    waiting++;
}

void end_wait(void) {
    self.slot->waits_at = NULL;
    waiting--;
}

void stop_waiting(const void **object) {
    (void)object;
    end_wait();
}

void end_real_wait(const struct real_wait *wait) {
    (void)wait;
    self.real_wait = NULL;
}

bool has_children(void) {
    int error = errno;
    siginfo_t child = {0};
    bool found = !waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) && !child.si_pid;
    errno = error;
    return found;
}

enum outcome wait_at(const void *caller, const char *call, const void *object, const pid_t *owner,
                     int64_t deadline) {
    bool children = deadline != NEVER && has_children();
    pid_t held_by = owner ? __atomic_load_n(owner, __ATOMIC_RELAXED) : 0;
    self.is_interrupted = false;
    return (enum outcome)gpasim_wait_from(caller, call, object, owner, held_by, deadline, children);
}

/* A futex's waiters can be moved to another address, which only the simulator then knows. */
static bool waits_at(const struct slot *slot, const void *object) {
    return slot->waits_at == object || (has_requeued && slot->waits_at);
}

bool is_waited_at(const void *object) {
    for (struct slot *slot = slots; waiting && slot < slots + slots_used; slot++)
        if (waits_at(slot, object)) return true;
    return false;
}

/* Wake up to `count` of the simulated threads that wait at `object`. Any thread may call this. */
void wake(const void *caller, const char *call, const void *object, int count) {
    bool has_turn = self.role == SIMULATED && !self.inside;
    atomic_thread_fence(memory_order_seq_cst);
    for (struct slot *slot = slots; waiting && slot < slots + slots_used; slot++) {
        if (!waits_at(slot, object)) continue;
        if (!has_turn) {
            notify(GREETING_WAKE, (uint64_t)slot->tid);
        } else {
            gpasim_wake_from(caller, object, count);
            flush(); /* the thread may block unseen before its next call */
            break;
        }
    }
    if (has_turn) offer_turn(caller, call);
}

/* Creating and joining */

struct start {
    void *(*function)(void *);
    void *argument;
    bool of_driver;
};

static void *start_thread(void *argument) {
    struct start start = *(struct start *)argument;
    self.role = FREE;
    free(argument);
    if (start.of_driver)
        self.inside++;
    else
        become_actor(GREETING_START);
    return start.function(start.argument);
}

int create_thread(const void *caller, pthread_t *thread, const pthread_attr_t *attributes,
                  void *(*function)(void *), void *argument) {
    bool of_driver = self.inside || origin_of(caller) == DRIVER;
    if (!of_driver && !is_simulated(caller))
        return REAL(pthread_create)(thread, attributes, function, argument);
    struct start *start = malloc(sizeof *start);
    if (!start) return EAGAIN;
    *start = (struct start){function, argument, of_driver};
    int status = REAL(pthread_create)(thread, attributes, start_thread, start);
    if (status)
        free(start);
    else if (!of_driver)
        gpasim_spawn_from(caller, (uintptr_t)*thread, (const void *)function);
    return status;
}

GPASIM_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                 void *(*function)(void *), void *argument) {
    return create_thread(CALLER, thread, attributes, function, argument);
}

int join_thread(const void *caller, const char *call, pthread_t thread, void **result,
                int64_t deadline) {
    bool is_own = pthread_equal(thread, pthread_self());
    enum outcome outcome = is_own ? OUTCOME_UNSEEN : OUTCOME_SIGNALLED;
    while (outcome == OUTCOME_SIGNALLED)
        outcome = (enum outcome)gpasim_await_end_from(caller, call, (uintptr_t)thread, deadline);
    pthread_testcancel();
    if (outcome == OUTCOME_TIMED_OUT) return ETIMEDOUT;
    if (outcome == OUTCOME_WOKEN) return REAL(pthread_join)(thread, result);
    WAITING_FOR_REAL(call, NULL, deadline);
    if (deadline == NEVER) return REAL(pthread_join)(thread, result);
    struct timespec until = real_deadline(CLOCK_REALTIME, deadline);
    return REAL(pthread_timedjoin_np)(thread, result, &until);
}

GPASIM_EXPORT int pthread_join(pthread_t thread, void **result) {
    if (!is_simulated(CALLER)) return REAL(pthread_join)(thread, result);
    return join_thread(CALLER, __func__, thread, result, NEVER);
}

GPASIM_EXPORT int pthread_tryjoin_np(pthread_t thread, void **result) {
    if (!is_simulated(CALLER)) return REAL(pthread_tryjoin_np)(thread, result);
    int status = join_thread(CALLER, __func__, thread, result, 0);
    return status == ETIMEDOUT ? EBUSY : status;
}

GPASIM_EXPORT int pthread_timedjoin_np(pthread_t thread, void **result,
                                       const struct timespec *until) {
    if (!is_simulated(CALLER)) return REAL(pthread_timedjoin_np)(thread, result, until);
    return join_thread(CALLER, __func__, thread, result, deadline_at(CLOCK_REALTIME, until));
}

GPASIM_EXPORT int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                                       const struct timespec *until) {
    if (!is_simulated(CALLER)) return REAL(pthread_clockjoin_np)(thread, result, clock, until);
    return join_thread(CALLER, __func__, thread, result, deadline_at(clock, until));
}

GPASIM_EXPORT int pthread_cancel(pthread_t thread) {
    int status = REAL(pthread_cancel)(thread);
    if (!status && is_simulated(CALLER)) gpasim_interrupt((uintptr_t)thread);
    return status;
}

GPASIM_EXPORT int pthread_setname_np(pthread_t thread, const char *name) {
    int status = REAL(pthread_setname_np)(thread, name);
    if (is_simulated(CALLER)) gpasim_rename((uintptr_t)thread, name);
    return status;
}
