"""A file as text, whatever its compression and encoding, within the limits on size."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Final, TextIO

from gpasim._output import printable
from gpasim.errors import InputError

MOST_BYTES: Final = 2**31
"""Of a file, before and after unzipping."""
MOST_EXPANSION: Final = 500
"""How many times larger than its file the unzipped text may be. Real traces reach about 15."""
_ANY_EXPANSION: Final = 2**27  # up to this size, the ratio does not matter

_CHUNK: Final = 2**20
_SHORTEN: Final = "Capture a shorter stretch, or split the file."
_BYTE_ORDER_MARKS: Final = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_FORMATS: Final = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV",
    b"SQLite format 3": "a database. Have rocprofv3 write CSV, with --output-format csv",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"BZh9": "compressed with bzip2. Unpack it first",
    b"\x1f\x8b": "gzipped twice. Unpack it once",
}


class Source:
    """A file that has been measured, and can be read as text any number of times."""

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self.lines = 0
        self.guessed_encoding = False
        self._path = path
        with path.open("rb") as raw:
            self._zipped = raw.read(2) == b"\x1f\x8b"
        self._encoding = self._survey()

    def open(self) -> TextIO:
        """Return the text from its start, with every kind of line end as a newline."""
        return io.TextIOWrapper(self._bytes(), self._encoding, errors="replace")

    def error(self, problem: str, line: int | None = None) -> InputError:
        """Return the error for a problem on `line`, or with the whole file."""
        where = self.name if line is None else f"{self.name}, line {line}"
        return InputError(printable(f"{where}: {problem}"))

    def _bytes(self) -> gzip.GzipFile | io.BufferedReader:
        return gzip.GzipFile(self._path) if self._zipped else self._path.open("rb")

    def _survey(self) -> str:
        """Check the size, count the lines and return the encoding, all before any slow parsing."""
        stored = self._path.stat().st_size
        if stored > MOST_BYTES:
            raise self.error(f"the file is larger than the limit of {_mib(MOST_BYTES)}. {_SHORTEN}")
        most = min(MOST_BYTES, max(_ANY_EXPANSION, MOST_EXPANSION * stored))
        utf8 = codecs.getincrementaldecoder("utf-8")()
        size = feeds = returns = 0
        with self._bytes() as data:
            chunk = data.read(_CHUNK)
            encoding = self._wide_encoding(chunk)
            while chunk:
                if (size := size + len(chunk)) > most:
                    raise self.error(
                        f"unzipped, it passes {_mib(most)}. The limit is {_mib(MOST_BYTES)}, and "
                        f"{MOST_EXPANSION} times the size of the file. {_SHORTEN}"
                    )
                feeds += chunk.count(b"\n")
                returns += 0 if feeds else chunk.count(b"\r")
                try:
                    if encoding is None:
                        utf8.decode(chunk)
                except UnicodeDecodeError:
                    encoding, self.guessed_encoding = "cp1252", True
                chunk = data.read(_CHUNK)
        self.lines = feeds or returns
        return encoding or "utf-8-sig"

    def _wide_encoding(self, head: bytes) -> str | None:
        """Return the encoding if it is UTF-16 or UTF-32, and refuse what is no text at all."""
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if head.startswith(mark):
                return encoding
        for magic, what in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise self.error(f"this is {what}.")
        head = head[:4096]
        even, odd = head[::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 50:
            return "utf-16-le" if odd > even else "utf-16-be"
        if sum(byte < 9 for byte in head) > 2 + len(head) / 50:
            raise self.error("this is not text. Give a Chrome trace as JSON, or a CSV file.")
        return None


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
