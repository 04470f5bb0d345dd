"""Lists and counts, as messages word them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

NOT_REACHED: Final = "Not reached:"
"""Starts each line of a report on what its runs have left out."""


def listing(names: Sequence[str], most: int = 4) -> str:
    """Return "a, b and c", cut short after `most` names."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    """Return "1 sample" or "2 samples"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
