/* Lets a process outside, such as the X server, answer what it has been sent before the program
 * goes on. So it seems to take no time, and its real speed does not show. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core.h"

#define MOST_LOOKS 5000
#define BETWEEN_LOOKS 20000 /* nanoseconds */
#define MOST_MISSES 3       /* in a row, after which a peer is taken to be always busy */

static bool is_running(int status) {
    char text[64] = "";
    const char *end = REAL(pread)(status, text, sizeof text - 3, 0) > 0 ? strrchr(text, ')') : NULL;
    return end && (end[2] == 'R' || end[2] == 'D');
}

/* The write has woken it, so it has dealt with that once it sleeps again. */
static void await_sleep(pid_t peer) {
    static int misses;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", peer);
    int status = misses < MOST_MISSES ? open(path, O_RDONLY | O_CLOEXEC) : -1, looks = 0;
    if (status < 0) return;
    while (is_running(status) && ++looks < MOST_LOOKS)
        REAL(nanosleep)(&(struct timespec){0, BETWEEN_LOOKS}, NULL);
    misses = looks < MOST_LOOKS ? 0 : misses + 1;
    close(status);
}

void let_peer_answer(int file) {
    int error = errno;
    struct ucred peer;
    if (self.batched) flush(); /* whoever reads this may use what those calls have made */
    self.inside++;
    if (!getsockopt(file, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer})) {
        if (!peer.pid)
            self.expects_answer = true; /* over the network, or from another container */
        else if (peer.pid != getpid())
            await_sleep(peer.pid);
    }
    self.inside--;
    errno = error;
}
