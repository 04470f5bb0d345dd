"""On the plain schedule a program gives what it gives bare, and under a seed it repeats."""

import re
import subprocess

import pytest

import gpasim
from gpasim import Hang, faults
from tests.native.programs import SOURCES, run_program

SOURCE = SOURCES / "as_bare.c"
CASES = re.findall(r"^    CASE\((\w+)\);", SOURCE.read_text(), re.MULTILINE)


@pytest.fixture
def app(compiled):
    return compiled(SOURCE, "-fopenmp", "-O1", "-D_FORTIFY_SOURCE=2")


@pytest.mark.parametrize("case", CASES)
def test_it_prints_what_it_prints_bare(app, case):
    bare = subprocess.run([app, case], capture_output=True, text=True, timeout=60, check=True)
    done = run_program(app, case).value
    assert (done.returncode, done.stdout) == (0, bare.stdout)
    assert bare.stdout


@pytest.mark.parametrize(
    "case", ["robust_mutex", "lock_of_stdio", "full_pipe", "own_server", "timer_files", "openmp"]
)
def test_a_seed_gives_one_run_on_a_busy_machine(app, case):
    runs = [run_program(app, case, seed=2, faults=faults.timing()) for _ in range(3)]
    assert len({(run.digest, run.value.stdout) for run in runs}) == 1
    assert runs[0].value.returncode == 0
    assert not any("Thread" in note for note in runs[0].value.notes)


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("second_read_lock", "thread 'main' is in pthread_rwlock_rdlock, and waits for a lock"),
        ("destroyed_condition", "is in pthread_cond_destroy, and waits for a signal to reach"),
    ],
)
def test_what_hangs_bare_is_a_deadlock(app, case, said):
    with pytest.raises(subprocess.TimeoutExpired):
        subprocess.run([app, case], timeout=0.3)
    with pytest.raises(Hang, match="nothing can ever run again") as raised:
        run_program(app, case)
    assert said in str(raised.value)


RANDOM = """
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <fstream>
#include <random>
#include <sys/random.h>
#include <unistd.h>
int main() {
    unsigned words[6] = {std::random_device()()};
    getrandom(&words[1], 4, 0), getentropy(&words[2], 4);
    read(open("/dev/urandom", O_RDONLY), &words[3], 4);
    fread(&words[4], 4, 1, fopen("/dev/urandom", "rb"));
    std::ifstream("/dev/urandom").read((char *)&words[5], 4);
    for (unsigned word : words) printf("%u ", word);
}
"""


def test_random_bytes_follow_the_seed(compiled):
    program = compiled(RANDOM, cxx=True)
    first, again, other = (run_program(program, seed=seed).value.stdout for seed in (1, 1, 2))
    assert first == again
    assert len({*first.split(), *other.split()}) == 12


WAITS_ONCE = """
#include <assert.h>
#include <pthread.h>
#include <unistd.h>
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t loaded = PTHREAD_COND_INITIALIZER;
int is_loaded;
void *load(void *unused) {
    usleep(1000), pthread_mutex_lock(&mutex);
    is_loaded = 1, pthread_cond_signal(&loaded), pthread_mutex_unlock(&mutex);
    return unused;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, load, 0), pthread_mutex_lock(&mutex);
    TEST (!is_loaded) pthread_cond_wait(&loaded, &mutex);
    assert(is_loaded);
}
"""


def test_a_search_finds_if_in_place_of_while(compiled):
    def search(word):
        program = compiled(WAITS_ONCE, f"-DTEST={word}")

        async def scenario():
            (await gpasim.native.run(gpasim.Gpu("RX 6800 XT"), [program])).check()

        return gpasim.stress(scenario, runs=20)

    (failure,) = search("if").failures
    assert failure.departures == 1
    assert "'main' wakes from a condition that nothing has signalled" in failure.story
    search("while").check()
