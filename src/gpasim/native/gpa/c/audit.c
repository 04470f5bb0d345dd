/* Steers the dynamic loader, for what a program opens by itself: GPUPerfAPI, and Vulkan drivers. */

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpasim.h"

GPASIM_EXPORT unsigned la_version(unsigned version) {
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* Opens the drop-in, by whatever path a program asks for GPUPerfAPI.
 *
 * AMD's loader header opens an absolute path, which no search path can redirect. A preloaded
 * dlopen could, but the program's RUNPATH would then no longer apply to its other libraries. */
GPASIM_EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    static const char stem[] = "libGPUPerfAPIVK";
    (void)cookie;
    const char *file = basename(name);
    char *drop_in = getenv("GPASIM_GPA_LIBRARY");
    bool is_wanted = flag == LA_SER_ORIG && !strncmp(file, stem, strlen(stem));
    return is_wanted && drop_in ? drop_in : (char *)name;
}

/* Stands before each Vulkan driver's vkCreateDevice, to catch a device that the layer has no part
 * in. Work on it would pass with nothing simulated. This needs none of Vulkan's headers. */

#define FROM_LAYER 0x67706173 /* the sType that vulkan/c/chain.c adds to what it asks for */

struct chained {
    uint32_t type;
    const struct chained *next;
};
typedef int creator(void *physical, const struct chained *info, const void *allocator, void *made);
typedef void *finder(void *instance, const char *name);

static struct driver {
    finder *find;
    creator *create;
} drivers[4];

static void report_unseen(const struct driver *driver) {
    Dl_info found = {.dli_fname = "a driver"};
    dladdr((void *)driver->find, &found);
    const char *path = getenv("GPASIM_VULKAN_LAYER");
    void *layer = path ? dlmopen(LM_ID_BASE, path, RTLD_NOW) : NULL;
    void (*report)(const char *) = layer ? dlsym(layer, "gpasim_report_unseen_device") : NULL;
    if (report) report(found.dli_fname);
    fprintf(stderr, "gpasim cannot simulate a Vulkan device made in %s.\n", found.dli_fname);
    abort();
}

static void check_origin(const struct driver *driver, const struct chained *info) {
    while (info && info->type != FROM_LAYER) info = info->next;
    if (!info) report_unseen(driver);
}

#define STAND_IN(n) \
    static int create_##n(void *physical, const struct chained *info, const void *allocator, \
                          void *made) { \
        check_origin(&drivers[n], info); \
        return drivers[n].create(physical, info, allocator, made); \
    } \
    static void *find_##n(void *instance, const char *name) { \
        void *found = drivers[n].find(instance, name); \
        if (!found || strcmp(name, "vkCreateDevice")) return found; \
        drivers[n].create = found; \
        return create_##n; \
    }
STAND_IN(0) STAND_IN(1) STAND_IN(2) STAND_IN(3)

/* With these flags la_symbind64 hears of each dlsym, and of what is linked to lavapipe. */
GPASIM_EXPORT unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    (void)space, (void)cookie;
    return LA_FLG_BINDFROM | (strstr(map->l_name, "libvulkan_lvp") ? LA_FLG_BINDTO : 0);
}

static struct link_map *homes[sizeof drivers / sizeof *drivers];

GPASIM_EXPORT unsigned la_objclose(uintptr_t *cookie) {
    for (size_t n = 0; n < sizeof homes / sizeof *homes; n++)
        if (homes[n] == (struct link_map *)*cookie) homes[n] = NULL;
    return 0;
}

GPASIM_EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from,
                                     uintptr_t *to, unsigned *flags, const char *name) {
    static finder *const stand_ins[] = {find_0, find_1, find_2, find_3};
    const size_t count = sizeof homes / sizeof *homes;
    (void)index, (void)from, (void)flags;
    if (strcmp(name, "vk_icdGetInstanceProcAddr")) return symbol->st_value;
    size_t n = 0;
    while (n < count && homes[n] != (struct link_map *)*to) n++;
    if (n == count)
        for (n = 0; n < count && homes[n];) n++;
    if (n == count) return symbol->st_value;
    homes[n] = (struct link_map *)*to;
    drivers[n].find = (finder *)symbol->st_value;
    return (uintptr_t)stand_ins[n];
}
