/* Finds two threads that are at once inside calls which need a lock on one object.
 *
 * This works where the loader has put the layer, above all others, so it sees the program's own
 * calls and handles. It follows no lock, and reports only an overlap that has happened. */

#ifndef EXTERNSYNC_H
#define EXTERNSYNC_H

#include "gpasim.h"
#include "vk_externsync.h"

#define SYNCED_NUMBER(name, ...) SYNCED_##name,
enum synced_command { SYNCHRONIZED_COMMANDS(SYNCED_NUMBER) SYNCED_COUNT };

/* What a call does with an object among its arguments. */
enum operand_role {
    USES = 1,
    MAY_USE,     /* as the object's flags say */
    ENDS,        /* uses it, and destroys it */
    RECORDS,     /* uses a command buffer and its pool */
    USES_QUEUES, /* of a device */
    USES_SETS,   /* of a pool */
    MAKES,
    ALLOCATES, /* from a pool */
    GETS_QUEUE,
};

/* Where that object is. Arguments count from 0, and offsets are in bytes. */
struct operand {
    uint8_t role;
    uint32_t type; /* a VkObjectType */
    uint8_t argument;
    uint8_t stride;         /* If not 0, the argument points to elements of this size, */
    uint8_t offset;         /* which have the handle here. */
    uint8_t count_argument; /* If 0, there is one element. */
    uint8_t count_offset;   /* If not 0, an element has no handle but an array of so many. */
    uint8_t type_offset;    /* If not 0, an element says the type. */
    uint32_t chained;       /* If not 0, the offsets are in the pNext structure of this type. */
};

/* An object of the program's. Its `serial` tells it from a later one with the same handle. */
struct synced {
    uint64_t handle, serial;
    uint32_t type;
    struct synced *parent, *first_child, *previous, *next; /* a pool or device, and its children */
    /* Of a queue, a pipeline cache or a layout, as created. For a layout and its sets, a bit for
     * each binding that threads may update at once, of which the last stands for all the rest. */
    uint64_t flags;
    char *name;
    struct gpasim_origin made_at;
    uint64_t last_thread;
    bool is_shared;
};

/* One call of the program's, from its start to its return. */
struct open_call {
    struct open_call *next;
    enum synced_command command;
    const uint64_t *arguments;
    const void *caller, *outer_caller;
    struct externsync *sync;
    pthread_t thread;
    int64_t since;
    bool is_reported, has_shared, has_taken_over;
    struct object_use {
        uint64_t handle, serial;
        uint32_t type;
        bool is_of_sets;   /* of a pool's sets, and not of the pool */
        bool is_exclusive; /* Two uses that are not may overlap. */
        bool is_implicit;  /* The object is not among the arguments. */
        bool ends;
    } *uses, few_uses[8];
    size_t use_count, use_room;
};

/* The state of one device. */
struct externsync {
    void *objects, *places; /* trees of tsearch */
    unsigned holders;       /* the device until it is destroyed, and each open call */
    PFN_vkVoidFunction next[SYNCED_COUNT];
    /* Some loaders ask the instance for a device's functions that its own extensions bring. */
    const PFN_vkVoidFunction *next_of_instance;
};

/* externsync_objects.c */
struct synced *find_synced(struct externsync *sync, uint32_t type, uint64_t handle);
void gather_uses(struct open_call *call, const struct operand *operands);
void note_outcome(struct open_call *call, const struct operand *operands, VkResult result);
void forget_all_synced(struct externsync *sync);

/* externsync_calls.c */
struct externsync *new_externsync(const PFN_vkVoidFunction *next_of_instance);
/* What to hand out for a name whose function in the next layer is `next`, which goes in `kept`. */
PFN_vkVoidFunction checked_for_overlap(const char *name, PFN_vkVoidFunction next,
                                       PFN_vkVoidFunction kept[SYNCED_COUNT]);

/* The return address of the program's present call, if that is one of these. */
extern __thread const void *program_caller;

/* A hook's own return address would then lie in this layer, or in another. */
#undef GPASIM_CALLER
#define GPASIM_CALLER (program_caller ?: __builtin_return_address(0))

#endif
