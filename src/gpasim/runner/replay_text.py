"""Replay strings: short, safe in any shell, and only ever read as numbers and JSON.

Version 2 is "g2-" and URL-safe base 64 of: the edition of decisions, Python's minor version, the
kind of schedule and its numbers, and the fingerprint, all as LEB128; the set-up as deflated JSON,
if it is not the default; two bytes of checksum. A script names a decision by its kind, its actor's
identity and that actor's count.

Version 1, "g1-", is still read. It lacks the first two numbers, and knows actors by their names.
"""

from __future__ import annotations

import base64
import enum
import io
import json
import operator
import re
import zlib
from typing import Any, Final

import attrs

from gpasim import faults
from gpasim.errors import InputError
from gpasim.faults.busy_machine import Timing
from gpasim.kernel.decisions import EDITION
from gpasim.kernel.limits import Limits
from gpasim.runner.replay import PYTHON, Fingerprint, Replay, Setup
from gpasim.runner.schedules import Schedule, Scripted, Searched, Seeded

_VERSION: Final = "2"
_LONGEST: Final = 1_000_000
_WIDEST_NUMBER: Final = 1 << 14  # bits
_WORDS: Final = (
    b"shared-planner deleted-while-active early-poll counters-changed-after-end diverged-passes "
    b'trace-order unstable-clocks queue-overlap"],"limits":{"spins":"polls":"steps":"time":'
    b'"allow":["AllocationFailure",{"DriverFailure",{"call":"ClockChange",{"mode":"GpuHang",'
    b'{"lost_after":"queue":"graphics"compute"at":"chance":0.["DeviceLoss",{}],["LateResults",'
    b'{"by":0.00["QueueStall",{"duration":0.00}]]}{"faults":[["Jitter",{"up_to":0.000'
)
"""Primes the compressor. It is part of the format: to change it is to make a new version."""


def encode(replay: Replay) -> str:
    """Return the string for `replay`."""
    schedule, setup, fingerprint, edition = replay
    numbers = [edition, PYTHON, *_numbers_of(schedule)]
    numbers += [fingerprint.length, fingerprint.check] if fingerprint else [0]
    data = b"".join(map(_leb128, numbers))
    if settings := _settings_of(setup):
        packer = zlib.compressobj(9, wbits=-15, zdict=_WORDS)
        text = json.dumps(settings, separators=(",", ":"), default=_plain)
        data += packer.compress(text.encode()) + packer.flush()
    return f"g{_VERSION}-{base64.urlsafe_b64encode(data + _checksum(data)).decode().rstrip('=')}"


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
    if match[1] not in ("1", _VERSION):
        raise InputError(
            f"The replay string {shown} is of version {match[1]}, and this gpasim reads versions "
            f"1 and {_VERSION}. Use the gpasim that made it, or run stress again."
        )
    try:
        replay = _read(base64.urlsafe_b64decode(match[2] + "=="), is_first=match[1] == "1")
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, zlib.error):
        problem = f"The replay string {shown} is damaged or cut short. Copy all of it again."
        raise InputError(problem) from None
    if replay.edition > EDITION:
        raise InputError(
            f"The replay string {shown} is from a later gpasim, which varies more than this one. "
            "Upgrade, or run stress again."
        )
    return replay


def _numbers_of(schedule: Schedule | None) -> list[int]:
    if schedule is None:
        return [0]
    if isinstance(schedule, Scripted):
        numbers = [1, len(schedule.departures)]
        for (tag, count), value in schedule.departures.items():
            numbers += (tag, count, value)
        return numbers
    seed = 2 * abs(schedule.seed) + (schedule.seed < 0)
    if isinstance(schedule, Seeded):
        return [2, seed]
    return [3, seed, schedule.index, schedule.horizon]


def _read(data: bytes, *, is_first: bool) -> Replay:
    if _checksum(data[:-2]) != data[-2:]:
        raise ValueError
    stream = io.BytesIO(data[:-2])
    edition, python = (0, None) if is_first else (_number(stream), _number(stream))
    schedule = _read_schedule(stream, by_name=is_first)
    length = _number(stream)
    fingerprint = Fingerprint(length, _number(stream), python) if length else None
    if not (packed := stream.read()):
        return Replay(schedule, Setup(), fingerprint, edition)
    settings = json.loads(zlib.decompressobj(-15, zdict=_WORDS).decompress(packed, _LONGEST))
    kinds = _fault_kinds()
    found = [kinds[name](**fields) for name, fields in settings.get("faults", ())]
    limits = Limits(**settings.get("limits", {}))
    setup = Setup.checked(found, settings.get("allow", ()), limits)
    setup = attrs.evolve(setup, runaway_steps=operator.index(settings.get("runaway", 0)))
    return Replay(schedule, setup, fingerprint, edition)


def _read_schedule(stream: io.BytesIO, *, by_name: bool) -> Schedule | None:
    kind = _number(stream)
    if kind == 0:
        return None
    if kind == 1:
        departures = {}
        for _ in range(_number(stream)):
            tag, count, value = _number(stream), _number(stream), _number(stream)
            departures[tag, count] = value
        return Scripted(departures, by_name)
    size, negative = divmod(_number(stream), 2)
    seed = -size if negative else size
    if kind == 2:
        return Seeded(seed)
    index, horizon = _number(stream), _number(stream)
    if kind != 3 or horizon >> 48:
        raise ValueError
    return Searched(seed, index, horizon)


def _settings_of(setup: Setup) -> dict[str, Any]:
    kinds = _fault_kinds().values() if setup.faults else ()
    described = []
    for fault in setup.faults:
        kind = next(base for base in type(fault).__mro__ if base in kinds)
        described.append([kind.__name__, _changed(fault, kind)])
    limits = _changed(setup.limits, Limits)
    settings: dict[str, Any] = {"faults": described, "allow": setup.allowed, "limits": limits}
    settings["runaway"] = setup.runaway_steps
    return {name: value for name, value in settings.items() if value}


def _fault_kinds() -> dict[str, type[faults.Fault]]:
    named = {name: getattr(faults, name) for name in faults.__all__}
    kinds = {name: kind for name, kind in named.items() if isinstance(kind, type)}
    return {**kinds, "Timing": Timing}


def _changed(value: object, kind: Any) -> dict[str, Any]:
    fields = [(field, getattr(value, field.name)) for field in attrs.fields(kind)]
    return {field.alias: given for field, given in fields if given != field.default}


def _plain(value: Any) -> object:
    return value.value if isinstance(value, enum.Enum) else float(value)


def _leb128(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def _number(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, _WIDEST_NUMBER, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError


def _checksum(data: bytes) -> bytes:
    return (zlib.crc32(data, 1) & 0xFFFF).to_bytes(2)
