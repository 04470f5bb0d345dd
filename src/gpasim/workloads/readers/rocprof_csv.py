"""The CSV files of rocprof, rocprofv2, rocprofv3 and rocprof-compute."""

from __future__ import annotations

import sys
from collections.abc import Set as AbstractSet
from typing import Final

from gpasim.workloads._amd import is_property, settle_wave_sizes
from gpasim.workloads._builder import Found, Kind
from gpasim.workloads._columns import GUESSED, has_times, key_of
from gpasim.workloads._export import Export
from gpasim.workloads._layout import Header, Layout, chosen_duration, layout_of
from gpasim.workloads._source import quoted
from gpasim.workloads._table import Record, Table, identifier
from gpasim.workloads.workload import Workload

_STARTS: Final = frozenset(["beginns", "starttimestamp"])
_OWN_HEADINGS: Final = ("countername countervalue", "kernelname obj", "grd wgr obj")
_KINDS: Final[dict[str, Kind]] = {
    **dict.fromkeys(("copy", "memcpy", "memset"), "copy"),
    **dict.fromkeys(("kernel", "dispatch"), "dispatch"),
}
_KERNEL_TRACE: Final = "kernel_trace.csv from rocprofv3 --kernel-trace"
_UNUSABLE: Final = {
    "calls totaldurationns": (
        "this is a summary of rocprof's, with a row for each name. Give the file with a row for "
        f"each dispatch: results.csv from rocprof --timestamp on, or {_KERNEL_TRACE}."
    ),
    **{
        f"kernelname count sum{unit} mean{unit}": (
            "this is a summary of rocprof-compute's, with a row for each name. Give the "
            "pmc_perf.csv or timestamps.csv of that workload, which has a row for each dispatch."
        )
        for unit in ("ns", "us", "ms", "s")
    },
    "function starttimestamp": f"this lists calls on the host. Give {_KERNEL_TRACE}.",
    "kind operation starttimestamp": f"this lists no kernels or copies. Give {_KERNEL_TRACE}.",
    "kind graphexecid starttimestamp": f"this lists launches of graphs. Give {_KERNEL_TRACE}.",
    "nodeid agenttype wavefrontsize": f"this lists the machine's cards. Give {_KERNEL_TRACE}.",
}


def recognises(export: Export) -> bool:
    """Tell by the headings."""
    return bool(_header(export) or export.header(_why_unusable))


def read(export: Export) -> Workload:
    """Return each dispatch or copy once, with its counters."""
    if (header := _header(export)) is None:
        header = export.header(_why_unusable)
        assert header is not None
        raise export.source.error(_why_unusable(header.keys) or "", header.line)
    table = Table(export, layout := _layout(export, header))
    builder = table.builder
    if "name" not in layout.roles:
        builder.note("The column of kernel names is missing, so the work has no names")
    if header.keys & _STARTS:
        table.cells.units = {role: unit or "ns" for role, unit in table.cells.units.items()}
    counters = [column for column in table.other_columns if not is_property(column.heading)]
    if header.keys & {"kind", "countername"}:  # rocprofv3 gives no counter a column
        table.note_unused(counters)
        counters = []
    dispatches: dict[tuple[object, ...], dict[str, float]] = {}
    for record in table.records():
        line, _, fields = record
        if (kind := _kind(record, header)) is None:
            builder.skip(f"rows of the kind {quoted(fields['kind'])}, not GPU work", line)
            continue
        start, duration = table.times(record)
        name, values = fields.get("name", ""), None
        device = identifier(fields.get("device", "")).removeprefix("agent ")
        if "counter" in fields:  # a row for each counter of a dispatch
            key = device, identifier(fields.get("dispatch", "")) or name, start, duration
            is_new = key not in dispatches
            _add_counter(table, record, values := dispatches.setdefault(key, {}))
            if not is_new:
                continue
        if builder.is_timed(duration, line, "rows"):
            queue, size = table.queue(record), table.size(record)
            measured = table.measured(record, counters) if counters else values
            builder.add(Found(line, kind, name, duration, start, queue, device, size, measured))
    dispatches.clear()
    settle_wave_sizes(builder.found)
    return builder.finish("rocprof", "Each row below the header needs a name and its timestamps.")


def _header(export: Export) -> Header | None:
    """Return the header of a file that lists dispatches or copies, with times or without."""
    for header in export.headers:
        keys = header.keys
        if keys & {"kernelname", "direction"} and keys & _STARTS:
            return header
        if any(keys >= set(own.split()) for own in _OWN_HEADINGS):
            return header
        if "kernelname" in keys and keys & {"grd", "gridsize", "dispatchid"}:
            # With a time under a heading of their own, it is somebody's own table.
            is_timed = has_times(layout_of(header, export.duration_column).roles)
            if "durationns" in keys or not is_timed:
                return header
    return None


def _why_unusable(keys: AbstractSet[str]) -> str | None:
    return next((why for needed, why in _UNUSABLE.items() if keys >= set(needed.split())), None)


def _layout(export: Export, header: Header) -> Layout:
    layout = layout_of(header, export.duration_column)
    roles = dict(layout.roles)
    if export.duration_column is not None:
        chosen_duration(export.source, layout, export.duration_column)
    elif (column := roles.get("duration")) and not key_of(column.heading).startswith("duration"):
        # A counter's name can read as a time, as KERNEL_DURATION does.
        is_like_a_counter = column.unit is None or column.rank == GUESSED
        if {"start", "end"} <= roles.keys() or (is_like_a_counter and "obj" in header.keys):
            del roles["duration"]
    if not has_times(roles):
        raise export.source.error(_without_times(header.keys), header.line)
    return layout._replace(roles=roles)


def _without_times(keys: AbstractSet[str]) -> str:
    if "countername" in keys:
        return (
            "these counters of rocprofv3 have no timestamps, which early releases left out. Give "
            f"{_KERNEL_TRACE}, or collect the counters with a later release."
        )
    if "dispatchid" in keys:
        return (
            "this list of dispatches has no timestamps. Give the pmc_perf.csv or timestamps.csv of "
            f"rocprof-compute, results.csv from rocprof --timestamp on, or {_KERNEL_TRACE}."
        )
    return "this rocprof file has no timestamps. Capture again with rocprof --timestamp on."


def _add_counter(table: Table, record: Record, values: dict[str, float]) -> None:
    name = record.fields["counter"]
    value = table.cells.figure(record.fields.get("value", ""), record.line)
    if name and value is not None:
        if name in values:
            table.builder.note(
                "Several values of one counter of a dispatch were added", record.line
            )
        values[sys.intern(name)] = values.get(name, 0) + value


def _kind(record: Record, header: Header) -> Kind | None:
    if kind := key_of(record.fields.get("kind", "")):
        return next((known for word, known in _KINDS.items() if word in kind), None)
    return "dispatch" if "kernelname" in header.keys or "direction" not in header.keys else "copy"
