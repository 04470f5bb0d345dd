"""Faults and work as they are typed."""

import pytest

from gpasim import Hazard, HazardError, InputError, ms, us
from gpasim.cli.setting import Setting
from gpasim.cli.streams import shell_terms
from gpasim.faults import ClockChange, DeviceLoss, GpuHang, Jitter, QueueStall
from gpasim.faults.base import described


def fault(text):
    return Setting.parse("s.py", [text], None, None).faults[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Jitter(up_to=1ms)", Jitter(up_to=1 * ms)),
        ("jitter(1 * ms, chance=0.5)", Jitter(1 * ms, chance=0.5)),
        ("Jitter(1e-3)", Jitter(0.001)),
        ("Jitter(2.5 µs)", Jitter(2.5 * us)),
        ("DeviceLoss", DeviceLoss()),
        ("GpuHang(lost_after=None, at=1m)", GpuHang(lost_after=None, at=60)),
        ("QueueStall(1s, queue=compute)", QueueStall(1, queue="compute")),
        ("QueueStall(1s, queue='5 ms')", QueueStall(1, queue="5 ms")),
        ("ClockChange(peak)", ClockChange("peak")),
    ],
)
def test_faults(text, expected):
    assert fault(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Jitter(up_to=20us, chance=0.5)",
        "timing(up_to=50ms)",
        "DeviceLoss(at=1500s)",
        "GpuHang(lost_after=None)",
        "QueueStall(duration=1.5ms, queue='copy')",
    ],
)
def test_a_fault_is_shown_as_it_is_typed(text):
    assert described(fault(text)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Jiter(1ms)", "Did you mean 'Jitter'"),
        ("Jitter", "Missing a required argument: 'up_to'"),
        ("Jitter(upto=1ms)", "Jitter takes up_to, at, chance"),
        ("Jitter(-1ms)", "must be from 0"),
        ("Jitter(nan)", "must be from 0"),
        ("Jitter(1ms", "plain values"),
        ("Jitter(9**9**9)", "plain values"),
        ("Jitter('a' * 9999999999)", "plain values"),
        ("Jitter(open('made', 'w'))", "There is no 'open'"),
        ("pathlib.Path('made').touch()", "plain values"),
        ("(" * 1000, "plain values"),
        ("x" * 3000, "limit is 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_faults(text, message):
    with pytest.raises(InputError, match=message):
        fault(text)


@pytest.mark.parametrize("names", [["early-poll"], ["early-poll", "data-race", "queue-overlap"]])
def test_the_hint_to_allow_hazards_is_one_option(names):
    error = HazardError([Hazard(name, 0, "oops", ()) for name in names])
    assert str(error).endswith(f"pass allow_hazards={names!r}.")
    with shell_terms():
        assert str(error).endswith(f"If this is on purpose, pass --allow-hazard {','.join(names)}.")


def test_a_programs_own_json_option_is_not_gpasims(cli):
    answer = cli("exec --runs 0 -- true --json")
    assert (answer.status, answer.out) == (2, "")
