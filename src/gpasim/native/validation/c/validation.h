/* What the files of the layer that runs Khronos's validation share. */

#ifndef VALIDATION_H
#define VALIDATION_H

#define VK_NO_PROTOTYPES
#include <setjmp.h>
#include <stdlib.h>
#include <vulkan/vk_layer.h>

#include "validation_calls.h"

#define MOST_FUNCTIONS 2048
#define MOST_QUEUES 8

/* An instance or a device, found by the loader's pointer with which all its handles start. */
struct owner {
    struct owner *next;
    void *key;
    struct owner *instance; /* an instance's is itself */
    VkInstance handle;
    VkDebugUtilsMessengerEXT messenger;
    struct listener *listeners;
    bool is_asked_for; /* the program or its environment has turned validation on */
    /* The validation layer's, which is NULL where that is off, and the next layer's. */
    PFN_vkGetInstanceProcAddr checking_instance, next_instance;
    PFN_vkGetDeviceProcAddr checking_device, next_device;
    uint64_t served_queues[MOST_QUEUES]; /* those for which the layer has started a thread */
    PFN_vkVoidFunction checking[MOST_FUNCTIONS], below[MOST_FUNCTIONS];
};

/* A thread's visit to the validation layer. */
struct visit {
    const char *name;
    const void *caller;
    PFN_vkVoidFunction below; /* NULL if the call is this layer's own, and ends there */
    uint64_t queue, *new_queue; /* if the call can start a thread for a queue */
    struct threads *threads;    /* those from before */
    bool is_optional;         /* the call could as well be made without the layer */
    bool has_gone_below;
    uint64_t result;          /* from below */
    sigjmp_buf *way_out;      /* past the layer, should that crash */
};

#define ANSWER(wanted, function) \
    if (!strcmp(name, wanted)) return (PFN_vkVoidFunction)function

/* chain.c */
struct owner *owner_of(const void *handle);

/* relays.c */
PFN_vkVoidFunction keep_below(struct owner *owner, const char *name, PFN_vkVoidFunction below);
PFN_vkVoidFunction relay_in(struct owner *owner, const char *name, PFN_vkVoidFunction checking,
                            PFN_vkVoidFunction below);
PFN_vkVoidFunction relay_out(struct owner *owner, const char *name, PFN_vkVoidFunction below);
void enter_validation(struct visit *visit);
struct visit *leave_validation(void);
bool is_optional_visit(void);
bool escape_from_crash(int number, void *address, void *context);

/* messages.c */
VkDebugUtilsMessengerCreateInfoEXT messenger_for(struct owner *instance);
void deliver_messages(const void *caller, const char *call);
extern _Atomic bool has_lost_track;

/* listeners.c */
PFN_vkVoidFunction listener_function(const char *name);
void tell_listeners(const struct owner *instance, VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                    VkFlags types, const VkDebugUtilsMessengerCallbackDataEXT *data);

/* retiring.c */
struct threads *list_threads(void);
bool adopt_new_threads(struct threads *before); /* tells whether there are any */
void await_retirement(void);

#endif
