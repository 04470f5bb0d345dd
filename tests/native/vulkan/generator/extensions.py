"""Lists the card's extensions, and the structures that say what it can do or what a device may."""

from tests.native.vulkan.generator.offered import FROM_LAVAPIPE, HIDDEN_FEATURES, OFFERED
from tests.native.vulkan.generator.registry import layout_of, registry, scalar_size, value_of
from tests.native.vulkan.generator.text import macro

_HEAD_BYTES = 16

_KEY = """\
/* A structure is given by its sType. DRIVER_STRUCTURES are those that lavapipe may be shown in a
 * VkDeviceCreateInfo, with their sizes. HIDDEN_FEATURES and HIDDEN_LIMITS are the bytes that read
 * as zero, each from one offset up to another. */
"""


def header():
    for_driver = [
        f"{{{_type_of(each)},{layout_of(each.name)[1]}}},"
        for each in _extending("VkDeviceCreateInfo")
        if _comes_with(each, FROM_LAVAPIPE)
    ]
    return "\n".join(
        [
            _KEY,
            macro("DRIVER_EXTENSIONS", (f'"{name}",' for name in FROM_LAVAPIPE)),
            macro("DRIVER_STRUCTURES", for_driver),
            macro("HIDDEN_FEATURES", _hidden("VkPhysicalDeviceFeatures2")),
            macro("HIDDEN_LIMITS", _hidden("VkPhysicalDeviceProperties2")),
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


def _hidden(extended):
    for struct in _extending(extended):
        members = struct.members[2:]
        if _comes_with(struct, OFFERED):
            for member in (each for each in members if each.name in HIDDEN_FEATURES):
                start = layout_of(struct.name)[0][member.name]
                yield f"{{{_type_of(struct)},{start},{start + scalar_size(member.type)}}},"
        elif not any(each.pointer for each in members):  # those would be the program's own
            offsets, end, _ = layout_of(struct.name)
            if members[-1].type == "VkBool32":  # the padding after it can hold anything
                end = offsets[members[-1].name] + scalar_size("VkBool32")
            yield f"{{{_type_of(struct)},{_HEAD_BYTES},{end}}},"
