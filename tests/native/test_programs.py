"""Programs as processes: how they start, how they end, and what is left of them."""

import asyncio
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest

import gpasim
from gpasim import Gpu, Hang, InputError, UsageError, native
from gpasim.native import ProgramFailed
from gpasim.native.build.compiler import built
from gpasim.native.build.core import CORE
from gpasim.native.build.shim import Library, Shim
from gpasim.native.ipc.table import CallTable
from gpasim.native.launch import command
from gpasim.native.process import procfs
from tests.native.programs import SOURCES, line_of, run_program

POSIX = SOURCES / "posix.c"
CARD = "RX 6800 XT"


@pytest.fixture
def app(compiled):
    return compiled(POSIX)


def test_input_output_and_status_come_through_at_any_size(app):
    text = "é line\n" * 200_000

    async def scenario():
        return await native.run(Gpu(CARD), [app, "echoes"], stdin=text)

    done = gpasim.run(scenario).value
    assert (done.returncode, done.stdout == text, done.stderr) == (3, True, "to stderr\n")
    assert done.notes[0].startswith("The program never called GPA or Vulkan")
    with pytest.raises(ProgramFailed, match="app exited with status 3"):
        done.check()


def test_a_wrapper_stays_real_and_its_programs_share_the_clock(app, tmp_path):
    script = f'cd "$PLACE" && sleep 0.05 && {app} c11 && {app} c11 >file; cat file >/dev/stderr'
    run = run_program("sh", "-c", script, env={"PLACE": tmp_path})
    assert run.value.stdout == run.value.stderr == "timeout at 1000\njoined at 4000\n"
    assert run.elapsed == 8


def test_a_child_is_simulated_too(app):
    run = run_program(app, "forks")
    of_fork, of_system = map(int, run.value.stdout.split())  # their exit statuses
    assert (of_fork, of_system) == (7, 5)
    assert run.elapsed == 30


def test_two_programs_and_a_task_run_side_by_side(app):
    async def scenario():
        gpu, ends = Gpu(CARD), []

        async def ended(name, work):
            await work
            ends.append((name, gpasim.now()))

        uses = [ended(use, native.run(gpu, [app, use])) for use in ("barriers", "c11")]
        await asyncio.gather(*uses, ended("task", asyncio.sleep(5)))
        return ends

    first, second = (gpasim.run(scenario, seed=3) for _ in range(2))
    assert first.value == [("c11", 4), ("task", 5), ("barriers", 6)]
    assert first.digest == second.digest


@pytest.mark.parametrize(
    ("use", "thread", "line"),
    [("crashes", "crasher", "the crash"), ("overflows", "main", "deeper(")],
)
def test_a_crash_gives_the_signal_and_the_line(app, use, thread, line):
    with pytest.raises(ProgramFailed, match="was killed by SIGSEGV") as raised:
        run_program(app, use).value.check()
    assert f"Thread {thread!r} got SIGSEGV" in str(raised.value)
    assert line_of(POSIX, line) in str(raised.value)


def test_a_crash_behind_a_wrapper_is_told_too(app):
    with pytest.raises(ProgramFailed, match=r"(?s)status 139.*'crasher' got SIGSEGV"):
        run_program("sh", "-c", f"{app} crashes; exit $?").value.check()


@pytest.mark.parametrize("use", ["sleeps_for_ever", "lost_wake_up"])
def test_nothing_is_left_after_a_timeout_or_a_hang(app, tmp_path, use):
    script = (
        f'(trap "" TERM; exec sleep 100) & echo $$ "$GPASIM_SOCKET" >{tmp_path}/id; {app} {use}'
    )
    seen = []

    async def scenario():
        program = asyncio.ensure_future(native.run(Gpu(CARD), ["sh", "-c", script]))
        await asyncio.sleep(1)
        session, socket = (tmp_path / "id").read_text().split()
        seen.extend([int(session), Path(socket).parent])
        assert len(procfs.members_of(seen[0])) >= 2
        assert stat.S_IMODE(seen[1].stat().st_mode) == 0o700
        await asyncio.wait_for(program, 60 if use == "sleeps_for_ever" else None)

    with pytest.raises(TimeoutError if use == "sleeps_for_ever" else Hang):
        gpasim.run(scenario)
    assert procfs.members_of(seen[0]) == []
    assert not seen[1].exists()


def test_a_static_program_is_refused_with_the_reason(compiled):
    with pytest.raises(InputError, match=r"statically linked.*without -static"):
        run_program(compiled("int main(void) { return 0; }", "-static"))


def test_what_cannot_be_started_is_refused_with_the_fix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "my_script").write_text("echo hello\n")
    with pytest.raises(InputError, match=r"no program 'my_script'\. Did you mean \./my_script\?"):
        run_program("my_script")
    with pytest.raises(InputError, match="chmod"):
        run_program("./my_script")
    script.chmod(0o755)
    with pytest.raises(InputError, match="#!/bin/sh"):
        run_program("./my_script")

    async def one_string():
        await native.run(Gpu(CARD), "./app --frames 3")

    with pytest.raises(InputError, match="argv is a list"):
        gpasim.run(one_string)


def test_a_machine_without_a_compiler_or_linux_is_told_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    with pytest.raises(UsageError, match=r"no C compiler.*apt install gcc"):
        run_program("/bin/true")
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UsageError, match="only on Linux"):
        run_program("/bin/true")


def test_a_missing_header_stops_only_the_programs_that_need_it(compiled, monkeypatch):
    headers = {"no/such/header.h": "Install the headers."}
    part = Shim(table=CallTable("lacking", 8), headers=headers, needed_by=b"libneedy")
    monkeypatch.setattr(command, "SHIMS", [part])
    assert run_program(compiled("int main(void) {}")).value.notes[-1] == "Install the headers."
    with pytest.raises(UsageError, match="Install the headers"):
        run_program(compiled('const char *name = "libneedy"; int main(void) {}'))


def test_builds_that_start_together_agree_and_new_content_is_built_anew(app, tmp_path, monkeypatch):
    cache = tmp_path / "a folder: with spaces" / "gpasim"
    shutil.copytree(built(CORE), cache / built(CORE).name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache.parent))
    library = Library("libsmall.so", ("small.c",))
    part = Shim(
        table=CallTable("small", 7), generated=lambda: {"small.c": "int a;"}, libraries=(library,)
    )
    with ThreadPoolExecutor() as pool:
        (folder,) = set(pool.map(built, [part] * 3))
    assert (folder / library.name).is_file()
    assert built(attrs.evolve(part, generated=lambda: {"small.c": "int b;"})) != folder
    assert len(list(cache.iterdir())) == 3
    monkeypatch.setattr(command, "SHIMS", [part])
    assert run_program(app, "c11").elapsed == 4


WITH_AN_EARLIER_THREAD = """
import ctypes, hashlib, os, sys, threading
go, libc, done = os.pipe(), ctypes.CDLL(None), ctypes.create_string_buffer(64)
libc.sem_init(done, 0, 0)
def work():
    os.read(go[0], 1)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 50000)
    libc.sem_post(done)
(worker := threading.Thread(target=work)).start()
if os.environ["IS_EARLY"]:
    os.write(go[1], b".")
    worker.join()
ctypes.CDLL("libGPUPerfAPIVK.so").GpaGetFuncTable(None)
os.write(go[1], b".")
libc.sem_wait(done)
os._exit(0)
"""


@pytest.mark.parametrize("seed", range(3))
def test_a_wait_for_a_thread_that_is_not_simulated_leaves_no_trace(seed):
    argv, late = (sys.executable, "-c", WITH_AN_EARLIER_THREAD), gpasim.faults.timing()
    waits, goes_on = (
        run_program(*argv, env={"IS_EARLY": early}, seed=seed, faults=late) for early in ("", "1")
    )
    assert (waits.value.returncode, waits.elapsed) == (0, goes_on.elapsed)
