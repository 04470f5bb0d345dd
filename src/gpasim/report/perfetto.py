"""A chart as a Perfetto trace of track events."""

from __future__ import annotations

from typing import Any, Final

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (  # type: ignore[import-untyped]
    Trace,
    TrackDescriptor,
    TrackEvent,
)

from gpasim.report.chart import Arrow, Chart, Flag, Span, Track
from gpasim.report.layout import chart_of
from gpasim.report.record import Record
from gpasim.report.source import Reportable, verdict

FORMAT: Final = 1

_SEQUENCE: Final = 1
_LATEST: Final = 2**64 - 1
"""The greatest timestamp that the format holds: 584 years."""
_BEGIN: Final = TrackEvent.TYPE_SLICE_BEGIN
_END: Final = TrackEvent.TYPE_SLICE_END
_INSTANT: Final = TrackEvent.TYPE_INSTANT
_COUNTER: Final = TrackEvent.TYPE_COUNTER
_FLOW_ENDS: Final = ("flow_ids", "terminating_flow_ids")
_OWN_ENDS: Final = {
    "wake": ("wakes {}", "woken by {}"),
    "race": ("races with {}", "races with {}"),
    "cycle": ("stuck on {}", "holds up {}"),
}

Fields = dict[str, Any]
"""Part of a message, as the arguments of its class."""


def trace_of(run: Reportable) -> bytes:
    """Return the trace. Its timestamps are simulated nanoseconds."""
    record = Record(run)
    chart = chart_of(run, record)
    trace = _Trace(chart, record)
    root = trace.track(run.name, None)
    about = _label("gpasim", "about", format=str(FORMAT), verdict=verdict(run))
    trace.event(chart.start, root, _INSTANT, **about)
    for group in chart.groups:
        parent = trace.track(group.name, root)
        for lane in group.lanes:
            for track in lane.tracks:  # Perfetto stacks tracks that have one name and parent
                trace.fill(trace.track(lane.name, parent), track)
    if chart.plots:
        parent = trace.track("Streamed counters (modelled)", root)
    for plot in chart.plots:
        uuid = trace.track(plot.name, parent, counter={"unit_name": _text(plot.unit)})
        for edges, values in sorted(plot.series):
            # Perfetto holds a value from its timestamp on, so each goes at its interval's start.
            for ticks, value in zip(edges, [*values, 0.0], strict=True):
                trace.event(ticks, uuid, _COUNTER, double_counter_value=value)
        for ticks, _ in plot.losses:
            trace.event(ticks, parent, _INSTANT, name=_text(f"{plot.name} is truncated"))
    return trace.finished()


class _Trace:
    """A trace in the making.

    Each packet is kept as a serialized trace of its own, which takes far less memory than its
    message. Traces laid end to end are one trace.
    """

    def __init__(self, chart: Chart, record: Record) -> None:
        self._record = record
        self._turn = 0
        """Orders the events of one instant, so that a flow starts before it ends."""
        self._tracks: list[bytes] = []
        self._events: list[tuple[int, int, bytes]] = []
        self._flows: dict[Span | Flag, Fields] = {}
        self._submits: dict[Span | Flag, list[tuple[int, Fields]]] = {}
        self._ends: dict[Span | Flag, list[tuple[int, int, Fields]]] = {}
        for flow, arrow in enumerate(chart.arrows, 1):
            if arrow.kind in _OWN_ENDS:
                self._add_own_ends(arrow, flow)
                continue
            self._add_flow(arrow.target, "terminating_flow_ids", flow)
            if arrow.kind == "submit":  # a flow leaves from a slice's end, so this needs its own
                fields = _label(f"submit {arrow.target.name}", "submit") | {"flow_ids": [flow]}
                self._submits.setdefault(arrow.source, []).append((arrow.time, fields))
            else:
                self._add_flow(arrow.source, "flow_ids", flow)

    def _add_own_ends(self, arrow: Arrow, flow: int) -> None:
        """Give an instant to each end of an arrow that does not arrive at a slice's start."""
        source, target = arrow.source, arrow.target
        arrival = (target.start + target.end) // 2 if arrow.kind == "race" else target.end
        leaves, arrives = _OWN_ENDS[arrow.kind]
        ends = [
            (arrow.time, source, leaves.format(_who(target))),
            (arrival, target, arrives.format(_who(source))),
        ]
        ends.sort(key=lambda end: end[0])  # a flow can only go forward, and a race has no direction
        for turn, (ticks, item, name) in enumerate(ends):
            fields = _label(name, arrow.kind) | {_FLOW_ENDS[turn]: [flow]}
            self._ends.setdefault(item, []).append((ticks, _LATEST + turn, fields))

    def _write_own_ends(self, uuid: int, item: Span | Flag) -> None:
        before = self._turn
        for ticks, turn, fields in self._ends.get(item, ()):
            self._turn = turn
            self.event(ticks, uuid, _INSTANT, **fields)
        self._turn = before

    def _add_flow(self, end: Span | Flag, field: str, flow: int) -> None:
        self._flows.setdefault(end, {}).setdefault(field, []).append(flow)

    def track(self, name: str, parent: int | None, **fields: Any) -> int:
        """Describe a new track, and return its id."""
        uuid = len(self._tracks) + 1
        descriptor = TrackDescriptor(
            uuid=uuid,
            parent_uuid=parent,
            name=_text(name),
            child_ordering=TrackDescriptor.EXPLICIT,
            sibling_order_rank=uuid,
            **fields,
        )
        self._tracks.append(_packet(track_descriptor=descriptor))
        return uuid

    def event(self, ticks: int, track: int, kind: TrackEvent.Type, **fields: Any) -> None:
        event = {"type": kind, "track_uuid": track, **fields}
        packet = _packet(timestamp=min(ticks, _LATEST), track_event=event)
        self._events.append((ticks, self._turn, packet))

    def fill(self, uuid: int, track: Track) -> None:
        """Write a track's spans as slices, and its flags as instants."""
        for span in track.spans:
            if span.kind == "submission" and (ran := self._record.entered(span.subject, "RUNNING")):
                self._turn = ran.order
            self._slice(uuid, span)
        self._turn = 0
        for flag in track.flags:
            headline = flag.text.partition("\n")[0]
            notes = {"about": str(flag.subject)}
            if flag.text != headline:
                notes["text"] = flag.text
            if flag.site:
                notes["line"] = flag.site
            notes |= _notes(flag)
            label = _label(f"{flag.category}: {headline}", flag.category, **notes)
            self._write_own_ends(uuid, flag)
            self.event(flag.time, uuid, _INSTANT, **label, **self._flows.get(flag, {}))

    def _slice(self, uuid: int, span: Span) -> None:
        notes = _notes(span)
        if span.kind == "sample":
            notes["of"] = str(span.subject.parent)
        if span.unfinished or span.endless:
            notes["unfinished"] = "yes"
        label = _label(span.label, span.kind, **notes)
        self.event(span.start, uuid, _BEGIN, **label, **self._flows.get(span, {}))
        for ticks, submit in self._submits.get(span, ()):
            self.event(ticks, uuid, _INSTANT, **submit)
        self._write_own_ends(uuid, span)
        for child in span.children:
            self._slice(uuid, child)
        self.event(span.end, uuid, _END)

    def finished(self) -> bytes:
        """Return the file. The sort is stable, which keeps slices of one instant nested."""
        self._events.sort(key=lambda event: event[:2])
        return b"".join(self._tracks + [packet for _, _, packet in self._events])


def _who(item: Span | Flag) -> str:
    return (
        repr(item.name) if isinstance(item, Span) and item.kind == "command" else str(item.subject)
    )


def _notes(item: Span | Flag) -> dict[str, str]:
    notes: dict[str, str] = {}
    for label, text in item.facts:
        notes[label] = f"{notes[label]}\n{text}" if label in notes else text
    return notes


def _packet(**fields: Any) -> bytes:
    trace = Trace()
    trace.packet.add(trusted_packet_sequence_id=_SEQUENCE, **fields)
    serialized: bytes = trace.SerializeToString()
    return serialized


def _label(name: str, category: str, **notes: str) -> Fields:
    fields: Fields = {"name": _text(name), "categories": [_text(category)]}
    if notes:
        fields["debug_annotations"] = [
            {"name": key, "string_value": _text(value)} for key, value in notes.items()
        ]
    return fields


def _text(text: str) -> str:
    """Spell out lone surrogates, which protobuf refuses."""
    return text.encode(errors="backslashreplace").decode()
