"""Buffers, images and subpasses, as far as they decide how many bytes work moves."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import Final, Literal, NamedTuple

import attrs

# The last VkFormat of each run of formats, and the bytes in one of their texels.
_FORMATS: Final = (
    *((0, 0), (1, 1), (8, 2), (15, 1), (22, 2), (36, 3), (69, 4), (76, 2), (83, 4), (90, 6)),
    *((97, 8), (100, 4), (103, 8), (106, 12), (109, 16), (112, 8), (115, 16), (118, 24)),
    *((121, 32), (123, 4), (124, 2), (126, 4), (127, 1), (128, 3), (129, 4), (130, 5)),
    *((134, 0.5), (138, 1), (140, 0.5), (146, 1), (150, 0.5), (152, 1), (154, 0.5), (184, 1)),
    (math.inf, 4),
)
_TRANSFER_SOURCE: Final = 1
_TRANSFER_TARGET: Final = 2


def texel_bytes(vk_format: int) -> float:
    """Return the size of a texel. ASTC counts as 1 byte, and an extension's format as 4."""
    return _FORMATS[bisect_left(_FORMATS, (vk_format, 0))][1]


@attrs.define(eq=False)
class Buffer:
    """A VkBuffer."""

    size: int
    usage: int


class Image(NamedTuple):
    """A VkImage."""

    format: int
    extent: tuple[int, ...]
    levels: int
    layers: int

    def texels(self, level: int, levels: int, layer: int, layers: int) -> int:
        """Return the size of a subresource range, whose counts may stand for all the rest."""
        mips = range(self.levels)[level : level + levels]
        each = sum(math.prod(max(side >> mip, 1) for side in self.extent) for mip in mips)
        return each * len(range(self.layers)[layer : layer + layers])


class Subpass(NamedTuple):
    """What a draw renders to."""

    pixel_bytes: int = 0
    has_depth: bool = False
    view_mask: int = 0

    @classmethod
    def of(cls, colour_formats: tuple[int, ...], has_depth: bool, view_mask: int) -> Subpass:
        """Return the subpass with these attachments."""
        return cls(min(int(sum(map(texel_bytes, colour_formats))), 128), has_depth, view_mask)

    @property
    def views(self) -> int:
        """How many times over each draw runs."""
        return self.view_mask.bit_count() or 1


def direction(source: object, target: object) -> Literal["local", "upload", "download"]:
    """Return which way a copy goes. A buffer that only copies use is taken to be the host's."""
    source_staged, target_staged = (
        isinstance(each, Buffer) and not each.usage & ~(_TRANSFER_SOURCE | _TRANSFER_TARGET)
        for each in (source, target)
    )
    if source_staged == target_staged:
        return "local"
    return "upload" if source_staged else "download"
