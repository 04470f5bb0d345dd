/* The calls that move bytes. One that would block waits in simulated time first.
 *
 * A system call on a protected page gives EFAULT, and no signal. So they are given another address
 * of the same bytes, by the library that protects them. */

#undef _FORTIFY_SOURCE
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core.h"

#undef fread_unlocked
#undef fwrite_unlocked

static const struct gpasim_aliases *_Atomic aliases;

void gpasim_use_aliases(const struct gpasim_aliases *given) { aliases = given; }

static void *alias_of(void *start) {
    return aliases && !self.inside ? aliases->find(start) : start;
}

/* Only the bytes that the call has really moved count as touched. */
static void moved(const void *start, const void *alias, ssize_t size, bool writes) {
    int error = errno;
    if (alias != start && size > 0) aliases->touched(start, (size_t)size, writes);
    errno = error;
}

enum source { FAILS, IS_READY, IS_RANDOM };

static enum source before_reading(const void *caller, const char *call, int file, size_t size,
                                  int flags) {
    if (!size || flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE) || !is_simulated(caller))
        return IS_READY;
    int error = errno;
    struct stat facts;
    if (fstat(file, &facts) || S_ISREG(facts.st_mode)) return errno = error, IS_READY;
    if (S_ISCHR(facts.st_mode) && (facts.st_rdev | 1) == makedev(1, 9)) return IS_RANDOM;
    return await_file(caller, call, file, POLLIN) ? IS_READY : FAILS;
}

static ssize_t after_writing(const void *caller, int file, ssize_t result) {
    if (result > 0 && file > STDERR_FILENO && is_simulated(caller)) let_peer_answer(file);
    return result;
}

static ssize_t random_bytes(void *start, size_t size) {
    fill_random(start, size);
    return (ssize_t)size;
}

#define UNWRAPPED(...) __VA_ARGS__
#define MOVES(type, name, parameters, call, bytes, writes) \
    GPASIM_EXPORT type name parameters { \
        void *alias = alias_of((void *)start); \
        type result = (call); \
        moved(start, alias, (ssize_t)(bytes), writes); \
        return result; \
    }
#define ON_FILE(name, qualifier, writes, parameters, call) \
    MOVES(ssize_t, name, (int file, qualifier void *start, size_t size UNWRAPPED parameters), call, \
          result > (ssize_t)size ? (ssize_t)size : result, writes)
#define READS(name, shown, flags, parameters, ...) \
    ON_FILE(name, , true, parameters, ({ \
        enum source source = before_reading(CALLER, shown, file, size, flags); \
        source == IS_READY ? REAL(name)(file, alias, size, ##__VA_ARGS__) \
        : source == FAILS  ? -1 \
                           : random_bytes(alias, size); \
    }))
#define FILLS(name, parameters, ...) \
    ON_FILE(name, , true, parameters, REAL(name)(file, alias, size, __VA_ARGS__))
#define DRAINS(name, parameters, ...) \
    ON_FILE(name, const, false, parameters, \
            after_writing(CALLER, file, REAL(name)(file, alias, size, ##__VA_ARGS__)))
#define ON_STREAM(name, qualifier, writes) \
    MOVES(size_t, name, (qualifier void *start, size_t size, size_t count, FILE *stream), \
          REAL(name)(alias, size, count, stream), result * size, writes)
#define CHECKED_ON_STREAM(name) \
    MOVES(size_t, name, (void *start, size_t room, size_t size, size_t count, FILE *stream), \
          REAL(name)(alias, room, size, count, stream), result * size, true)

READS(read, "read", 0, ())
READS(__read_chk, "read", 0, (, size_t room), room)
READS(recv, "recv", flags, (, int flags), flags)
READS(__recv_chk, "recv", flags, (, size_t room, int flags), room, flags)
READS(recvfrom, "recvfrom", flags, (, int flags, __SOCKADDR_ARG from, socklen_t *length), flags,
      from, length)
READS(__recvfrom_chk, "recvfrom", flags,
      (, size_t room, int flags, __SOCKADDR_ARG from, socklen_t *length), room, flags, from, length)
FILLS(pread, (, off_t at), at)
FILLS(pread64, (, off64_t at), at)
FILLS(__pread_chk, (, off_t at, size_t room), at, room)
FILLS(__pread64_chk, (, off64_t at, size_t room), at, room)
DRAINS(write, ())
DRAINS(pwrite, (, off_t at), at)
DRAINS(pwrite64, (, off64_t at), at)
DRAINS(send, (, int flags), flags)
DRAINS(sendto, (, int flags, __CONST_SOCKADDR_ARG to, socklen_t length), flags, to, length)
ON_STREAM(fread, , true)
ON_STREAM(fread_unlocked, , true)
ON_STREAM(fwrite, const, false)
ON_STREAM(fwrite_unlocked, const, false)
CHECKED_ON_STREAM(__fread_chk)
CHECKED_ON_STREAM(__fread_unlocked_chk)
MOVES(ssize_t, getrandom, (void *start, size_t size, unsigned flags),
      is_simulated(CALLER) ? random_bytes(alias, size) : REAL(getrandom)(alias, size, flags), result,
      true)
MOVES(int, getentropy, (void *start, size_t size),
      is_simulated(CALLER) ? (fill_random(alias, size), 0) : REAL(getentropy)(alias, size),
      result ? 0 : size, true)

GPASIM_EXPORT void arc4random_buf(void *start, size_t size) {
    void *alias = alias_of(start);
    is_simulated(CALLER) ? fill_random(alias, size) : REAL(arc4random_buf)(alias, size);
    moved(start, alias, (ssize_t)size, true);
}

/* Vectors */

static size_t parts_to_alias(const struct iovec *parts, size_t count) {
    for (size_t i = 0; aliases && parts && count <= IOV_MAX && i < count; i++)
        if (alias_of(parts[i].iov_base) != parts[i].iov_base) return count;
    return 0;
}

/* Evaluate `call`, in which `given` stands for `parts`. */
#define WITH_PARTS(parts, count, writes, call) \
    ({ \
        size_t aliased = parts_to_alias(parts, (size_t)(count)); \
        struct iovec copies[aliased + 1], *given = aliased ? copies : (struct iovec *)(parts); \
        for (size_t i = 0; i < aliased; i++) \
            copies[i] = (struct iovec){alias_of((parts)[i].iov_base), (parts)[i].iov_len}; \
        ssize_t result = (call), left = result; \
        for (size_t i = 0; i < aliased; left -= (ssize_t)copies[i++].iov_len) { \
            ssize_t size = (ssize_t)copies[i].iov_len; \
            moved((parts)[i].iov_base, copies[i].iov_base, left < size ? left : size, writes); \
        } \
        result; \
    })
#define ON_PARTS(name, writes, parameters, ...) \
    GPASIM_EXPORT ssize_t name(int file, const struct iovec *parts, int count UNWRAPPED parameters) { \
        ssize_t total = WITH_PARTS(parts, count, writes, REAL(name)(file, given, count, ##__VA_ARGS__)); \
        return writes ? total : after_writing(CALLER, file, total); \
    }
#define BOTH_WAYS(reading, writing, ...) \
    ON_PARTS(reading, true, __VA_ARGS__) ON_PARTS(writing, false, __VA_ARGS__)

BOTH_WAYS(readv, writev, ())
BOTH_WAYS(preadv, pwritev, (, off_t at), at)
BOTH_WAYS(preadv64, pwritev64, (, off64_t at), at)
BOTH_WAYS(preadv2, pwritev2, (, off_t at, int flags), at, flags)
BOTH_WAYS(preadv64v2, pwritev64v2, (, off64_t at, int flags), at, flags)

GPASIM_EXPORT ssize_t sendmsg(int file, const struct msghdr *message, int flags) {
    if (!message) return REAL(sendmsg)(file, message, flags);
    struct msghdr copy = *message;
    return after_writing(CALLER, file,
                         WITH_PARTS(message->msg_iov, copy.msg_iovlen, false,
                                    (copy.msg_iov = given, REAL(sendmsg)(file, &copy, flags))));
}

GPASIM_EXPORT ssize_t recvmsg(int file, struct msghdr *message, int flags) {
    if (before_reading(CALLER, __func__, file, 1, flags) == FAILS) return -1;
    if (!aliases || !message) return REAL(recvmsg)(file, message, flags);
    struct iovec *parts = message->msg_iov;
    ssize_t size = WITH_PARTS(parts, message->msg_iovlen, true,
                              (message->msg_iov = given, REAL(recvmsg)(file, message, flags)));
    message->msg_iov = parts;
    return size;
}

long raw_call(const void *caller, long number, long a[6]) {
    int at = number == SYS_getrandom ? 0 : 1;
    bool fills = number == SYS_getrandom || number == SYS_read || number == SYS_pread64 ||
                 number == SYS_recvfrom;
    bool drains = number == SYS_write || number == SYS_pwrite64 || number == SYS_sendto;
    void *start = (void *)a[at];
    if (fills || drains) a[at] = (long)alias_of(start);
    long result = number == SYS_getrandom && is_simulated(caller)
                      ? random_bytes((void *)a[0], (size_t)a[1])
                      : REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    moved(start, (void *)a[at], result < a[at + 1] ? result : a[at + 1], fills);
    return result;
}
