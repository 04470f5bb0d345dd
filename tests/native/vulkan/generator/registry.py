"""vk.xml, as far as a layer on 64-bit Linux needs it."""

import functools

from vulkan_object import get_vulkan_object

_OF_INSTANCE = ("VkInstance", "VkPhysicalDevice")
_OF_DEVICE = ("VkDevice", "VkQueue", "VkCommandBuffer")
_PLATFORMS = (None, "VK_ENABLE_BETA_EXTENSIONS", "XLIB", "XCB", "WAYLAND")
_SCALARS = {
    **dict.fromkeys(["uint8_t", "char"], 1),
    "uint16_t": 2,
    **dict.fromkeys(["int", "int32_t", "uint32_t", "float", "VkBool32", "xcb_visualid_t"], 4),
    **dict.fromkeys(["int64_t", "uint64_t", "size_t", "VisualID", "RROutput"], 8),
    **dict.fromkeys(["VkDeviceSize", "VkDeviceAddress"], 8),
}


@functools.cache
def registry():
    return get_vulkan_object()


def commands(*, of_device):
    """Return the commands of one level, each followed by its aliases."""
    firsts = _OF_DEVICE if of_device else _OF_INSTANCE
    every = registry().commands.values()
    kept = [each for each in every if each.params[0].type in firsts and _is_on_linux(each)]
    return sorted(kept, key=lambda each: (each.alias or each.name, bool(each.alias), each.name))


def _is_on_linux(command):
    guard = command.protect
    return guard in _PLATFORMS or any(f"_{name}_" in guard for name in _PLATFORMS)


def handle_type(name):
    """Return the VkObjectType of a type, or None if it is no handle."""
    for handle in registry().handles.values():
        if name == handle.name or name in handle.aliases:
            return value_of("VkObjectType", handle.type)
    return None


def value_of(enum, name):
    return next(field.value for field in registry().enums[enum].fields if field.name == name)


def scalar_size(name):
    """Return the bytes in a number, an enum, flags or a handle."""
    vk = registry()
    for each in (*vk.enums.values(), *vk.bitmasks.values(), *vk.flags.values()):
        if name == each.name or name in each.aliases:
            return each.bitWidth // 8
    return 8 if handle_type(name) is not None else _SCALARS[name]


def layout_of(struct):
    """Return the offset of each member of a structure, its size and its alignment."""
    offsets, end, widest = {}, 0, 1
    for member in registry().structs[struct].members:
        if member.fixedSizeArray or member.bitFieldWidth:
            raise NotImplementedError(f"{struct}.{member.name} is an array or a bit field.")
        if member.pointer:
            size = alignment = 8
        elif member.type in registry().structs:
            _, size, alignment = layout_of(member.type)
        else:
            size = alignment = scalar_size(member.type)
        offsets[member.name] = end + -end % alignment
        end, widest = offsets[member.name] + size, max(widest, alignment)
    return offsets, end + -end % widest, widest
