"""The event list of PIX: a row for each marker and each Direct3D call of one queue."""

from __future__ import annotations

import re
from collections.abc import Set as AbstractSet
from typing import Final

from gpasim.workloads._builder import Found, Kind
from gpasim.workloads._columns import key_of
from gpasim.workloads._export import Export
from gpasim.workloads._layout import Header, Layout, known_layout
from gpasim.workloads._numbers import is_blank, parse_count
from gpasim.workloads._table import Table
from gpasim.workloads.workload import Workload

_ROLES: Final = {"number": "queueid", "parent": "parent", "name": "name", "call": "globalid"}
_SERIAL: Final = {"duration": r"eoptoeopduration\w*", "start": r"eopstarttime\w*"}
_OVERLAPPING: Final = {"duration": r"toptoeopduration\w*", "start": r"executionstarttime\w*"}
_CALLS: Final[dict[Kind, re.Pattern[str]]] = {
    "draw": re.compile(r"draw|dispatchmesh"),
    "dispatch": re.compile(r"dispatch|executeindirect|executemetacommand|buildraytracing"),
    "copy": re.compile(r"(?:atomic)?copy"),
}
_ADVICE: Final = (
    "Export the timing columns with `pixtool open-capture FILE.wpix save-event-list FILE.csv "
    "--counters=*EOP*`."
)


def recognises(export: Export) -> bool:
    """Tell by the headings."""
    return export.header(_fits) is not None


def read(export: Export) -> Workload:
    """Return the calls that took time. The other columns are their counters."""
    header = export.header(_fits)
    assert header is not None
    layout = _layout(export, header)
    table = Table(export, layout)
    builder = table.builder
    if _is(_OVERLAPPING["duration"], layout.roles["duration"].heading):
        builder.note("TOP to EOP durations overlap, so they add up to more than the frame")
    starts = f"{_SERIAL['start']}|{_OVERLAPPING['start']}"
    counters = [column for column in table.other_columns if not _is(starts, column.heading)]
    parents = {parse_count(record.fields["parent"]) for record in Table(export, layout).records()}
    for record in table.records():
        line, _, fields = record
        if (number := parse_count(fields["number"])) is None:
            builder.skip("rows with no Queue ID", line)
            continue
        if number in parents:
            builder.skip("markers, whose time is that of the rows in them", line)
            continue
        start, duration = table.times(record)
        call = fields["name"].rpartition("::")[2].casefold()
        kind = next((kind for kind, start in _CALLS.items() if start.match(call)), None)
        if not duration and (duration is None or (not kind and is_blank(fields.get("call", "")))):
            builder.skip("calls and markers with no time", line)
        elif builder.is_timed(duration, line, "rows"):
            if kind is None:
                builder.note("Calls that are no draw, dispatch or copy became barriers", line)
            elif call.startswith("executeindirect"):
                builder.note("An ExecuteIndirect with no rows in it became a dispatch", line)
            found = Found(line, kind or "barrier", fields["name"], duration, start)
            found.measured = table.measured(record, counters)
            builder.add(found)
    return builder.finish("pix", _ADVICE)


def _fits(keys: AbstractSet[str]) -> bool:
    is_timed = any("toeopduration" in key for key in keys)
    return {"queueid", "parent"} <= keys and ("globalid" in keys or is_timed)


def _is(pattern: str, heading: str) -> bool:
    return re.fullmatch(pattern, key_of(heading[:100])) is not None


def _layout(export: Export, header: Header) -> Layout:
    """Prefer the times that follow each other and add up to the frame."""
    chosen = export.duration_column
    if "name" not in header.keys:
        problem = "this event list of PIX lacks the column Name, which tells what each row is."
        raise export.source.error(problem, header.line)
    for times in (_SERIAL, _OVERLAPPING):
        if any(_is(times["duration"], each) for each in ([chosen] if chosen else header.headings)):
            return known_layout(export.source, header, _ROLES | times, chosen)
    if chosen is None:
        raise export.source.error(f"this event list of PIX has no times. {_ADVICE}", header.line)
    return known_layout(export.source, header, _ROLES, chosen)
