"""What the layer makes of a program's commands. lavapipe's results are printed by the program."""

from collections import defaultdict

import pytest

from gpasim import Barrier, Copy, Dispatch, Draw, UsageError
from gpasim.counters import find_card
from tests.native import cube
from tests.native.programs import numbers
from tests.reference import reference_files


def only(kind, work):
    return [each for each in work if isinstance(each, kind)]


@pytest.mark.parametrize("name", ["RX 6800 XT", "RX 580"])
def test_the_program_sees_the_chosen_card(vulkan, name):
    card = find_card(name)
    ids = f"1002 {card.device_id:x}"
    assert vulkan("card", card=name).value.stdout.splitlines() == [
        f"{ids} {ids} 10 {card.shader_engines} {card.wave_size} {card.name}",
        "VK_AMD_gpa_interface",
        "VK_AMD_shader_core_properties",
    ]


@pytest.mark.parametrize(
    "env",
    [
        {"VK_INSTANCE_LAYERS": "", "VK_LAYER_PATH": "/nowhere", "XDG_DATA_DIRS": ""},
        {"VK_LOADER_LAYERS_DISABLE": "~implicit~"},
        {"VK_ICD_FILENAMES": "/nowhere/radeon_icd.json"},
    ],
    ids=lambda env: next(iter(env)),
)
def test_the_loaders_own_variables_do_not_turn_the_layer_off(vulkan, env):
    printed = vulkan("card", env=env).value.stdout
    assert printed.startswith("1002 ")
    assert printed.count("VK_AMD_") == 2


def test_a_dispatch_has_the_specialised_shader_of_a_module_that_is_gone(vulkan, work):
    last_covered, next_word = numbers(vulkan("compute"))
    assert (last_covered, next_word) == (1, 0)
    dispatch, barrier = work
    assert (dispatch.groups, dispatch.group_size) == ((10, 1, 1), (96, 1, 1))
    assert (dispatch.shader.loads, dispatch.shader.stores) == (1, 1)
    assert dispatch.name == "adder"
    assert barrier == Barrier()


def test_lists_are_executed_submitted_again_reset_and_freed(vulkan, work):
    (dispatches_run,) = numbers(vulkan("lists"))
    assert dispatches_run == 8
    assert [each.groups[0] for each in only(Dispatch, work)] == [2, 2, 2, 2, 3, 4, 5, 5]


def test_a_secondary_buffer_can_execute_another(vulkan, work):
    dispatches_run, event_status = numbers(vulkan("nested"))
    assert (dispatches_run, event_status) == (2, 3)  # VK_EVENT_SET
    assert [each.groups[0] for each in only(Dispatch, work)] == [1, 2]


@pytest.mark.parametrize(
    ("case", "action"), [("resubmitted", "submitted"), ("rerecorded", "reset")]
)
def test_a_buffer_in_flight_is_not_free_to_use(vulkan, case, action):
    said = rf"still in flight.*kit.h.*cannot be {action}.*vkWaitForFences.*\n  at \S+:\d+ in"
    with pytest.raises(UsageError, match=said):
        vulkan(case)


def test_each_run_of_an_indirect_dispatch_has_the_counts_that_it_really_read(vulkan, work):
    times_covered = numbers(vulkan("indirect_dispatch"))  # the words 0, 55 and 239
    assert times_covered == [3, 2, 1]
    indirect = [each for each in only(Dispatch, work) if each.group_size == (8, 1, 1)]
    assert [each.groups for each in indirect] == [(7, 1, 1), (1, 1, 1), (30, 1, 1)]


def test_indexed_indirect_and_counted_draws_in_a_secondary_buffer(vulkan, work):
    vulkan("indirect_draws")
    counts = [(each.vertices, each.primitives, each.instances) for each in only(Draw, work)]
    assert counts == [(12, 4, 2), (9, 3, 10), (540, 180, 1), (270, 90, 1)]


def test_dynamic_state_and_pipeline_libraries_decide_a_draw(vulkan, work):
    vulkan("dynamic")
    strip, quad = only(Draw, work)
    assert (strip.primitives, strip.culled, strip.pixels) == (10, 0, 10 * 64 * 32 / 128)
    assert (quad.primitives, quad.pixels) == (2, 64 * 32)
    assert (quad.pixel_bytes, quad.depth_test, quad.blend) == (4, "off", False)
    assert (quad.vertex_shader.loads, quad.pixel_shader.samples) == (0, 0)


def test_copies_and_clears_have_their_sizes_and_directions(vulkan, work):
    words_read_back = numbers(vulkan("copies"))
    assert words_read_back == [7, 8]
    assert only(Copy, work) == [
        Copy(128, direction="upload"),
        Copy(4096, name="fill"),
        Copy(32 * 16 * 2 * 8, name="clear"),
        Copy(8 * 8 * 8),
        Copy(4 * 4 * 8, direction="download"),
    ]


def test_resolves_and_blits_are_copies_of_what_they_write(vulkan, work):
    assert vulkan("blits").value.stdout == "00ff00ff\n"
    assert only(Copy, work)[1:-1] == [
        Copy(16 * 8 * 4),
        Copy(4 * 2 * 4),
        Copy((32 * 16 + 8 * 16) * 8),
        Copy(2 * 2 * 4),
    ]


def test_a_multi_draw_is_each_of_its_draws(vulkan, work):
    drawn = int(vulkan("multi_draws").value.stdout)
    counts = [(each.vertices, each.instances) for each in only(Draw, work)]
    assert counts == [(36, 3), (6, 3), (9, 1), (12, 1)]
    assert drawn == sum(vertices * instances for vertices, instances in counts)


@pytest.mark.parametrize("ranges", reference_files("native", "cube-ranges.csv"))
@pytest.mark.parametrize("generation", cube.CARDS)
def test_a_cube_profiled_through_the_drop_in_meets_amds_ranges(vulkan, ranges, generation):
    run = vulkan(source="cube.c", flags=("-ldl",), card=cube.CARDS[generation])
    samples = defaultdict(dict)
    for sample, counter, value in map(str.split, run.value.stdout.splitlines()):
        samples[int(sample)][counter] = float(value)
    assert cube.rows_missed(ranges, generation, samples) == []
    assert [samples[index]["PrimitivesIn"] for index in range(3)] == [12, 12, 24]
    assert not run.hazards
