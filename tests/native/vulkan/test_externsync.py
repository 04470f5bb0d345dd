"""Two threads that use an externally synchronized object at once, and their correct twins."""

from pathlib import Path

import pytest

import gpasim
from gpasim.kernel.strategies import Uniform
from gpasim.native.vulkan import SHIM
from gpasim.native.vulkan.calls.externsync import INSIDE
from tests.native.programs import line_of, needs, needs_shim

SOURCE = Path(__file__).with_name("two_threads.c")
FLAGS = ("-l:libX11.so.6",)
HAZARD = "unsynchronized-object"


@pytest.fixture
def lost_turns(monkeypatch):
    """In a run with a seed, a thread loses its turn inside each call that asks, and only there."""
    calls = []

    def first(_, kind, actors):
        if kind == INSIDE:
            calls.append(actors[1].name)
        return int(kind == INSIDE)

    monkeypatch.setattr(Uniform, "first", first)
    return calls


@pytest.fixture
def hazards(vulkan, lost_turns):
    def run(*words, **options):
        if "present" in words:
            needs("xvfb-run", "xauth")
            options["under"] = ("xvfb-run", "--auto-servernum")
        done = vulkan(
            *words, source=SOURCE.name, flags=FLAGS, seed=0, allow_hazards=True, **options
        )
        return [each for each in done.hazards if each.name == HAZARD]

    return run


CLASHES = [
    ("submit", "submit", "queue 'main'"),
    ("submit", "submit_alias", "queue 'main'"),
    ("submit", "queue_idle", "queue 'main'"),
    ("submit", "device_idle", "queue 'main'"),
    ("submit", "name_queue", "queue 'main'"),
    ("present", "submit", "queue 'main'"),
    ("present", "acquire", "swapchain 'window'"),
    ("record", "record", "command pool 'shared'"),
    ("record", "allocate", "command pool 'shared'"),
    ("allocate_set", "allocate_set", "descriptor pool 'materials'"),
    ("allocate_set", "free_own_set", "descriptor pool 'materials'"),
    ("update", "update", "descriptor set 'stone'"),
    ("update", "update_flagged", "descriptor set 'stone'"),
    ("compile_unlocked", "compile_unlocked", "an unnamed pipeline cache (made at "),
    ("merge", "merge", "an unnamed pipeline cache (made at "),
    ("reset_fences", "reset_last_fence", "an unnamed fence (made at "),
]


@pytest.mark.parametrize(("first", "second", "what"), CLASHES)
def test_an_overlap_is_found_and_its_twin_with_a_mutex_passes(hazards, first, second, what):
    (found,) = hazards(first, second, "none")
    assert found.message.startswith(f"two threads use {what}")
    assert not hazards(first, second, "mutex")


def test_to_reset_a_pool_is_to_use_its_sets(hazards):
    (found,) = hazards("reset_sets", "update_flagged", "none")
    assert "descriptor pool 'materials'" in found.message
    assert "entered vkUpdateDescriptorSets, with a set from that pool" in str(found)


@pytest.mark.parametrize("env", [{}, {"VALIDATE": "1"}], ids=["alone", "above validation"])
def test_a_report_has_both_threads_calls_and_lines(hazards, env):
    (found,) = hazards("record", "allocate", "own_mutex", "3", env=env)[:1]
    steps = {
        step.task: (step.what, f"{Path(step.site.file).name}:{step.site.line}")
        for step in found.steps
    }
    assert steps == {
        "main": (
            "entered vkCmdSetLineWidth, with a command buffer from that pool",
            line_of(SOURCE, "vkCmdSetLineWidth(recording"),
        ),
        "work": (
            "entered vkAllocateCommandBuffers",
            line_of(SOURCE, "vkAllocateCommandBuffers"),
        ),
    }
    assert "its own pool" in found.fix


def test_an_object_with_no_name_is_told_by_where_it_was_made(hazards):
    (found,) = hazards("reset_fences", "reset_fences", "none", "3")
    assert line_of(SOURCE, "NULL, &fences[i]") in found.message


@pytest.mark.parametrize("guard", ["mutex", "spin", "spin_and_yield", "hand_over"])
def test_any_guard_that_works_passes(hazards, lost_turns, guard):
    assert not hazards("submit", "queue_idle", guard, "2")
    assert lost_turns


@pytest.mark.parametrize("other", ["submit", "device_idle"])
def test_a_queue_that_is_internally_synchronized_needs_no_lock(hazards, other):
    assert not hazards("submit", other, "in_the_queue", "3")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("record_apart", "record_apart"),
        ("record", "submit"),
        ("update_own", "update_own"),
        ("update", "allocate_set"),
        ("update_flagged", "update_flagged"),
        ("compile", "compile"),
        ("reset_fences", "poll_fence"),
        ("own_fence", "own_fence"),
    ],
)
def test_calls_that_need_no_lock_may_overlap(hazards, lost_turns, first, second):
    assert not hazards(first, second, "none", "3")
    assert lost_turns


@pytest.mark.parametrize(("other", "most"), [("nothing", 2), ("record", 24)])
def test_few_of_many_recorded_commands_cost_a_round_trip(hazards, lost_turns, other, most):
    hazards("record", other, "whole_run", "5000")
    assert 0 < lost_turns.count("vkCmdSetLineWidth") <= most


@pytest.fixture
def search(compiled, shader_folder):
    needs_shim(SHIM)

    def stress(*words, **options):
        argv, env = [compiled(SOURCE, "-lvulkan", *FLAGS), *words], {"SHADERS": str(shader_folder)}

        async def scenario():
            (await gpasim.native.run(gpasim.Gpu("RX 6800 XT"), argv, env=env)).check()

        return gpasim.stress(scenario, seed=0, **options), scenario

    return stress


def test_a_search_brings_together_calls_that_only_sleeps_keep_apart(search):
    report, scenario = search("record", "record", "sleep", runs=40, max_failures=1)
    (failure,) = report.failures
    assert "loses its turn inside 'vkCmdSetLineWidth'" in failure.story
    assert not gpasim.run(scenario).hazards
    with pytest.raises(gpasim.HazardError, match=HAZARD):
        gpasim.run(scenario, replay=failure.replay)


def test_a_search_passes_a_pool_that_threads_hand_over(search):
    report, _ = search("record", "allocate", "hand_over", "3", runs=20)
    assert (report.runs, report.failures) == (20, ())


def test_asking_adds_no_decision_of_a_kind_that_stored_strings_count(vulkan, monkeypatch):
    kinds = []
    monkeypatch.setattr(Uniform, "first", lambda _, kind, actors: kinds.append(kind) or 0)
    vulkan("nothing", "nothing", "none", "3", source=SOURCE.name, flags=FLAGS, seed=0)
    without, kinds[:] = list(kinds), []
    vulkan("record", "record", "none", "3", source=SOURCE.name, flags=FLAGS, seed=0)
    assert INSIDE in kinds
    assert [kind for kind in kinds if kind != INSIDE] == without
