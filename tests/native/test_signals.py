"""A program's timers run on the simulated clock, and its own signals come at repeatable points."""

import signal

import pytest

from gpasim import Hang, faults
from tests.native.programs import SOURCES, run_program

# What each prints on every schedule. The times are in milliseconds.
EXPECTED = {
    "alarm_posts": "taken 0 at 30000\n",
    "alarm_during_join": "taken 0 at 30000\n",
    "alarm_interrupts": (
        "left 3 at 2000\ninterrupted 1 at 3000\ninterrupted 1 at 3250\nleft 750 at 3250\n"
    ),
    "alarm_unheard": "left 7 at 2000\nleft 0 at 12000\nleft 0 at 15000\nhandled 1 at 15000\n",
    "ticks": "next in 500 at 2100\n",
    "posix_timer": "taken 0 at 5000\ntaken 0 at 25000\nleft 20 at 85000\n",
    "kill_posts": "taken 0 at 2000\ntaken 0 at 4000\ntaken 0 at 6000\n",
    "suspends": "handled 1 at 2000\nhandled 2 at 4000\nhandled 3 at 7000\n",
    "signal_thread": "signal 10 at 2000\nsignal 10 at 3000\nsignal 10 at 4000\n",
}


@pytest.fixture
def app(compiled):
    return compiled(SOURCES / "signals.c")


@pytest.mark.parametrize("use", EXPECTED)
def test_a_signal_ends_a_wait_at_the_same_time_on_every_schedule(app, use):
    for seed in (None, 1, 2):
        done = run_program(app, use, seed=seed).value
        assert (done.returncode, done.stdout) == (0, EXPECTED[use])
        assert not any("Thread" in note for note in done.notes)


@pytest.mark.parametrize("use", ["kill_posts", "signal_thread", "ticks"])
def test_a_seed_gives_one_run_on_a_busy_machine(app, use):
    runs = [run_program(app, use, seed=3, faults=faults.timing()) for _ in range(3)]
    assert len({(run.digest, run.value.stdout) for run in runs}) == 1
    assert runs[0].value.returncode == 0


@pytest.mark.parametrize(
    ("use", "printed"),
    [
        ("own_pipe", "read 1 at 150\ninterrupted 1 at 170\ninterrupted 1 at 190\n"),
        ("spins", "handled 1 at 30000\n"),
    ],
)
def test_a_timer_reaches_a_thread_that_gpasim_cannot_see(app, use, printed):
    assert run_program(app, use).value.stdout == printed


@pytest.mark.parametrize("use", ["child_ends", "timer_thread"])
def test_a_real_signal_or_timer_that_is_on_its_way_is_waited_for(app, use):
    assert run_program(app, use).value.stdout == "0\n"


def test_an_alarm_with_no_handler_ends_the_program_and_a_note_says_where_it_stood(app):
    run = run_program(app, "watchdog")
    assert (run.value.returncode, run.elapsed) == (-signal.SIGALRM, 60)
    assert "thread 'main' is in sem_wait" in run.value.notes[0]


@pytest.mark.parametrize(
    ("use", "said"),
    [
        ("awaits_term", "handles SIGTERM, but gpasim does not simulate signals from outside"),
        ("pauses_for_ever", "in pause for a signal from outside, which gpasim does not simulate"),
        ("alarm_at_barrier", "does not simulate a signal during pthread_barrier_wait"),
        ("never_posted", "nothing can ever run again"),
    ],
)
def test_a_deadlock_is_claimed_only_if_no_signal_can_end_the_wait(app, use, said):
    with pytest.raises(Hang) as raised:
        run_program(app, use, stuck_after=0.3)
    assert said in str(raised.value).splitlines()[0]
