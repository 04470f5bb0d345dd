"""What all Chrome traces share: events become spans, with times in microseconds."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Final, NamedTuple

from gpasim.workloads._builder import Builder, nanoseconds
from gpasim.workloads._events import FIELDS, Event, events_of, lane_of
from gpasim.workloads._export import Export
from gpasim.workloads._json import text_of
from gpasim.workloads._numbers import is_blank
from gpasim.workloads._source import quoted

_NUMBER: Final = re.compile(r"[-+]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][-+]?\d{1,3})?")


class TraceSpan(NamedTuple):
    """A span of work. Times are nanoseconds."""

    line: int
    event: Event
    name: str
    args: Event
    start: int | None
    duration: int | None


class Trace:
    """A trace that is being read."""

    def __init__(self, export: Export) -> None:
        self._source = export.source
        self.builder = Builder(export.source)
        if export.unit not in (None, "us"):
            self.builder.note("Chrome traces count in microseconds, so the unit given was not used")

    def spans(
        self,
        why_not_work: Callable[[Event], str | None],
        other: Callable[[Event], None] = lambda _: None,
    ) -> Iterator[TraceSpan]:
        """Yield the spans of work. The rest are recorded as skipped, and shown to `other`."""
        skip = self.builder.skip
        begun: dict[tuple[str, str], list[tuple[int, Event | str]]] = {}
        for line, event in events_of(self._source):
            phase = str(event.get("ph")).strip()
            if phase in ("X", "x", "B"):
                if reason := why_not_work(event):
                    other(event)
                if phase == "B":
                    begun.setdefault(lane_of(event), []).append((line, reason or _trimmed(event)))
                elif reason:
                    skip(reason, line)
                else:
                    yield self._span(line, event, None)
            elif phase == "E" and (stack := begun.get(lane_of(event))):
                first, beginning = stack.pop()
                if isinstance(beginning, str):
                    skip(beginning, first)
                else:
                    yield self._span(first, beginning, event)
            elif phase == "E":
                skip("ends of spans that never began", line)
            elif phase != "M" and why_not_work(event) is None and "cat" in event:
                skip("GPU events that are not spans", line)
            else:
                skip("metadata, flows, counters and instants", line)
        for stack in begun.values():
            for line, beginning in stack:
                skip(beginning if isinstance(beginning, str) else "spans that never end", line)

    def _span(self, line: int, event: Event, end: Event | None) -> TraceSpan:
        start, args = self._time(line, event, "ts"), args_of(event)
        if end is None:
            duration = self._time(line, event, "dur")
        else:
            ended, args = self._time(line, end, "ts"), args | args_of(end)
            duration = None if start is None or ended is None else ended - start
        if start is None and duration is not None and duration >= 0:
            self.builder.note("Work with no start follows the work before it on its stream", line)
        return TraceSpan(line, event, text_of(event.get("name")), args, start, duration)

    def _time(self, line: int, event: Event, key: str) -> int | None:
        given = value = event.get(key)
        if isinstance(value, str):
            value = unicodedata.normalize("NFKC", value[:200]).strip()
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


def args_of(event: Event) -> Event:
    """Return an event's args, or none."""
    args = event.get("args")
    return args if isinstance(args, dict) else {}


def _trimmed(event: Event) -> Event:
    """Return the beginning of a span without what could be large, to keep until its end."""
    args = {
        key: value
        for key, value in args_of(event).items()
        if not isinstance(value, dict | list) or len(str(value)) < 200
    }
    return {key: event[key] for key in FIELDS if key in event} | {"args": args}
