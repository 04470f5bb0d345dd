/* Keeps the validation layer's messages until a thread has left that layer.
 *
 * It calls a messenger under a lock of its own, and at times on a thread of its own. Neither the
 * simulator nor the program's callback, which may lose its turn, can be called from there. */

#include <pthread.h>

#include "validation.h"

struct message {
    struct message *next;
    struct owner *instance; /* whose program listens too, or NULL */
    VkDebugUtilsMessageSeverityFlagBitsEXT severity;
    VkDebugUtilsMessageTypeFlagsEXT types;
    VkDebugUtilsMessengerCallbackDataEXT data;
    bool is_last; /* after it, the layer cannot be relied on */
    size_t part_count;
    void *parts[]; /* the copies to which `data` points */
};

_Atomic bool has_lost_track;

static struct message *_Atomic first, *last;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;

static void *copy(struct message *message, const void *start, size_t size) {
    if (!start || !size) return NULL;
    void *part = message->parts[message->part_count++] = malloc(size);
    if (!part) abort();
    return memcpy(part, start, size);
}

static const char *copy_text(struct message *message, const char *text) {
    return text ? copy(message, text, strlen(text) + 1) : NULL;
}

#define COPY_NAMED(array, count, name) \
    do { \
        __typeof__(data->array) all = copy(message, data->array, data->count * sizeof *all); \
        for (uint32_t i = 0; i < data->count; i++) \
            *(const char **)&all[i].name = copy_text(message, all[i].name); \
        message->data.array = all; \
    } while (0)

/* Tell whether the layer would go on to stall or crash: it has timed out, or the program uses an
 * object that is gone, signals a fence or a semaphore out of turn, or destroys what the layer needs
 * to retire a submission. */
static bool is_fatal(const VkDebugUtilsMessengerCallbackDataEXT *data) {
    static const char *const ids[] = {
        "state-timeout", "fence-00063", "fence-00064", "fence-04894", "fence-04895", "fence-01113",
        "fence-01114",   "fence-01287", "fence-01289", "-03242",      "-03258",      "-03882",
        "queryPool-00793", "commandPool-00041", "pCommandBuffers-00047", "event-01145",
    };
    const char *id = data->pMessageIdName ?: "";
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++)
        if (strstr(id, ids[i])) return true;
    return strstr(id, "-parameter") && strstr(data->pMessage, "Invalid Vk") &&
           strstr(data->pMessage, " Object 0x");
}

static VkBool32 keep(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                     VkDebugUtilsMessageTypeFlagsEXT types,
                     const VkDebugUtilsMessengerCallbackDataEXT *data, void *instance) {
    size_t parts = 5 + data->queueLabelCount + data->cmdBufLabelCount + data->objectCount;
    struct message *message = malloc(sizeof *message + parts * sizeof(void *));
    if (!message) abort();
    *message = (struct message){NULL, instance, severity, types, *data, is_fatal(data), 0};
    message->data.pNext = NULL;
    message->data.pMessageIdName = copy_text(message, data->pMessageIdName);
    message->data.pMessage = copy_text(message, data->pMessage);
    COPY_NAMED(pQueueLabels, queueLabelCount, pLabelName);
    COPY_NAMED(pCmdBufLabels, cmdBufLabelCount, pLabelName);
    COPY_NAMED(pObjects, objectCount, pObjectName);
    /* The call is cut short, if it can then be made without the layer. */
    bool skips = message->is_last && is_optional_visit();
    if (message->is_last) has_lost_track = true;
    pthread_mutex_lock(&queue_lock);
    if (first)
        last->next = message;
    else
        first = message;
    last = message;
    pthread_mutex_unlock(&queue_lock);
    return skips;
}

VkDebugUtilsMessengerCreateInfoEXT messenger_for(struct owner *instance) {
    bool is_shared = instance && instance->is_asked_for;
    return (VkDebugUtilsMessengerCreateInfoEXT){
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           (is_shared ? VK_DEBUG_UTILS_MESSAGE_SEVERITY_INFO_BIT_EXT : 0),
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       (is_shared ? VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT : 0),
        .pfnUserCallback = keep,
        .pUserData = is_shared ? instance : NULL,
    };
}

static struct message *take(void) {
    if (!first) return NULL;
    pthread_mutex_lock(&queue_lock);
    struct message *message = first;
    if (message) first = message->next;
    pthread_mutex_unlock(&queue_lock);
    return message;
}

void deliver_messages(const void *caller, const char *call) {
    for (struct message *message; (message = take()); free(message)) {
        const VkDebugUtilsMessengerCallbackDataEXT *data = &message->data;
        bool is_error = message->severity == VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
        bool is_advice = message->severity < VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT ||
                         message->types & VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT;
        bool is_true = is_advice ||
                       gpasim_validation_message_from(caller, call, data->pMessageIdName,
                                                      data->pMessage, is_error, message->is_last);
        if (is_true && message->instance)
            tell_listeners(message->instance, message->severity, message->types, data);
        while (message->part_count) free(message->parts[--message->part_count]);
    }
}
