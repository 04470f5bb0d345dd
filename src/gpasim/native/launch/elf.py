"""The few facts about an ELF file that decide how it can be run, and its sections."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Final, NamedTuple

_HEADER: Final = struct.Struct("=4sB11xH14xQ14xHH")
_SECTION_TABLE: Final = struct.Struct("=40xQ10xHHH")
_SECTION: Final = struct.Struct("=I4xQ8xQQ")
_COMPRESSED, _COMPRESSION_HEADER = 0x800, 24
_FIXED_ADDRESS, _INTERPRETER = 2, 3


class Elf(NamedTuple):
    """An executable or a shared object."""

    is_64_bit: bool
    has_fixed_address: bool
    has_loader: bool
    """Whether the dynamic loader starts it."""


def elf_at(path: str) -> Elf | None:
    """Return the facts about a file, or None if it is no ELF file or cannot be read."""
    try:
        with Path(path).open("rb") as file:
            magic, width, kind, table, size, count = _HEADER.unpack(file.read(_HEADER.size))
            if magic != b"\x7fELF":
                return None
            if width != 2:
                return Elf(is_64_bit=False, has_fixed_address=False, has_loader=False)
            file.seek(table)
            segments = [struct.unpack_from("=I", file.read(size))[0] for _ in range(count)]
    except (OSError, ValueError, struct.error):
        return None
    return Elf(True, kind == _FIXED_ADDRESS, _INTERPRETER in segments)


def sections_of(path: str, names: Sequence[str]) -> list[bytes]:
    """Return the contents of sections of a 64-bit file. One that cannot be read is empty."""
    try:
        with Path(path).open("rb") as file:
            table, size, count, index = _SECTION_TABLE.unpack(file.read(_SECTION_TABLE.size))
            file.seek(table)
            sections = [_SECTION.unpack_from(file.read(size)) for _ in range(count)]
            titles = _contents(file, *sections[index][1:])
            named = {titles[at : titles.index(0, at)]: rest for at, *rest in sections}
            found = (named.get(name.encode()) for name in names)
            return [_contents(file, *section) if section else b"" for section in found]
    except (OSError, ValueError, IndexError, struct.error, zlib.error):
        return [b""] * len(names)


def _contents(file: IO[bytes], flags: int, start: int, size: int) -> bytes:
    file.seek(start)
    data = file.read(size)
    return zlib.decompress(data[_COMPRESSION_HEADER:]) if flags & _COMPRESSED else data
