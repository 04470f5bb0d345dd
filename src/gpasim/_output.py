"""Writing things out safely: whole files or none, and users' text kept as text."""

from __future__ import annotations

import csv
import io
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the file at `path` with `content`, or leave it as it was if anything fails."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a terminal cannot be replaced
        target.write_bytes(data)
        return
    target = target.resolve()
    try:
        # A folder, where mkstemp would make a file that only its owner can read.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".gpasim-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return `rows` as CSV in which no text can be taken for a spreadsheet formula."""
    out = io.StringIO()
    csv.writer(out).writerows([_defused(cell) for cell in row] for row in rows)
    return out.getvalue()


def _defused(cell: object) -> object:
    if isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    ):
        return f"'{cell}"
    return cell


def printable(text: str) -> str:
    """Return `text` with control characters spelled out, so it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
