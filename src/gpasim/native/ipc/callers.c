/* Finds the callers of a call, at little cost.
 *
 * To unwind takes microseconds. So the places of the return addresses are remembered, and a stack
 * that still has the same addresses in the same places is not unwound again. */

#include <stdatomic.h>
#include <unwind.h>

#include "core.h"

#define DEEPEST 32
_Static_assert(sizeof(struct gpasim_origin) == 8 * (1 + CALLERS), "wire.py reads as many");
#define SETS 128
#define WAYS 4

struct known_stack {
    const void *start, *caller;
    int depth, first; /* `first` is the frame above the caller's, or 0 if that was not found */
    bool is_checkable;
    uint64_t addresses[DEEPEST];
    const uint64_t *places[DEEPEST];
};

static struct known_stack known[SETS][WAYS];
static unsigned char next_way[SETS];

/* The stack is read beyond any variable, which a sanitizer takes for a mistake. */
#define READS_STACK __attribute__((no_sanitize("address", "thread")))

READS_STACK static _Unwind_Reason_Code add_caller(struct _Unwind_Context *context, void *argument) {
    struct known_stack *stack = argument;
    int interrupted; /* then it is no return address, and is made to look like one */
    uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
    const uint64_t *place = (const uint64_t *)_Unwind_GetCFA(context) - 1;
    if (!address) return _URC_END_OF_STACK;
    if ((const void *)place < stack->start) return _URC_NO_REASON;
    stack->is_checkable &= !interrupted && *place == address;
    stack->places[stack->depth] = place;
    stack->addresses[stack->depth++] = address + (interrupted != 0);
    if (!stack->first && address == (uintptr_t)stack->caller) stack->first = stack->depth;
    bool has_enough = stack->first && stack->depth - stack->first == CALLERS;
    return has_enough || stack->depth == DEEPEST ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* From the inside out, so that each place is known to be on the stack before it is read. */
READS_STACK static bool still_stands(const struct known_stack *stack) {
    for (int i = 0; i < stack->depth; i++)
        if (*stack->places[i] != stack->addresses[i]) return false;
    return stack->is_checkable;
}

__attribute__((noinline)) void gpasim_find_origin(const void *caller, struct gpasim_origin *origin) {
    static atomic_flag is_in_use = ATOMIC_FLAG_INIT;
    const void *start = __builtin_frame_address(0);
    size_t set = ((uintptr_t)caller ^ (uintptr_t)start >> 4) % SETS;
    bool has_memory = !atomic_flag_test_and_set(&is_in_use);
    struct known_stack fresh, *stack = NULL;
    for (struct known_stack *at = known[set]; has_memory && !stack && at < known[set] + WAYS; at++)
        if (at->start == start && at->caller == caller && still_stands(at)) stack = at;
    if (!stack) {
        stack = has_memory ? &known[set][next_way[set]++ % WAYS] : &fresh;
        *stack = (struct known_stack){.start = start, .caller = caller, .is_checkable = true};
        _Unwind_Backtrace(add_caller, stack);
    }
    *origin = (struct gpasim_origin){.caller = (uintptr_t)caller};
    for (int i = 0; i < CALLERS && stack->first + i < stack->depth; i++)
        origin->callers[i] = stack->addresses[stack->first + i];
    if (has_memory) atomic_flag_clear(&is_in_use);
}
