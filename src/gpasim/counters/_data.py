"""Reads the data files that lie beside this module."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

DATA = Path(__file__).parent / "data"


def data_lines(name: str) -> Iterator[str]:
    """Yield the lines of `data/<name>` with their indentation, less blanks and comments."""
    text = (DATA / name).read_text(encoding="utf-8")
    for line in text.splitlines():
        content = line.partition("#")[0].rstrip()
        if content:
            yield content


def figures(words: list[str]) -> dict[str, int]:
    """Return words such as "slots=4" as a mapping."""
    return {key: int(value) for key, _, value in (word.partition("=") for word in words)}


def sections(name: str) -> dict[str, list[str]]:
    """Return the lines of `data/<name>` under each "[heading]"."""
    found: dict[str, list[str]] = {}
    for line in data_lines(name):
        if line.startswith("["):
            lines = found[line[1:-1]] = []
        else:
            lines.append(line)
    return found


def entries(lines: Iterable[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the key, the value and the indented lines below of each "key: value" line."""
    for text in re.split(r"\n(?! )", "\n".join(lines)):
        if text:
            head, *indented = text.split("\n")
            key, _, value = head.partition(":")
            yield key, value.strip(), indented
