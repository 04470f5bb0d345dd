"""A file as text, whatever its compression and encoding, within the limits on size."""

from __future__ import annotations

import codecs
import contextlib
import functools
import gzip
import io
import os
import re
import stat
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Final, TextIO

import chardet

from gpasim._messages import Message
from gpasim._output import printable
from gpasim.errors import InputError

MOST_BYTES: Final = 2**31
"""Of a file, before and after unzipping."""
MOST_EXPANSION: Final = 500
"""How many times larger than its file the unzipped text may be. Real traces reach about 15."""
_ANY_EXPANSION: Final = 2**27  # up to this size, the ratio does not matter
MOST_REPEATS: Final = 250_000
"""Events, or pieces of work, in a small file that is past the ratio all the same."""

_CHUNK: Final = 2**20
_SHORTEN: Final = "Capture a shorter stretch, or split the file."
_ENCODINGS: Final = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252"


class Source:
    """A file that has been measured, and can be read as text any number of times."""

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self.size = self.lines = 0
        """Unzipped."""
        self.head = b""
        self._path = path
        self._stored = path.stat().st_size
        with path.open("rb") as raw:
            self._zipped = raw.read(2) == b"\x1f\x8b"
        self._survey()

    @functools.cached_property
    def encoding(self) -> str:
        """The codec that reads the file, going by its start."""
        found = chardet.detect(self.head, max_bytes=_CHUNK, include_encodings=_ENCODINGS.split())
        return codecs.lookup(found["encoding"] or "ascii").name.replace("ascii", "utf-8")

    def open(self) -> TextIO:
        """Return the text from its start, with every kind of line end as a newline."""
        return io.TextIOWrapper(self._bytes(), self.encoding, errors="replace")

    def count(self, mark: re.Pattern[str], enough: int) -> int:
        """Count the matches of a short pattern until there are `enough`, with no parsing."""
        found, rest = 0, ""
        with self.open() as text:
            while found < enough and (chunk := text.read(_CHUNK)):
                found += len(mark.findall(rest + chunk)) - len(mark.findall(rest))
                rest = chunk[-1000:]
        return found

    def check_repeats(self, count: int, line: int) -> None:
        """Refuse to spend minutes on a few kilobytes that unzip to millions of records."""
        if count > MOST_REPEATS and self.size > MOST_EXPANSION * self._stored:
            raise self.error(
                f"a file that unzips to more than {MOST_EXPANSION} times its size may hold "
                f"{MOST_REPEATS:,} events or pieces of work. Unpack it first.",
                line,
            )

    def error(self, problem: str, line: int | None = None) -> InputError:
        """Return the error for a problem on `line`, or with the whole file."""
        where = self.name if line is None else f"{self.name}, line {line}"
        shown = problem if problem.isprintable() else printable(problem)
        code = problem.code if isinstance(problem, Message) else "bad-file"
        fields = {"file": self.name, "line": line, "where": printable(where), "problem": shown}
        return InputError(Message(code, "{where}: {problem}", **fields))

    def not_text(self) -> InputError:
        """Return the error for a binary file that nothing more is known of."""
        return self.error(
            "this is not text. Give a trace as JSON, or a CSV file. In place of a .pftrace file, "
            "have rocprofv3 write one with --kernel-trace --output-format csv."
        )

    def _bytes(self) -> gzip.GzipFile | io.BufferedReader:
        return gzip.GzipFile(self._path) if self._zipped else self._path.open("rb")

    def _survey(self) -> None:
        """Check the size and count the lines, before any slow parsing."""
        if self._stored > MOST_BYTES:
            raise self.error(f"the file is larger than the limit of {_mib(MOST_BYTES)}. {_SHORTEN}")
        most = min(MOST_BYTES, max(_ANY_EXPANSION, MOST_EXPANSION * self._stored))
        feeds = returns = 0
        with self._bytes() as data:
            while chunk := data.read(_CHUNK):
                self.size += len(chunk)
                if self.size > most:
                    raise self.error(
                        f"unzipped, it passes {_mib(most)}. The limit is {_mib(MOST_BYTES)}, and "
                        f"{MOST_EXPANSION} times the size of the file. {_SHORTEN}"
                    )
                feeds += chunk.count(b"\n")
                returns += 0 if feeds else chunk.count(b"\r")
                self.head = self.head or chunk
        self.lines = feeds or returns


@contextlib.contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Source]:
    """Yield the file at `path`, and turn every failure to read it into an InputError."""
    name = os.fspath(path)
    try:
        with contextlib.ExitStack() as stack:
            file = Path(name)
            mode = file.stat().st_mode
            if stat.S_ISFIFO(mode):
                file = _spooled(file, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            elif not stat.S_ISREG(mode):
                what = "a folder" if stat.S_ISDIR(mode) else "a device"
                raise InputError(printable(f"{name} is {what}. Name a trace or a CSV file."))
            yield Source(file, name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        problem = f"{name}: the gzip data is damaged or cut short ({error}). Copy it again."
        raise InputError(printable(problem)) from None
    except OSError as error:
        raise InputError(printable(f"Cannot read {name}: {error.strerror}.")) from error


def _spooled(pipe: Path, folder: Path) -> Path:
    """Return a copy of a pipe's content, since a pipe can be read only once."""
    copy = folder / "workload"
    with pipe.open("rb") as reading, copy.open("wb") as writing:
        while writing.tell() <= MOST_BYTES and (chunk := reading.read(_CHUNK)):
            writing.write(chunk)
    return copy


def _mib(size: int) -> str:
    return f"{size // 2**20:,} MiB"


def quoted(value: object) -> str:
    """Return a value from a file in quotes, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 50 else f"{text[:47]}...")
