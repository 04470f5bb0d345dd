"""Gathers what a reader finds, and puts it in order."""

from __future__ import annotations

import decimal
import math
import sys
from decimal import Decimal
from typing import Final, Literal, NamedTuple, TypeAlias

from gpasim.gpu.work import MAX_DURATION, MAX_SIZE, Barrier, Copy, Dispatch, Draw, Work
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.workloads._source import Source, quoted
from gpasim.workloads.workload import Piece, Skipped, Workload

MOST_PIECES: Final = 5_000_000
_MOST_REASONS: Final = 40
_LINES_KEPT: Final = 5
_MOST_THREADS: Final = 1024
_EXACT: Final = decimal.Context(prec=60, rounding=decimal.ROUND_HALF_EVEN)
_Direction: TypeAlias = Literal["local", "upload", "download"]
_DIRECTIONS: Final[dict[_Direction, tuple[str, ...]]] = {
    "upload": ("htod", "htoa", "h2d", "hosttodevice", "upload"),
    "download": ("dtoh", "atoh", "d2h", "devicetohost", "download", "readback"),
}


class Size(NamedTuple):
    """How large a piece of work is, as far as the file says."""

    groups: tuple[int, ...] | None = None
    group_size: tuple[int, ...] | None = None
    wave_size: int | None = None
    bytes: int | None = None


def nanoseconds(number: Decimal, digits: int) -> int | None:
    """Return `number` times 10**`digits`, rounded, or None if no clock could have read it."""
    if not number.is_finite() or (number and number.adjusted() > 30):
        return None
    if not number or number.adjusted() < -30:
        return 0
    return int(number.scaleb(digits, _EXACT).to_integral_value(context=_EXACT))


class Builder:
    """One workload in the making. Times are whole nanoseconds until the end, so none is rounded."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._found: list[tuple[int | None, str, str, Work]] = []
        self._skipped: dict[str, tuple[int, list[int]]] = {}
        self._notes: dict[str, int | None] = {}
        if source.guessed_encoding:
            self.note("The file is not UTF-8, so it was read as Windows-1252")

    def __len__(self) -> int:
        return len(self._found)

    def add(
        self,
        line: int,
        kind: str,
        name: str,
        duration: int,
        *,
        start: int | None,
        device: str,
        queue: str,
        size: Size,
    ) -> None:
        """Take a "dispatch", "draw", "copy" or "barrier"."""
        if len(self._found) >= MOST_PIECES:
            problem = f"the limit is {MOST_PIECES:,} pieces of work. Capture a shorter stretch."
            raise self.source.error(problem, line)
        seconds = duration / TICKS_PER_SECOND
        if seconds > MAX_DURATION:
            raise self.source.error(
                f"{quoted(name)} takes {seconds:.3g} s, and the limit is {MAX_DURATION:,.0f} s. "
                "Check the unit.",
                line,
            )
        work = self._work(line, kind, sys.intern(name) or None, seconds, size)
        self._found.append((start, sys.intern(device), sys.intern(queue), work))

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
        if not self._found:
            held = f" Skipped: {'; '.join(map(str, skipped[:8]))}." if skipped else ""
            raise self.source.error(f"there is no GPU work in it.{held} {advice}")
        devices = {device for _, device, _, _ in self._found} - {""}
        if len(devices) > 1:
            self.note(f"The file has {len(devices)} GPUs, whose queues are all put on one")
        rows = [
            (start, sys.intern(f"GPU {gpu} {queue}") if gpu and len(devices) > 1 else queue, work)
            for start, gpu, queue, work in self._found
        ]
        self._found = []
        notes = tuple(
            f"{text}." if line is None else f"{text} (first on line {line})."
            for text, line in self._notes.items()
        )
        return Workload(_in_time_order(rows), format=form, skipped=skipped, notes=notes)

    def _work(self, line: int, kind: str, name: str | None, seconds: float, size: Size) -> Work:
        if kind == "draw":
            return Draw(name=name, duration=seconds)
        if kind == "barrier":
            return Barrier(name=name, duration=seconds)
        if kind == "copy":
            count = size.bytes
            if count is not None and not 0 <= count <= MAX_SIZE:
                self.note("A copy of an impossible size is sized by its duration", line)
                count = None
            return Copy(name=name, duration=seconds, bytes=count, direction=_direction(name or ""))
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
            name=name,
            duration=seconds,
            groups=groups and _extent(groups),
            group_size=_extent(threads),
            wave_size=32 if size.wave_size == 32 else 64 if size.wave_size == 64 else None,
        )


def _extent(axes: tuple[int, ...]) -> int | tuple[int, ...]:
    return axes[0] if math.prod(axes) == axes[0] else axes


def _direction(name: str) -> _Direction:
    words = name.casefold().replace("_", "").replace(" ", "")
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
