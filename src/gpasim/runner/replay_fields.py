"""What replay strings of every version are made of: numbers, a set-up and a checksum."""

from __future__ import annotations

import base64
import enum
import functools
import io
import json
import operator
import zlib
from collections.abc import Iterable
from typing import Any, Final

import attrs

from gpasim import faults
from gpasim.faults.busy_machine import Timing
from gpasim.kernel.limits import Limits
from gpasim.runner.replay import Setup

_WIDEST_NUMBER: Final = 1 << 14  # bits
_LARGEST_SETUP: Final = 1_000_000  # bytes
_WORDS: Final = (
    b"shared-planner deleted-while-active early-poll counters-changed-after-end diverged-passes "
    b'trace-order unstable-clocks queue-overlap"],"limits":{"spins":"polls":"steps":"time":'
    b'"allow":["AllocationFailure",{"DriverFailure",{"call":"ClockChange",{"mode":"GpuHang",'
    b'{"lost_after":"queue":"graphics"compute"at":"chance":0.["DeviceLoss",{}],["LateResults",'
    b'{"by":0.00["QueueStall",{"duration":0.00}]]}{"faults":[["Jitter",{"up_to":0.000'
)
"""Primes the compressor. It is part of the format: to change it is to make a new version."""


def packed(numbers: Iterable[int], setup: Setup) -> str:
    """Return URL-safe base 64 of the numbers as LEB128, the set-up, and two bytes of checksum.

    The set-up is deflated JSON of what differs from the defaults, or nothing.
    """
    data = b"".join(map(_leb128, numbers))
    if settings := _settings_of(setup):
        packer = zlib.compressobj(9, wbits=-15, zdict=_WORDS)
        text = json.dumps(settings, separators=(",", ":"))
        data += packer.compress(text.encode()) + packer.flush()
    return base64.urlsafe_b64encode(data + _checksum(data)).decode().rstrip("=")


class Fields:
    """Reads what `packed` has written, in order."""

    def __init__(self, text: str) -> None:
        data = base64.urlsafe_b64decode(text + "==")
        if _checksum(data[:-2]) != data[-2:]:
            raise ValueError
        self._stream = io.BytesIO(data[:-2])

    def number(self) -> int:
        number = 0
        for shift in range(0, _WIDEST_NUMBER, 7):
            byte = self._stream.read(1)[0]
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise ValueError

    def setup(self) -> Setup:
        if not (data := self._stream.read()):
            return Setup()
        text = zlib.decompressobj(-15, zdict=_WORDS).decompress(data, _LARGEST_SETUP)
        settings = json.loads(text)
        found = faults_from_json(settings.get("faults", ()))
        limits = Limits(**settings.get("limits", {}))
        setup = Setup.checked(found, settings.get("allow", ()), limits)
        steps, late_by = (operator.index(settings.get(key, 0)) for key in ("runaway", "late_by"))
        return attrs.evolve(setup, runaway_steps=steps, late_by=late_by)


def faults_as_json(given: Iterable[faults.Fault]) -> list[Any]:
    """Return each fault's kind, and the fields in which it differs from the defaults."""
    kinds = _fault_kinds().values()
    typed = [(next(base for base in type(f).__mro__ if base in kinds), f) for f in given]
    return [[kind.__name__, _changed(fault, kind)] for kind, fault in typed]


def faults_from_json(data: Iterable[Any]) -> list[faults.Fault]:
    """Return the faults that `faults_as_json` has described."""
    return [_fault_kinds()[name](**fields) for name, fields in data]


def _settings_of(setup: Setup) -> dict[str, Any]:
    described = faults_as_json(setup.faults)
    limits = _changed(setup.limits, Limits)
    settings: dict[str, Any] = {"faults": described, "allow": setup.allowed, "limits": limits}
    settings |= {"runaway": setup.runaway_steps, "late_by": setup.late_by}
    return {name: value for name, value in settings.items() if value}


@functools.cache
def _fault_kinds() -> dict[str, type[faults.Fault]]:
    named = {name: getattr(faults, name) for name in faults.__all__}
    kinds = {name: kind for name, kind in named.items() if isinstance(kind, type)}
    return {**kinds, "Timing": Timing}


def _changed(value: object, kind: Any) -> dict[str, Any]:
    fields = [(field, getattr(value, field.name)) for field in attrs.fields(kind)]
    return {field.alias: _plain(given) for field, given in fields if given != field.default}


def _plain(value: Any) -> object:
    if isinstance(value, enum.Enum):
        return value.value
    return value if isinstance(value, int | str | None) else float(value)


def _leb128(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def _checksum(data: bytes) -> bytes:
    return (zlib.crc32(data, 1) & 0xFFFF).to_bytes(2)
