/* Keeps the program's objects, and works out which of them a call needs for itself alone.
 * The caller holds the lock of externsync_calls.c. */

#include <search.h>

#include "layer.h"

/* These are newer than some headers. */
enum { QUEUE_HAS_OWN_LOCK = 0x4, CACHE_MERGES_UNDER_OWN_LOCK = 0x8 };

#define AT(type, address) (*(const type *)(address))
#define BINDING_BIT(binding) (UINT64_C(1) << ((binding) < 63 ? (binding) : 63))

static void *or_abort(void *allocated) {
    if (!allocated) abort();
    return allocated;
}

/* A number for the calling thread that no later thread has, as it may have its pthread_t. */
static uint64_t thread_serial(void) {
    static uint64_t count;
    static __thread uint64_t own;
    return own ?: (own = ++count);
}

/* The objects */

static int compare_synced(const void *one, const void *other) {
    const struct synced *a = one, *b = other;
    if (a->handle != b->handle) return a->handle < b->handle ? -1 : 1;
    return (a->type > b->type) - (a->type < b->type);
}

struct synced *find_synced(struct externsync *sync, uint32_t type, uint64_t handle) {
    struct synced key = {.handle = handle, .type = type};
    struct synced **found = tfind(&key, &sync->objects, compare_synced);
    return found ? *found : NULL;
}

static struct synced *find_or_add_synced(struct externsync *sync, uint32_t type, uint64_t handle) {
    static uint64_t count;
    struct synced *object = find_synced(sync, type, handle);
    if (object) return object;
    object = or_abort(malloc(sizeof *object));
    *object = (struct synced){.handle = handle, .serial = ++count, .type = type,
                              .last_thread = thread_serial()};
    or_abort(tsearch(object, &sync->objects, compare_synced));
    return object;
}

static void free_synced(void *object) {
    free(((struct synced *)object)->name);
    free(object);
}

static void forget_synced(struct externsync *sync, struct synced *object) {
    while (object->first_child) forget_synced(sync, object->first_child);
    if (object->next) object->next->previous = object->previous;
    if (object->parent)
        *(object->previous ? &object->previous->next : &object->parent->first_child) = object->next;
    tdelete(object, &sync->objects, compare_synced);
    free_synced(object);
}

void forget_all_synced(struct externsync *sync) { tdestroy(sync->objects, free_synced); }

static struct synced *make_synced(struct open_call *call, uint32_t type, uint64_t handle) {
    struct synced *old = find_synced(call->sync, type, handle);
    if (old) forget_synced(call->sync, old);
    struct synced *made = find_or_add_synced(call->sync, type, handle);
    gpasim_find_origin(call->caller, &made->made_at);
    return made;
}

static void adopt_synced(struct synced *parent, struct synced *child) {
    child->parent = parent;
    if ((child->next = parent->first_child)) child->next->previous = child;
    parent->first_child = child;
}

/* Before a call */

static void add_use(struct open_call *call, struct synced *object, struct object_use use) {
    if (call->use_count == call->use_room) {
        struct object_use *more = or_abort(malloc((call->use_room *= 2) * sizeof *more));
        memcpy(more, call->uses, call->use_count * sizeof *more);
        if (call->uses != call->few_uses) free(call->uses);
        call->uses = more;
    }
    use.handle = object->handle, use.serial = object->serial, use.type = object->type;
    call->uses[call->use_count++] = use;
    if (!use.is_exclusive) return;
    if (object->last_thread != thread_serial()) call->has_taken_over = object->is_shared = true;
    object->last_thread = thread_serial();
    call->has_shared |= object->is_shared;
}

/* The conditions that the registry calls "maybe". `place` is where the handle lies, if anywhere. */
static bool needs_lock(const struct open_call *call, const struct synced *object, uint64_t place) {
    if (object->type == VK_OBJECT_TYPE_QUEUE) return !(object->flags & QUEUE_HAS_OWN_LOCK);
    /* A write and a copy both have the binding after the set. A template may have any. */
    if (object->type == VK_OBJECT_TYPE_DESCRIPTOR_SET)
        return !(object->flags & (place ? BINDING_BIT(AT(uint32_t, place + 8)) : UINT64_MAX));
    if (call->command == SYNCED_vkMergePipelineCaches)
        return !(object->flags & CACHE_MERGES_UNDER_OWN_LOCK);
    return object->flags & VK_PIPELINE_CACHE_CREATE_EXTERNALLY_SYNCHRONIZED_BIT;
}

static void use_operand(struct open_call *call, enum operand_role role, uint32_t type,
                        uint64_t handle, uint64_t place) {
    if (!handle) return;
    struct synced *object = find_or_add_synced(call->sync, type, handle);
    struct object_use implicit = {.is_exclusive = true, .is_implicit = true};
    if (role == USES_QUEUES) {
        for (struct synced *queue = object->first_child; queue; queue = queue->next)
            if (needs_lock(call, queue, 0)) add_use(call, queue, implicit);
    } else if (role == USES_SETS) {
        add_use(call, object, (struct object_use){.is_of_sets = true, .is_exclusive = true});
    } else {
        bool is_exclusive = role != MAY_USE || needs_lock(call, object, place);
        if (role == RECORDS && object->parent) add_use(call, object->parent, implicit);
        /* Any update of a set excludes its freeing, but other objects' own locks cover all. */
        if (is_exclusive || type == VK_OBJECT_TYPE_DESCRIPTOR_SET)
            add_use(call, object, (struct object_use){.is_exclusive = is_exclusive,
                                                      .ends = role == ENDS});
        if (type == VK_OBJECT_TYPE_DESCRIPTOR_SET && object->parent)
            add_use(call, object->parent,
                    (struct object_use){.is_of_sets = true, .is_implicit = true});
    }
}

static uint32_t element_count(const struct open_call *call, const struct operand *operand) {
    if (!call->arguments[operand->argument]) return 0;
    return operand->count_argument ? (uint32_t)call->arguments[operand->count_argument] : 1;
}

void gather_uses(struct open_call *call, const struct operand *operand) {
    for (; operand->role; operand++) {
        if (operand->role >= MAKES) continue;
        uint64_t argument = call->arguments[operand->argument];
        if (!operand->stride) use_operand(call, operand->role, operand->type, argument, 0);
        EACH(i, operand->stride ? element_count(call, operand) : 0) {
            uint64_t element = argument + (uint64_t)i * operand->stride;
            if (operand->chained)
                element = (uintptr_t)find_structure((void *)element, operand->chained);
            if (!element) continue;
            uint64_t place = element + operand->offset;
            uint32_t type =
                operand->type_offset ? AT(uint32_t, element + operand->type_offset) : operand->type;
            if (!operand->count_offset)
                use_operand(call, operand->role, type, AT(uint64_t, place), place);
            EACH(j, operand->count_offset ? AT(uint32_t, element + operand->count_offset) : 0)
                use_operand(call, operand->role, type, AT(uint64_t *, place)[j], 0);
        }
    }
}

/* After a call */

static uint64_t free_bindings(const VkDescriptorSetLayoutCreateInfo *info) {
    const VkDescriptorSetLayoutBindingFlagsCreateInfo *flags =
        FIND(info, DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
    uint64_t bindings = 0;
    EACH(i, flags ? flags->bindingCount : 0)
        if (flags->pBindingFlags[i] & (VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT |
                                       VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT))
            bindings |= BINDING_BIT(info->pBindings[i].binding);
    return bindings;
}

static void note_made(struct open_call *call, const struct operand *operand) {
    const uint64_t *handles = (void *)call->arguments[operand->argument];
    const void *info = (void *)call->arguments[1];
    EACH(i, element_count(call, operand)) {
        if (!handles[i]) continue;
        struct synced *made = make_synced(call, operand->type, handles[i]);
        if (call->command == SYNCED_vkCreatePipelineCache)
            made->flags = AT(VkPipelineCacheCreateInfo, info).flags;
        if (call->command == SYNCED_vkCreateDescriptorSetLayout) made->flags = free_bindings(info);
    }
}

static void note_allocated(struct open_call *call, const struct operand *operand) {
    struct externsync *sync = call->sync;
    const uint64_t *handles = (void *)call->arguments[operand->argument];
    const VkCommandBufferAllocateInfo *buffers = (void *)call->arguments[1];
    const VkDescriptorSetAllocateInfo *sets = (void *)call->arguments[1];
    bool are_sets = operand->type == VK_OBJECT_TYPE_DESCRIPTOR_SET;
    struct synced *pool = find_or_add_synced(sync, call->uses->type, call->uses->handle);
    EACH(i, are_sets ? sets->descriptorSetCount : buffers->commandBufferCount) {
        struct synced *made = make_synced(call, operand->type, handles[i]);
        adopt_synced(pool, made);
        if (are_sets)
            made->flags = find_or_add_synced(sync, VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT,
                                             (uintptr_t)sets->pSetLayouts[i])->flags;
    }
}

static void note_queue(struct open_call *call, const struct operand *operand) {
    uint64_t handle = AT(uint64_t, call->arguments[operand->argument]);
    if (!handle) return;
    struct synced *queue = find_or_add_synced(call->sync, VK_OBJECT_TYPE_QUEUE, handle);
    struct synced *device =
        find_or_add_synced(call->sync, VK_OBJECT_TYPE_DEVICE, call->arguments[0]);
    if (!queue->parent) adopt_synced(device, queue);
    if (call->command == SYNCED_vkGetDeviceQueue2)
        queue->flags = AT(VkDeviceQueueInfo2, call->arguments[1]).flags;
}

static void note_name(struct open_call *call) {
    const VkDebugUtilsObjectNameInfoEXT *info = (void *)call->arguments[1];
    struct synced *object = find_synced(call->sync, info->objectType, info->objectHandle);
    if (!object) return;
    free(object->name);
    object->name = info->pObjectName ? strdup(info->pObjectName) : NULL;
}

void note_outcome(struct open_call *call, const struct operand *operand, VkResult result) {
    for (; operand->role; operand++) {
        if (operand->role == MAKES && result >= 0) note_made(call, operand);
        if (operand->role == ALLOCATES && result >= 0) note_allocated(call, operand);
        if (operand->role == GETS_QUEUE) note_queue(call, operand);
    }
    if (call->command == SYNCED_vkSetDebugUtilsObjectNameEXT) note_name(call);
    for (struct object_use *use = call->uses; use < call->uses + call->use_count; use++) {
        if (!use->ends && !(use->is_of_sets && use->is_exclusive)) continue;
        struct synced *object = find_synced(call->sync, use->type, use->handle);
        if (!object || object->serial != use->serial) continue;
        while (object->first_child) forget_synced(call->sync, object->first_child);
        if (use->ends) forget_synced(call->sync, object);
    }
}
