"""lavapipe runs a batch when the simulator says so, on whichever of the card's queues."""

from functools import partial

import pytest

from gpasim import faults
from gpasim.native.vulkan.memory import Allocations, Memory
from gpasim.native.vulkan.tracked import Tracked

PRINTS = {
    # Flags and counts of the families, flags and heaps in MiB of the types, and a buffer's types.
    "layout_of_card": "7x1 6x4 4x2 1:7936 6:8192 7:256 14:8192 f",
    "early_read": "0 11",
    "marker": "1",
    "three_queues": "7",
    "beside_an_event": "2 3",
    "finished_query": "0",
    "freed_by_address": "0",
}


@pytest.fixture
def timeline(vulkan):
    return partial(vulkan, source="timeline.c", flags=("-ldl",), env={"QUEUES": "1"})


@pytest.mark.parametrize("case", PRINTS)
def test_what_the_program_sees(timeline, case):
    allowed = ["data-race"] if case in ("early_read", "marker") else []
    assert timeline(case, allow_hazards=allowed).value.stdout == PRINTS[case]


def test_each_queue_is_one_of_the_simulated_gpus(timeline):
    entries = [str(entry) for entry in timeline("three_queues").timeline]
    running = [each for each in entries if "queue" in each and each.endswith("RUNNING")]
    for entry, name in zip(running, ["graphics", "compute", "downloads"], strict=True):
        assert name in entry


@pytest.mark.parametrize("case", ["three_queues", "beside_an_event", "finished_query"])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_output_is_right_however_late_the_queues_are(timeline, case, seed):
    assert timeline(case, seed=seed, faults=[faults.timing()]).value.stdout == PRINTS[case]


def test_a_shader_reads_copied_timestamps_even_those_after_indirect_work(timeline):
    direct, indirect = (timeline(case).value.stdout for case in ("stamps", "indirect_stamps"))
    start, end, *copied = map(int, direct.split())
    assert start < end
    assert copied == [start, 1, end, 1, 70, 0]
    assert indirect == direct


def test_sparse_memory_is_bound_in_its_turn(timeline):
    if not (printed := timeline("sparse").value.stdout):
        pytest.skip("this lavapipe has no sparse memory")
    assert printed == "1 2"


@pytest.mark.parametrize(
    ("case", "names"), [("sample_beside", ["queue-overlap"]), ("sample_after", [])]
)
def test_another_queue_must_not_run_during_a_sample(timeline, case, names):
    assert [hazard.name for hazard in timeline(case, allow_hazards=True).hazards] == names


def test_an_address_gives_its_memory_and_what_is_bound_there():
    allocations, memory = Allocations(), Memory(Tracked("memory"), 1, 4096, 256, True)
    buffer, image = Tracked("buffer"), Tracked("image")
    allocations.add(7, memory)
    allocations.bind(buffer, 7, 0, 128)
    allocations.bind(image, 7, 64, 128)
    assert [allocations.at(at) for at in (4095, 4096, 4351, 4352)] == [None, memory, memory, None]
    assert [each.resource for each in memory.bound_at(4096 + 127)] == [buffer, image]
    allocations.unbind(image)
    assert memory.bound_at(4096 + 128) == []
    allocations.free(7)
    assert (allocations.at(4096), allocations.bindings) == (None, {})
