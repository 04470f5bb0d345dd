"""Fences, semaphores, events and queries follow the simulated GPU, and lavapipe's work is done."""

from pathlib import Path

import pytest

from gpasim import Hang, Limits, UsageError, faults, ms
from gpasim.counters import find_card
from gpasim.gpu.model.cost import cost_model
from tests.native.programs import numbers

SUCCESS, NOT_READY, TIMEOUT, EVENT_SET, EVENT_RESET, DEVICE_LOST = 0, 1, 2, 3, 4, -4
UNTOUCHED = 9
"""What a case puts where a result is to go."""

# What each case prints, in order, by what it means. A count is of the times that work has run.
PRINTS = {
    "fences": {
        "a wait that is too short": TIMEOUT,
        "a wait for any": SUCCESS,
        "the count after it": 1,
        "a wait for all, of which one never comes": TIMEOUT,
        "a wait of no time": TIMEOUT,
        "a fence that was made signalled": SUCCESS,
        "that fence after a reset": NOT_READY,
        "an empty submission is behind the work": True,
        "the count after that": 2,
    },
    "semaphores": {
        "a wait before the host has signalled": TIMEOUT,
        "the host's 10, and one batch": 11,
        "the host's 20, and the second batch": 21,
        "four batches more": 25,
    },
    "events": {
        "the count at the first event": 1,
        "the event after the wait for the host": EVENT_RESET,
        "the fence before the host sets its event": TIMEOUT,
        "the host's 10, and the rest of the list": 11,
        "the event that the host has reset": EVENT_RESET,
        "the event after the wait, at the end": EVENT_SET,
    },
    "occlusion": {
        "a query in flight": NOT_READY,
        "its result": UNTOUCHED,
        "its availability": False,
        "two queries, of which one was never begun": NOT_READY,
        "the availability of that one": False,
        "the availability of the other": True,
        "its samples cover the cube": True,
    },
    "two_devices": {"the last word that the dispatch covers": 1, "the next": 0},
    "two_threads": {"the samples of an empty query": 0, "the count": 1},
}
# Vulkan no longer lets the host set an event that submitted work waits for.
VALID_PRINTS = {case: meant for case, meant in PRINTS.items() if case != "events"}
VALID = (
    *VALID_PRINTS,
    "compute",
    "lists",
    "indirect_dispatch",
    "indirect_draws",
    "dynamic",
    "copies",
)

validation = pytest.mark.skipif(
    not Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").exists(),
    reason="Khronos's validation layer is not installed; it is in vulkan-validationlayers",
)
BOTH_WAYS = [{"VALIDATE": "1"}, {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}]


@pytest.mark.parametrize("case", PRINTS)
def test_waits_and_polls_answer_in_simulated_time(vulkan, case):
    run = vulkan(case)
    assert dict(zip(PRINTS[case], numbers(run), strict=True)) == PRINTS[case]
    assert [note for note in run.value.notes if "VUID-vkSetEvent" not in note] == []
    assert (run.elapsed > 5) == (case == "fences")


def test_handles_of_a_destroyed_instance_can_come_again(vulkan):
    twice = vulkan("destroy_all", "compute", "destroy_all", "compute")
    assert numbers(twice) == numbers(vulkan("compute")) * 2


@pytest.mark.parametrize("seed", [1, 2])
def test_the_output_is_right_however_late_things_are(vulkan, work, seed):
    cases = ("semaphores", "events", "indirect_dispatch", "lists")
    run = vulkan(*cases, seed=seed, faults=[faults.timing()])
    assert run.value.stdout == "2 11 21 25\n1 4 2 11 4 3\n3 2 1\n8\n"
    assert any(getattr(each, "groups", None) == (30, 1, 1) for each in work)


def test_timestamps_are_simulated_whether_they_are_fetched_or_copied(vulkan, work):
    frames = vulkan("timestamps").value.stdout.splitlines()
    ticks = sum(cost_model(find_card("RX 6800 XT")).cost(each).ns for each in work[:2]) / 10
    starts = []
    for frame in frames:
        answers, wide, narrow, copied, available = map(str.split, frame.split("|"))
        # Nothing is written for a query that is not ready, nor over what replaced a timestamp.
        assert answers == ["1", "9", "0", "1", "1", "9", "0", "77"]
        assert wide == narrow == copied
        assert available == ["1"]
        assert int(wide[1]) - int(wide[0]) == pytest.approx(ticks, abs=1)
        starts.append(int(wide[0]))
    assert starts[1] > starts[0] + ticks


def test_calibrated_timestamps_read_the_simulated_clocks(vulkan):
    on_device, on_host, since = numbers(vulkan("calibration"))  # in hundredths of a second
    assert (on_device, on_host, since) == (300, 300, 0)


@pytest.mark.parametrize(
    ("case", "call", "cause"),
    [
        ("unsignalled_fence", "vkWaitForFences", "'fence-1', which nothing that was submitted"),
        ("unsignalled_fences", "vkWaitForFences", "any of fence 'fence-1' and fence 'fence-2'"),
        (
            "unsignalled_timeline",
            "vkQueueWaitIdle",
            "'shadows' waits for timeline semaphore 'uploaded' to reach 3 from 0",
        ),
        ("late_binary", "vkDeviceWaitIdle", "'semaphore-1', which nothing"),
        ("unset_event", "vkDestroyDevice", "'event-1', which nothing"),
        ("unwritten_query", "vkGetQueryPoolResults", "query 0 of .*, which nothing"),
    ],
)
def test_a_wait_that_can_never_end_is_a_hang_that_names_the_call(vulkan, case, call, cause):
    with pytest.raises(Hang, match=f"(?s)is in {call}, .*{cause}"):
        vulkan(case, allow_hazards=["used-in-flight"])


@pytest.mark.parametrize(
    ("case", "call"),
    [("endless_polls", "vkGetFenceStatus"), ("endless_timeouts", "vkWaitForFences")],
)
def test_so_is_a_loop_of_polls_that_can_never_end(vulkan, case, call):
    with pytest.raises(Hang, match=f"{call} was polled 50 times while the GPU ran nothing"):
        vulkan(case, limits=Limits(vain_polls=50))


def test_polls_of_work_that_runs_are_not_in_vain(vulkan):
    assert int(vulkan("long_polls", limits=Limits(vain_polls=5)).value.stdout) > 10


def test_a_destroyed_handle_is_named(vulkan):
    with pytest.raises(UsageError, match="VkFence that it has destroyed"):
        vulkan("stale_fence")


def test_a_lost_device_is_reported_as_vulkan_does(vulkan):
    assert numbers(vulkan("lost", faults=[faults.DeviceLoss(at=1 * ms)])) == [DEVICE_LOST] * 4


@validation
def test_the_validation_layer_finds_nothing_in_valid_programs(vulkan):
    done = vulkan(*VALID, "timestamps", "blits", "multi_draws", env={"VALIDATE": "1"}).value
    assert not [note for note in done.notes if "VUID" in note and "vkSetEvent" not in note]
    meant = [value for case in VALID_PRINTS.values() for value in case.values()]
    assert [int(word) for word in done.stdout.split()[: len(meant)]] == meant


@validation
@pytest.mark.parametrize("env", BOTH_WAYS, ids=["by the program", "by the environment"])
def test_a_buffer_in_use_is_found_beneath_the_validation_layer(vulkan, env):
    run = vulkan("destroyed_in_use", env=env, allow_hazards=["used-in-flight"])
    (hazard,) = run.hazards
    assert "an unnamed buffer (made at" in hazard.message
    assert hazard.steps[-1].site.function == "destroyed_in_use"
