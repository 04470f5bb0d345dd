"""A program's threads are actors, and its clocks are the simulation's."""

import re

import pytest

import gpasim
from gpasim import Hang, faults
from gpasim.native import ProgramFailed
from gpasim.native.launch import command
from tests.native.programs import SOURCES, line_of, load_sanitizer, run_program

POSIX, STANDARD = SOURCES / "posix.c", SOURCES / "standard.cpp"

NEW_YEAR_2024, SECONDS_SINCE_BOOT = 1_704_067_200, 1000

# What each prints on every schedule. The times are in milliseconds.
EXPECTED = {
    (POSIX, "sleeps"): "slept at 70000\n80 80 80\n",
    (POSIX, "tells_time"): f"{NEW_YEAR_2024} {SECONDS_SINCE_BOOT}\n",
    (POSIX, "event_loop"): "polled at 6\n",
    (POSIX, "pipe_between_threads"): "read at 20\n",
    (POSIX, "mutex_types"): "as specified at 2000\n",
    (POSIX, "barriers"): "timeout at 1000\nmet at 6000\n",
    (POSIX, "c11"): "timeout at 1000\njoined at 4000\n",
    (POSIX, "endings"): "running at 2000\ncancelled at 2000\nlast at 3000\n",
    (STANDARD, "pool"): "sum 78 at 3000\n",
    (STANDARD, "futures"): "timeout at 10000\ntimeout at 15000\n42 at 30000\nbroken at 31000\n",
    (STANDARD, "timeouts"): "mutex at 2000\nshared at 3000\ncondition at 4000\nread at 10000\n",
    (STANDARD, "twenty"): "latch at 2000\nsemaphore at 3000\n",
    (STANDARD, "once"): "21 2 at 4000\n",
    (STANDARD, "leftovers"): "destructor at 1000\njoined at 1000\nexit at 2000\n",
    (STANDARD, "polling"): "done\n",
}


def search(program, use, **options):
    async def scenario():
        (await gpasim.native.run(gpasim.Gpu("RX 6800 XT"), [program, use])).check()

    return scenario, gpasim.stress(scenario, **options)


@pytest.mark.parametrize(("source", "use"), EXPECTED, ids=[use for _, use in EXPECTED])
def test_a_correct_program_prints_the_same_on_every_schedule(compiled, source, use):
    for seed in (None, 1, 2, 3):
        done = run_program(compiled(source), use, seed=seed).value
        assert (done.returncode, done.stdout, done.stderr) == (0, EXPECTED[source, use], "")


def test_those_programs_pass_under_the_sanitizers_too(compiled, monkeypatch):
    programs = {source: compiled(source) for source in (POSIX, STANDARD)}
    load_sanitizer(monkeypatch)
    sanitizers = "-fsanitize=address,undefined -fno-sanitize-recover=all"
    monkeypatch.setenv("GPASIM_CFLAGS", f"-Werror {sanitizers}")
    monkeypatch.setattr(command, "SHIMS", [])
    for (source, use), expected in EXPECTED.items():
        done = run_program(programs[source], use, seed=1).value
        assert (done.returncode, done.stdout, done.stderr) == (0, expected, "")


@pytest.mark.parametrize("use", ["pool", "twenty", "once"])
def test_a_busy_machine_raises_no_false_alarm(compiled, use):
    search(compiled(STANDARD), use, runs=12, faults=faults.timing())[1].check()


def test_a_seed_gives_one_run_and_another_seed_another(compiled):
    program = compiled(STANDARD)
    digests = [
        run_program(program, "pool", seed=s, faults=faults.timing()).digest for s in (5, 5, 6)
    ]
    assert digests[0] == digests[1] != digests[2]


def test_a_lost_update_is_found_shrunk_and_replayed(compiled):
    scenario, report = search(compiled(STANDARD), "lost_update", runs=20)
    (failure,) = report.failures
    assert 1 <= failure.departures <= 2
    assert re.search(r"(loses its turn to|is held up for) .*standard.cpp:\d+", failure.story)
    with pytest.raises(ProgramFailed, match="exited with status 3"):
        gpasim.run(scenario, replay=failure.replay)


def test_a_sleep_in_place_of_a_wait_fails_only_on_a_busy_machine(compiled):
    program = compiled(STANDARD)
    assert not search(program, "sleep_as_fence", runs=8, timing=False)[1].failures
    (failure,) = search(program, "sleep_as_fence", runs=8)[1].failures
    assert failure.departures == 1
    assert line_of(STANDARD, "std::abort()") in str(failure.error)


def test_a_deadlock_names_its_cycle_and_the_programs_own_lines(compiled):
    (failure,) = search(compiled(STANDARD), "inversion", runs=12)[1].failures
    hang = failure.error
    assert sorted(name.split("'")[1] for name in hang.cycle) == ["main", "thread-1"]
    for waiter in (waiter for waiter in hang.waiters if waiter.name in hang.cycle):
        assert waiter.reason.startswith("is in pthread_mutex_lock, and waits for a mutex held by")
        assert str(waiter.site).endswith(f"{line_of(STANDARD, 'the deadlock')} in take_both")


@pytest.mark.parametrize(
    ("flags", "place"),
    [
        ((), f"{line_of(POSIX, 'the lost wake-up')} in listener"),
        (("-O2", "-no-pie"), f"{line_of(POSIX, 'the lost wake-up')} in listener"),
        (("-g0",), "at listener in app"),
    ],
)
def test_a_hang_names_each_thread_and_its_call(compiled, flags, place):
    with pytest.raises(Hang) as raised:
        run_program(compiled(POSIX, *flags), "lost_wake_up")
    text = str(raised.value)
    assert "thread 'main' is in pthread_join, and waits for thread 'audio' to end" in text
    assert "thread 'audio' is in pthread_cond_wait, and waits on a condition" in text
    assert place in text


def test_a_deadlock_is_not_blamed_on_a_thread_that_listens_for_ever(compiled):
    with pytest.raises(Hang, match="nothing can ever run again") as raised:
        run_program(compiled(POSIX), "deadlock_beside_listener", stuck_after=None)
    assert "waits for a mutex held by it itself" in str(raised.value)


def test_a_spin_on_another_threads_flag_lets_that_thread_run(compiled):
    done = run_program(compiled(STANDARD), "spin").value
    assert done.stdout == "done at 5000\n"
    assert done.notes[0].startswith("Thread 'main' spins at")


def test_a_long_computation_keeps_its_turn(compiled):
    done = run_program(compiled(POSIX), "long_computation").value
    assert done.stdout == "computed at 0\nlast at 1000\n"
    assert not any("Thread" in note for note in done.notes)


def test_the_others_go_on_while_a_thread_is_blocked_unseen(compiled):
    done = run_program(compiled(POSIX), "lock_between_threads").value
    assert (done.returncode, done.stdout[:10]) == (0, "locked at ")
    assert done.notes[0].startswith("Thread 'locker' is blocked in flock")


@pytest.mark.parametrize(
    ("use", "headline", "reason"),
    [
        ("reads_for_ever", "nothing can ever run again", "'reader' is in read, and waits for pipe"),
        ("reads_a_socket", "Something outside may yet", "'main' is in read, and waits for socket"),
    ],
)
def test_a_wait_for_a_file_is_a_deadlock_if_nothing_outside_has_it(compiled, use, headline, reason):
    with pytest.raises(Hang, match=headline) as raised:
        run_program(compiled(POSIX), use, stuck_after=0.3)
    assert reason in str(raised.value)
    assert line_of(POSIX, "/* the read */") in str(raised.value)


@pytest.mark.parametrize(
    ("use", "verdict", "line"),
    [
        ("blocked_for_ever", "'locker' is blocked in flock", "the unseen wait"),
        ("blocked_alone", "'main' is blocked in flock", "the unseen wait"),
        ("spins_for_ever", "'main' spins", "the spin"),
        ("counts_for_ever", "'main' spins or computes", "the count"),
    ],
)
def test_a_thread_that_never_comes_back_is_named(compiled, use, verdict, line):
    with pytest.raises(Hang) as raised:
        run_program(compiled(POSIX), use, stuck_after=0.3)
    assert verdict in str(raised.value).splitlines()[0]
    assert line_of(POSIX, line) in str(raised.value)
