/* Finds the hook and the driver's function for each name of a command. */

#include "layer.h"

struct command_name {
    const char *name;
    PFN_vkVoidFunction hook;
    uint16_t offset; /* of the driver's function, in its instance or device */
    bool is_alias;   /* of the nearest row above that is none */
};

/* A weak reference is null unless some file defines that hook. */
#define WEAK_HOOK(name, ...) \
    extern void weak_##name(void) __asm__("hook_" #name) \
        __attribute__((weak, visibility("hidden")));
INSTANCE_COMMANDS(WEAK_HOOK, WEAK_HOOK, WEAK_HOOK)
DEVICE_COMMANDS(WEAK_HOOK, WEAK_HOOK, WEAK_HOOK)

#define COMMAND_ROW(name, ...) {#name, weak_##name, offsetof(struct LEVEL, name), false},
#define ALIAS_ROW(name, ...) {#name, weak_##name, offsetof(struct LEVEL, name), true},
#define LEVEL instance
static const struct command_name instance_names[] = {
    INSTANCE_COMMANDS(COMMAND_ROW, COMMAND_ROW, ALIAS_ROW){0}};
#undef LEVEL
#define LEVEL device
static const struct command_name device_names[] = {
    DEVICE_COMMANDS(COMMAND_ROW, COMMAND_ROW, ALIAS_ROW){0}};
#undef LEVEL

static const struct command_name *next_command(const struct command_name *row) {
    do row++;
    while (row->is_alias);
    return row;
}

static PFN_vkVoidFunction find_hook(const struct command_name *row, const char *name) {
    while (row->name && strcmp(row->name, name)) row++;
    if (!row->name) return NULL;
    while (row->is_alias) row--;
    for (const struct command_name *end = next_command(row); row < end; row++)
        if (row->hook) return row->hook;
    return NULL;
}

PFN_vkVoidFunction named_hook(const char *name) {
    return find_hook(device_names, name) ?: find_hook(instance_names, name);
}

PFN_vkVoidFunction hooked(const char *name, PFN_vkVoidFunction real) {
    return real ? named_hook(name) ?: real : NULL;
}

/* An extension's alias comes first, as a driver may have the core name and yet not offer it.
 * The loader takes a lock for each name, which must not count as the program's. */
#define LOAD_COMMANDS(owner, names) \
    gpasim_enter_driver(); \
    for (const struct command_name *first = names, *end; first->name; first = end) { \
        end = next_command(first); \
        PFN_vkVoidFunction found = NULL; \
        for (const struct command_name *row = end; row > first && !found;) \
            found = owner->driver(owner->handle, (--row)->name); \
        for (const struct command_name *row = first; row < end; row++) \
            memcpy((char *)owner + row->offset, &found, sizeof found); \
    } \
    gpasim_leave_driver();

void load_instance_commands(struct instance *instance) { LOAD_COMMANDS(instance, instance_names) }
void load_device_commands(struct device *device) { LOAD_COMMANDS(device, device_names) }
