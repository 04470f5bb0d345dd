/* Allocates blocks, and finds them by their addresses. See blocks.h. */

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "blocks.h"

/* A process has 65,530 mappings at most. Further memory is left to lavapipe, as foreign. */
#define MOST_VIEWS 24000

view_list views; /* by address */
size_t page_size;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

void lock_blocks(void) {
    gpasim_enter_driver();
    pthread_mutex_lock(&blocks_lock);
}

void unlock_blocks(void) {
    pthread_mutex_unlock(&blocks_lock);
    gpasim_leave_driver();
}

static size_t views_up_to(const void *address) {
    size_t low = 0, high = views.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (views.at[middle].start <= (const char *)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct block *block_at(const void *address, enum view view) {
    size_t count = views_up_to(address);
    const struct view_of *last = count ? &views.at[count - 1] : NULL;
    if (!last || last->view != view) return NULL;
    return (const char *)address < last->start + last->block->size ? last->block : NULL;
}

static void add_view(struct block *block, char *start, enum view view) {
    size_t at = views_up_to(start);
    EXTEND(views, 1);
    memmove(&views.at[at + 1], &views.at[at], (views.count - 1 - at) * sizeof *views.at);
    views.at[at] = (struct view_of){start, block, view};
}

static struct block *block_of(VkDeviceMemory memory) {
    FOR(each, views) if (each->block->handle == memory) return each->block;
    return NULL;
}

static bool claim_fault(int number, void *address, void *context) {
    if (number == SIGTRAP) return on_step(context);
    return on_device_fault(address) || on_host_fault(address, context);
}

/* Return another address of the same bytes, which only shared memory can have. */
static char *duplicate(char *start, size_t size) {
    char *copy = mremap(start, 0, size, MREMAP_MAYMOVE);
    return copy == MAP_FAILED ? NULL : copy;
}

static VkResult allocate_in_driver(struct block *block, const VkMemoryAllocateInfo *info) {
    struct device *device = block->owner;
    VkResult result = device->vkAllocateMemory(device->handle, info, NULL, &block->handle);
    if (result || !block->handle) return result;
    return device->vkMapMemory(device->handle, block->handle, 0, VK_WHOLE_SIZE, 0,
                               (void **)&block->device);
}

/* A lavapipe that has sparse binding needs to allocate by itself, and then its memory is shared.
 * An older one takes it from the heap, and is given the layer's instead. */
static VkResult allocate_shared(struct block *block, VkMemoryAllocateInfo info) {
    static bool must_import;
    struct device *device = block->owner;
    if (!must_import) {
        VkResult result = allocate_in_driver(block, &info);
        if (result) return result;
        if ((block->plain = duplicate(block->device, block->size))) {
            if (madvise(block->plain, block->size, MADV_REMOVE)) memset(block->plain, 0, block->size);
            return VK_SUCCESS;
        }
        device->vkFreeMemory(device->handle, block->handle, NULL);
        must_import = true;
    }
    char *start = mmap(NULL, block->size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkImportMemoryHostPointerInfoEXT import = {
        VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, info.pNext,
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT, start};
    info.pNext = &import;
    info.allocationSize = block->size;
    block->is_imported = true;
    block->plain = duplicate(start, block->size);
    VkResult result = block->plain ? allocate_in_driver(block, &info) : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (result) munmap(start, block->size);
    if (result && block->plain) munmap(block->plain, block->size);
    return result;
}

static bool is_external(const VkMemoryAllocateInfo *info) {
    const VkExportMemoryAllocateInfo *exported = FIND(info, EXPORT_MEMORY_ALLOCATE_INFO);
    return (exported && exported->handleTypes) || FIND(info, IMPORT_MEMORY_FD_INFO_KHR) ||
           FIND(info, IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
}

/* A debugger would stop at each fault, and take each step for its own. */
static bool is_debugged(void) {
    static int tracer = -1;
    FILE *status = tracer < 0 ? fopen("/proc/self/status", "re") : NULL;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        sscanf(line, "TracerPid: %d", &tracer);
    if (status) fclose(status);
    return tracer > 0;
}

VkResult allocate_block(struct device *device, const VkMemoryAllocateInfo *info, bool is_visible,
                        VkDeviceMemory *made, struct block **kept) {
    struct block *block = calloc(1, sizeof *block);
    if (!block) return VK_ERROR_OUT_OF_HOST_MEMORY;
    lock_blocks();
    page_size = (size_t)getpagesize();
    gpasim_catch_faults(claim_fault);
    block->owner = device;
    block->size = info->allocationSize;
    block->is_foreign = !block->size || is_external(info) || is_debugged() || views.count > MOST_VIEWS;
    if (!block->is_foreign) block->size += -block->size % page_size;
    VkResult result =
        block->is_foreign ? allocate_in_driver(block, info) : allocate_shared(block, *info);
    if (!result) *made = block->handle, *kept = block->handle ? block : NULL;
    if (!result && *made) {
        if (block->is_foreign) block->plain = block->device;
        if (block->is_foreign && !is_external(info)) memset(block->plain, 0, block->size);
        add_view(block, block->plain, PLAIN_VIEW);
        if (!block->is_foreign) add_view(block, block->device, DEVICE_VIEW);
        if (!block->is_foreign && is_visible && (block->host = duplicate(block->plain, block->size))) {
            add_view(block, block->host, HOST_VIEW);
            start_guarding(block);
        }
        start_tracking(block);
    }
    unlock_blocks();
    if (result || !*made) free(block);
    return result;
}

/* Return where the program is to find a byte, unless that is for lavapipe to say. */
void *mapping_of(VkDeviceMemory memory, VkDeviceSize offset) {
    lock_blocks();
    struct block *block = block_of(memory);
    unlock_blocks();
    return block && !block->is_foreign ? (block->host ?: block->plain) + offset : NULL;
}

static void remove_block(struct block *block) {
    DROP(each, views, each->block == block);
    stop_tracking(block);
    if (block->host) stop_guarding(block), munmap(block->host, block->size);
    if (!block->is_foreign) munmap(block->plain, block->size);
    if (block->is_imported) munmap(block->device, block->size);
    free(block);
}

/* The program may give up the bytes of foreign memory long before lavapipe frees it. */
void forget_foreign(VkDeviceMemory memory) {
    lock_blocks();
    struct block *block = block_of(memory);
    if (block && block->is_foreign) remove_block(block);
    unlock_blocks();
}

void free_block(VkDevice device, void *memory, const VkAllocationCallbacks *allocator) {
    lock_blocks();
    struct block *block = block_of(memory);
    if (block) remove_block(block);
    unlock_blocks();
    DEVICE(device)->vkFreeMemory(device, memory, allocator);
}

void free_blocks(struct device *device) {
    lock_blocks();
    for (size_t at = 0; at < views.count;) {
        if (views.at[at].block->owner == device)
            remove_block(views.at[at].block), at -= LEAST(at, 2);
        else
            at++;
    }
    unlock_blocks();
}
