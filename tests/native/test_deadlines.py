"""A program that gives up after a timeout which only default lateness made fire has not failed."""

import pytest

import gpasim
from gpasim.native import ProgramFailed

SOURCE = r"""
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
static sem_t loaded, never;
static _Atomic int ready, is_listening;
static const char *use;
static int is(const char *name) { return !strcmp(use, name); }
static int timed_wait(sem_t *semaphore, long milliseconds) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += milliseconds * 1000000;
    end.tv_sec += end.tv_nsec / 1000000000, end.tv_nsec %= 1000000000;
    return !sem_timedwait(semaphore, &end);
}
static void *load(void *unused) {
    usleep(1000);
    ready = 1;
    if (!is("lost") || is_listening) sem_post(&loaded);
    return unused;
}
static void *heartbeat(void *unused) {
    for (;;) timed_wait(&never, 2);
    return unused;
}
int main(int count, char **words) {
    pthread_t thread;
    use = words[count - 1];
    sem_init(&loaded, 0, 0), sem_init(&never, 0, 0);
    if (is("periodic")) pthread_create(&thread, NULL, heartbeat, NULL);
    pthread_create(&thread, NULL, load, NULL);
    if (is("periodic")) return usleep(10000), !ready;
    usleep(100);
    is_listening = 1;
    if (timed_wait(&loaded, is("lost") ? 500 : 5)) return 0;
    if (is("abort")) abort();
    if (is("crash")) raise(SIGSEGV);
    return 1;
}
"""


@pytest.fixture
def search(compiled):
    def search(use, **options):
        async def scenario():
            (await gpasim.native.run(gpasim.Gpu("RX 6800 XT"), [compiled(SOURCE), use])).check()

        return gpasim.stress(scenario, runs=12, max_failures=1, **options)

    return search


@pytest.mark.parametrize("use", ["exit", "abort"])
def test_giving_up_is_no_failure_unless_the_timing_was_asked_for(search, use):
    report = search(use)
    assert (report.verdict, report.runs, report.missed_deadlines > 0) == ("passed", 12, True)
    assert search(use, faults=gpasim.faults.timing()).failed


@pytest.mark.parametrize("use", ["crash", "periodic", "lost"])
def test_a_crash_a_failure_beside_a_usual_timeout_and_an_endless_wait_count(search, use):
    (failure,) = search(use).failures
    assert type(failure.error) is ProgramFailed
