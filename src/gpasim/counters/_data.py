"""Reads the data files that lie beside this module."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path


def data_lines(name: str) -> Iterator[str]:
    """Yield the lines of `data/<name>` with their indentation, less blanks and comments."""
    text = (Path(__file__).parent / "data" / name).read_text(encoding="utf-8")
    for line in text.splitlines():
        content = line.partition("#")[0].rstrip()
        if content:
            yield content


def figures(words: list[str]) -> dict[str, int]:
    """Return words such as "slots=4" as a mapping."""
    return {key: int(value) for key, _, value in (word.partition("=") for word in words)}
