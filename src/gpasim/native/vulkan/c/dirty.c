/* Finds the bytes that a run changes, at a cost that follows what it writes. changes.py gives the
 * orders, and describes them.
 *
 * lavapipe's view of a tracked block is read-only. Its first write to a chunk faults, and the chunk
 * is saved and opened. After the run, the open chunks are compared and closed again. */

#include <sys/mman.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "blocks.h"

#define LEAST_CHUNK ((size_t)64 << 10)
#define MOST_CHUNKS 4096 /* of a block, as each can become a mapping of its own */
#define MOST_AHEAD 32    /* chunks that one fault opens, when writes go straight on */
#define MANY_SPANS 1024

struct span {
    uint64_t address, size;
};

static LIST(struct range) dirty_ranges;
static LIST(char) findings;
static bool is_running, is_stale;

static size_t chunk_of(const struct block *block) {
    size_t chunk = LEAST_CHUNK;
    while (chunk < page_size || chunk * MOST_CHUNKS < block->size) chunk *= 2;
    return chunk;
}

static void protect_range(struct range range, int protection) {
    if (!range.block->is_foreign &&
        mprotect(range.block->device + range.start, range.end - range.start, protection))
        abort();
}

void start_tracking(struct block *block) {
    if (block->before || !block->size || !(block->host || block->owner->tracks_all)) return;
    block->before = mmap(NULL, block->size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    block->dirty = calloc(block->size / chunk_of(block) + 1, 1);
    if (block->before == MAP_FAILED || !block->dirty) abort();
    protect_range((struct range){block, 0, block->size}, PROT_READ);
}

void stop_tracking(struct block *block) {
    if (!block->before) return;
    DROP(each, dirty_ranges, each->block == block);
    protect_range((struct range){block, 0, block->size}, PROT_READ | PROT_WRITE);
    munmap(block->before, block->size);
    free(block->dirty);
    block->before = NULL;
}

/* Save and open up to `count` chunks, as far as they are clean. */
static void open_chunks(struct block *block, size_t first, size_t count) {
    size_t chunk = chunk_of(block), end = first;
    while (end - first < count && end * chunk < block->size && !block->dirty[end])
        block->dirty[end++] = true;
    if (end == first) return;
    struct range range = {block, first * chunk, LEAST(end * chunk, block->size)};
    memcpy(block->before + range.start, block->device + range.start, range.end - range.start);
    protect_range(range, PROT_READ | PROT_WRITE);
    *EXTEND(dirty_ranges, 1) = range;
}

bool on_device_fault(const char *address) {
    lock_blocks();
    struct block *block = block_at(address, DEVICE_VIEW);
    bool is_tracked = block && block->before;
    if (is_tracked) {
        size_t first = (size_t)(address - block->device) / chunk_of(block), behind = 0;
        while (behind < LEAST(first, MOST_AHEAD) && block->dirty[first - behind - 1]) behind++;
        open_chunks(block, first, behind ?: 1);
        is_stale |= !is_running; /* a call of the host's, such as a copy to an image */
    }
    unlock_blocks();
    return is_tracked;
}

static void close_chunks(void) {
    FOR(each, dirty_ranges) {
        size_t chunk = chunk_of(each->block);
        memset(each->block->dirty + each->start / chunk, 0, (each->end - each->start - 1) / chunk + 1);
        protect_range(*each, PROT_READ);
    }
    dirty_ranges.count = 0;
    is_stale = false;
}

void before_run(struct device *device) {
    lock_blocks();
    if (is_stale) close_chunks();
    if (device->tracks_all) {
        EACH_BLOCK_OF(each, device) {
            if (each->block->is_foreign && each->block->before) open_chunks(each->block, 0, SIZE_MAX);
        }
    }
    is_running = true;
    unlock_blocks();
}

bool after_run(bool has_ended) {
    lock_blocks();
    is_running = !has_ended;
    bool is_dirty = dirty_ranges.count;
    unlock_blocks();
    return is_dirty;
}

/* Comparing */

/* Return a bit for each of 64 bytes that differs. */
static inline uint64_t differing(const char *one, const char *other) {
    uint64_t bits = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    EACH(i, 4) {
        __m128i same = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)one + i),
                                      _mm_loadu_si128((const __m128i *)other + i));
        bits |= (uint64_t)(uint16_t)~_mm_movemask_epi8(same) << 16 * i;
    }
#else
    EACH(i, 64) bits |= (uint64_t)(one[i] != other[i]) << i;
#endif
    return bits;
}

/* Add pages that have all changed, from their first changed byte to their last. */
static void add_span(struct range span, bool has_bytes) {
    const char *before = span.block->before, *after = span.block->device;
    while (span.start < span.end && before[span.start] == after[span.start]) span.start++;
    while (span.start < span.end && before[span.end - 1] == after[span.end - 1]) span.end--;
    size_t size = span.end - span.start;
    struct span head = {(uintptr_t)span.block->plain + span.start, size};
    memcpy(EXTEND(findings, sizeof head), &head, sizeof head);
    if (!has_bytes) return;
    memcpy(EXTEND(findings, size), before + span.start, size);
    memcpy(EXTEND(findings, size), after + span.start, size);
}

static size_t compare_range(struct range range, uint64_t run, bool has_bytes) {
    struct block *block = range.block;
    size_t spans = 0, start = range.start;
    for (size_t at = start; at < range.end; at += page_size) {
        const char *before = block->before + at, *after = block->device + at;
        if (!memcmp(before, after, LEAST(page_size, range.end - at))) {
            if (start < at) add_span((struct range){block, start, at}, has_bytes), spans++;
            start = at + page_size;
        } else if (run && block->host) {
            uint64_t *mask = add_mark(block, at / page_size, run);
            EACH(i, page_size / 64) mask[i] |= differing(before + 64 * i, after + 64 * i);
        }
    }
    if (start < range.end) add_span((struct range){block, start, range.end}, has_bytes), spans++;
    return spans;
}

static int compare_starts(const void *one, const void *other) {
    const struct range *a = one, *b = other;
    const char *first = a->block->plain + a->start, *second = b->block->plain + b->start;
    return (first > second) - (first < second);
}

/* The spans must not depend on the order in which lavapipe's threads have faulted. */
static void join_dirty_ranges(void) {
    if (!dirty_ranges.count) return;
    qsort(dirty_ranges.at, dirty_ranges.count, sizeof *dirty_ranges.at, compare_starts);
    struct range *last = dirty_ranges.at;
    FOR(each, dirty_ranges) {
        if (each->block == last->block && each->start <= last->end)
            last->end = each->end;
        else
            *++last = *each;
    }
    dirty_ranges.count = (size_t)(last + 1 - dirty_ranges.at);
}

static void collect(uint64_t run, bool has_bytes) {
    size_t spans = 0;
    if (is_stale) close_chunks();
    join_dirty_ranges();
    if (run || has_bytes)
        FOR(each, dirty_ranges) spans += compare_range(*each, run, has_bytes);
    if (run) FOR(each, dirty_ranges) if (each->block->host) guard_marks(*each, spans > MANY_SPANS);
    close_chunks();
}

struct answer serve_memory(struct device *device, uint64_t kind, const uint64_t *words) {
    struct answer answer = {0};
    lock_blocks();
    findings.count = 0;
    switch (kind) {
    case ORDER_TRACK_ALL:
        device->tracks_all = words[0];
        EACH_BLOCK_OF(each, device) {
            if (device->tracks_all)
                start_tracking(each->block);
            else if (!each->block->host)
                stop_tracking(each->block);
        }
        break;
    case ORDER_COLLECT:
        collect(words[0], words[1]);
        break;
    case ORDER_WATCH_WRITES:
        FOR(each, first_writes) {
            if (is_of_device(each, device)) memcpy(EXTEND(findings, sizeof *each), each, sizeof *each);
        }
        watch_writes(device, words[0]);
        break;
    case ORDER_EXPECT_WRITES:
        expect_writes((const char *)words[0], words[1]);
        break;
    case ORDER_FIND_MARK:
        answer.result = (int64_t)find_mark(words[0], (const char *)words[1], words[2]);
        break;
    case ORDER_RELEASE:
        release_marks(words[0]);
        answer.result = (int64_t)take_omissions();
        break;
    }
    answer.value = findings.count;
    answer.tail = findings.at;
    unlock_blocks();
    return answer;
}
