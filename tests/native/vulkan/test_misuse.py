"""The hazards that the layer's own objects show, each beside programs that are right."""

import re
from functools import partial

import pytest

MISTAKES = {
    "fence": r"destroys an unnamed fence \(made at misuse.c:\d+",
    "semaphore": r"destroys an unnamed timeline semaphore \(made at",
    "event": r"destroys an unnamed event \(made at",
    "queries": r"destroys an unnamed query pool \(made at",
    "pipeline": r"destroys an unnamed pipeline \(made at misuse.c:\d+",
    "buffer": r"destroys an unnamed buffer \(made at",
    "bound": "destroys buffer 'data'",
    "image": r"destroys an unnamed image \(made at",
    "memory": r"frees an unnamed memory \(made at",
    "pool": r"destroys an unnamed command pool \(made at",
    "device": r"destroys an unnamed device \(made at",
}
RESETS = {
    "reset_fence": "resets an unnamed fence",
    "reset_query": "resets query 0 of an unnamed query pool",
}
WAITS = ("fence", "fence_poll", "semaphore", "counter", "queue", "device", "thread", "later")


@pytest.fixture
def misuse(vulkan):
    return partial(vulkan, source="misuse.c", allow_hazards=True)


@pytest.mark.parametrize("learning", ["nothing", "timeout", "sleep"])
def test_what_a_batch_in_flight_uses_must_not_go(misuse, learning):
    expected = RESETS | MISTAKES
    hazards = misuse(learning, *expected).hazards
    assert [hazard.name for hazard in hazards] == ["used-in-flight"] * len(expected)
    state = "has run, but no wait" if learning == "sleep" else "has not finished"
    for hazard, said in zip(hazards, expected.values(), strict=True):
        assert re.search(f"{said}.*submission 'frame' on queue 'graphics'.*{state}", hazard.message)
        assert hazard.steps[-1].site.file.endswith("misuse.c")


@pytest.mark.parametrize("learning", WAITS)
def test_it_may_once_the_host_has_learnt_of_the_batch(misuse, learning):
    assert not misuse(learning, "begin", *RESETS, *MISTAKES).hazards


@pytest.mark.parametrize("learning", ["event", "query"])
def test_an_event_or_a_query_tells_of_the_work_before_it(misuse, learning):
    run = misuse(learning, "pipeline", "bound", "image", "memory", "reset_query")
    assert (run.value.stdout, run.hazards) == ("1", ())


def test_a_command_buffer_is_not_free_just_because_time_has_passed(misuse):
    (hazard,) = misuse("sleep", "begin").hazards
    assert "begins command buffer 'frame'" in hazard.message


def test_lavapipe_still_runs_a_batch_whose_objects_are_gone(misuse):
    gone = ("pipeline", "buffer", "bound", "image", "memory", "queries", "sets", "pool")
    assert misuse("nothing", *gone).value.stdout == "1"


def test_what_the_batch_does_not_use_may_go(misuse):
    assert not misuse("nothing", "spare", "reset_spare").hazards


@pytest.mark.parametrize(("variable", "said"), [("PARTIAL", "by index"), ("TEMPLATE", "uses")])
def test_a_descriptor_counts_only_where_it_is_used(misuse, variable, said):
    (hazard,) = misuse("nothing", "bound", "spare", env={variable: "1"}).hazards
    assert "'data'" in hazard.message
    assert said in hazard.message


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ("fence submit_fence", "submits an unnamed fence .* is signalled already"),
        ("nothing submit_fence", "submits an unnamed fence .*'frame'.* has yet to signal"),
        ("fence signal_4", "'main' signals 4 on an unnamed timeline semaphore .* at 5 "),
        ("nothing submit_5", "'main' signals 5 on an unnamed timeline semaphore .* at 5 "),
        ("nothing signal_6", "'frame' .* signals 5 on an unnamed timeline semaphore .* at 6 "),
    ],
)
def test_a_signal_must_raise_what_it_signals(misuse, steps, said):
    (hazard,) = misuse(*steps.split()).hazards
    assert hazard.name == "invalid-signal"
    assert re.search(said, hazard.message)


@pytest.mark.parametrize(
    "steps", ["fence reset_fence submit_fence signal_6 submit_7", "nothing signal_4 submit_7"]
)
def test_signals_that_rise_are_no_hazard(misuse, steps):
    assert not misuse(*steps.split()).hazards
