"""Writes the enums that the layer's Python imports, and the size of each format."""

import ast
import math
import re
from collections import defaultdict
from fractions import Fraction
from itertools import takewhile

from tests.native.vulkan.generator.registry import registry, value_of
from tests.native.vulkan.generator.text import packed

_ENUMS = "gpasim.native.vulkan.generated.enums"


def enums(source_folder):
    """Return a module with each enum that is imported from it, named as in C but for the "Vk"."""
    names = {
        alias.name
        for path in source_folder.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module == _ENUMS
        for alias in node.names
    }
    head = '"""The enums of Vulkan that gpasim imports from here."""\n\nimport enum\n'
    return "\n\n".join([head, *map(_enum, sorted(names))])


def _enum(name):
    vk = registry()
    if f"Vk{name}" in vk.enums:
        base, members = "IntEnum", vk.enums[f"Vk{name}"].fields
    else:
        base, members = "IntFlag", vk.bitmasks[f"Vk{name}"].flags
    words = zip(*(each.name.split("_")[:-1] for each in members), strict=False)
    prefix = "".join(f"{same[0]}_" for same in takewhile(lambda each: len(set(each)) == 1, words))
    lines = [f"class {name}(enum.{base}):"]
    for member in members:
        short = re.sub(r"_BIT(?=_[A-Z]+$|$)", "", member.name.removeprefix(prefix))
        short = short.removeprefix("ERROR_")
        value = hex(member.value) if base == "IntFlag" else member.value
        lines.append(f"    {'IS_' * short[0].isdigit()}{short} = {value}")
    return "\n".join([*lines, ""])


def formats():
    by_size = defaultdict(list)
    for each in registry().formats.values():
        texels = math.prod(map(int, each.blockExtent))
        by_size[each.blockSize, texels].append(value_of("VkFormat", each.name))
    lines = ['"""The size of each VkFormat."""', "", "from typing import Final", "", "# fmt: off"]
    lines.append("FORMATS_BY_BLOCK: Final[dict[tuple[int, int], tuple[int, ...]]] = {")
    for size, values in sorted(by_size.items(), key=lambda item: (Fraction(*item[0]), item[0])):
        numbers = ", ".join(map(str, sorted(values))) + "," * (len(values) == 1)
        first, *rest = packed(f"{size}: ({numbers}),".split(), 92)
        lines += [f"    {first}", *(f"        {line}" for line in rest)]
    lines += ["}", '"""By the bytes and the texels in one block. Planes count in full."""']
    return "\n".join([*lines, "# fmt: on", ""])
