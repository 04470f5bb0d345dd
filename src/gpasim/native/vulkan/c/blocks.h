/* The bytes of device memory. Each allocation is a block, which lies at up to three addresses, so
 * that lavapipe's writes and the program's accesses can each be watched by themselves:
 *
 *   device  lavapipe's. It is read-only but for what the present run has written (dirty.c).
 *   host    The program's mapping. Its pages are protected as guards.c says.
 *   plain   Never protected. It is the address that the simulator knows.
 *
 * Memory that is imported or exported is foreign: the three are one, and nothing is protected. */

#ifndef BLOCKS_H
#define BLOCKS_H

#include <ucontext.h>

#include "layer.h"

struct block {
    struct device *owner;
    VkDeviceMemory handle;
    size_t size;
    char *device, *host, *plain;
    bool is_foreign, is_imported; /* into lavapipe, from the layer */
    char *before;                 /* where it is dirty, its bytes before the run */
    uint8_t *dirty;               /* for each chunk */
    uint8_t *pages;               /* for each page of the host's, what guards.c knows of it */
    struct mark **marks;
};

struct range {
    struct block *block;
    size_t start, end;
};

/* A growing array. */
#define LIST(type) \
    struct { \
        type *at; \
        size_t count, room; \
    }
#define EXTEND(list, more) \
    ({ \
        size_t old_ = (list).count; \
        if (((list).count += (more)) > (list).room) \
            (list).at = realloc((list).at, ((list).room = 2 * (list).count) * sizeof *(list).at); \
        if (!(list).at) abort(); \
        (list).at + old_; \
    })
#define FOR(each, list) \
    for (__typeof__((list).at) each = (list).at; each != (list).at + (list).count; each++)
#define DROP(each, list, condition) \
    ({ \
        size_t kept_ = 0; \
        FOR(each, list) if (!(condition))(list).at[kept_++] = *each; \
        (list).count = kept_; \
    })

#define LEAST(one, other) ((one) < (other) ? (one) : (other))

/* blocks.c. Whoever uses a block holds the lock. */
enum view { DEVICE_VIEW, HOST_VIEW, PLAIN_VIEW };
struct view_of {
    char *start;
    struct block *block;
    enum view view;
};
typedef LIST(struct view_of) view_list;
extern view_list views;
extern size_t page_size;
#define EACH_BLOCK_OF(each, device) \
    FOR(each, views) if (each->view == PLAIN_VIEW && each->block->owner == device)
void lock_blocks(void);
void unlock_blocks(void);
struct block *block_at(const void *address, enum view view);
VkResult allocate_block(struct device *device, const VkMemoryAllocateInfo *info, bool is_visible,
                        VkDeviceMemory *made, struct block **block);
void *mapping_of(VkDeviceMemory memory, VkDeviceSize offset);
void forget_foreign(VkDeviceMemory memory);
void free_block(VkDevice device, void *memory, const VkAllocationCallbacks *allocator);

/* dirty.c */
void start_tracking(struct block *block);
void stop_tracking(struct block *block);
bool on_device_fault(const char *address);

/* guards.c */
void start_guarding(struct block *block);
void stop_guarding(struct block *block);
bool on_host_fault(char *address, ucontext_t *context);
bool on_step(ucontext_t *context);
uint64_t *add_mark(struct block *block, size_t page, uint64_t run);
void guard_marks(struct range range, bool fills_gaps);
void release_marks(uint64_t run);
uint64_t find_mark(uint64_t run, const char *plain, size_t size);
void expect_writes(const char *plain, size_t size);
uint64_t take_omissions(void);
struct first_write {
    uint64_t address, size;
    struct gpasim_place place;
};
typedef LIST(struct first_write) write_list;
extern write_list first_writes;
bool is_of_device(const struct first_write *write, const struct device *device);
void watch_writes(struct device *device, bool watch);

/* instructions.c */
struct access {
    char *start;
    size_t size;
    enum verb verb;
};
struct repeat {
    char *source, *target; /* with no source, it stores `value` */
    size_t size, width;
    uint64_t value;
};
struct access access_of(const ucontext_t *context, char *address);
bool reads_ahead(const ucontext_t *context, struct access *access);
bool is_repeat(const ucontext_t *context, struct repeat *repeat);
void skip_repeat(ucontext_t *context, const struct repeat *repeat);
bool set_stepping(ucontext_t *context, bool is_on);

#endif
