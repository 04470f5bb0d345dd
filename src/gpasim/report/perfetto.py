"""A chart as a Perfetto trace of track events, in protobuf's wire format.

The few messages are written by hand, so that gpasim does not depend on protobuf. The field numbers
are those of `perfetto_trace.proto`, against which the tests read the trace back.
"""

from __future__ import annotations

import functools
import struct
from typing import Final

from gpasim.report.chart import Chart, Flag, Span, Track
from gpasim.report.layout import chart_of
from gpasim.report.record import Record
from gpasim.report.source import Reportable, verdict

FORMAT: Final = 1

_BEGIN, _END, _INSTANT, _COUNTER = 1, 2, 3, 4  # TrackEvent.Type
_EXPLICIT_ORDER: Final = 3  # TrackDescriptor.ChildTracksOrdering


def trace_of(run: Reportable) -> bytes:
    """Return the trace. Its timestamps are simulated nanoseconds."""
    record = Record(run)
    chart = chart_of(run, record)
    trace = _Trace(chart, record)
    root = trace.track(run.name, None)
    about = _note("format", str(FORMAT)) + _note("verdict", verdict(run))
    trace.event(chart.start, root, _INSTANT, _label("gpasim", "about") + about)
    for group in chart.groups:
        parent = trace.track(group.name, root)
        for lane in group.lanes:
            for track in lane.tracks:  # Perfetto stacks tracks that have one name and parent
                trace.fill(trace.track(lane.name, parent), track)
    if chart.plots:
        parent = trace.track("Streamed counters (modelled)", root)
    for plot in chart.plots:
        uuid = trace.track(plot.name, parent, counter=_nested(8, _text(6, plot.unit)))
        for edges, values in sorted(plot.series):
            # Perfetto holds a value from its timestamp on, so each goes at its interval's start.
            for ticks, value in zip(edges, [*values, 0.0], strict=True):
                trace.event(ticks, uuid, _COUNTER, _key(44, 1) + struct.pack("<d", value))
    return trace.finished()


class _Trace:
    """A trace in the making."""

    def __init__(self, chart: Chart, record: Record) -> None:
        self._record = record
        self._turn = 0
        """Orders the events of one instant, so that a flow starts before it ends."""
        self._tracks: list[bytes] = []
        self._events: list[tuple[int, int, bytes]] = []
        self._flows: dict[Span | Flag, list[bytes]] = {}
        self._submits: dict[Span | Flag, list[tuple[int, bytes]]] = {}
        for number, arrow in enumerate(chart.arrows, 1):
            flow = struct.pack("<Q", number)
            self._flows.setdefault(arrow.target, []).append(_key(48, 1) + flow)
            if arrow.kind == "submit":  # a flow leaves from a slice's end, so this needs its own
                fields = _label(f"submit {arrow.target.name}", "submit") + _key(47, 1) + flow
                self._submits.setdefault(arrow.source, []).append((arrow.time, fields))
            else:
                self._flows.setdefault(arrow.source, []).append(_key(47, 1) + flow)

    def track(self, name: str, parent: int | None, counter: bytes = b"") -> int:
        """Describe a new track, and return its id."""
        uuid = len(self._tracks) + 1
        fields = _number(1, uuid) + _text(2, name) + counter
        fields += _number(11, _EXPLICIT_ORDER) + _number(12, uuid)
        self._tracks.append(_nested(60, fields + (_number(5, parent) if parent else b"")))
        return uuid

    def event(self, ticks: int, track: int, kind: int, fields: bytes = b"") -> None:
        self._events.append((ticks, self._turn, _nested(11, _head(kind, track) + fields)))

    def fill(self, uuid: int, track: Track) -> None:
        """Write a track's spans as slices, and its flags as instants."""
        for span in track.spans:
            if span.kind == "submission" and (ran := self._record.entered(span.subject, "RUNNING")):
                self._turn = ran.order
            self._slice(uuid, span)
        self._turn = 0
        for flag in track.flags:
            headline = flag.text.partition("\n")[0]
            fields = _label(f"{flag.category}: {headline}", flag.category)
            fields += _note("about", str(flag.subject))
            fields += _note("text", flag.text) if flag.text != headline else b""
            fields += _note("line", flag.site) if flag.site else b""
            self.event(flag.time, uuid, _INSTANT, fields + b"".join(self._flows.get(flag, ())))

    def _slice(self, uuid: int, span: Span) -> None:
        fields = _label(span.label, span.kind) + b"".join(self._flows.get(span, ()))
        if span.kind == "sample":
            fields += _note("of", str(span.subject.parent))
        if span.unfinished:
            fields += _note("unfinished", "yes")
        self.event(span.start, uuid, _BEGIN, fields)
        for ticks, submit in self._submits.get(span, ()):
            self.event(ticks, uuid, _INSTANT, submit)
        for child in span.children:
            self._slice(uuid, child)
        self.event(span.end, uuid, _END)

    def finished(self) -> bytes:
        """Return the file. The sort is stable, which keeps slices of one instant nested."""
        self._events.sort(key=lambda event: event[:2])
        sequence = _number(10, 1)
        packets = [track + sequence for track in self._tracks]
        packets += [_number(8, ticks) + event + sequence for ticks, _, event in self._events]
        return b"".join([_nested(1, packet) for packet in packets])


@functools.lru_cache(maxsize=256)
def _head(kind: int, track: int) -> bytes:
    return _number(9, kind) + _number(11, track)


@functools.lru_cache(maxsize=1024)
def _label(name: str, category: str) -> bytes:
    return _text(23, name) + _text(22, category)


def _note(name: str, value: str) -> bytes:
    return _nested(4, _text(10, name) + _text(6, value))


def _varint(value: int) -> bytes:
    if value < 0x80:
        return value.to_bytes()
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


@functools.cache
def _key(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _number(field: int, value: int) -> bytes:
    return _key(field, 0) + _varint(value)


def _nested(field: int, data: bytes) -> bytes:
    return _key(field, 2) + _varint(len(data)) + data


def _text(field: int, text: str) -> bytes:
    return _nested(field, text.encode(errors="backslashreplace"))
