"""Gathers what a reader finds, and puts it in order."""

from __future__ import annotations

import decimal
import math
import re
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Final, Literal, NamedTuple, TypeAlias, TypeGuard

import attrs

from gpasim.gpu.work import MAX_DURATION, MAX_SIZE, Barrier, Copy, Dispatch, Draw, Work
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.workloads._source import Source, quoted
from gpasim.workloads.workload import Piece, Skipped, Workload

Kind: TypeAlias = Literal["dispatch", "draw", "copy", "barrier"]

MOST_PIECES: Final = 5_000_000
_LEAST_BYTES: Final = 25  # of a span of work in a trace
_MOST_REASONS: Final = 40
_LINES_KEPT: Final = 5
_MOST_THREADS: Final = 1024
_EXACT: Final = decimal.Context(prec=60, rounding=decimal.ROUND_HALF_EVEN)
_Direction: TypeAlias = Literal["local", "upload", "download"]
_DIRECTIONS: Final[dict[_Direction, tuple[str, ...]]] = {
    "upload": ("htod", "htoa", "h2d", "hosttodevice", "host-to-device", "host-to-array", "upload"),
    "download": (
        "dtoh",
        "atoh",
        "d2h",
        "devicetohost",
        "device-to-host",
        "array-to-host",
        "download",
        "readback",
    ),
}


class Size(NamedTuple):
    """How large a piece of work is, as far as the file says."""

    groups: tuple[int, ...] | None = None
    group_size: tuple[int, ...] | None = None
    wave_size: int | None = None
    bytes: int | None = None
    vertices: int | None = None
    pixels: int | None = None


_NO_SIZE: Final = Size()


@attrs.define
class Found:
    """A piece of work as a reader finds it. What comes later in the file may still add to it."""

    line: int
    kind: Kind
    name: str
    duration: int
    start: int | None = None
    queue: str = "graphics"
    device: str = ""
    size: Size = _NO_SIZE
    measured: Mapping[str, float] | None = None


def groups_of(items: tuple[int, ...], threads: tuple[int, ...]) -> tuple[int, ...] | None:
    """Return a grid of work-items in groups, or None if `threads` cannot divide it."""
    if len(items) != len(threads) or min(threads) < 1:
        return None
    return tuple(-(-total // each) for total, each in zip(items, threads, strict=True))


def nanoseconds(number: Decimal, digits: int) -> int | None:
    """Return `number` times 10**`digits`, rounded, or None if no clock could have read it."""
    if not number.is_finite() or (number and number.adjusted() > 30):
        return None
    if not number or number.adjusted() < -30:
        return 0
    return int(number.scaleb(digits, _EXACT).to_integral_value(context=_EXACT))


def check_count(source: Source, count: int, line: int | None = None) -> None:
    """Refuse a file that has `count` pieces of work, if that is too many."""
    if count > MOST_PIECES:
        problem = f"the limit is {MOST_PIECES:,} pieces of work. Capture a shorter stretch."
        raise source.error(problem, line)


def check_marks(source: Source, marks: Iterable[re.Pattern[str]]) -> None:
    """Refuse, unparsed, a file that has too many of any mark that one piece of work leaves."""
    for mark in marks if source.size > _LEAST_BYTES * MOST_PIECES else ():
        check_count(source, source.count(mark, MOST_PIECES + 1))


class Builder:
    """One workload in the making. Times are whole nanoseconds until the end, so none is rounded."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.found: list[Found] = []
        self._skipped: dict[str, tuple[int, list[int]]] = {}
        self._notes: dict[str, int | None] = {}
        if source.encoding == "cp1252":
            self.note("The file is not UTF-8, so it was read as Windows-1252")

    def add(self, found: Found) -> None:
        """Take a piece of work."""
        if "\N{REPLACEMENT CHARACTER}" in found.name:
            self.note("A name has lost characters. Save the file as UTF-8 to keep them", found.line)
        check_count(self.source, len(self.found) + 1, found.line)
        self.source.check_repeats(len(self.found) + 1, found.line)
        if (seconds := found.duration / TICKS_PER_SECOND) > MAX_DURATION:
            raise self.source.error(
                f"{quoted(found.name)} takes {seconds:.3g} s, and the limit is "
                f"{MAX_DURATION:,.0f} s. Check the unit.",
                found.line,
            )
        found.name, found.queue = sys.intern(found.name), sys.intern(found.queue)
        found.device = sys.intern(found.device)
        self.found.append(found)

    def is_timed(self, duration: int | None, line: int, what: str) -> TypeGuard[int]:
        """Tell whether work can have this duration. If not, record `what` as skipped."""
        if duration is None or duration < 0:
            self.skip(f"{what} with {'a negative' if duration else 'no'} duration", line)
        return duration is not None and duration >= 0

    def skip(self, reason: str, line: int) -> None:
        """Record that something on `line` does not become work."""
        if reason not in self._skipped and len(self._skipped) >= _MOST_REASONS:
            reason = "other things that are not GPU work"
        count, lines = self._skipped.get(reason, (0, []))
        if count < _LINES_KEPT:
            lines.append(line)
        self._skipped[reason] = count + 1, lines

    def note(self, text: str, line: int | None = None) -> None:
        """Record an assumption or an adjustment, once, with the first line that it applies to."""
        self._notes.setdefault(text, line)

    def finish(self, form: str, advice: str) -> Workload:
        """Return the workload. If there is no work, say what there was instead, and `advice`."""
        skipped = tuple(
            Skipped(reason, count, tuple(lines)) for reason, (count, lines) in self._skipped.items()
        )
        if not self.found:
            held = f" Skipped: {'; '.join(map(str, skipped[:8]))}." if skipped else ""
            raise self.source.error(f"there is no GPU work in it.{held} {advice}")
        devices = {found.device for found in self.found} - {""}
        rows = []
        self.found.reverse()
        while self.found:  # each is let go as its work is made, which halves the peak
            found = self.found.pop()
            apart = found.device and len(devices) > 1
            queue = sys.intern(f"GPU {found.device} {found.queue}") if apart else found.queue
            rows.append((found.start, queue, self._work(found)))
        if len(devices) > 1:
            self.note(f"The file has {len(devices)} GPUs, whose queues are all put on one")
        notes = tuple(
            f"{text}." if line is None else f"{text} (first on line {line})."
            for text, line in self._notes.items()
        )
        return Workload(_in_time_order(rows), format=form, skipped=skipped, notes=notes)

    def _work(self, found: Found) -> Work:
        line, size = found.line, found.size
        common: dict[str, Any] = {
            "name": found.name or None,
            "duration": found.duration / TICKS_PER_SECOND,
        }
        if found.measured:
            common["measured"] = found.measured
        if found.kind == "draw":
            vertices, pixels = (
                self._possible(each, found) for each in (size.vertices, size.pixels)
            )
            return Draw(vertices=vertices, pixels=pixels, **common)
        if found.kind == "barrier":
            return Barrier(**common)
        if found.kind == "copy":
            count = self._possible(size.bytes, found)
            return Copy(bytes=count, direction=_direction(found.name), **common)
        groups, threads = size.groups, size.group_size or (64,)
        if math.prod(threads) > _MOST_THREADS and min(threads) > 0:
            self.note(f"Groups of more than {_MOST_THREADS:,} threads are split", line)
            split = -(-math.prod(threads) // _MOST_THREADS)
            groups = groups and (math.prod(groups) * split,)
            threads = (-(-math.prod(threads) // split),)
        if min(threads) < 1 or (groups and (min(groups) < 1 or math.prod(groups) > MAX_SIZE)):
            self.note("A kernel with an empty or impossible grid is sized by its duration", line)
            groups, threads = None, (64,)
        return Dispatch(
            groups=groups and _extent(groups),
            group_size=_extent(threads),
            wave_size=32 if size.wave_size == 32 else 64 if size.wave_size == 64 else None,
            **common,
        )

    def _possible(self, count: int | None, found: Found) -> int | None:
        if count is None or 0 <= count <= MAX_SIZE:
            return count
        self.note(f"A {found.kind} of an impossible size is sized by its duration", found.line)
        return None


def _extent(axes: tuple[int, ...]) -> int | tuple[int, ...]:
    return axes[0] if math.prod(axes) == axes[0] else axes


def _direction(name: str) -> _Direction:
    words = name[:1000].casefold().replace("_", "").replace(" ", "")
    found = (way for way, marks in _DIRECTIONS.items() if any(mark in words for mark in marks))
    return next(found, "local")


def _in_time_order(rows: list[tuple[int | None, str, Work]]) -> tuple[Piece, ...]:
    origin = min((start for start, _, _ in rows if start is not None), default=None)
    if origin is None:
        return tuple(Piece(work, queue, None) for _, queue, work in rows)
    ends: dict[str, int] = {}
    timed = []
    for given, queue, work in rows:
        start = ends.get(queue, 0) if given is None else given - origin
        ends[queue] = start + round((work.duration or 0) * TICKS_PER_SECOND)
        timed.append((start, queue, work))
    timed.sort(key=lambda row: row[0])
    return tuple(Piece(work, queue, start / TICKS_PER_SECOND) for start, queue, work in timed)
