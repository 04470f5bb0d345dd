/* Every command in Vulkan's registry, whether or not this machine's headers have it.
 *
 * To hook a command and all its aliases, define HOOK(name) under any one of its names. To call the
 * driver, use DEVICE(handle)->name, which is null if the driver has it under none of them. The
 * parameters of an extension's command, or of one newer than Vulkan 1.3, are known only by size.
 * So its hook may use types that any headers have, such as `const void *`, and need no #ifdef. */

#ifndef COMMANDS_H
#define COMMANDS_H

#include "vk_commands.h"

#define HOOK(name) hook_##name

#define P const void *
#define U uint32_t
#define L uint64_t
#define F float
#define OLD_TYPE(name) \
    typedef PFN_##name pointer_to_##name; \
    __typeof__(*(PFN_##name)NULL) HOOK(name);
#define NEW_TYPE(name, result, parameters) typedef result(*pointer_to_##name) parameters;
#define ALIAS_TYPE(name, command) typedef pointer_to_##command pointer_to_##name;
INSTANCE_COMMANDS(OLD_TYPE, NEW_TYPE, ALIAS_TYPE)
DEVICE_COMMANDS(OLD_TYPE, NEW_TYPE, ALIAS_TYPE)
#undef P
#undef U
#undef L
#undef F

/* The members that hold the driver's functions. */
#define COMMAND_POINTER(name, ...) pointer_to_##name name;
#define INSTANCE_POINTERS INSTANCE_COMMANDS(COMMAND_POINTER, COMMAND_POINTER, COMMAND_POINTER)
#define DEVICE_POINTERS DEVICE_COMMANDS(COMMAND_POINTER, COMMAND_POINTER, COMMAND_POINTER)

struct instance;
struct device;

/* Fill those members in, from `driver` and `handle`. */
void load_instance_commands(struct instance *instance);
void load_device_commands(struct device *device);

/* The hook of a command, or NULL. */
PFN_vkVoidFunction named_hook(const char *name);

/* What to hand out for a name whose function in the driver is `real`. */
PFN_vkVoidFunction hooked(const char *name, PFN_vkVoidFunction real);

#endif
