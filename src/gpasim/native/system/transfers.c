/* A system call on a protected page gives EFAULT, and no signal. So the calls that move bytes are
 * given another address of the same bytes, by the library that protects them. */

#undef _FORTIFY_SOURCE
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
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

#define UNWRAPPED(...) __VA_ARGS__
#define MOVES(type, name, parameters, arguments, bytes, writes) \
    GPASIM_EXPORT type name parameters { \
        void *alias = alias_of((void *)start); \
        type result = REAL(name) arguments; \
        moved(start, alias, (ssize_t)(bytes), writes); \
        return result; \
    }
#define ON_FILE(name, qualifier, writes, parameters, ...) \
    MOVES(ssize_t, name, (int file, qualifier void *start, size_t size UNWRAPPED parameters), \
          (file, alias, size, ##__VA_ARGS__), result > (ssize_t)size ? (ssize_t)size : result, writes)
#define FILLS(name, ...) ON_FILE(name, , true, __VA_ARGS__)
#define DRAINS(name, ...) ON_FILE(name, const, false, __VA_ARGS__)
#define ON_STREAM(name, qualifier, writes) \
    MOVES(size_t, name, (qualifier void *start, size_t size, size_t count, FILE *stream), \
          (alias, size, count, stream), result * size, writes)
#define CHECKED_ON_STREAM(name) \
    MOVES(size_t, name, (void *start, size_t room, size_t size, size_t count, FILE *stream), \
          (alias, room, size, count, stream), result * size, true)

FILLS(read, ())
FILLS(__read_chk, (, size_t room), room)
FILLS(pread, (, off_t at), at)
FILLS(pread64, (, off64_t at), at)
FILLS(__pread_chk, (, off_t at, size_t room), at, room)
FILLS(__pread64_chk, (, off64_t at, size_t room), at, room)
FILLS(recv, (, int flags), flags)
FILLS(__recv_chk, (, size_t room, int flags), room, flags)
FILLS(recvfrom, (, int flags, __SOCKADDR_ARG from, socklen_t *length), flags, from, length)
FILLS(__recvfrom_chk, (, size_t room, int flags, __SOCKADDR_ARG from, socklen_t *length), room,
      flags, from, length)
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
MOVES(ssize_t, getrandom, (void *start, size_t size, unsigned flags), (alias, size, flags), result,
      true)
MOVES(int, getentropy, (void *start, size_t size), (alias, size), result ? 0 : size, true)
#if __GLIBC_PREREQ(2, 36)
#include <stdlib.h>
GPASIM_EXPORT void arc4random_buf(void *start, size_t size) {
    void *alias = alias_of(start);
    REAL(arc4random_buf)(alias, size);
    moved(start, alias, (ssize_t)size, true);
}
#endif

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
        return WITH_PARTS(parts, count, writes, REAL(name)(file, given, count, ##__VA_ARGS__)); \
    }
#define BOTH_WAYS(reading, writing, ...) \
    ON_PARTS(reading, true, __VA_ARGS__) ON_PARTS(writing, false, __VA_ARGS__)

BOTH_WAYS(readv, writev, ())
BOTH_WAYS(preadv, pwritev, (, off_t at), at)
BOTH_WAYS(preadv64, pwritev64, (, off64_t at), at)
BOTH_WAYS(preadv2, pwritev2, (, off_t at, int flags), at, flags)
BOTH_WAYS(preadv64v2, pwritev64v2, (, off64_t at, int flags), at, flags)

GPASIM_EXPORT ssize_t sendmsg(int file, const struct msghdr *message, int flags) {
    if (!aliases || !message) return REAL(sendmsg)(file, message, flags);
    struct msghdr copy = *message;
    return WITH_PARTS(message->msg_iov, copy.msg_iovlen, false,
                      (copy.msg_iov = given, REAL(sendmsg)(file, &copy, flags)));
}

GPASIM_EXPORT ssize_t recvmsg(int file, struct msghdr *message, int flags) {
    if (!aliases || !message) return REAL(recvmsg)(file, message, flags);
    struct iovec *parts = message->msg_iov;
    ssize_t size = WITH_PARTS(parts, message->msg_iovlen, true,
                              (message->msg_iov = given, REAL(recvmsg)(file, message, flags)));
    message->msg_iov = parts;
    return size;
}

long raw_call(long number, long a[6]) {
    int at = number == SYS_getrandom ? 0 : 1;
    bool fills = number == SYS_getrandom || number == SYS_read || number == SYS_pread64 ||
                 number == SYS_recvfrom;
    bool drains = number == SYS_write || number == SYS_pwrite64 || number == SYS_sendto;
    void *start = (void *)a[at];
    if (fills || drains) a[at] = (long)alias_of(start);
    long result = REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    moved(start, (void *)a[at], result < a[at + 1] ? result : a[at + 1], fills);
    return result;
}
