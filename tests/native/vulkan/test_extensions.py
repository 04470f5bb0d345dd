"""What the card lists, works. All else is hidden."""

import re
import subprocess
from pathlib import Path

import pytest

from gpasim.native.vulkan import SHIM
from gpasim.native.vulkan.launch import LIBRARY, OWN_EXTENSIONS
from tests.native.programs import needs, needs_shim
from tests.native.vulkan.bugs.building import on_lavapipe
from tests.native.vulkan.generator.offered import HIDDEN_FEATURES, OFFERED
from tests.native.vulkan.generator.registry import commands, layout_of, registry, value_of
from tests.native.vulkan.harmless import HARMLESS

SOURCE = Path(__file__).with_name("listing.c")
IN_THE_CHAIN = {
    "vkCreateInstance",
    "vkCreateDevice",
    "vkGetInstanceProcAddr",
    "vkGetDeviceProcAddr",
}
NEED_A_HIDDEN_FEATURE = {name for names in HIDDEN_FEATURES.values() for name in names.split()}
FOR_THE_DROP_IN = "VK_AMD_gpa_interface"
"""GPUPerfAPI has programs enable it. Its only user is gpasim's drop-in, which needs no command."""


@pytest.fixture
def card(vulkan):
    return lambda *words: vulkan(*map(str, words), source=SOURCE.name).value.stdout.splitlines()


@pytest.fixture
def bare(compiled):
    needs_shim(SHIM)
    program = compiled(SOURCE, "-lvulkan")
    return lambda *words: subprocess.check_output(
        [program, *words], env=on_lavapipe(), text=True
    ).splitlines()


@pytest.fixture
def hooked():
    needs("nm")
    symbols = subprocess.check_output(["nm", needs_shim(SHIM) / LIBRARY], text=True)
    return [plain_name(name) for name in re.findall(r" t hook_(\w+)$", symbols, re.M)]


def plain_name(name):
    return registry().commands[name].alias or name


def commands_of(extensions):
    """Return those of the core and of some extensions."""
    return {
        plain_name(each.name)
        for each in registry().commands.values()
        if each.version or not each.extensions or set(each.extensions) & set(extensions)
    }


def type_of(struct):
    return value_of("VkStructureType", registry().structs[struct].sType)


def test_each_hook_is_of_a_command_and_no_command_has_two(hooked):
    assert "vkQueueSubmit2" in hooked
    assert len(hooked) == len(set(hooked))


def test_each_command_of_what_the_card_lists_is_handled_or_harmless(card, hooked):
    reachable = commands_of({*card("list"), *OFFERED} - {FOR_THE_DROP_IN})
    assert reachable - {*hooked, *IN_THE_CHAIN, *NEED_A_HIDDEN_FEATURE} == HARMLESS


def test_the_card_lists_its_own_extensions_and_the_offered_ones_of_lavapipe(card, bare):
    assert sorted(card("list")) == sorted({*bare("list")} & {*OFFERED} | {*OWN_EXTENSIONS})


def test_no_offered_extension_needs_a_hidden_one():
    extensions = registry().extensions

    def is_met(name):
        return name.startswith("VK_VERSION") or name in OFFERED or extensions[name].instance

    for name in OFFERED:
        need = re.sub(r"\w+", lambda each: str(is_met(each[0])), extensions[name].depends or "")
        assert eval(need.replace("+", " and ").replace(",", " or ") or "True"), name


def test_a_device_cannot_have_an_extension_that_is_hidden(card, bare):
    hidden = sorted({"VK_KHR_external_fence_fd", *bare("list")} - {*OFFERED})
    refused = str(value_of("VkResult", "VK_ERROR_EXTENSION_NOT_PRESENT"))
    assert card("enable", "VK_KHR_present_id", *hidden) == ["0", *[refused] * len(hidden)]


def test_hidden_features_read_false_and_are_refused(card):
    refused = f"0 {value_of('VkResult', 'VK_ERROR_FEATURE_NOT_PRESENT')}"
    expected = {
        ("HostImageCopyFeatures", "hostImageCopy"): refused,
        ("Vulkan14Features", "hostImageCopy"): refused,
        ("CopyMemoryIndirectFeaturesKHR", "indirectMemoryToImageCopy"): refused,
        ("DeviceGeneratedCommandsFeaturesEXT", "deviceGeneratedCommands"): refused,
        ("MapMemoryPlacedFeaturesEXT", "memoryMapPlaced"): refused,
        ("PortabilitySubsetFeaturesKHR", "events"): "1 0",
        ("Vulkan13Features", "dynamicRendering"): "1 0",
        ("PresentIdFeaturesKHR", "presentId"): "1 0",
        ("PresentWaitFeaturesKHR", "presentWait"): "1 0",
    }
    numbers = []
    for short, member in expected:
        struct = f"VkPhysicalDevice{short}"
        numbers += [type_of(struct), layout_of(struct)[0][member]]
    assert dict(zip(expected, card("features", *numbers), strict=True)) == expected


def test_hidden_limits_stay_as_the_program_has_set_them(card):
    structs = "DeviceGeneratedCommandsPropertiesEXT", "PortabilitySubsetPropertiesKHR"
    types = [type_of(f"VkPhysicalDevice{each}") for each in (*structs, "MultiDrawPropertiesEXT")]
    assert [first == "7" for first in card("limits", *types)] == [True, True, False]


def test_no_descriptor_can_stand_for_a_fence_or_a_semaphore(card):
    assert card("sharing") == ["0 0"]


def test_a_device_hands_out_the_commands_that_it_does_on_bare_lavapipe(card, bare):
    names = [each.name for each in commands(of_device=True)]
    given = card("commands", *names)
    assert "vkCmdDraw" in given
    assert given == bare("commands", *names)


def test_names_can_be_given_where_the_loader_offers_that_with_the_extension_off(card):
    assert card("names") == ["named"]
