"""`gpasim exec -- gdb --args PROGRAM`."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpasim.native import vulkan
from tests.native.programs import SOURCES, line_of, needs, needs_shim

ENDLESS = SOURCES / "endless.c"
EXAMPLES = Path(__file__).parents[2] / "scenarios" / "native"
EXEC = (sys.executable, "-m", "gpasim", "exec")
GDB = ("gdb", "-q", "-nx")
PLAIN = "g3-FgAAq0YKJmjwmBiAQG0tAACU"


@pytest.fixture(autouse=True)
def _has_gdb(strict_build):
    needs("gdb")
    if subprocess.run([*GDB, "-batch", "-ex", "run", "true"], capture_output=True).returncode:
        pytest.skip("gdb may not trace a program here")


def gpasim_exec(*words):
    command = [*EXEC, *map(str, words)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, text=True, **streams)


def in_gdb(options, commands, *argv):
    """Return the status, and what is printed before and after the program stops."""
    script = [word for command in ("run", *commands) for word in ("-ex", command)]
    done = gpasim_exec(*options, "--", *GDB, "-batch", *script, "--args", *argv)
    return done.returncode, *done.stdout.split("received signal", 1)


@pytest.mark.parametrize("use", ["deadlock", "deadlock_beside_a_loop"])
def test_a_hang_stops_in_gdb_with_every_thread(compiled, use):
    options = "--stop-after", "2s"
    status, before, after = in_gdb(options, ["thread apply all bt"], compiled(ENDLESS), use)
    assert status == 1
    assert "These wait for each other in a cycle" in before
    assert len(re.findall(r"(?m)^#\d+ .* in take_both \(", after)) == 2
    assert re.search(r"(?m)^#\d+ .* in main \(", after)
    assert "\napp failed at " in after


def test_a_program_that_blocks_every_signal_stops_too(compiled):
    status, _, after = in_gdb([], ["bt"], compiled(ENDLESS), "deadlock", "blocks")
    assert status == 1
    assert re.search(r"(?m)^#\d+ .* in take_both \(", after)


def test_a_replay_stops_in_the_call_of_its_hazard_and_can_go_on(compiled):
    needs_shim(vulkan.SHIM)
    engine = compiled(EXAMPLES / "engine.cpp", "-lvulkan", "-ldl")
    search = gpasim_exec("--runs", 60, "--max-failures", 1, "--", engine)
    replay = "--replay", re.search(r"g3-\S+", search.stdout)[0]
    status, before, after = in_gdb(replay, ["bt", "continue"], engine)
    assert status == 1
    assert "Hazard: early-poll" in before
    assert re.search(r"(?m)^#\d+ .* in Engine::draw \(", after)
    assert "[Inferior 1" in after


def test_a_race_on_mapped_memory_is_found_without_gdb_and_stops_in_it(compiled):
    needs_shim(vulkan.SHIM)
    renderer = compiled(source := EXAMPLES / "renderer.cpp", "-lvulkan")
    status, before, after = in_gdb(["--replay", PLAIN], ["thread apply 1 bt"], renderer)
    assert status == 1
    assert "Hazard: data-race" in before
    assert line_of(source, "].colour =") in before
    assert re.search(r"(?m)^#\d+ .* in main \(", after)
    assert "HazardError: data-race" in after


def test_gdb_has_the_terminal_and_ctrl_c(compiled):
    ours, theirs = pty.openpty()
    command = [*EXEC, "--", *GDB, "--args", compiled(ENDLESS), "deadlock"]
    needs("setsid")
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(
        ["setsid", "-cw", *command], env={**os.environ, "TERM": "dumb"}, **streams
    )
    os.close(theirs)

    def answer(typed, end):
        os.write(ours, typed)
        said = b""
        while end not in said:
            said += os.read(ours, 4096)
        return said

    try:
        answer(b"", b"(gdb) ")
        answer(b"\x03", b"Quit")
        assert b"Hang: At 1 ms" in answer(b"run\n", b"SIGTRAP")
        answer(b"set confirm off\nquit\n", b"Replay: ")
        assert process.wait() == 1
    finally:
        process.kill()
        process.wait()
        os.close(ours)


STARTS_GDB = r"""
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
static int ends[2];
static void *await_input(void *unused) {
    poll(&(struct pollfd){ends[0], POLLIN}, 1, -1);
    return unused;
}
static void on_crash(int number) {
    char id[16];
    sprintf(id, "%d", getpid());
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (!fork()) dup2(ends[0], 0), execlp("gdb", "gdb", "-q", "-nx", "-p", id, NULL);
    wait(NULL);
}
int main(void) {
    pthread_t thread;
    pipe(ends), signal(SIGSEGV, on_crash), pthread_create(&thread, NULL, await_input, NULL);
    return *(volatile int *)0;
}
"""


def test_a_crash_handler_that_starts_gdb_does_not_hold_the_run(compiled):
    done = gpasim_exec("--", compiled(STARTS_GDB))
    assert done.returncode == 1
    assert "is stopped by a debugger that the program has started" in done.stdout
