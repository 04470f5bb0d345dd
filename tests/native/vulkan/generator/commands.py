"""Lists every command with its aliases, in a form that any headers of Vulkan 1.3 can compile."""

from tests.native.vulkan.generator.registry import commands, handle_type, scalar_size
from tests.native.vulkan.generator.text import macro

_OLD_VERSIONS = ("VK_VERSION_1_0", "VK_VERSION_1_1", "VK_VERSION_1_2", "VK_VERSION_1_3")
_OLD_EXTENSIONS = ("VK_KHR_surface", "VK_KHR_swapchain", "VK_EXT_debug_utils")

_KEY = """\
/* OLD(name) is in all headers that the layer accepts. NEW(name, result, parameters) may not be,
 * so its types are only their sizes: P is a pointer or a handle, U has 32 bits, L has 64, and F is
 * a float. ALIAS(name, command) follows its command. */
"""


def header():
    lists = (
        macro(f"{level}_COMMANDS(OLD, NEW, ALIAS)", map(_row, commands(of_device=of_device)))
        for level, of_device in (("INSTANCE", False), ("DEVICE", True))
    )
    return "\n".join([_KEY, *lists])


def _row(command):
    if command.alias:
        return f"ALIAS({command.name}, {command.alias})"
    if _is_old(command):
        return f"OLD({command.name})"
    result = command.returnType
    if result not in ("void", "VkResult"):
        result = f"uint{8 * scalar_size(result)}_t"
    return f"NEW({command.name}, {result}, ({','.join(map(letter_of, command.params))}))"


def _is_old(command):
    if command.version is not None:
        return command.version.name in _OLD_VERSIONS
    return not command.extensions or any(name in _OLD_EXTENSIONS for name in command.extensions)


def letter_of(parameter):
    if parameter.pointer or parameter.fixedSizeArray or handle_type(parameter.type) is not None:
        return "P"
    if parameter.type == "float":
        return "F"
    return "L" if scalar_size(parameter.type) == 8 else "U"
