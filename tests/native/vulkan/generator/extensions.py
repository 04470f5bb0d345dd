"""Lists the card's extensions, and the structures that say what it can do or what a device may."""

from tests.native.vulkan.generator.offered import FROM_LAVAPIPE, HIDDEN_FEATURES, OFFERED
from tests.native.vulkan.generator.registry import layout_of, registry, scalar_size, value_of
from tests.native.vulkan.generator.text import macro

_LACKS = "VK_KHR_portability_subset"
"""Its features say what a device lacks, so to hide it is to leave them alone."""

_KEY = """\
/* A structure is given by its sType. DRIVER_STRUCTURES are those that lavapipe may be shown in a
 * VkDeviceCreateInfo, with their sizes. HIDDEN_FEATURES are the bytes that read as zero, each from
 * one offset up to another. HIDDEN_LIMITS are the structures that lavapipe does not fill in. */
"""


def header():
    for_driver = [
        f"{{{_type_of(each)},{layout_of(each.name)[1]}}},"
        for each in _extending("VkDeviceCreateInfo")
        if _comes_with(each, FROM_LAVAPIPE)
    ]
    limits = [
        f"{_type_of(each)},"
        for each in _extending("VkPhysicalDeviceProperties2")
        if not _comes_with(each, OFFERED)
    ]
    return "\n".join(
        [
            _KEY,
            macro("DRIVER_EXTENSIONS", (f'"{name}",' for name in FROM_LAVAPIPE)),
            macro("DRIVER_STRUCTURES", for_driver),
            macro("HIDDEN_FEATURES", _hidden_features()),
            macro("HIDDEN_LIMITS", limits),
        ]
    )


def _extending(name):
    found = (each for each in registry().structs.values() if name in each.extends)
    return sorted(found, key=_type_of)


def _type_of(struct):
    return value_of("VkStructureType", struct.sType)


def _comes_with(struct, extensions):
    is_core = struct.version is not None or not struct.extensions
    return is_core or any(name in extensions for name in struct.extensions)


def _hidden_features():
    for struct in _extending("VkPhysicalDeviceFeatures2"):
        flags = [each.name for each in struct.members if each.type == "VkBool32"]
        if _comes_with(struct, [*OFFERED, _LACKS]):
            runs = [(name, name) for name in flags if name in HIDDEN_FEATURES]
        else:
            runs = [(flags[0], flags[-1])]
        offsets = layout_of(struct.name)[0]
        for first, last in runs:
            end = offsets[last] + scalar_size("VkBool32")
            yield f"{{{_type_of(struct)},{offsets[first]},{end}}},"
