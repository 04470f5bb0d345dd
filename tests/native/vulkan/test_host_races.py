"""The host touches bytes that work writes."""

import platform
import signal
from functools import partial
from pathlib import Path

import pytest

from gpasim.checks.scope import Scope
from gpasim.native.vulkan import SHIM
from tests.native.programs import line_of, needs, needs_shim, run_program

SOURCE = Path(__file__).with_name("host_races.c")
# Work fills 16 bytes at 8,192. An argument such as "100+4" is the first four of them.
FILL, SET = bytes([0, 1, 1, 1]), bytes([7] * 4)
"""A word as the work fills it, and as the host's memset does."""
READING = ["write", "pwrite", "writev", "fwrite", "send", "sendmsg"]
WRITING = ["read", "pread", "readv", "fread", "recv", "recvmsg", "getrandom", "syscall"]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="accesses are stepped over")


def printed(word):
    return f"{int.from_bytes(word, 'little'):x}"


@pytest.fixture
def play(vulkan):
    return lambda script, **options: vulkan(
        *script.split(), source=SOURCE.name, allow_hazards=True, **options
    )


@pytest.fixture
def unchecked(monkeypatch):
    """What the verdict says of races with the host."""
    lines = []

    def keep(_, line):
        if line.startswith("Not checked: data races with the host"):
            lines.append(line)

    monkeypatch.setattr(Scope, "leave_unchecked", keep)
    return lines


def only_race(run):
    (hazard,) = run.hazards
    assert hazard.name == "data-race"
    return hazard


def test_the_report_names_both_accesses(play):
    race = only_race(play("submit sleep 100+4 load load"))
    assert race.message.startswith("thread 'main' reads bytes [8192:8196] of buffer 'data' at ")
    assert line_of(SOURCE, "// the load") in race.message
    assert "which submission 'list-1' on queue 'graphics' (" in race.message
    assert "has written" in race.message
    assert [step.what.split()[0] for step in race.steps] == ["submitted", "reads"]


@pytest.mark.parametrize("pause", ["", "sleep"])
@pytest.mark.parametrize(
    "access",
    [
        "115+1 load",
        "98+4 load",  # it starts on another page
        "104+8 load",
        "86+16 load",
        "101+1 store",
        "0+102 memcpy",
        "115+200000 memcpy",
        "0+5000 memset",
        "100+4 thread",
    ],
)
def test_an_access_to_bytes_in_flight_is_a_race_until_the_wait(play, pause, access):
    only_race(play(f"submit {pause} {access}"))
    assert not play(f"submit {pause} wait {access}").hazards


@pytest.mark.parametrize("pause", ["", "sleep"])
def test_the_bytes_beside_them_are_the_hosts(play, pause, unchecked):
    reads = "96+4 load 116+16 load 0+100 memcpy 116+9000 memcpy 98+2 memcmp 99+1 strlen thread"
    run = play(f"submit {pause} {reads} 116+9000 memset 0+100 memset wait 114+4 print 98+4 print")
    across_the_end, across_the_start = FILL[2:] + SET[:2], SET[:2] + FILL[:2]
    assert run.value.stdout == printed(across_the_end) + printed(across_the_start)
    assert (run.hazards, unchecked) == ((), [])


@pytest.mark.parametrize("pause", ["", "sleep"])
def test_a_page_stays_guarded_after_an_access_beside_them(play, pause):
    race = only_race(play(f"submit {pause} 116+4 load store 116+9000 memset 112+4 load"))
    assert "reads bytes [8204:8208]" in race.message


def test_too_many_steps_are_given_up_and_the_verdict_says_so(play, unchecked):
    assert not play("submit sleep 116+4 loop wait").hazards
    assert ["beside bytes that are in flight" in line for line in unchecked] == [True]


def test_a_thread_that_spins_on_the_bytes_has_a_race_and_no_hang(play):
    only_race(play("submit spin"))


def test_a_batch_that_waits_for_the_host_comes_after_its_accesses(play):
    assert not play("submit_held 101+1 store signal").hazards
    assert "writes bytes [8193:8194]" in only_race(play("submit_held signal 101+1 store")).message


@pytest.mark.parametrize("call", READING + WRITING)
def test_a_system_call_works_on_a_protected_page_and_is_checked(play, call):
    script = f"submit 116+5000 call {call} sleep call {call} 115+8 call {call}"
    verb = "reads" if call in READING else "writes"
    assert f"{verb} bytes [8207:8215]" in only_race(play(script)).message


def test_a_handler_of_the_program_gets_its_own_faults_and_no_others(play):
    run = play("handler submit sleep 116+4 load fault load fault 100+4 load")
    assert run.value.stdout == "caught caught "
    only_race(run)


@pytest.fixture
def failing(compiled):
    needs_shim(SHIM)
    program = compiled(SOURCE, "-lvulkan")
    return lambda script: run_program(program, *script.split(), allow_hazards=True)


def test_a_crash_is_still_a_crash(failing):
    run = failing("submit sleep 116+4 load crash")
    assert (run.value.returncode, run.hazards) == (-signal.SIGSEGV, ())
    assert line_of(SOURCE, "// the crash") in str(run.value._crash.site)


@pytest.mark.parametrize(("end", "status"), [("100+4 load exit", 0), ("assert", -signal.SIGABRT)])
def test_it_is_found_in_a_program_that_ends_before_the_batch_runs(failing, end, status):
    run = failing(f"submit {end}")
    assert "has yet to write" in only_race(run).message
    assert run.value.returncode == status


def test_it_works_beside_the_address_sanitizer(play, compiled):
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    play = partial(play, flags=("-fsanitize=address",), env=env)
    assert not play("submit sleep 116+5000 memcpy memset call read call fwrite").hazards
    assert SOURCE.name in str(only_race(play("submit sleep 0+102 memcpy")).steps[-1].site)
    program = compiled(SOURCE, "-lvulkan", "-fsanitize=address")
    assert "AddressSanitizer: SEGV" in run_program(program, "submit", "crash", env=env).value.stderr


def test_a_debugger_meets_no_fault_and_the_verdict_says_so(play, unchecked):
    needs("gdb")
    run = play("submit sleep wait 100+4 print", under=("gdb", "-batch", "-ex", "run", "--args"))
    assert printed(FILL) in run.value.stdout
    assert ["in a debugger" in line for line in unchecked] == [True]
