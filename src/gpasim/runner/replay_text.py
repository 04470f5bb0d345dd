"""Replay strings: safe in any shell, and only ever read as numbers and JSON.

Version 3 is "g3-" and these numbers, `packed` with the set-up:

- twice Python's minor version, plus 1 if the run was late by default
- how many tags have departures. For each: the tag, how many departures it has, and for each of
  those how far its count is past the one before, and its value. See `Place`.
- the fingerprint's hash
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from typing import Final

import attrs

from gpasim.errors import InputError
from gpasim.kernel.decisions import Decision
from gpasim.runner.replay import PYTHON, Fingerprint, Replay, Setup
from gpasim.runner.replay_fields import Fields, packed
from gpasim.runner.schedules import Scripted

LONGEST_SHOWN: Final = 2000
"""The characters past which a message gives another way to repeat a run, if there is one."""

_VERSION: Final = 3
_LONGEST: Final = 100_000_000  # enough for a departure at each of a run's steps


def encode(log: Sequence[Decision], setup: Setup) -> str:
    """Return the string for the run that took the decisions in `log`."""
    by_tag: dict[int, list[tuple[int, int]]] = {}
    for (tag, count), value in Scripted.of(log).departures.items():
        by_tag.setdefault(tag, []).append((count, value))
    numbers = [2 * PYTHON + setup.late, len(by_tag)]
    for tag, departures in by_tag.items():
        numbers += tag, len(departures)
        before = 0
        for count, value in departures:
            numbers += count - before, value
            before = count
    return f"g{_VERSION}-{packed([*numbers, Fingerprint.of(log).check], setup)}"


def decode(text: object) -> Replay:
    """Return what a string stands for, or raise `InputError`."""
    if not isinstance(text, str):
        raise InputError(f"replay must be a string, such as a failure's .replay, not {text!r}.")
    shown = repr(text if len(text) <= 60 else text[:57] + "...")
    match = len(text) <= _LONGEST and re.fullmatch(r"g(\d{1,4})-([\w-]*)", text.strip(), re.ASCII)
    if not match:
        raise InputError(
            f"{shown} is not a replay string. One starts with 'g{_VERSION}-', and is printed with "
            "each failure. For a seed, use seed instead."
        )
    if not 1 <= (version := int(match[1])) <= _VERSION:
        raise InputError(
            f"The replay string {shown} is of version {version}, and this gpasim reads versions "
            f"1 to {_VERSION}. Use the gpasim that made it, or run stress again."
        )
    try:
        fields = Fields(match[2])
        if version == _VERSION:
            return _read(fields)
        from gpasim.runner.old_replays import read_old

        return read_old(version, fields)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, zlib.error):
        problem = f"The replay string {shown} is damaged or cut short. Copy all of it again."
        raise InputError(problem) from None


def _read(fields: Fields) -> Replay:
    python, late = divmod(fields.number(), 2)
    departures = {}
    for _ in range(fields.number()):
        tag, count = fields.number(), 0
        for _ in range(fields.number()):
            count += fields.number()
            departures[tag, count] = fields.number()
    fingerprint = Fingerprint(len(departures), fields.number(), python)
    return Replay(Scripted(departures), attrs.evolve(fields.setup(), late=bool(late)), fingerprint)
