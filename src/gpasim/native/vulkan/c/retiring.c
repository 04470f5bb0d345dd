/* Puts off the real destruction of an object until every batch that was submitted before has run.
 * Any of them may reach it, by address or by index, and a bug is to give a report, not a crash. */

#include "layer.h"

struct retiree {
    struct retiree *next;
    uint64_t after; /* the number of the last batch that may need it */
    destructor destroy;
    void *handle;
    VkDescriptorPool pool; /* if it is a descriptor set */
    bool has_allocator;
    VkAllocationCallbacks allocator;
};

static pthread_mutex_t retirees_lock = PTHREAD_MUTEX_INITIALIZER;

static struct retiree *next_retiree(struct device *device) {
    pthread_mutex_lock(&retirees_lock);
    struct retiree *first = device->first_retiree;
    if (first && first->after > device->retired) first = NULL;
    if (first) device->first_retiree = first->next;
    pthread_mutex_unlock(&retirees_lock);
    return first;
}

/* It is for the program's threads to call, as an allocator's callbacks may expect that. */
void destroy_retired(struct device *device) {
    gpasim_enter_driver();
    for (struct retiree *each; (each = next_retiree(device)); free(each)) {
        VkDescriptorSet set = each->handle;
        if (each->pool)
            device->vkFreeDescriptorSets(device->handle, each->pool, 1, &set);
        else
            each->destroy(device->handle, each->handle,
                          each->has_allocator ? &each->allocator : NULL);
    }
    gpasim_leave_driver();
}

static void add_retiree(struct device *device, struct retiree retiree) {
    struct retiree *kept = retiree.handle ? malloc(sizeof *kept) : NULL;
    if (!kept) return; /* with no memory left, it is safer to leak it */
    *kept = retiree;
    pthread_mutex_lock(&retirees_lock);
    kept->after = device->submitted;
    *(device->first_retiree ? &device->last_retiree->next : &device->first_retiree) = kept;
    device->last_retiree = kept;
    pthread_mutex_unlock(&retirees_lock);
    destroy_retired(device);
}

void retire(struct device *device, destructor destroy, void *handle,
            const VkAllocationCallbacks *allocator) {
    struct retiree retiree = {.destroy = destroy, .handle = handle, .has_allocator = allocator};
    if (allocator) retiree.allocator = *allocator;
    add_retiree(device, retiree);
}

void retire_set(struct device *device, VkDescriptorPool pool, VkDescriptorSet set) {
    add_retiree(device, (struct retiree){.handle = set, .pool = pool});
}

void retire_with_device(struct device *device, destructor destroy, void *handle) {
    struct retiree *kept = handle ? malloc(sizeof *kept) : NULL;
    if (!kept) return;
    pthread_mutex_lock(&retirees_lock);
    *kept = (struct retiree){.next = device->lasting_retirees, .destroy = destroy, .handle = handle};
    device->lasting_retirees = kept;
    pthread_mutex_unlock(&retirees_lock);
}

void destroy_all_retirees(struct device *device) {
    device->retired = UINT64_MAX;
    destroy_retired(device);
    device->first_retiree = device->lasting_retirees;
    destroy_retired(device);
}
