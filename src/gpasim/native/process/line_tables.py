"""Corrects a file's name that addr2line gets wrong.

In DWARF 5 a sequence of lines starts in file 1, which is often a header. binutils 2.39 and 2.40
start it in file 0, the one that was compiled, and so put a header's line under that name.
"""

from __future__ import annotations

import functools
import io
import itertools
import posixpath
import struct
from collections.abc import Iterator
from typing import Final

from gpasim.native.launch.elf import sections_of

_PATH, _FOLDER = 1, 2
_STRING, _UNSIGNED, _IN_STRINGS, _IN_LINE_STRINGS = 0x08, 0x0F, 0x0E, 0x1F
_WIDTHS: Final = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}
_EXTENDED, _ADVANCE, _SET_FILE, _ADVANCE_FAR, _ADVANCE_FIXED = 0, 2, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


class _Reader(io.BytesIO):
    def fixed(self, size: int) -> int:
        if len(data := self.read(size)) < size:
            raise EOFError
        return int.from_bytes(data, "little")

    def number(self) -> int:
        value = shift = 0
        while (byte := self.fixed(1)) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift


class _Unit:
    """The table of one file that was compiled."""

    def __init__(self, data: bytes, strings: dict[int, bytes]) -> None:
        self._reader = reader = _Reader(data)
        self._strings = strings
        reader.seek(4)
        self._start = reader.fixed(4) + 8
        self._step, _, _, _, self._line_range, self._first_special = reader.read(6)
        self._operands = b"\0" + reader.read(self._first_special - 1)
        folders = [str(entry[_PATH]) for entry in self._entries()]
        self.files = [
            posixpath.join(folders[0], folders[int(entry[_FOLDER])], str(entry[_PATH]))
            for entry in itertools.islice(self._entries(), 2)
        ]

    def _entries(self) -> Iterator[dict[int, int | str]]:
        reader = self._reader
        layout = [(reader.number(), reader.number()) for _ in range(reader.fixed(1))]
        for _ in range(reader.number()):
            yield {content: self._value(form) for content, form in layout}

    def _value(self, form: int) -> int | str:
        reader = self._reader
        if form == _STRING:
            return bytes(iter(lambda: reader.fixed(1), 0)).decode(errors="replace")
        if form in self._strings:
            strings, start = self._strings[form], reader.fixed(4)
            return strings[start : strings.index(0, start)].decode(errors="replace")
        return reader.number() if form == _UNSIGNED else reader.fixed(_WIDTHS[form])

    @functools.cached_property
    def in_first_file(self) -> list[range]:
        """The addresses from the start of each sequence to its first change of file."""
        reader, spans = self._reader, []
        end = reader.seek(0, io.SEEK_END)
        reader.seek(self._start)
        start: int | None = None
        address, has_changed = 0, False
        while reader.tell() < end:
            op = reader.fixed(1)
            extended = reader.read(reader.number()) if op == _EXTENDED else b"\0"
            if extended[0] == _SET_ADDRESS:
                address = int.from_bytes(extended[1:], "little")
            elif op != _EXTENDED:
                address += self._advance(op)
            has_changed |= op == _SET_FILE
            if op >= self._first_special or op == 1 or extended[0] == _END_SEQUENCE:  # a row
                if start is not None:
                    spans.append(range(start, address))
                start = None if has_changed else address
            if extended[0] == _END_SEQUENCE:
                start, address, has_changed = None, 0, False
        return spans

    def _advance(self, op: int) -> int:
        if op >= self._first_special or op == _ADVANCE_FAR:
            special = 255 if op == _ADVANCE_FAR else op
            return (special - self._first_special) // self._line_range * self._step
        if op == _ADVANCE_FIXED:
            return self._reader.fixed(2)
        operands = [self._reader.number() for _ in range(self._operands[op])]
        return operands[0] * self._step if op == _ADVANCE else 0


class LineTables:
    """Those of one binary."""

    def __init__(self, binary: str) -> None:
        self._binary = binary

    def true_file(self, address: int, file: str) -> str:
        """Return the file of an instruction, for which addr2line has named `file`."""
        try:
            for unit in self._units.get(posixpath.normpath(file), ()):
                if any(address in span for span in unit.in_first_file):
                    return unit.files[1]
        except (EOFError, LookupError, ZeroDivisionError):
            pass
        return file

    @functools.cached_property
    def _units(self) -> dict[str, list[_Unit]]:
        """Those whose first two files differ, by the first."""
        names = ".debug_line", ".debug_str", ".debug_line_str"
        lines, *strings = sections_of(self._binary, names)
        by_form = dict(zip((_IN_STRINGS, _IN_LINE_STRINGS), strings, strict=True))
        units: dict[str, list[_Unit]] = {}
        at = 0
        while at + 6 <= len(lines):
            size, version = struct.unpack_from("<IH", lines, at)
            data, at = lines[at + 4 : at + 4 + size], at + 4 + size
            try:
                unit = _Unit(data, by_form) if version == 5 else None
            except (EOFError, LookupError, ValueError):
                continue
            if unit and len(set(unit.files)) == 2:
                units.setdefault(posixpath.normpath(unit.files[0]), []).append(unit)
        return units
