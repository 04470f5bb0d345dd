"""Reports give a chain of the program's own frames, each under its true file's name."""

import pytest

from gpasim import Hang
from gpasim.native import ProgramFailed
from tests.native.programs import needs, run_program

HEADER = """
#include <pthread.h>
static inline void take(pthread_mutex_t *mutex) {
    if (pthread_mutex_lock(mutex)) __builtin_trap();
}
static inline void poke(volatile int *where) {
    *where = 1;
}
"""
SOURCE = """#include "helper.h"
static pthread_mutex_t mutexes[2];
static __attribute__((noinline)) int outer(int which, int crashes) {
    if (crashes) poke(0);
    take(&mutexes[which]);
    return which;
}
int main(int argc, char **argv) {
    int sum = outer(0, argc > 1);
    sum += outer(1, 0);
    return sum + outer(0, 0) + 1;
}
"""


@pytest.fixture(params=["-O0", "-O1", "-O0 -gdwarf-4", "-O0 -gz", "-O0 -no-pie"])
def program(compiled, tmp_path, request):
    needs("addr2line")
    (tmp_path / "helper.h").write_text(HEADER)
    (tmp_path / "app.c").write_text(SOURCE)
    return compiled(tmp_path / "app.c", *request.param.split())


def chain_of(site):
    frames = (site, *site.callers)
    return [(each.file.rpartition("/")[2], each.line, each.function) for each in frames]


def test_a_hang_has_the_callers_of_this_call_and_not_of_an_earlier_one(program):
    with pytest.raises(Hang) as raised:
        run_program(program)
    (site,) = (each.site for each in raised.value.waiters if each.name == "thread 'main'")
    assert chain_of(site) == [("helper.h", 4, "take"), ("app.c", 5, "outer"), ("app.c", 11, "main")]
    assert "app.c:11 in main" in str(raised.value)


def test_a_crash_has_its_callers(program):
    with pytest.raises(
        ProgramFailed, match=r"helper.h:7 in poke.*\n.*app.c:4 in outer\n.*app.c:9 "
    ):
        run_program(program, "crash").value.check()
