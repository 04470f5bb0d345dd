"""The watch on native threads does not count the time in which they wait for a processor."""

import pytest

from gpasim import Hang
from gpasim.kernel import stopwatch
from tests.native.programs import SOURCES, run_program

LOOKS = 40


def test_a_blocked_thread_is_not_stuck_while_what_may_wake_it_has_no_processor(
    compiled, monkeypatch
):
    looks = []

    def usage_of(_):
        looks.append(1)
        return stopwatch.Usage(len(looks) < LOOKS, 0.0)

    program = compiled(SOURCES / "posix.c")
    monkeypatch.setattr(stopwatch, "threads_below", lambda _: [-1])
    monkeypatch.setattr(stopwatch, "usage_of", usage_of)
    with pytest.raises(Hang, match="'main' is blocked in flock"):
        run_program(program, "blocked_alone", stuck_after=0.02)
    assert len(looks) >= LOOKS
