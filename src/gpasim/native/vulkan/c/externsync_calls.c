/* Stands around each call that has an object which needs a lock. It tells the simulator of an
 * overlap, and now and then lets it take the turn from a thread that is inside such a call. */

#include <search.h>

#include "layer.h"

/* How many of the calls at one place ask, before only each that doubles the count does. */
#define ASKS_IF_SHARED 8
#define ASKS_IF_NOT_SHARED 2

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static const struct operand all_operands[] = {OPERANDS};
#pragma GCC diagnostic pop

#define SYNCED_ROW(name, shape, first) {#name, all_operands + first},
static const struct {
    const char *name;
    const struct operand *operands;
} synced_commands[] = {SYNCHRONIZED_COMMANDS(SYNCED_ROW)};

__thread const void *program_caller;
static struct open_call *open_calls;
static pthread_mutex_t externsync_lock = PTHREAD_MUTEX_INITIALIZER;

/* A thread that the simulator has given up waiting for runs beside the one that has the turn. */
static void lock_externsync(void) {
    gpasim_enter_driver();
    pthread_mutex_lock(&externsync_lock);
}

static void unlock_externsync(void) {
    pthread_mutex_unlock(&externsync_lock);
    gpasim_leave_driver();
}

/* Overlaps */

static bool uses_clash(const struct object_use *one, const struct object_use *other) {
    return one->serial == other->serial && one->is_of_sets == other->is_of_sets &&
           (one->is_exclusive || other->is_exclusive);
}

struct overlap {
    struct open_call earlier;
    struct object_use use, earlier_use;
    struct gpasim_origin made_at;
    char *name;
};

/* An earlier call is found only once, however many calls overlap it. */
static bool find_overlap(const struct open_call *call, struct overlap *found) {
    for (struct open_call *other = open_calls; other; other = other->next) {
        if (other->is_reported || pthread_equal(other->thread, call->thread)) continue;
        EACH(i, call->use_count) EACH(j, other->use_count) {
            const struct object_use *use = &call->uses[i];
            if (!uses_clash(use, &other->uses[j])) continue;
            const struct synced *object = find_synced(call->sync, use->type, use->handle);
            *found = (struct overlap){*other, *use, other->uses[j], object->made_at,
                                      object->name ? strdup(object->name) : NULL};
            return other->is_reported = true;
        }
    }
    return false;
}

static void report_overlap(const struct open_call *call, struct overlap *found) {
    const struct open_call *earlier = &found->earlier;
    const struct gpasim_origin *made_at = &found->made_at;
    gpasim__overlap(found->use.type, (const void *)found->use.handle, found->name,
                    (const void *)made_at->caller, made_at->callers, sizeof made_at->callers,
                    synced_commands[call->command].name, found->use.is_implicit,
                    synced_commands[earlier->command].name,
                    found->earlier_use.is_implicit,
                    (uintptr_t)earlier->thread, earlier->caller, call->since - earlier->since);
    free(found->name);
}

/* Where a thread can lose its turn */

struct call_place {
    const void *caller;
    uint32_t command, is_shared;
    uint64_t count;
};

static int compare_call_places(const void *one, const void *other) {
    return memcmp(one, other, offsetof(struct call_place, count));
}

/* An object that one thread has had so far may be about to meet another, so a few such calls ask.
 * A call that takes an object over always does, for the change of thread has cost as much. */
static bool is_worth_asking(const struct open_call *call) {
    struct call_place key = {call->caller, call->command, call->has_shared, 0};
    struct call_place **found = tfind(&key, &call->sync->places, compare_call_places);
    if (!found) {
        struct call_place *added = malloc(sizeof key);
        if (!added) return false;
        *added = key;
        if (!(found = tsearch(added, &call->sync->places, compare_call_places)))
            return free(added), false;
    }
    uint64_t count = ++(*found)->count;
    if (!call->has_shared) return count <= ASKS_IF_NOT_SHARED;
    return call->has_taken_over || count <= ASKS_IF_SHARED || !(count & (count - 1));
}

/* Around a call */

static PFN_vkVoidFunction begin_synced_call(struct open_call *call, enum synced_command command,
                                            const uint64_t *arguments, const void *caller) {
    struct device *device = DEVICE((void *)arguments[0]);
    caller = gpasim_true_caller(caller);
    *call = (struct open_call){.command = command, .arguments = arguments, .caller = caller,
                               .outer_caller = program_caller, .sync = device->externsync,
                               .thread = pthread_self(), .since = gpasim_steady_now(),
                               .uses = call->few_uses, .use_room = COUNT(call->few_uses)};
    program_caller = caller;
    PFN_vkVoidFunction next = call->sync->next[command] ?: call->sync->next_of_instance[command];
    struct overlap overlap;
    lock_externsync();
    gather_uses(call, synced_commands[command].operands);
    bool overlaps = find_overlap(call, &overlap);
    bool asks = call->use_count && gpasim_turns_are_open() && is_worth_asking(call);
    call->next = open_calls, open_calls = call;
    call->sync->holders++;
    unlock_externsync();
    if (overlaps)
        report_overlap(call, &overlap);
    else if (asks)
        gpasim__inside(synced_commands[command].name);
    return next;
}

static uint64_t end_synced_call(struct open_call *call, uint64_t result) {
    struct externsync *sync = call->sync;
    lock_externsync();
    struct open_call **link = &open_calls;
    while (*link != call) link = &(*link)->next;
    *link = call->next;
    note_outcome(call, synced_commands[call->command].operands, (VkResult)result);
    sync->holders -= 1 + (call->command == SYNCED_vkDestroyDevice);
    if (!sync->holders) {
        forget_all_synced(sync);
        tdestroy(sync->places, free);
        free(sync);
    }
    unlock_externsync();
    if (call->uses != call->few_uses) free(call->uses);
    program_caller = call->outer_caller;
    return result;
}

/* On 64-bit Linux each argument but a float is passed as one word, so no types need be known. */
#define L uint64_t
#define F float
#define AROUND(name, ...) AROUND_SHAPE(name, __VA_ARGS__)
#define AROUND_SHAPE(name, parameters, arguments, words) \
    __attribute__((no_sanitize("undefined"))) static uint64_t around_##name parameters { \
        struct open_call call; \
        const uint64_t all[] = {UNWRAPPED words}; \
        PFN_vkVoidFunction next = \
            begin_synced_call(&call, SYNCED_##name, all, __builtin_return_address(0)); \
        return end_synced_call(&call, ((uint64_t(*) parameters)next)arguments); \
    }
#define DEFINE_AROUND(name, shape, first) AROUND(name, SHAPE_##shape)
SYNCHRONIZED_COMMANDS(DEFINE_AROUND)
#undef L
#undef F

PFN_vkVoidFunction checked_for_overlap(const char *name, PFN_vkVoidFunction next,
                                       PFN_vkVoidFunction kept[SYNCED_COUNT]) {
#define AROUND_ROW(name, ...) (PFN_vkVoidFunction) around_##name,
    static const PFN_vkVoidFunction functions[] = {SYNCHRONIZED_COMMANDS(AROUND_ROW)};
    EACH(i, next ? SYNCED_COUNT : 0) {
        if (strcmp(name, synced_commands[i].name)) continue;
        kept[i] = next;
        return functions[i];
    }
    return next;
}

struct externsync *new_externsync(const PFN_vkVoidFunction *next_of_instance) {
    struct externsync *made = malloc(sizeof *made);
    if (!made) abort();
    *made = (struct externsync){.next_of_instance = next_of_instance, .holders = 1};
    return made;
}
