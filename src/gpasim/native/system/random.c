/* Random bytes, which follow the run's seed. They are of no use for secrets. */

#undef _FORTIFY_SOURCE
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "core.h"

static uint64_t state;
static bool is_seeded;

void forget_random(void) { is_seeded = false; }

/* SplitMix64 */
static uint64_t next_random(void) {
    if (!is_seeded) state = gpasim__random_seed(), is_seeded = true;
    uint64_t mixed = state += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ mixed >> 31;
}

void fill_random(void *start, size_t size) {
    for (size_t at = 0; at < size; at += sizeof state) {
        uint64_t word = next_random();
        memcpy((char *)start + at, &word, size - at < sizeof word ? size - at : sizeof word);
    }
}

GPASIM_EXPORT uint32_t arc4random(void) {
    return is_simulated(CALLER) ? (uint32_t)next_random() : REAL(arc4random)();
}

GPASIM_EXPORT uint32_t arc4random_uniform(uint32_t bound) {
    if (!is_simulated(CALLER)) return REAL(arc4random_uniform)(bound);
    return bound ? (uint32_t)(next_random() % bound) : 0;
}

/* std::random_device::_M_getval, which would ask the processor. */
GPASIM_EXPORT unsigned _ZNSt13random_device9_M_getvalEv(void *device) {
    (void)device;
    unsigned value;
    if (is_simulated(CALLER)) return (unsigned)next_random();
    return getentropy(&value, sizeof value) ? 0 : value;
}

/* A stream reads past any function that is preloaded. */

static ssize_t read_stream(void *unused, char *start, size_t size) {
    (void)unused;
    if (!gpasim_has_turn()) return getrandom(start, size, 0);
    fill_random(start, size);
    return (ssize_t)size;
}

static bool reads_random(const char *path, const char *mode) {
    return path && *mode == 'r' && (!strcmp(path, "/dev/urandom") || !strcmp(path, "/dev/random"));
}

/* libstdc++ needs a real file, as it reads the descriptor. */
#define OPENS(name) \
    GPASIM_EXPORT FILE *name(const char *path, const char *mode) { \
        if (!reads_random(path, mode) || !is_simulated(CALLER) || strstr(file_at(CALLER), "++.so")) \
            return REAL(name)(path, mode); \
        return fopencookie(NULL, "r", (cookie_io_functions_t){.read = read_stream}); \
    }

OPENS(fopen)
OPENS(fopen64)
