"""Finds the program's own functions, files and lines among return addresses, with addr2line."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Final, NamedTuple, Self

from gpasim.kernel.source import Site
from gpasim.native.launch.elf import elf_at, sections_of
from gpasim.native.process.line_tables import LineTables
from gpasim.native.process.procfs import MemoryMap

_INSTALLED: Final = re.compile(
    r"/usr/lib|/lib|\[|.*/(lib(std)?c\+\+|libgcc_s|libvulkan(_lvp)?|libVkLayer_\w+|libLLVM)\.so|$"
)
_GPASIM: Final = re.compile(r"/gpasim/\w+-[0-9a-f]{16}/[^/]+$")
_RUNTIME: Final = re.compile(r"lib(c|stdc\+\+|c\+\+|gcc_s|vulkan|asan|VkLayer_\w+)\.so|ld-|\[|$")
_SYSTEM_SOURCE: Final = re.compile(r"/usr/(local/)?include/|/usr/lib|.*/include/c\+\+/")
_SYSTEM_FUNCTION: Final = re.compile(r"std::|__gnu_cxx::|__gthread|_start$")
_HEADER: Final = re.compile(r"\.(h|hh|hpp|hxx|inl)$")
_NO_ADDRESS: Final = "0xffffffffffffffff"
"""Asked after each address, so that its answer marks the end of the other."""
_MOST_CALLERS: Final = 3
_MOST_STACKS: Final = 4096
_CALLED_FROM: Final = "\n        called from "
_BRACKETS: Final = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")


class NativeSite(Site):
    """A place in a C or C++ program. With no debug information, `line` is 0."""

    function: str
    callers: tuple[NativeSite, ...]
    """The nearest of the program's own, innermost first. Equal sites can differ in these."""

    def __new__(
        cls, file: str, line: int, function: str = "", callers: tuple[NativeSite, ...] = ()
    ) -> Self:
        site = super().__new__(cls, file, line)
        site.function, site.callers = function, callers
        return site

    def __str__(self) -> str:
        if not self.line:
            return self.file
        return f"{super().__str__()} in {self.function}" if self.function else super().__str__()

    @property
    def code(self) -> str:
        """The text of the line, or "" if the file cannot be read."""
        lines = _lines_of(self.file) if self.line else []
        return lines[self.line - 1].strip() if 0 < self.line <= len(lines) else ""

    @property
    def origin(self) -> NativeSite:
        """The innermost place that is not in a header."""
        return next((each for each in (self, *self.callers) if not _HEADER.search(each.file)), self)

    def brief(self) -> str:
        """Return the origin and, in case that is a helper too, its caller in another file."""
        origin = self.origin
        others = (each for each in self.callers if not _HEADER.search(each.file))
        caller = next((each for each in others if each.file != origin.file), None)
        places = [Site.brief(each) if each.line else each.file for each in (origin, caller) if each]
        return " from ".join(places)

    def quoted(self) -> str:
        """Return the place and the line, and then a line for each caller."""
        return _CALLED_FROM.join([super().quoted(), *map(str, self.callers)])


NOWHERE: Final = NativeSite("a place that is not known", 0)


def _lines_of(file: str) -> list[str]:
    try:
        return Path(file).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError:
        return []


class _Binary(NamedTuple):
    has_fixed_address: bool
    is_stripped: bool
    line_tables: LineTables
    frames: dict[int, tuple[NativeSite, ...]]
    """What has been found in it, by earlier runs too."""


class Symbols:
    """Keeps an addr2line running for each binary that has been asked about, until `close`."""

    def __init__(self) -> None:
        self._readers: dict[str, subprocess.Popen[str]] = {}
        self._binaries: dict[str, _Binary] = {}
        self._stacks: dict[tuple[MemoryMap, int, bytes], NativeSite | None] = {}

    def own_site(self, memory: MemoryMap, return_address: int) -> NativeSite | None:
        """Return the place of a call, if that is in the program's own code."""
        return _chained(self._own_frames(memory, return_address))

    def site_of_call(self, memory: MemoryMap, caller: int, callers: bytes) -> NativeSite | None:
        """Return the innermost own place among the return addresses that a call has brought."""
        if (key := (memory, caller, callers)) not in self._stacks:
            if len(self._stacks) >= _MOST_STACKS:
                self._stacks.clear()
            stack = filter(None, [caller, *memoryview(callers).cast("Q")])
            self._stacks[key] = self._own_site_in(memory, stack)
        return self._stacks[key]

    def site_in(self, memory: MemoryMap, stack: Sequence[int]) -> NativeSite | None:
        """Return the innermost place that is the program's own, or else the calling library.

        `stack` has return addresses. For an instruction that a signal has stopped, add 1.
        """
        if (site := self._own_site_in(memory, stack)) is not None:
            return site
        for mapping in filter(None, map(memory.code_at, stack)):
            name = mapping.file.rpartition("/")[2]
            if not (_RUNTIME.match(name) or _GPASIM.search(mapping.file) or _is_made(mapping.file)):
                return NativeSite(name, 0)
        return None

    def _own_site_in(self, memory: MemoryMap, stack: Iterable[int]) -> NativeSite | None:
        return _chained(frame for each in stack for frame in self._own_frames(memory, each))

    def _own_frames(self, memory: MemoryMap, return_address: int) -> tuple[NativeSite, ...]:
        """Return the place of a call, and those at which its function is inlined."""
        mapping = memory.code_at(return_address)
        if mapping is None or _INSTALLED.match(mapping.file) or _GPASIM.search(mapping.file):
            return ()
        if _is_made(mapping.file):
            return ()
        if mapping.file not in self._binaries:
            self._binaries[mapping.file] = _binary_at(mapping.file)
        binary = self._binaries[mapping.file]
        address = return_address - 1 - (0 if binary.has_fixed_address else mapping.base)
        if address not in binary.frames:
            (function, place), *outer = self._ask(mapping.file, address)
            if place.startswith("??") and binary.is_stripped:  # then the name is only the nearest
                function = "??"
            file, colon, rest = place.rpartition(":")
            place = binary.line_tables.true_file(address, file) + colon + rest
            sites = (_site(mapping.file, *frame) for frame in [(function, place), *outer])
            binary.frames[address] = tuple(filter(None, sites))
        return binary.frames[address]

    def close(self) -> None:
        """End the readers."""
        while self._readers:
            with contextlib.suppress(OSError), self._readers.popitem()[1] as reader:
                reader.kill()

    def _ask(self, binary: str, address: int) -> list[tuple[str, str]]:
        """Return a function and a place for `address`, and for each caller that inlines it."""
        try:
            if binary not in self._readers:
                self._readers[binary] = subprocess.Popen(
                    ["addr2line", "-a", "-f", "-i", "-C", "-e", binary],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                    errors="replace",
                    start_new_session=True,  # a report after Ctrl-C still needs it
                )
            asks, answers = self._readers[binary].stdin, self._readers[binary].stdout
            assert asks is not None
            assert answers is not None
            print(f"{address:#x}\n{_NO_ADDRESS}", file=asks, flush=True)
        except OSError:
            return [("??", "??:0")]
        lines = []
        answers.readline()
        while (line := answers.readline()) and not line.startswith(_NO_ADDRESS):
            lines.append(line.rstrip("\n"))
        answers.readline(), answers.readline()
        return list(zip(lines[::2], lines[1::2], strict=False)) or [("??", "??:0")]


def _is_made(file: str) -> bool:
    """Tell whether code was compiled at run time, into a file with a random name."""
    return file.endswith(" (deleted)")


def _chained(frames: Iterable[NativeSite]) -> NativeSite | None:
    """Return the first of `frames`, with the next few as its callers."""
    distinct = (frame for frame, _ in itertools.groupby(frames))  # as with no debug information
    if not (nearest := list(itertools.islice(distinct, 1 + _MOST_CALLERS))):
        return None
    first, *callers = nearest
    return NativeSite(first.file, first.line, first.function, tuple(callers))


def _binary_at(file: str) -> _Binary:
    try:
        facts = Path(file).stat()
    except OSError:
        return _Binary(False, True, LineTables(file), {})
    return _known(file, facts.st_mtime_ns, facts.st_size)


@functools.lru_cache(maxsize=64)
def _known(file: str, *version: int) -> _Binary:
    has_fixed_address = (elf := elf_at(file)) is not None and elf.has_fixed_address
    (symbols,) = sections_of(file, [".symtab"])
    return _Binary(has_fixed_address, not symbols, LineTables(file), {})


def _site(binary: str, function: str, place: str) -> NativeSite | None:
    file, _, number = place.partition(" (discriminator")[0].rpartition(":")
    line = int(number) if number.isdigit() else 0
    function = _plain_name(function)
    is_system = _SYSTEM_FUNCTION.match(function)
    if _SYSTEM_SOURCE.match(file) or (is_system and not line):
        return None
    if line:  # a lambda that is inlined can have its caller's name
        return NativeSite(file, line, "" if is_system else function)
    return NativeSite(" in ".join(filter(None, [function, PurePath(binary).name])), 0, function)


def _plain_name(function: str) -> str:
    """Return a function's name with no return type, template arguments or parameters."""
    if function == "operator()":
        return "a lambda"
    name, count = function.replace("(anonymous namespace)::", "").replace("??", ""), 1
    while count:
        name, count = _BRACKETS.subn("", name)
    name = name.strip().removesuffix(" const").rpartition(" ")[2]
    outer, is_lambda, _ = name.partition("::{lambda")
    return f"a lambda of {outer}" if is_lambda and not _SYSTEM_FUNCTION.match(outer) else name
