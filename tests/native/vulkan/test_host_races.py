"""The host touches bytes that work writes, and what is known of the bytes that change."""

import platform
import signal
from functools import partial
from pathlib import Path

import pytest

from gpasim.checks.scope import Scope
from gpasim.native.vulkan import PART
from gpasim.native.vulkan.changes import Tracker
from gpasim.native.vulkan.constants import Detail, Watch
from gpasim.native.vulkan.policy import Moment, RunPolicy
from tests.native.programs import line_of, needs, needs_part, run_program

SOURCE = Path(__file__).with_name("host_races.c")
FILLED = bytes([0, 1, 1, 1] * 4)
"""Work stores these at 8,192. An argument such as "100+4" is the first four of them."""
READING = ["write", "pwrite", "writev", "fwrite", "send", "sendmsg"]
WRITING = ["read", "pread", "readv", "fread", "recv", "recvmsg", "getrandom", "syscall"]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="accesses are stepped over")


@pytest.fixture
def play(vulkan):
    return lambda script, **options: vulkan(
        *script.split(), source=SOURCE.name, allow_hazards=True, **options
    )


@pytest.fixture
def unchecked(monkeypatch):
    lines = []
    monkeypatch.setattr(Scope, "leave_unchecked", lambda _, line: lines.append(line))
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
    assert (run.value.stdout, run.hazards, unchecked) == ("7070101" + "1000707", (), [])


@pytest.mark.parametrize("pause", ["", "sleep"])
def test_a_page_stays_guarded_after_an_access_beside_them(play, pause):
    race = only_race(play(f"submit {pause} 116+4 load store 116+9000 memset 112+4 load"))
    assert "reads bytes [8204:8208]" in race.message


def test_too_many_steps_are_given_up_and_the_verdict_says_so(play, unchecked):
    assert not play("submit sleep 116+4 loop wait").hazards
    assert ["beside bytes that are in flight" in line for line in unchecked] == [True]


@pytest.mark.parametrize("moment", [*Moment, None])
def test_it_is_found_whenever_the_batch_really_runs(play, monkeypatch, moment):
    monkeypatch.setattr(RunPolicy, "is_due", lambda self, batch, now: now is moment)
    only_race(play("submit sleep 100+4 load"))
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
    needs_part(PART)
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
    play = partial(play, flags=("-fsanitize=address",), env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert not play("submit sleep 116+5000 memcpy memset call read call fwrite").hazards
    assert SOURCE.name in str(only_race(play("submit sleep 0+102 memcpy")).steps[-1].site)
    program = compiled(SOURCE, "-lvulkan", "-fsanitize=address")
    assert "AddressSanitizer: SEGV" in run_program(program, "submit", "crash").value.stderr


def test_a_debugger_meets_no_fault_and_the_verdict_says_so(play, unchecked):
    needs("gdb")
    run = play("submit sleep wait 100+4 print", under=("gdb", "-batch", "-ex", "run", "--args"))
    assert "1010100" in run.value.stdout
    assert ["in a debugger" in line for line in unchecked] == [True]


# What the tracker tells


@pytest.fixture
def listen(monkeypatch):
    """`listen(function)` has `function(tracker, changes)` called after each run."""

    def start(function):
        plain = Tracker.__init__

        def init(tracker, *arguments):
            plain(tracker, *arguments)
            tracker.detail = Detail.BYTES
            tracker.listeners.append(lambda _, changes: function(tracker, changes))

        monkeypatch.setattr(Tracker, "__init__", init)

    return start


def test_a_run_gives_its_bytes_and_unmapped_ones_only_if_asked(play, listen):
    found = []

    def keep(tracker, changes):
        found.append([(each.offset, each.before, each.after) for each in changes])
        tracker.track_all()

    listen(keep)
    play("unmapped submit wait unmapped")
    size = 2**20 - 8
    assert found == [[], [(8193, bytes(15), FILLED[1:])], [(4, bytes(size), b"\2" * size)]]


@pytest.mark.parametrize(("redoes", "printed"), [(False, "9"), (True, "1010109")])
def test_undo_and_redo_store_only_the_bytes_that_differ(play, listen, redoes, printed):
    def undo(tracker, changes):
        tracker._executor.write(changes[0].address + 3, b"\x09")
        tracker.undo(changes)
        tracker.redo(changes if redoes else [])

    listen(undo)
    assert play("submit wait 104+4 print").value.stdout == printed


def test_the_hosts_first_write_to_each_page_is_known(play, listen):
    found = []
    listen(lambda tracker, _: found.append(tracker.host_writes(Watch.PLACES)))
    play("unmapped 0+1 store 1+1 store 9000+8 load call read unmapped 2+1 store unmapped unmapped")
    spans = [[(each.offset, each.size, each.submitted) for each in writes] for writes in found]
    assert spans == [[], [(8092, 1, 1), (17092, 8, 1)], [(8094, 1, 2)], []]
    assert all(each.stack and each.tid for each in found[1])
