/* Carries calls to the simulator, over one socket for each thread. wire.py has the other end. */

#include <poll.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <unwind.h>

#include "core.h"

#define FULL_BATCH 65536
#define DEEPEST_STACK 48

struct hello {
    uint32_t greeting, pid, tid, unused;
    uint64_t number, inside_at, now_at;
};
struct call_head {
    uint32_t size, number;
    struct gpasim_origin origin;
};
struct reply_head {
    uint32_t size, flags;
    uint64_t value;
    int64_t now;
};
struct effect_head {
    uint32_t kind, size;
    uint64_t address, number;
};

__thread struct thread self;
int64_t simulated_now;
bool turns_are_open;

void *next_function(const char *name) {
    /* Asked by name alone, older releases of glibc give the first conditions and timers. */
    void *found = strstr(name, "pthread_cond_") ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : NULL;
    if (!strncmp(name, "timer_", 6)) found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.3");
    return found ? found : dlsym(RTLD_NEXT, name);
}

void give_up(const char *why) {
    dprintf(STDERR_FILENO, "gpasim: %s\n", why);
    _exit(125);
}

/* The simulation is over. What the program has printed so far may well say why. */
static void leave(void) {
    static atomic_flag leaving = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&leaving)) pause();
    fflush_unlocked(stdout);
    _exit(125);
}

void send_all(int socket, const void *start, size_t size) {
    for (const char *at = start; size;) {
        ssize_t sent = REAL(send)(socket, at, size, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR) continue;
        if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) leave();
        if (sent < 0) give_up("the program has closed its socket to the simulator.");
        at += sent, size -= (size_t)sent;
    }
}

static size_t receive(void *start, size_t least, size_t most) {
    size_t size = 0;
    while (size < least) {
        /* Asleep in recv, the thread would also be woken when the simulator reads its call. */
        self.was_probed = false;
        if (REAL(poll)(&(struct pollfd){self.slot->socket, POLLIN, 0}, 1, -1) < 0) {
            if (self.slot->awaits && !self.was_probed) self.slot->awaits->is_interrupted = true;
            continue;
        }
        ssize_t got = REAL(recv)(self.slot->socket, (char *)start + size, most - size, 0);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) leave();
        size += (size_t)got;
    }
    return size;
}

int open_socket(enum greeting greeting, uint64_t number) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = getenv("GPASIM_SOCKET");
    if (!path) give_up("GPASIM_SOCKET is not set. This library works only under `gpasim exec`.");
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (made < 0) give_up("each thread needs a file descriptor. Raise `ulimit -n`.");
    while (connect(made, (struct sockaddr *)&address, sizeof address))
        if (errno != EINTR) leave();
    struct hello hello = {greeting, getpid(), gettid(), 0, number, (uintptr_t)&self.inside,
                          (uintptr_t)&simulated_now};
    send_all(made, &hello, sizeof hello);
    return made;
}

int gpasim_open_channel(uint64_t number) { return open_socket(GREETING_SERVE, number); }

void notify(enum greeting greeting, uint64_t number) {
    int error = errno;
    close(open_socket(greeting, number));
    errno = error;
}

struct stack {
    uint64_t frames[DEEPEST_STACK];
    int depth;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
    struct stack *stack = argument;
    int interrupted; /* then it is no return address, and is made to look like one */
    uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
    stack->frames[stack->depth++] = address + (interrupted != 0);
    return stack->depth < DEEPEST_STACK ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void send_stack(int socket) {
    struct stack stack = {{0}, 0};
    _Unwind_Backtrace(add_frame, &stack); /* unlike backtrace(), it loads no library */
    send_all(socket, stack.frames, sizeof stack.frames);
}

void gpasim_locate(struct gpasim_place *place) {
    struct stack stack = {{0}, 0};
    _Unwind_Backtrace(add_frame, &stack);
    *place = (struct gpasim_place){.tid = (uint64_t)gettid(), .ticks = (uint64_t)simulated_now};
    memcpy(place->stack, stack.frames, sizeof place->stack);
}

bool gpasim_has_turn(void) { return self.role == SIMULATED && !self.inside; }

static void append(const void *start, size_t size) {
    if (self.batched + size > self.room) {
        self.room = 2 * (self.batched + size) + 1024;
        if (!(self.batch = realloc(self.batch, self.room))) give_up("out of memory.");
    }
    if (size) memcpy(self.batch + self.batched, start, size);
    self.batched += size;
}

void flush(void) {
    send_all(self.slot->socket, self.batch, self.batched);
    self.batched = 0;
}

static void send_memory(const void *start, size_t size) {
    append(start, size);
    flush();
}

static int compare_texts(const void *one, const void *other) { return strcmp(one, other); }

/* A copy of `text` that lives as long as the process. Equal texts share one. */
static const char *interned(const char *text) {
    static void *texts;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    self.inside++;
    pthread_mutex_lock(&lock);
    const char **found = tfind(text, &texts, compare_texts);
    const char *kept = *(found ? found : (const char **)tsearch(strdup(text), &texts, compare_texts));
    pthread_mutex_unlock(&lock);
    self.inside--;
    return kept;
}

/* Do what the handler asked for. A callback may well call the simulator again. */
static uint64_t apply(const char *at, const char *end, uint64_t value) {
    for (struct effect_head effect; at < end; at += effect.size) {
        memcpy(&effect, at, sizeof effect);
        at += sizeof effect;
        if (effect.kind == EFFECT_WRITE) {
            memcpy((void *)effect.address, at, effect.size);
        } else if (effect.kind == EFFECT_CALLBACK) {
            ((void (*)(int, const char *))effect.address)((int)effect.number, at);
        } else if (effect.kind == EFFECT_SIGNAL) {
            take_signal(at);
        } else if (effect.address) {
            *(const char **)effect.address = interned(at);
        } else {
            value = (uintptr_t)interned(at);
        }
    }
    return value;
}

static void set_time(int64_t now) {
    simulated_now = now;
    expire_timerfds();
}

/* Wait for the thread's next turn. It is called inside the library, and returns outside. */
static uint64_t await_reply(int cancel_state) {
    union {
        struct reply_head reply;
        char bytes[256];
    } first;
    size_t size = receive(&first, sizeof first.reply, sizeof first);
    while (first.reply.flags & (REPLY_SEND_STACK | REPLY_SEND_MEMORY | REPLY_SEND_CHANGES)) {
        if (first.reply.flags & REPLY_SEND_STACK)
            send_stack(self.slot->socket);
        else if (first.reply.flags & REPLY_SEND_CHANGES)
            set_time(first.reply.now), send_changes();
        else
            send_memory((const void *)first.reply.value, (size_t)first.reply.now);
        size = receive(&first, sizeof first.reply, sizeof first);
    }
    char *whole = first.bytes;
    if (first.reply.size > size) {
        if (!(whole = malloc(first.reply.size))) give_up("out of memory.");
        memcpy(whole, &first, size);
        receive(whole + size, first.reply.size - size, first.reply.size - size);
    }
    if (first.reply.flags & REPLY_HAS_WAITED) self.busy = 0;
    set_time(first.reply.now);
    turns_are_open = first.reply.flags & REPLY_TURNS_ARE_OPEN;
    self.inside--;
    pthread_setcancelstate(cancel_state, NULL);
    uint64_t value = apply(whole + sizeof first.reply, whole + first.reply.size, first.reply.value);
    if (whole != first.bytes) free(whole);
    return value;
}

static int enter(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    self.inside++;
    return cancel_state;
}

void await_first_turn(void) {
    static const struct call_head room;
    append(&room, sizeof room); /* so that a call from a signal's handler need not allocate */
    self.batched = 0;
    await_reply(enter());
}

uint64_t gpasim_call(const struct gpasim_request *request) {
    gpasim_join();
    int error = errno, cancel_state = enter();
    size_t size = sizeof(struct call_head) + request->word_count * sizeof(uint64_t);
    for (size_t i = 0; i < request->tail_count; i++) size += request->tails[i].size;
    if (size > UINT32_MAX) give_up("a call has more than 4 GiB of arguments.");
    struct call_head call = {.size = (uint32_t)size, .number = request->number};
    if (request->caller) gpasim_find_origin(gpasim_true_caller(request->caller), &call.origin);
    append(&call, sizeof call);
    append(request->words, request->word_count * sizeof(uint64_t));
    for (size_t i = 0; i < request->tail_count; i++)
        append(request->tails[i].start, request->tails[i].size);
    if (!request->batched || self.batched > FULL_BATCH) flush();
    uint64_t value = 0;
    if (request->batched) {
        self.inside--;
        pthread_setcancelstate(cancel_state, NULL);
    } else {
        value = await_reply(cancel_state);
    }
    errno = error;
    return value;
}

__attribute__((destructor)) static void flush_at_exit(void) {
    if (self.role == SIMULATED && self.batched) flush();
}

bool gpasim_turns_are_open(void) { return turns_are_open; }
void gpasim_call_for(const void *relay, const void *caller) {
    self.relay = relay, self.relayed_caller = caller;
}


const void *gpasim_true_caller(const void *address) {
    return address == self.relay ? self.relayed_caller : address;
}

void gpasim_enter_driver(void) { self.inside++; }
void gpasim_leave_driver(void) { self.inside--; }
