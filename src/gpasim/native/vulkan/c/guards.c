/* Sees the program's accesses to mapped memory, by protecting its pages. host_races.py judges them.
 *
 * A page is closed while it has a *mark*, which says what bytes a run has changed that the host has
 * not learnt of. An access to one of those is a race. Any other is stepped over: the page is opened
 * for one instruction. A page that work may write is also *armed* at each submission, since the
 * host may look before the work has run. Such an early access is told to the simulator, to be
 * judged after the run.
 *
 * A step costs as much as thousands of accesses, so steps are paid for from a credit, which each
 * submission adds to. With none left, a page is opened at its first access. */

#include <signal.h>
#include <sys/mman.h>

#include "blocks.h"

enum { WRITABLE = 1, ARMED = 2, MARKED = 4, CLEAN = 8, IS_CLOSED = 16, IS_READ_ONLY = 32 };

#define FIRST_STEPS 16384
#define STEPS_PER_BATCH 16
#define FIRST_EARLY_STEPS 1024
#define EARLY_STEPS_PER_BATCH 2
#define EARLY_STEPS_PER_PAGE 128
#define MOST_OPENINGS 4096 /* after which whole blocks are opened, as each can be a mapping */
#define MOST_PAGES_AHEAD 4096

struct mark {
    struct mark *next;
    uint64_t run;
    uint64_t mask[];
};

struct marked {
    uint64_t run;
    struct range pages;
};

static LIST(struct marked) marked;
static LIST(struct range) disarmed; /* in pages */
static size_t steps = FIRST_STEPS, early_steps = FIRST_EARLY_STEPS;
static struct {
    const uint8_t *page;
    size_t steps;
} early;
static uint64_t omissions;
write_list first_writes;

/* The pages that are open for the instruction which a thread is stepping over. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    size_t count;
    char *pages[18]; /* a gather has 16 parts */
    sigset_t blocked;
} stepping;

/* Pages */

static struct range all_pages(struct block *block) {
    return (struct range){block, 0, block->size / page_size};
}

static struct range pages_of(struct block *block, size_t offset, size_t size) {
    size_t end = LEAST(offset + size, block->size);
    return (struct range){block, offset / page_size, (end + page_size - 1) / page_size};
}

static uint8_t protection_for(uint8_t page) {
    return page & (ARMED | MARKED) ? IS_CLOSED : page & CLEAN ? IS_READ_ONLY : 0;
}

static void set_protection(struct range pages, uint8_t wanted) {
    struct block *block = pages.block;
    int protection = wanted == IS_CLOSED ? PROT_NONE : wanted ? PROT_READ : PROT_READ | PROT_WRITE;
    if (mprotect(block->host + pages.start * page_size, (pages.end - pages.start) * page_size,
                 protection)) {
        omissions |= OMISSION_STEPS; /* the process has too many mappings */
        pages = all_pages(block), wanted = 0;
        if (mprotect(block->host, block->size, PROT_READ | PROT_WRITE)) abort();
    }
    for (size_t at = pages.start; at < pages.end; at++)
        block->pages[at] = (block->pages[at] & ~(IS_CLOSED | IS_READ_ONLY)) | wanted;
}

static void change_pages(struct range pages, uint8_t set, uint8_t cleared) {
    uint8_t *state = pages.block->pages;
    for (size_t at = pages.start; at < pages.end; at++) state[at] = (state[at] | set) & ~cleared;
    for (size_t at = pages.start, end; at < pages.end; at = end) {
        uint8_t wanted = protection_for(state[at]);
        bool differs = false;
        for (end = at; end < pages.end && protection_for(state[end]) == wanted; end++)
            differs |= (state[end] & (IS_CLOSED | IS_READ_ONLY)) != wanted;
        if (differs) set_protection((struct range){pages.block, at, end}, wanted);
    }
}

uint64_t take_omissions(void) {
    uint64_t taken = omissions;
    omissions = 0;
    return taken;
}

/* Marks */

uint64_t *add_mark(struct block *block, size_t page, uint64_t run) {
    struct mark *mark = block->marks[page];
    block->pages[page] |= MARKED;
    if (mark && mark->run == run) return mark->mask;
    if (!(mark = calloc(1, sizeof *mark + page_size / 8))) abort();
    *mark = (struct mark){block->marks[page], run};
    block->marks[page] = mark;
    struct marked *last = marked.count ? &marked.at[marked.count - 1] : NULL;
    if (last && last->run == run && last->pages.block == block && last->pages.end == page)
        last->pages.end++;
    else
        *EXTEND(marked, 1) = (struct marked){run, {block, page, page + 1}};
    return mark->mask;
}

void guard_marks(struct range range, bool fills_gaps) {
    change_pages(pages_of(range.block, range.start, range.end - range.start), fills_gaps * ARMED, 0);
}

static bool unmark(const struct marked *each) {
    struct block *block = each->pages.block;
    for (size_t page = each->pages.start; page < each->pages.end; page++) {
        struct mark **link = &block->marks[page];
        while ((*link)->run != each->run) link = &(*link)->next;
        struct mark *mark = *link;
        *link = mark->next;
        free(mark);
        if (!block->marks[page]) block->pages[page] &= ~MARKED;
    }
    change_pages(each->pages, 0, 0);
    return true;
}

void release_marks(uint64_t run) { DROP(each, marked, each->run == run && unmark(each)); }

/* Return the first marked byte of a range, or its end. With no `*run`, any run will do. */
static size_t first_marked(struct block *block, size_t start, size_t end, uint64_t *run) {
    for (size_t at = start, stop; at < end; at = stop) {
        stop = LEAST(end, (at / page_size + 1) * page_size);
        for (struct mark *mark = block->marks[at / page_size]; mark; mark = mark->next) {
            if (*run && mark->run != *run) continue;
            for (size_t byte = at; byte < stop; byte++)
                if (mark->mask[byte % page_size / 64] >> byte % 64 & 1) return *run = mark->run, byte;
        }
    }
    return end;
}

uint64_t find_mark(uint64_t run, const char *plain, size_t size) {
    struct block *block = block_at(plain, PLAIN_VIEW);
    if (!block || !block->host) return 0;
    size_t start = (size_t)(plain - block->plain), end = LEAST(start + size, block->size);
    size_t found = first_marked(block, start, end, &run);
    return found < end ? (uintptr_t)block->plain + found : 0;
}

/* Arming */

void expect_writes(const char *plain, size_t size) {
    struct block *block = block_at(plain, PLAIN_VIEW);
    if (block && block->host)
        change_pages(pages_of(block, (size_t)(plain - block->plain), size), WRITABLE | ARMED, 0);
}

void arm_pages(void) {
    lock_blocks();
    FOR(each, disarmed) {
        for (size_t at = each->start; at < each->end; at++)
            if (each->block->pages[at] & WRITABLE) each->block->pages[at] |= ARMED;
        change_pages(*each, 0, 0);
    }
    disarmed.count = 0;
    early.page = NULL;
    steps = LEAST(steps + STEPS_PER_BATCH, FIRST_STEPS);
    early_steps = LEAST(early_steps + EARLY_STEPS_PER_BATCH, FIRST_EARLY_STEPS);
    unlock_blocks();
}

static bool awaits_work(const struct block *block) {
    return block->owner->submitted > block->owner->retired;
}

/* Disarm a page. Unless each is to be seen, go as far ahead as the host has come straight on. */
static void disarm(struct block *block, size_t page, bool sees_each) {
    struct range pages = {block, page, page + 1};
    size_t behind = 0, most = sees_each ? 0 : LEAST(page, MOST_PAGES_AHEAD);
    while (behind < most && (block->pages[page - behind - 1] & (WRITABLE | ARMED)) == WRITABLE)
        behind++;
    if (!awaits_work(block)) behind = 4 * behind + 16;
    pages.end = LEAST(page + (behind ?: 1), all_pages(block).end);
    if (disarmed.count >= MOST_OPENINGS) pages = all_pages(block);
    *EXTEND(disarmed, 1) = pages;
    change_pages(pages, 0, ARMED);
}

/* The host's first writes */

bool is_of_device(const struct first_write *write, const struct device *device) {
    return block_at((char *)write->address, PLAIN_VIEW)->owner == device;
}

void watch_writes(struct device *device, bool watch) {
    if (watch && device->watches_writes) {
        FOR(each, first_writes) {
            struct block *block = block_at((char *)each->address, PLAIN_VIEW);
            if (block->owner == device)
                change_pages(pages_of(block, each->address - (uintptr_t)block->plain, each->size),
                             CLEAN, 0);
        }
    } else {
        EACH_BLOCK_OF(each, device) {
            if (each->block->host)
                change_pages(all_pages(each->block), watch ? CLEAN : 0, watch ? 0 : CLEAN);
        }
    }
    DROP(each, first_writes, is_of_device(each, device));
    device->watches_writes = watch;
}

static void note_write(struct block *block, size_t offset, size_t size) {
    if (first_writes.count >= 2 * MOST_OPENINGS) offset = 0, size = block->size;
    struct range pages = pages_of(block, offset, size);
    size_t at = pages.start;
    while (at < pages.end && !(block->pages[at] & CLEAN)) at++;
    if (at == pages.end) return;
    struct first_write *write = EXTEND(first_writes, 1);
    *write = (struct first_write){.address = (uintptr_t)block->plain + offset,
                                  .size = LEAST(size, block->size - offset)};
    gpasim_locate(&write->place);
    change_pages(pages, 0, CLEAN);
}

/* Accesses */

/* Take note of an access, and tell the simulator what it needs to know. `context` is a fault's. */
static void judge(struct access access, const ucontext_t *context) {
    bool has_turn = gpasim_has_turn(), is_early = false;
    uint64_t run = 0;
    lock_blocks();
    struct block *block = block_at(access.start, HOST_VIEW);
    if (!block) return unlock_blocks();
    size_t start = (size_t)(access.start - block->host);
    if (access.verb != VERB_READS) note_write(block, start, access.size);
    struct range pages = pages_of(block, start, access.size);
    for (size_t at = pages.start; at < pages.end; at++)
        is_early |= block->pages[at] & WRITABLE && awaits_work(block);
    size_t end = LEAST(start + access.size, block->size), hit = first_marked(block, start, end, &run);
    if ((run || is_early) && context && reads_ahead(context, &access)) {
        end = start + access.size, run = 0, is_early &= access.size > 0;
        hit = first_marked(block, start, end, &run);
    }
    if (run) /* one report will do, and a thread that spins here must go at full speed */
        DROP(each, marked, each->run == run && each->pages.block == block && unmark(each));
    if (run && !has_turn) omissions |= OMISSION_THREADS;
    char *plain = block->plain;
    struct gpasim_place place;
    if (has_turn && (run || is_early)) gpasim_locate(&place);
    unlock_blocks();
    if (is_early) gpasim_announce_end();
    if (has_turn && run)
        gpasim__race(plain + start, end - start, access.verb, place.stack, COUNT(place.stack), run,
                     plain + hit);
    else if (has_turn && is_early)
        gpasim__early(plain + start, end - start, access.verb, place.stack, COUNT(place.stack));
}

static void *plain_address(const void *address) {
    lock_blocks();
    struct block *block = block_at(address, HOST_VIEW);
    const char *found = block ? block->plain + ((const char *)address - block->host) : address;
    unlock_blocks();
    return (void *)found;
}

static void judge_call(const void *start, size_t size, bool writes) {
    judge((struct access){(char *)start, size, writes ? VERB_WRITES : VERB_READS}, NULL);
}

/* Each round of `rep movs` would be a step of its own, so all are done here at once. */
static bool do_repeat(ucontext_t *context, const char *address) {
    struct repeat repeat;
    if (!is_repeat(context, &repeat)) return false;
    char *ends[] = {repeat.source, repeat.target}, *plain[2];
    bool is_cause = false;
    EACH(i, 2) {
        plain[i] = plain_address(ends[i]);
        if (plain[i] == ends[i]) continue;
        if (plain_address(ends[i] + repeat.size - 1) != plain[i] + repeat.size - 1) return false;
        is_cause |= (size_t)(address - ends[i]) < repeat.size;
    }
    if (!is_cause) return false;
    EACH(i, 2) if (plain[i] != ends[i]) judge_call(ends[i], repeat.size, i);
    if (!plain[0] && repeat.width == 1) {
        memset(plain[1], (int)repeat.value, repeat.size);
    } else if (plain[0] && (size_t)(plain[1] - plain[0]) >= repeat.size) {
        memmove(plain[1], plain[0], repeat.size);
    } else {
        for (size_t at = 0; at < repeat.size; at += repeat.width)
            memmove(plain[1] + at, plain[0] ? plain[0] + at : (char *)&repeat.value, repeat.width);
    }
    skip_repeat(context, &repeat);
    return true;
}

/* Pay for a step on a page, or else give up the reasons for which it is closed. */
static void pay_for_step(struct block *block, size_t page, bool can_step) {
    const uint8_t *state = &block->pages[page];
    if (*state & MARKED) {
        if (can_step && steps) return (void)steps--;
        omissions |= OMISSION_STEPS;
        change_pages((struct range){block, page, page + 1}, 0, MARKED);
    }
    if (!(*state & ARMED)) return;
    bool sees_each = awaits_work(block) && early_steps;
    early_steps -= sees_each;
    if (early.page != state) early.page = state, early.steps = 0;
    if (!sees_each || !can_step || ++early.steps > EARLY_STEPS_PER_PAGE) disarm(block, page, sees_each);
}

bool on_host_fault(char *address, ucontext_t *context) {
    if (plain_address(address) == address) return false;
    if (!stepping.count && do_repeat(context, address)) return true;
    judge(access_of(context, address), context);
    lock_blocks();
    struct block *block = block_at(address, HOST_VIEW);
    if (block) {
        size_t page = (size_t)(address - block->host) / page_size;
        struct range pages = {block, page, page + 1};
        pay_for_step(block, page, stepping.count < COUNT(stepping.pages) && set_stepping(context, true));
        if (block->pages[page] & (ARMED | MARKED)) {
            set_protection(pages, block->pages[page] & CLEAN ? IS_READ_ONLY : 0);
            if (!stepping.count) stepping.blocked = context->uc_sigmask;
            stepping.pages[stepping.count++] = address;
            /* No handler may run before the step, for the page is open. */
            for (int number = 1; number < NSIG; number++)
                if (number != SIGSEGV && number != SIGTRAP) sigaddset(&context->uc_sigmask, number);
        } else {
            change_pages(pages, 0, 0);
            set_stepping(context, stepping.count);
        }
    }
    unlock_blocks();
    return block;
}

bool on_step(ucontext_t *context) {
    if (!stepping.count) return false;
    lock_blocks();
    while (stepping.count) {
        char *address = stepping.pages[--stepping.count];
        struct block *block = block_at(address, HOST_VIEW);
        if (block) change_pages(pages_of(block, (size_t)(address - block->host), 1), 0, 0);
    }
    unlock_blocks();
    /* The kernel's mask is shorter than the C library's, and other things lie behind it. */
    memcpy(&context->uc_sigmask, &stepping.blocked, (NSIG - 1) / 8);
    set_stepping(context, false);
    return true;
}

void start_guarding(struct block *block) {
    static const struct gpasim_aliases aliases = {plain_address, judge_call};
    gpasim_use_aliases(&aliases);
    block->pages = calloc(all_pages(block).end, sizeof *block->pages);
    block->marks = calloc(all_pages(block).end, sizeof *block->marks);
    if (!block->pages || !block->marks) abort();
    if (block->owner->watches_writes) change_pages(all_pages(block), CLEAN, 0);
}

void stop_guarding(struct block *block) {
    DROP(each, marked, each->pages.block == block && unmark(each));
    DROP(each, disarmed, each->block == block);
    DROP(each, first_writes, each->address - (uintptr_t)block->plain < block->size);
    free(block->pages);
    free(block->marks);
}
