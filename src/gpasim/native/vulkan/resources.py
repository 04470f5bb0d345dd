"""Buffers, images and subpasses, as far as they decide how many bytes work moves."""

from __future__ import annotations

import math
from typing import Final, Literal, NamedTuple

import attrs

from gpasim.native.vulkan.generated.enums import BufferUsageFlagBits
from gpasim.native.vulkan.generated.formats import FORMATS_BY_BLOCK

_TEXEL_BYTES: Final = {0: 0.0} | {
    each: size / texels for (size, texels), formats in FORMATS_BY_BLOCK.items() for each in formats
}
_Usage: Final = BufferUsageFlagBits
_TRANSFER: Final = int(_Usage.TRANSFER_SRC | _Usage.TRANSFER_DST)
_INPUT: Final = int(_Usage.INDEX_BUFFER | _Usage.VERTEX_BUFFER | _Usage.INDIRECT_BUFFER)
_BY_NAME: Final = _TRANSFER | _INPUT
_ONLY_READ: Final = _INPUT | int(
    _Usage.TRANSFER_SRC | _Usage.UNIFORM_BUFFER | _Usage.UNIFORM_TEXEL_BUFFER
)


def texel_bytes(vk_format: int) -> float:
    """Return the size of a texel. A format that is newer than the registry counts as 4 bytes."""
    return _TEXEL_BYTES.get(vk_format, 4)


@attrs.define(eq=False)
class Buffer:
    """A VkBuffer."""

    size: int
    usage: int
    address: int = 0
    """On the device, once the program has asked for that."""

    @property
    def is_for_shaders(self) -> bool:
        """Whether one may reach it. Otherwise only the commands that name it do."""
        return bool(self.usage & ~_BY_NAME)

    @property
    def is_writable(self) -> bool:
        """Whether work may write it."""
        return bool(self.usage & ~_ONLY_READ)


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
        isinstance(each, Buffer) and not each.usage & ~_TRANSFER for each in (source, target)
    )
    if source_staged == target_staged:
        return "local"
    return "upload" if source_staged else "download"
