"""Reads a Chrome trace as the PyTorch profiler writes it."""

from __future__ import annotations

import functools
import json
import re
import unicodedata
from decimal import Decimal
from typing import Any, Final

from gpasim.workloads._builder import Builder, Size, nanoseconds
from gpasim.workloads._events import Events
from gpasim.workloads._numbers import is_blank, parse_count
from gpasim.workloads._source import Source, quoted
from gpasim.workloads.workload import Workload

_KINDS: Final = {
    "kernel": "dispatch",
    "gpu_memcpy": "copy",
    "gpu_memset": "copy",
    "memcpy": "copy",  # these two are from before PyTorch 1.12
    "memset": "copy",
}
_NUMBER: Final = re.compile(r"[-+]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][-+]?\d{1,3})?")
_ADVICE: Final = (
    "Work is the spans of the categories kernel, gpu_memcpy and gpu_memset. PyTorch records them "
    "with activities=[ProfilerActivity.CUDA], on AMD cards too."
)

Event = dict[str, Any]


def read_trace(source: Source, unit: str | None) -> Workload:
    """Return the kernels, copies and memsets of a trace."""
    reader = _Reader(source)
    if unit not in (None, "us"):
        reader.builder.note("Chrome traces count in microseconds, so the unit given was not used")
    with source.open() as text:
        for line, event in Events(source, text):
            reader.take(line, event)
    for stack in reader.begun.values():
        for line, event in stack:
            reader.builder.skip(_why_not_work(event) or "spans that never end", line)
    return reader.builder.finish("chrome-trace", _ADVICE)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.builder = Builder(source)
        self.begun: dict[tuple[str, str], list[tuple[int, Event]]] = {}
        self._source = source

    def take(self, line: int, event: object) -> None:
        if not isinstance(event, dict):
            problem = f"a trace event is a JSON object, and this is {quoted(event)}."
            raise self._source.error(problem, line)
        phase = str(event.get("ph")).strip()
        if phase in ("X", "x"):
            self._span(line, event, None)
        elif phase in ("B", "E"):
            stack = self.begun.setdefault((_text(event.get("pid")), _text(event.get("tid"))), [])
            if phase == "B":
                stack.append((line, event))
            elif stack:
                self._span(*stack.pop(), event)
            else:
                self.builder.skip("ends of spans that never began", line)
        elif phase != "M" and _why_not_work(event) is None:
            self.builder.skip("GPU events that are not spans", line)
        else:
            self.builder.skip("metadata, flows, counters and instants", line)

    def _span(self, line: int, event: Event, end: Event | None) -> None:
        if reason := _why_not_work(event):
            self.builder.skip(reason, line)
            return
        start, args = self._time(line, event, "ts"), _args(event)
        if end is None:
            duration = self._time(line, event, "dur")
        else:
            ended, args = self._time(line, end, "ts"), args | _args(end)
            duration = None if start is None or ended is None else ended - start
        if duration is None or duration < 0:
            self.builder.skip(f"GPU work with {'a negative' if duration else 'no'} duration", line)
            return
        if start is None:
            self.builder.note("Work with no start follows the work before it on its stream", line)
        stream = _text(args.get("stream")) or _text(event.get("tid")) or "0"
        self.builder.add(
            line,
            _kind_of(_text(event.get("cat"))) or "dispatch",
            _text(event.get("name")),
            duration,
            start=start,
            device=_text(args.get("device")) or _text(event.get("pid")),
            queue=stream if stream.startswith("stream") else f"stream {stream}",
            size=self._size(line, args),
        )

    def _time(self, line: int, event: Event, key: str) -> int | None:
        given = value = event.get(key)
        if isinstance(value, str):
            value = unicodedata.normalize("NFKC", value).strip()
            if is_blank(value):
                return None
            value = Decimal(value) if _NUMBER.fullmatch(value) else value
        if value is None:
            return None
        is_number = isinstance(value, int | Decimal) and not isinstance(value, bool)
        ticks = nanoseconds(Decimal(value), 3) if is_number else None
        if ticks is None:
            name = quoted(event.get("name"))
            problem = f'"{key}" of {name} is {quoted(given)}. It must be a number of microseconds.'
            raise self._source.error(problem, line)
        return ticks

    def _size(self, line: int, args: Event) -> Size:
        found: dict[str, tuple[int, ...]] = {}
        for key in ("grid", "block", "bytes"):
            if (value := args.get(key)) is not None:
                if axes := _axes(value):
                    found[key] = axes
                else:
                    self.builder.note(f'A "{key}" that is not whole numbers was not used', line)
        count = found["bytes"][0] if "bytes" in found else None
        return Size(found.get("grid"), found.get("block"), bytes=count)


def _axes(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, str) and value.startswith("["):
        try:
            value = json.loads(value[:200])
        except ValueError:
            return None
    axes = []
    for axis in value if isinstance(value, list) else [value]:
        if (count := axis if type(axis) is int else parse_count(_text(axis))) is None:
            return None
        axes.append(count)
    return tuple(axes) if len(axes) <= 3 else None


def _args(event: Event) -> Event:
    args = event.get("args")
    return args if isinstance(args, dict) else {}


def _text(value: object) -> str:
    if isinstance(value, Decimal) and (whole := parse_count(str(value))) is not None:
        return str(whole)
    return "" if value is None else str(value).strip()


@functools.lru_cache(maxsize=256)
def _kind_of(categories: str) -> str | None:
    names = unicodedata.normalize("NFKC", categories).casefold().split(",")
    return next((_KINDS[name] for name in map(str.strip, names) if name in _KINDS), None)


def _why_not_work(event: Event) -> str | None:
    category = _text(event.get("cat"))
    if _kind_of(category):
        return None
    return f"{quoted(category)} spans, not GPU work" if category else "spans with no category"
