/* What the core library offers to the drop-in libraries that are built on it. */

#ifndef GPASIM_H
#define GPASIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define GPASIM_EXPORT __attribute__((visibility("default")))

/* Make the calling thread an actor, if it is none yet. Every call to the simulator does so too. */
GPASIM_EXPORT void gpasim_join(void);

/* Between these two, the calling thread's locks, sleeps and clocks are real, and the threads that
 * it creates stay free for good. It keeps its turn. Pairs nest. */
GPASIM_EXPORT void gpasim_enter_driver(void);
GPASIM_EXPORT void gpasim_leave_driver(void);

/* Return a socket over which the simulator can give orders to a thread that takes no turns. */
GPASIM_EXPORT int gpasim_open_channel(uint64_t number);

/* From now on, a call of the thread's that returns to `relay` counts as one that `caller` made. */
GPASIM_EXPORT void gpasim_call_for(const void *relay, const void *caller);

/* Return the program's return address that `address` stands for, which is mostly itself. */
GPASIM_EXPORT const void *gpasim_true_caller(const void *address);

/* Give that return address and those above it, as a call to the simulator has them. */
struct gpasim_origin {
    uint64_t caller, callers[15];
};
GPASIM_EXPORT void gpasim_find_origin(const void *caller, struct gpasim_origin *origin);

/* The nanoseconds that the program reads from its monotonic clocks. */
GPASIM_EXPORT int64_t gpasim_steady_now(void);

/* Whether the simulator is deciding which thread runs, so that a turn is worth offering. */
GPASIM_EXPORT bool gpasim_turns_are_open(void);

/* Whether the calling thread is an actor, and is in neither the driver nor the core library. */
GPASIM_EXPORT bool gpasim_has_turn(void);

/* Have the simulator told when the main thread exits, or an actor crashes. */
GPASIM_EXPORT void gpasim_announce_end(void);

/* Where the calling thread is, and when. */
struct gpasim_place {
    uint64_t tid, ticks, stack[24];
};
GPASIM_EXPORT void gpasim_locate(struct gpasim_place *place);

/* Have `claims` see each SIGSEGV and SIGTRAP first. What it refuses goes to the library that asked
 * before, and in the end to the program. */
GPASIM_EXPORT void gpasim_catch_faults(bool (*claims)(int number, void *address, void *context));

/* Have system calls use the address that `find` gives for theirs, and tell what they did there. */
struct gpasim_aliases {
    void *(*find)(const void *start);
    void (*touched)(const void *start, size_t size, bool writes);
};
GPASIM_EXPORT void gpasim_use_aliases(const struct gpasim_aliases *aliases);

/* The rest is for the generated stubs. */

/* Where a call comes from. A library that knows better defines this anew. */
#define GPASIM_CALLER __builtin_return_address(0)

struct gpasim_bytes {
    const void *start;
    size_t size;
};

struct gpasim_request {
    uint32_t number;
    bool batched;
    const void *caller;
    const uint64_t *words;
    size_t word_count;
    const struct gpasim_bytes *tails;
    size_t tail_count;
};

GPASIM_EXPORT uint64_t gpasim_call(const struct gpasim_request *request);

static inline uint64_t gpasim_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
