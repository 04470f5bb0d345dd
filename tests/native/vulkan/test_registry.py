"""What is generated from Vulkan's registry: hooks and their aliases, enums and format sizes."""

import json
import math
import subprocess
from pathlib import Path

import pytest

from gpasim import Draw
from gpasim.native.vulkan import SHIM
from gpasim.native.vulkan.launch import lavapipe
from gpasim.native.vulkan.resources import texel_bytes
from tests.native.programs import needs_shim
from tests.native.vulkan.bugs.building import lavapipe_library
from tests.native.vulkan.generator.files import FOLDER, files
from tests.native.vulkan.generator.registry import layout_of, registry, value_of


def test_the_generated_files_are_up_to_date():
    there = {path.name: path.read_text("utf-8") for path in FOLDER.iterdir() if path.is_file()}
    stale = [name for name, _ in files().items() ^ there.items()]
    assert not stale, "Run `./dev python -m tests.native.vulkan.generator`."


def test_every_format_has_the_size_that_the_registry_gives():
    formats = registry().formats
    sizes = {name: texel_bytes(value_of("VkFormat", name)) for name in formats}
    assert sizes == {
        name: each.blockSize / math.prod(map(int, each.blockExtent))
        for name, each in formats.items()
    }
    assert sizes["VK_FORMAT_ASTC_8x8_UNORM_BLOCK"] == 0.25
    assert sizes["VK_FORMAT_A4R4G4B4_UNORM_PACK16"] == sizes["VK_FORMAT_G8B8G8R8_422_UNORM"] == 2
    assert sizes["VK_FORMAT_A8_UNORM"] == 1


def test_the_generator_lays_structures_out_as_the_compiler_does(compiled):
    needs_shim(SHIM)
    names = (
        "VkSwapchainCreateInfoKHR VkPresentInfoKHR VkWriteDescriptorSet VkCopyDescriptorSet "
        "VkBindImageMemoryInfo VkAcquireNextImageInfoKHR VkDebugUtilsObjectTagInfoEXT"
    )
    expected = {}
    for name in names.split():
        offsets, expected[f"sizeof({name})"], _ = layout_of(name)
        expected |= {f"offsetof({name}, {member})": at for member, at in offsets.items()}
    prints = "".join(f'printf("%zu ", {each});' for each in expected)
    program = compiled(f"#include <stdio.h>\n#include <vulkan/vulkan.h>\nint main() {{{prints}}}")
    assert list(map(int, subprocess.check_output([program]).split())) == list(expected.values())


@pytest.mark.parametrize("offered", ["vkCmdEndRendering2KHR", "vkCmdEndRendering2EXT"])
def test_a_hook_is_handed_out_for_just_the_names_that_the_driver_has(
    vulkan, compiled, work, tmp_path, monkeypatch, offered
):
    driver = compiled(Path(__file__).with_name("newer_driver.c"), "-shared", "-fPIC", "-ldl")
    manifest = json.loads(lavapipe().read_text())
    real = lavapipe_library()
    manifest["ICD"]["library_path"] = str(driver)
    (tmp_path / "lvp_icd.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "lvp_icd.json"))
    done = vulkan(source="newer_commands.c", env={"LAVAPIPE": real, "OFFERED": offered})
    assert done.value.stdout.split() == [offered]
    # The arguments of indirect draws are copied where their render pass ends.
    (draw,) = (each for each in work if isinstance(each, Draw))
    assert (draw.vertices, draw.instances) == (9, 2)
