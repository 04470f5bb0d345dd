"""Fences, semaphores, events and queries follow the simulated GPU, and lavapipe's work is done."""

from pathlib import Path

import pytest

from gpasim import Hang, Limits, UsageError, faults, ms
from gpasim.counters import find_card
from gpasim.gpu.model.cost import cost_model

# What each case prints. VkResults are 0 SUCCESS, 1 NOT_READY, 2 TIMEOUT, 3 SET and 4 RESET.
PRINTS = {
    "fences": "2 0 1 2 2 0 1 1 2\n",
    "semaphores": "2 11 21 25\n",
    "events": "1 4 2 11 4 3\n",
    "occlusion": "1 9 0 1 0 1 1\n",
    "two_devices": "1 0\n",
    "two_threads": "0 1\n",
}
# Vulkan no longer lets the host set an event that submitted work waits for.
VALID_PRINTS = {case: text for case, text in PRINTS.items() if case != "events"}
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
    assert run.value.stdout == PRINTS[case]
    assert [note for note in run.value.notes if "VUID-vkSetEvent" not in note] == []
    assert (run.elapsed > 5) == (case == "fences")


def test_handles_of_a_destroyed_instance_can_come_again(vulkan):
    assert vulkan("destroy_all", "compute", "destroy_all", "compute").value.stdout == "1 0\n" * 2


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
    assert vulkan("calibration").value.stdout == "300 300 0\n"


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
    assert vulkan("lost", faults=[faults.DeviceLoss(at=1 * ms)]).value.stdout == "-4 -4 -4 -4\n"


@validation
def test_the_validation_layer_finds_nothing_in_valid_programs(vulkan):
    done = vulkan(*VALID, "timestamps", "blits", "multi_draws", env={"VALIDATE": "1"}).value
    assert not [note for note in done.notes if "VUID" in note and "vkSetEvent" not in note]
    assert done.stdout.startswith("".join(VALID_PRINTS.values()))


@validation
@pytest.mark.parametrize("env", BOTH_WAYS, ids=["by the program", "by the environment"])
def test_a_buffer_in_use_is_found_beneath_the_validation_layer(vulkan, env):
    run = vulkan("destroyed_in_use", env=env, allow_hazards=["used-in-flight"])
    (hazard,) = run.hazards
    assert "an unnamed buffer (made at" in hazard.message
    assert hazard.steps[-1].site.function == "destroyed_in_use"
