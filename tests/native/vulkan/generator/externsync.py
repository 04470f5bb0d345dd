"""Says where among its arguments each command of a device has objects that need a lock.

A fact that it does not know how to read is an error, so a newer registry cannot bring a false
alarm in unnoticed.
"""

import re
from typing import NamedTuple

from tests.native.vulkan.generator.commands import letter_of
from tests.native.vulkan.generator.registry import (
    commands,
    handle_type,
    layout_of,
    registry,
    value_of,
)
from tests.native.vulkan.generator.text import macro

_CONDITIONAL = ("VkQueue", "VkPipelineCache", "VkDescriptorSet")
"""The types whose conditions externsync_objects.c knows."""
_IMPLICIT = {
    "the sname:VkCommandPool that pname:commandBuffer was allocated from": ("RECORDS", 0),
    "all sname:VkQueue objects created from pname:device": ("USES_QUEUES", 0),
    "any sname:VkDescriptorSet objects allocated from pname:descriptorPool": ("USES_SETS", 1),
}
_EXCEPTED = ("vkWaitForPresentKHR", "vkWaitForPresent2KHR")
"""The specification's text lets other threads use the swapchain during these."""

_KEY = """\
/* Each list of operands ends with an empty one. externsync.h says what their fields mean.
 * X(name, parameters, list) is a command that has some. */
"""


class Operand(NamedTuple):
    role: str
    type: int
    argument: int
    stride: int = 0
    offset: int = 0
    count_argument: int = 0
    count_offset: int = 0
    type_offset: int = 0
    chained: int = 0

    def __str__(self):
        return re.sub(r"(,0)*$", "", ",".join(map(str, self))).join("{}")


def header():
    starts, cells, rows, shapes = {}, [], [], {}
    for command in commands(of_device=True):
        if not (operands := tuple(operands_of(registry().commands[command.alias or command.name]))):
            continue
        if operands not in starts:
            starts[operands] = len(cells)
            cells += [*map(str, operands), "{0}"]
        letters = [letter_of(each) for each in command.params]
        words, floats = len(letters) - letters.count("F"), letters.count("F")
        if "F" in letters[:words]:
            raise NotImplementedError(f"{command.name} has a float before its last word.")
        shapes[words, floats] = shape = f"W{words}" + f"F{floats}" * bool(floats)
        rows.append(f"X({command.name},{shape},{starts[operands]})")
    return "\n".join(
        [
            _KEY,
            macro("OPERANDS", (f"{cell}," for cell in cells)),
            macro("SYNCHRONIZED_COMMANDS(X)", rows),
            "".join(_shape(name, *counts) for counts, name in sorted(shapes.items())),
        ]
    )


def _shape(name, words, floats):
    whole, real = list("abcdefghijklmnopqrstuvw"[:words]), list("xyz"[:floats])
    declared = [*(f"L {each}" for each in whole), *(f"F {each}" for each in real)]
    lists = (f"({','.join(each)})" for each in (declared, whole + real, whole))
    return f"#define SHAPE_{name} {', '.join(lists)}\n"


def operands_of(command):
    """Yield the operands of a command that is no alias."""
    if command.name in _EXCEPTED:
        return
    implicit = [_IMPLICIT[text.split("\n")[0]] for text in command.implicitExternSyncParams]
    # The specification says so of each of these, though the registry does not.
    if command.name.startswith("vkCmd") and command.params[0].externSync.name == "ALWAYS":
        implicit.append(("RECORDS", 0))
    if command.name == "vkDestroyDescriptorPool":  # which frees the sets, as a reset does
        implicit.append(("USES_SETS", 1))
    for role, at in implicit:
        yield Operand(role, handle_type(command.params[at].type), at)
    for at, parameter in enumerate(command.params):
        if ("RECORDS", at) not in implicit:
            yield from _in_parameter(command, at, parameter)


def _in_parameter(command, at, parameter):
    names = [each.name for each in command.params]
    count = names.index(parameter.length) if parameter.length in names else 0
    if (kind := handle_type(parameter.type)) is not None:
        place = Operand("", kind, at, 8 * parameter.pointer, count_argument=count)
        if parameter.externSync.name != "NONE":
            is_last = not any(handle_type(each.type) for each in command.params[at + 1 :])
            ends = is_last and re.match("vkDestroy|vkFree", command.name)
            yield place._replace(role="ENDS" if ends else _role(parameter.type, parameter))
        elif parameter.pointer and not parameter.const:
            if parameter.type == "VkQueue":
                yield place._replace(role="GETS_QUEUE")
            elif parameter.type in ("VkCommandBuffer", "VkDescriptorSet"):
                yield place._replace(role="ALLOCATES")
            elif re.match("vkCreate|vkAllocate", command.name):
                yield place._replace(role="MAKES")
    elif parameter.type in registry().structs and parameter.const:
        named = re.split(r"->|\.", parameter.externSyncPointer or "")[-1]
        for inner in _in_structure(parameter.type, named, parameter):
            if parameter.length and not count:
                raise NotImplementedError(f"{command.name} has no count for {parameter.name}.")
            stride = layout_of(parameter.type)[1]
            yield inner._replace(argument=at, stride=stride, count_argument=count)


def _in_structure(name, named="", parameter=None):
    vk = registry()
    for member in vk.structs[name].members:
        fact = parameter if member.name == named else member
        if fact.externSync.name == "NONE":
            continue
        offsets = layout_of(name)[0]
        yield Operand(
            _role(member.type, fact),
            handle_type(member.type) or 0,
            argument=0,
            offset=offsets[member.name],
            count_offset=offsets[member.length] if member.pointer else 0,
            type_offset=offsets[member.objectType] if member.objectType else 0,
        )
    for other in vk.structs[name].extendedBy:
        for inner in _in_structure(other) if other in vk.structs else ():
            yield inner._replace(chained=value_of("VkStructureType", vk.structs[other].sType))


def _role(kind, fact):
    if "MAYBE" not in fact.externSync.name:
        return "USES"
    if kind not in _CONDITIONAL:
        raise NotImplementedError(f"When does a {kind} need a lock?")
    return "MAY_USE"
