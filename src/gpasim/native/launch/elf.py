"""The few facts about an ELF file that decide whether and how it can be run."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Final, NamedTuple

_HEADER: Final = struct.Struct("=4sB11xH14xQ14xHH")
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
