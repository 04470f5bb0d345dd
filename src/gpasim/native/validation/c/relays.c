/* Carries each of the program's calls into the validation layer, and out of it again.
 *
 * In between, the thread counts as being in the driver: its locks and clocks are real, and the
 * threads that it starts are free. Below, all is as if the program had called directly.
 *
 * One relay serves every signature. No function of Vulkan has more than 16 words or 4 floats as
 * arguments, and the last of the floats' registers says which function is meant. */

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "validation.h"

#define WORDS(X) \
    X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13), X(14), \
        X(15)
#define FLOATS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7)
#define WORD(i) uint64_t word##i
#define FLOAT(i) double float##i
#define GIVEN_WORD(i) word##i
#define GIVEN_FLOAT(i) float##i
#define KEPT_WORD(i) arguments->words[i]
#define KEPT_FLOAT(i) arguments->floats[i]

struct arguments {
    uint64_t words[16];
    double floats[8];
};
typedef uint64_t any_function(WORDS(WORD), FLOATS(FLOAT));

#define ENTRY_BYTES 32
#define TEXT(value) #value
#define TEXT_OF(macro) TEXT(macro)
#if defined(__x86_64__)
#define ENTRY(target) "endbr64; movl $number, %eax; movq %rax, %xmm7; jmp " target
#else
#define ENTRY(target) "hint 34; mov x16, number; fmov d7, x16; b " target
#endif
/* An entry for each function, which passes the function's number on to `target`. */
#define ENTRIES(name, target) \
    extern const char name[] __attribute__((visibility("hidden"))); \
    __asm__(".pushsection .text; .balign " TEXT_OF(ENTRY_BYTES) "; " #name ": .set number, 0\n" \
            ".rept " TEXT_OF(MOST_FUNCTIONS) "\n" ENTRY(#target) "\n" \
            ".balign " TEXT_OF(ENTRY_BYTES) "; .set number, number + 1\n.endr; .popsection");
ENTRIES(entries_in, on_way_in)
ENTRIES(entries_out, on_way_out)

/* What the layer has to do about a function. */
enum trait {
    RETIRES = 1,
    USES_QUEUE = 2,
    IS_PRIVATE = 4,
    SHOWS_LAYERS = 8,
    CREATES_SEMAPHORE = 16,
    WAITS_FOR_SEMAPHORES = 32,
    CREATES_SHADER = 64,
    BINDS_SETS = 128,
    DESTROYS_INSTANCE = 256,
    SUBMITS = 512,
    ACQUIRES = 1024,
    SIGNALS = 2048, /* and so may retire work before the call has gone below */
};

static const struct {
    const char *part;
    enum trait trait;
} traits[] = {
    {"vkQueue", RETIRES},
    {"vkWait", RETIRES},
    {"vkDeviceWaitIdle", RETIRES},
    {"vkAcquireNextImage", RETIRES | ACQUIRES},
    {"vkGetFence", RETIRES},
    {"vkGetSemaphore", RETIRES},
    {"vkSignalSemaphore", RETIRES | SIGNALS},
    {"vkQueueSubmit", USES_QUEUE | SUBMITS},
    {"vkQueuePresent", USES_QUEUE},
    {"vkQueueBindSparse", USES_QUEUE},
    {"DebugUtilsMess", IS_PRIVATE},
    {"DebugReport", IS_PRIVATE},
    {"ToolProperties", SHOWS_LAYERS},
    {"vkEnumerateDevice", SHOWS_LAYERS},
    {"vkCreateSemaphore", CREATES_SEMAPHORE},
    {"vkWaitSemaphores", WAITS_FOR_SEMAPHORES},
    {"vkCreateShaderModule", CREATES_SHADER},
    {"vkCmdBindDescriptorSets", BINDS_SETS},
    {"vkDestroyInstance", DESTROYS_INSTANCE},
};

static struct function {
    const char *name;
    unsigned traits;
    bool was_called;
} functions[MOST_FUNCTIONS];

static __thread struct visit *current;

static size_t number_of(const char *name) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    size_t at = 0;
    for (const char *letter = name; *letter; letter++) at = (at * 31 + *letter) % MOST_FUNCTIONS;
    pthread_mutex_lock(&lock);
    while (functions[at].name && strcmp(functions[at].name, name)) at = (at + 1) % MOST_FUNCTIONS;
    if (!functions[at].name) {
        if (!(functions[at].name = strdup(name))) abort();
        for (size_t i = 0; i < sizeof traits / sizeof *traits; i++)
            if (strstr(name, traits[i].part)) functions[at].traits |= traits[i].trait;
    }
    pthread_mutex_unlock(&lock);
    return at;
}

/* Asked a second time, the loader's end of the chain answers with the chain's start. */
PFN_vkVoidFunction keep_below(struct owner *owner, const char *name, PFN_vkVoidFunction below) {
    PFN_vkVoidFunction *kept = &owner->below[number_of(name)];
    return *kept = *kept ?: below;
}

PFN_vkVoidFunction relay_in(struct owner *owner, const char *name, PFN_vkVoidFunction checking,
                            PFN_vkVoidFunction below) {
    bool is_asked_for = owner->instance->is_asked_for;
    if (!checking || !(below || is_asked_for)) return is_asked_for ? NULL : below;
    size_t at = number_of(name);
    if (functions[at].traits & (IS_PRIVATE | (is_asked_for ? 0 : SHOWS_LAYERS))) return below;
    keep_below(owner, name, below);
    owner->checking[at] = owner->checking[at] ?: checking;
    return (PFN_vkVoidFunction)(entries_in + at * ENTRY_BYTES);
}

PFN_vkVoidFunction relay_out(struct owner *owner, const char *name, PFN_vkVoidFunction below) {
    if (!below && !strstr(name, "DebugUtilsMessenger")) return NULL;
    keep_below(owner, name, below);
    return (PFN_vkVoidFunction)(entries_out + number_of(name) * ENTRY_BYTES);
}

void enter_validation(struct visit *visit) {
    gpasim_enter_driver();
    current = visit;
}

struct visit *leave_validation(void) {
    struct visit *visit = current;
    current = NULL;
    gpasim_leave_driver();
    deliver_messages(visit->caller, visit->name);
    return visit;
}

bool is_optional_visit(void) { return current && current->is_optional; }

/* The layer has bugs of its own. Where gpasim has turned it on, the program goes on without it. */
static _Atomic bool has_crashed;

bool escape_from_crash(int number, void *address, void *context) {
    (void)address;
    if (number != SIGSEGV || !current || !current->way_out) return false;
    has_lost_track = has_crashed = true;
    pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
    siglongjmp(*current->way_out, 1);
}

/* exit() destroys the layer's static objects, and may then run destructors of the program's that
 * call Vulkan. Those of the exiting thread's own variables come before both. */
static _Atomic bool is_exiting;
extern void *__dso_handle;
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);

static void note_exit(void *unused) {
    (void)unused;
    is_exiting = true;
}

static void watch_for_exit(void) {
    static __thread bool has_looked;
    if (has_looked) return;
    has_looked = true;
    if (gettid() == getpid()) __cxa_thread_atexit_impl(note_exit, NULL, &__dso_handle);
}

/* Every relayed call is made here, so that they all have one return address. */
__attribute__((noinline, noclone)) static uint64_t forward(PFN_vkVoidFunction function,
                                                           const struct arguments *arguments) {
    volatile uint64_t result = ((any_function *)function)(WORDS(KEPT_WORD), FLOATS(KEPT_FLOAT));
    return result;
}

static const void *return_address(void) { return __builtin_return_address(0); }

static uint64_t call_below(const struct visit *visit, const struct arguments *arguments) {
    const void *relay = (const void *)forward((PFN_vkVoidFunction)return_address, arguments);
    gpasim_call_for(relay, visit->caller);
    uint64_t result = forward(visit->below, arguments);
    gpasim_call_for(NULL, NULL);
    return result;
}

/* Run a part of a visit, from the way in or out to the next one. */
static void resume(struct visit *visit) {
    enter_validation(visit);
    if (visit->new_queue) visit->threads = list_threads();
}

static void suspend(struct visit *visit, unsigned traits) {
    if (visit->new_queue && adopt_new_threads(visit->threads)) *visit->new_queue = visit->queue;
    if (traits & RETIRES) await_retirement();
    leave_validation();
}

static uint64_t call_validation(struct visit *visit, unsigned traits, PFN_vkVoidFunction checking,
                                const struct arguments *arguments) {
    resume(visit);
    uint64_t result = forward(checking, arguments);
    suspend(visit, traits);
    return result;
}

static uint64_t call_or_escape(struct visit *visit, unsigned traits, PFN_vkVoidFunction checking,
                               const struct arguments *arguments) {
    sigjmp_buf way_out;
    visit->way_out = visit->is_optional ? &way_out : NULL;
    if (!sigsetjmp(way_out, false)) return call_validation(visit, traits, checking, arguments);
    if (current) {
        leave_validation();
        gpasim_validation_crashed(visit->name);
    }
    return visit->result;
}

/* Tell the simulator what bears on whether a finding can be trusted. */
static void describe(struct function *function, const void *caller, const uint64_t *words) {
    static bool has_offsets;
    if (!function->was_called) {
        function->was_called = true;
        gpasim_validation_sees(function->name);
        Dl_info from;
        if (dladdr(caller, &from) && strstr(from.dli_fname, RENDERDOC))
            gpasim_validation_sees(RENDERDOC);
    }
    if (function->traits & CREATES_SEMAPHORE) {
        const VkSemaphoreTypeCreateInfo *type = (const void *)words[1];
        while (type && type->sType != VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO)
            type = type->pNext;
        if (type && type->semaphoreType) gpasim_validation_sees(TIMELINES);
    } else if (function->traits & CREATES_SHADER) {
        const VkShaderModuleCreateInfo *info = (const void *)words[1];
        gpasim_validation_shader(info->pCode, info->codeSize);
    } else if (function->traits & BINDS_SETS && !has_offsets) {
        has_offsets = strchr(function->name, '2') || (uint32_t)words[6];
        if (has_offsets) gpasim_validation_sees(DYNAMIC_OFFSETS);
    } else if (function->traits & ACQUIRES) {
        const VkAcquireNextImageInfoKHR *info = (const void *)words[1];
        if (strchr(function->name, '2') ? (uint64_t)info->fence : words[4])
            gpasim_validation_sees(ACQUIRE_FENCES);
    }
}

/* The layer names a submission only by its command buffers, and at times only once it is over. */
static void describe_submission(const struct visit *visit, const uint64_t *words) {
    const VkSubmitInfo *plain = (const void *)words[2];
    const VkSubmitInfo2 *newer = (const void *)words[2];
    bool is_newer = strchr(visit->name, '2');
    for (uint32_t at = 0; at < (uint32_t)words[1]; at++) {
        uint32_t count = is_newer ? newer[at].commandBufferInfoCount : plain[at].commandBufferCount;
        for (uint32_t i = 0; i < count; i++) {
            VkCommandBuffer commands = is_newer ? newer[at].pCommandBufferInfos[i].commandBuffer
                                                : plain[at].pCommandBuffers[i];
            gpasim_validation_submitted_from(visit->caller, commands);
        }
        if (!count) gpasim_validation_submitted_from(visit->caller, NULL);
    }
}

/* An old layer stalls if the value waited for is not exactly one that was signalled. So in place of
 * the wait, it is shown a reading of each semaphore. */
static uint64_t wait_unseen(struct owner *device, const struct visit *wait,
                            const struct arguments *arguments) {
    uint64_t result = call_below(wait, arguments), handle = arguments->words[0];
    const VkSemaphoreWaitInfo *info = (const void *)arguments->words[1];
    bool is_alias = strstr(wait->name, "KHR");
    const char *name = is_alias ? "vkGetSemaphoreCounterValueKHR" : "vkGetSemaphoreCounterValue";
    for (uint32_t i = 0; (VkResult)result == VK_SUCCESS && i < info->semaphoreCount; i++) {
        uint64_t value = gpasim_validation_value(info->pSemaphores[i]);
        struct arguments reading = {
            .words = {handle, (uint64_t)info->pSemaphores[i], (uint64_t)&value}};
        struct visit visit = {.name = name, .caller = wait->caller};
        call_validation(&visit, RETIRES, device->checking[number_of(name)], &reading);
    }
    return result;
}

static void stop_listening(struct owner *instance) {
    const char *name = "vkDestroyDebugUtilsMessengerEXT";
    enter_validation(&(struct visit){.name = name});
    PFN_vkVoidFunction destroy = instance->checking_instance(instance->handle, name);
    ((PFN_vkDestroyDebugUtilsMessengerEXT)destroy)(instance->handle, instance->messenger, NULL);
    leave_validation();
}

/* Return where to keep a queue once its thread has started, or NULL if that has happened. */
static uint64_t *place_of(struct owner *device, uint64_t queue) {
    uint64_t *at = device->served_queues, *last = at + MOST_QUEUES - 1;
    while (at < last && *at && *at != queue) at++;
    return *at == queue ? NULL : at;
}

static size_t number_in(double last) { return (size_t)gpasim_bits(last); }

__attribute__((used)) static uint64_t on_way_in(WORDS(WORD), FLOATS(FLOAT)) {
    struct arguments arguments = {{WORDS(GIVEN_WORD)}, {FLOATS(GIVEN_FLOAT)}};
    size_t at = number_in(float7);
    struct function *function = &functions[at];
    struct owner *owner = owner_of((void *)word0);
    if (!owner->checking[at]) owner = owner->instance;
    /* Only a layer that gpasim has turned on passes handles as they are, and can be left out. */
    bool is_optional = !owner->instance->is_asked_for;
    struct visit visit = {.name = function->name, .caller = __builtin_return_address(0),
                          .below = owner->below[at], .is_optional = is_optional};
    watch_for_exit();
    if (is_optional && (has_lost_track || is_exiting)) return call_below(&visit, &arguments);
    if (function->traits & USES_QUEUE) visit.new_queue = place_of(owner, visit.queue = word0);
    describe(function, visit.caller, arguments.words);
    if (is_optional && function->traits & WAITS_FOR_SEMAPHORES && getenv(OLD_LAYER))
        return wait_unseen(owner, &visit, &arguments);
    if (function->traits & DESTROYS_INSTANCE) stop_listening(owner);
    uint64_t result = call_or_escape(&visit, function->traits, owner->checking[at], &arguments);
    if (is_optional && has_lost_track && !visit.has_gone_below)
        return call_below(&visit, &arguments);
    if (function->traits & SUBMITS) describe_submission(&visit, arguments.words);
    return result;
}

static bool are_aliases(const char *one, const char *other) {
    while (*one && *one == *other) one++, other++;
    const char *rest = *one ? one : other;
    return !(*one && *other) && (!*rest || !strcmp(rest, "KHR") || !strcmp(rest, "EXT"));
}

__attribute__((used)) static uint64_t on_way_out(WORDS(WORD), FLOATS(FLOAT)) {
    struct arguments arguments = {{WORDS(GIVEN_WORD)}, {FLOATS(GIVEN_FLOAT)}};
    size_t at = number_in(float7);
    struct visit *visit = current;
    if (!visit || !are_aliases(visit->name, functions[at].name)) { /* the layer's own question */
        struct owner *owner = owner_of((void *)word0);
        return forward(owner->below[at] ?: owner->instance->below[at], &arguments);
    }
    if (!visit->below) return VK_SUCCESS;
    visit->has_gone_below = true;
    suspend(visit, functions[at].traits & SIGNALS ? RETIRES : 0);
    visit->result = call_below(visit, &arguments);
    if (has_crashed && visit->way_out) siglongjmp(*visit->way_out, 1); /* it may hold locks */
    resume(visit);
    return visit->result;
}
