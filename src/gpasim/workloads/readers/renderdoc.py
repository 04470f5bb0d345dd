"""RenderDoc's counters: a row for each event, which only its counters tell the kind of."""

from __future__ import annotations

import re
from collections.abc import Mapping, Set as AbstractSet
from typing import Final

from gpasim.workloads._builder import Builder, Found, Size
from gpasim.workloads._columns import columns_of, key_of, roles_of
from gpasim.workloads._export import Export
from gpasim.workloads._layout import known_layout
from gpasim.workloads._numbers import parse_count
from gpasim.workloads._table import Table
from gpasim.workloads.workload import Workload

_ROLES: Final = {"number": "eid", "name": "name|event|eventname"}
_TIMES: Final = (r"gpuduration\w*", r"(?:gputime|duration)\w*")  # GPUTime is AMD's counter
_OF_MESHES: Final = ("msinvocations", "asinvocations", "meshinvocations", "taskinvocations")
_OF_ANY_DRAW: Final = (
    "inputverticesread",
    "inputprimitives",
    "rasterizedprimitives",
    "psinvocations",
)
_THREADS: Final = 64
_ADVICE: Final = (
    "In RenderDoc's Performance Counter Viewer, capture GPU Duration, VS Invocations and "
    "CS Invocations, and save them as CSV."
)


def recognises(export: Export) -> bool:
    """Tell by the headings."""
    return export.header(_fits) is not None


def read(export: Export) -> Workload:
    """Return a piece of work for each event. The other columns are its counters."""
    source, header = export.source, export.header(_fits)
    assert header is not None
    if header.keys & {"action", "draw"}:
        problem = "this is RenderDoc's list of events, where markers repeat the time of their work."
        raise source.error(f"{problem} {_ADVICE}", header.line)
    timed = (time for time in _TIMES if any(re.fullmatch(time, key) for key in header.keys))
    roles = _ROLES | {"duration": next(timed, _TIMES[0])}
    layout = known_layout(source, header, roles, export.duration_column)
    if "duration" not in layout.roles:
        raise source.error(f"these counters of RenderDoc have no times. {_ADVICE}", header.line)
    table = Table(export, layout)
    builder = table.builder
    headings = {key_of(column.heading[:100]): column.heading for column in table.other_columns}
    for record in table.records():
        line, _, fields = record
        if (number := parse_count(fields["number"])) is None:
            builder.skip("rows with no EID", line)
        elif builder.is_timed(duration := table.times(record)[1], line, "rows"):
            found = Found(line, "dispatch", fields.get("name") or f"EID {number}", duration)
            found.measured = table.measured(record, table.other_columns)
            _tell_kind(builder, found, headings)
            builder.add(found)
    return builder.finish("renderdoc", _ADVICE)


def _fits(keys: AbstractSet[str]) -> bool:
    if "eid" not in keys:
        return False
    if keys & {"vsinvocations", "csinvocations"} or ("event" in keys and keys & {"action", "draw"}):
        return True
    # A table that has names or queues, or only a time under a heading of its own, is a person's.
    if roles_of(columns_of(sorted(keys))).keys() & {"name", "queue", "kind"}:
        return False
    return len(keys) > 2 or any(key.startswith("gpu") for key in keys)


def _tell_kind(builder: Builder, found: Found, headings: Mapping[str, str]) -> None:
    def count(key: str) -> int | None:
        value = (found.measured or {}).get(headings.get(key, ""))
        return None if value is None else round(value)

    vertices, threads = count("vsinvocations"), count("csinvocations")
    signs = _OF_MESHES if vertices is not None else _OF_MESHES + _OF_ANY_DRAW
    if vertices or any(map(count, signs)):
        found.kind = "draw"
        found.size = Size(vertices=vertices or None, pixels=count("psinvocations"))
    elif threads:
        builder.note(
            f"The file has no group sizes, so dispatches have groups of {_THREADS} threads"
        )
        found.size = Size((-(-threads // _THREADS),), (_THREADS,))
    elif vertices is not None and threads is not None:
        builder.note("Events that run no shader, such as clears, became barriers", found.line)
        found.kind = "barrier"
    else:
        doubt = "Without VS Invocations and CS Invocations, an event may be of any kind"
        builder.note(f"{doubt}, and became a dispatch", found.line)
