"""Khronos's validation layer finds mistakes, raises no false alarm, and changes nothing else."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import gpasim
from gpasim.checks.scope import Scope
from gpasim.cli import main
from gpasim.native.validation.doubts import about_transition
from gpasim.native.validation.launch import installed
from gpasim.native.validation.messages import ValidationMessage
from gpasim.native.validation.shaders import Use, uses_of
from gpasim.native.vulkan import SHIM
from tests.native import shaders
from tests.native.programs import line_of, needs_shim

SOURCE = Path(__file__).with_name("validated.c")
HEAD = """
layout(push_constant) uniform Push { uint choice; };
#define ID gl_GlobalInvocationID.x
"""
WORDS = f"{HEAD} layout(binding = 0) buffer Data {{ uint words[]; }}"
SHADERS = {
    "in_place": f"{WORDS}; void main() {{ if (ID < 8 + choice) words[ID] = 2 * words[ID] + 1; }}",
    "chosen": f"{WORDS}; void main() {{ words[choice + ID] = 1; }}",
    "bindless": f"{WORDS} all[2]; void main() {{ all[choice].words[ID] = 1; }}",
    "atomics": f"{WORDS}; void main() {{ atomicAdd(words[0], 1); }}",
}
MISTAKES = {
    "no_barrier": ("with no barrier", "READ-AFTER-WRITE"),
    "wrong_stage": ("after the wrong stage", "READ-AFTER-WRITE"),
    "two_submissions": ("in a submission of its own", "READ-AFTER-WRITE"),
    "early_dispatch": ("after the fill", "-AFTER-WRITE"),
    "wrong_layout": ("in the wrong layout", "VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL"),
    "wrong_wait": ("waits at the wrong stage", "READ-AFTER-WRITE"),
    "updated_set": ("while in use", "vkUpdateDescriptorSets"),
}
ASKED = {"VALIDATE": "1"}


@pytest.fixture(scope="session")
def own_shaders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaders")
    for name, source in SHADERS.items():
        (folder / f"{name}.spv").write_bytes(shaders.compiled("comp", source))
    return folder


@pytest.fixture
def program(compiled, own_shaders, monkeypatch):
    needs_shim(SHIM)
    if installed(os.environ) is None:
        pytest.skip("Khronos's validation layer is not installed; it is in vulkan-validationlayers")
    monkeypatch.setenv("SHADERS", str(own_shaders))
    return str(compiled(SOURCE, "-lvulkan"))


def run(*argv, env=None, **options):
    async def scenario():
        done = await gpasim.native.run(gpasim.Gpu("RX 6800 XT"), argv, env=env)
        done.check()
        return done

    return gpasim.run(scenario, **options)


def found_by(done):
    return [hazard for hazard in done.hazards if hazard.name == "validation"]


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_a_hazard_at_the_programs_line_and_its_twin_passes(program, case):
    comment, said = MISTAKES[case]
    hazard = found_by(run(program, case, allow_hazards=True))[0]
    assert said in hazard.message
    assert "0x5" not in hazard.message
    assert hazard.steps[-1].who == "thread 'main'"
    assert line_of(SOURCE, f"// {comment}") in str(hazard)
    assert run(program, case, "fixed").hazards == ()


@pytest.mark.parametrize(
    "case",
    [
        *("chosen_halves", "bindless", "atomics", "dynamic_offsets", "timelines"),
        *("told_by_event", "spare_access"),
    ],
)
def test_a_known_false_alarm_fails_nothing(program, case):
    assert run(program, case).hazards == ()


TRANSITION = "prior_access = SYNC_IMAGE_LAYOUT_TRANSITION write_barriers = OUTPUT_BIT"
ACQUIRE = "a layout transition prior_access = SYNC_PRESENT_ACQUIRE_READ_SYNCVAL read_barriers = "
OLD = "usage: COLOR_ATTACHMENT_READ, prior_usage: SYNC_IMAGE_LAYOUT_TRANSITION, write_barriers: "


@pytest.mark.parametrize(
    ("text", "is_slip"),
    [
        (f"access = (COLOR_ATTACHMENT_READ_BIT) {TRANSITION}(COLOR_ATTACHMENT_WRITE_BIT)", True),
        (f"access = (SHADER_STORAGE_READ_BIT) {TRANSITION}(COLOR_ATTACHMENT_WRITE_BIT)", False),
        (f"{ACQUIRE}VK_PIPELINE_STAGE_2_BOTTOM_OF_PIPE_BIT|VK_PIPELINE_STAGE_2_COPY_BIT", True),
        (f"{OLD}COLOR_ATTACHMENT_WRITE, command", True),
        ("on VkQueue 0xa, after VkQueue 0xb, but layout transition does not", True),
        ("on VkQueue 0xa, after VkQueue 0xa, but layout transition does not", False),
        ("on VkQueue 0xa, after VkQueue 0xb, but to prevent this hazard", False),
        (f"{ACQUIRE}VK_PIPELINE_STAGE_2_BOTTOM_OF_PIPE_BIT command = VK_2_", False),
    ],
)
def test_only_harmless_slips_around_a_transition_are_notes(text, is_slip):
    assert (
        bool(about_transition(ValidationMessage("vkQueueSubmit", "SYNC-HAZARD", text, True)))
        == is_slip
    )


def test_a_finding_in_doubt_is_passed_on_with_the_reason(program):
    (note,) = run(program, "chosen_halves").value.notes
    assert "may be a false alarm, as it takes a shader to use all that is bound" in note


def test_another_message_is_passed_on_once(program, capfd):
    assert main(["exec", "--runs", "9", "--workers", "1", "--", program, "odd_size"]) == 0
    assert "".join(capfd.readouterr()).count("VUID-vkCmdFillBuffer-size-00028") == 1


def test_the_layer_is_left_out_once_exit_may_have_destroyed_its_state(program):
    done = run(program, "atomics", env={"AT_EXIT": "1"})
    assert done.value.notes == run(program, "atomics").value.notes


def test_a_search_tells_the_story_and_the_timeline_has_the_mark(program, capfd, tmp_path):
    assert main(["exec", "--runs", "3", "--json", "--", program, "no_barrier"]) == 1
    (failure,) = json.loads(capfd.readouterr().out)["failures"]
    assert "'mesh'" in failure["story"]
    trace = tmp_path / "run.pftrace"
    replay = ["--replay", failure["replay"], "--trace", str(trace)]
    assert main(["exec", *replay, "--", program, "no_barrier"]) == 1
    assert b"validation: vkCmdCopyBuffer" in trace.read_bytes()


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_a_run_is_the_same_with_it_and_without(program, monkeypatch, seed):
    options = {"seed": seed, "env": {"LISTEN": "1"}}
    if seed is not None:
        options["faults"] = gpasim.faults.timing()
    checked = run(program, "two_threads", **options)
    monkeypatch.setattr(Scope, "wants_costly_check", lambda _: False)
    quick = run(program, "two_threads", **options)
    assert (len(checked.value.notes), quick.value.notes) == (1, ())
    assert (checked.digest, checked.replay) == (quick.digest, quick.replay)
    assert checked.value.stdout == quick.value.stdout == ""


@pytest.mark.parametrize("env", [ASKED, {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}])
def test_a_program_that_turns_it_on_hears_it_too(program, env):
    done = run(program, "no_barrier", env={**env, "LISTEN": "1"}, allow_hazards=True)
    assert done.value.stdout.startswith("heard SYNC-HAZARD-READ-AFTER-WRITE\n")
    assert "'mesh'" in found_by(done)[0].message


def test_its_messenger_hears_no_false_alarm(program):
    assert run(program, "chosen_halves", env={**ASKED, "LISTEN": "1"}).value.stdout == ""


def test_its_messenger_may_wait_while_another_thread_gets_a_message(program):
    done = run(program, "two_threads", env={**ASKED, "LISTEN": "1"}, seed=1)
    assert done.value.stdout.count("heard VUID-vkCmdFillBuffer-size-00028") == 8


@pytest.mark.parametrize(
    ("library", "said"),
    [(None, "was not found"), ("./no.so", "did not load"), ("./crashing.so", "crashed")],
)
def test_without_it_the_verdict_says_so(program, monkeypatch, tmp_path, capfd, library, said):
    if said == "crashed":
        source = Path(__file__).with_name("crashing_layer.c")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", tmp_path / library], check=True)
    if library:
        layer = {"layer": {"library_path": library, "api_version": "1.4.0"}}
        (tmp_path / "VkLayer_khronos_validation.json").write_text(json.dumps(layer))
    monkeypatch.setenv("VK_LAYER_PATH", str(tmp_path))
    assert main(["exec", "--", program, "wrong_layout"]) == 0
    assert re.search(
        f"Not checked: .*validation layer {said}", " ".join(capfd.readouterr().err.split())
    )


@pytest.mark.parametrize(
    ("body", "uses"),
    [
        ("void main() { for (uint i = 0; i < 4; i++) words[4 * ID + i] = choice; }", Use(0)),
        ("uint at(uint i) { return i + 1; } void main() { words[at(ID)] = choice; }", Use(0)),
        ("void main() { uint at = ID; at += choice; words[at] = 1; }", Use.CHOSEN_STORAGE),
        ("void main() { words[words[ID]] = 1; }", Use.CHOSEN_STORAGE),
        ("void put(uint i) { words[i] = 1; } void main() { put(choice); }", Use.CHOSEN_STORAGE),
        (
            "void get(out uint i) { i = choice; } void main() { uint i; get(i); words[i] = 1; }",
            Use.CHOSEN_STORAGE,
        ),
        (
            "layout(binding = 1) uniform U { uint u[4]; }; void main() { words[0] = u[choice]; }",
            Use.CHOSEN_UNIFORMS,
        ),
    ],
)
def test_an_index_that_comes_from_data_is_told_from_one_that_does_not(body, uses):
    code = shaders.compiled("comp", f"{WORDS}; {body}")
    assert uses_of(code) == uses_of(shaders.optimised(code)) == uses
