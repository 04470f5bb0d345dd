"""The GPU trace of Nsight Systems, and that of nvprof before it."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Set as AbstractSet
from decimal import Decimal
from typing import Final

from gpasim.workloads._builder import Builder, Found, Size
from gpasim.workloads._columns import key_of
from gpasim.workloads._export import Export
from gpasim.workloads._layout import Layout, Row, known_layout, rows_of
from gpasim.workloads._numbers import is_blank
from gpasim.workloads._source import quoted
from gpasim.workloads._table import Record, Table, identifier
from gpasim.workloads.workload import Workload

_ROLES: Final = {
    "name": "name",
    "start": r"start\w*",
    "duration": r"duration\w*",
    "queue": "strm|stream",
    "device": "device",
    "size": r"bytes\w*|size",
    "moved": "unifiedmemory",
    **{f"groups {axis}": f"gri?d{axis}" for axis in "xyz"},
    **{f"threads {axis}": f"(?:blk|block){axis}" for axis in "xyz"},
}
_BYTES: Final = {"": 1, "b": 1, "bytes": 1} | {
    f"{prefix}{ending}": base**power
    for power, prefix in enumerate("kmg", 1)
    for ending, base in (("b", 1000), ("ib", 1024))
}
_COPY: Final = re.compile(
    r"\[(?:CUDA (?:Unified Memory )?mem|Unified Memory Memcpy)", re.IGNORECASE
)
_PAGING: Final = re.compile(r"\[Unified Memory (?!Memcpy)", re.IGNORECASE)
_NEXT_REPORT: Final = re.compile(r"Processing \[|\*\* |Using .* for SQL|Running \[")
_ADVICE: Final = "Run `nsys stats --report cuda_gpu_trace --format csv --output . REPORT.nsys-rep`."
_OF_NVPROF: Final = re.compile(r"^==\d+== (?:NVPROF|Profiling )|Duration +Grid Size +Block", re.M)
_NVPROF_ADVICE: Final = "Run `nvprof --print-gpu-trace --csv --log-file FILE.csv PROGRAM`."


def recognises(export: Export) -> bool:
    """Tell by the headings. Another report is read as any table is if the user names a duration."""
    if export.header(_is_trace) or re.search(r"\bCorrId\W[^\n]*\bGrdX\b", export.opening):
        return True
    if _is_of_nvprof(export):
        return True
    return export.duration_column is None and export.header(_what_else) is not None


def read(export: Export) -> Workload:
    """Return the kernels, copies and memsets."""
    source = export.source
    if (header := export.header(_is_trace)) is None:
        if _is_of_nvprof(export):
            raise source.error(f"this is nvprof's plain text, or its summary. {_NVPROF_ADVICE}")
        other = export.header(_what_else)
        what = _what_else(other.keys) if other else "a GPU trace of Nsight Systems, but not as CSV"
        raise source.error(f"this is {what}. {_ADVICE}", other.line if other else None)
    layout = known_layout(source, header, _ROLES, export.duration_column)
    if not {"name", "duration"} <= layout.roles.keys():
        raise source.error(f"this GPU trace lacks its Name or Duration. {_ADVICE}", header.line)
    table = Table(export, layout)
    builder = table.builder
    for record in table.records(_own_rows(builder, layout)):
        line, _, fields = record
        if _PAGING.match(fields["name"]):
            builder.skip("page faults and other events of unified memory", line)
            continue
        start, duration = table.times(record)
        if not builder.is_timed(duration, line, "rows"):
            continue
        found = Found(line, "dispatch", fields["name"], duration, start, size=table.size(record))
        count = _bytes(table, layout, record)
        if not found.size.groups and (count is not None or _COPY.match(found.name)):
            found.kind, found.size = "copy", Size(bytes=count)
        elif not found.size.groups and "groups x" in fields:
            if is_blank(fields.get("queue", "")) or found.name.startswith("["):
                builder.skip("calls on the host, and other rows with no grid and no size", line)
                continue
            builder.note("A row with no grid, as of a graph, became a dispatch", line)
        if not is_blank(fields.get("queue", "")):
            found.queue = table.queue(record, "stream")
        else:  # unified memory moves pages on no stream
            found.queue = "copy" if found.kind == "copy" else "compute"
        device = "" if is_blank(device := fields.get("device", "")) else identifier(device)
        found.device = number[1] if (number := re.search(r"\((\d+)\)$", device)) else device
        builder.add(found)
    return builder.finish("nsight", _ADVICE)


def _is_trace(keys: AbstractSet[str]) -> bool:
    if "corrid" in keys:
        return not keys & {"pid", "tid"}
    return {"grdx", "blkx"} <= keys or {"gridx", "registersperthread"} <= keys


def _is_of_nvprof(export: Export) -> bool:
    summed = {"time%", "calls", "avg", "min", "max", "name"}
    return bool(_OF_NVPROF.search(export.opening) or export.header(summed.issubset))


def _what_else(keys: AbstractSet[str]) -> str | None:
    """Return what a report of NVIDIA's tools is, if it lists no GPU work."""
    is_summed = all(any(key.startswith(start) for key in keys) for start in ("total", "av", "min"))
    if is_summed and keys & {"instances", "numcalls", "count", "operations"}:
        return "a summary of Nsight Systems, with a row for each name"
    if {"corrid", "pid", "tid"} <= keys:
        return "Nsight Systems' list of calls on the host"
    if {"rangeid", "lvl"} <= keys:
        return "Nsight Systems' list of NVTX ranges"
    if {"gridxyz", "blockxyz"} <= keys:
        return "Nsight Systems' list of launches"
    if {"kernelname", "processid", "hostname"} <= keys:
        return "an export of Nsight Compute, and not of Nsight Systems"
    return None


def _own_rows(builder: Builder, layout: Layout) -> Iterator[Row]:
    """Yield the rows of the trace. `nsys stats` may have printed other reports after it."""
    is_own = True
    for row in rows_of(builder.source, layout):
        if row.cells == layout.headings:
            is_own = True
        elif row.cells and _NEXT_REPORT.match(row.cells[0]):
            is_own = False
        if is_own:
            yield row
        elif any(row.cells):
            builder.skip("other reports", row.line)


def _bytes(table: Table, layout: Layout, record: Record) -> int | None:
    """Return a copy's size. Its unit is in the cell, nvprof's row of units or the heading."""
    role = "moved" if is_blank(record.fields.get("size", "")) else "size"
    if is_blank(text := record.fields.get(role, "")):
        return None
    column = layout.roles[role]
    number = text.rstrip(string.ascii_letters)
    unit = text.removeprefix(number).casefold()
    if not unit and table.row_of_units:  # where a MB is binary
        unit = re.sub("(?<=[kmg])b", "ib", key_of(table.row_of_units[column.position]))
    unit = unit or re.sub("^(?:bytes|size|unifiedmemory)(?:mem)?", "", key_of(column.heading))
    value = table.cells.figure(number.strip(), record.line)
    if value is None or unit not in _BYTES:
        problem = f"{quoted(column.heading)} is {quoted(text)}. Write a size in B, KB, MB or GB."
        raise table.builder.source.error(problem, record.line)
    if _BYTES[unit] > 1:
        table.builder.note("The file rounds the sizes of copies, so a small one may have 0 bytes")
    return round(Decimal(value) * _BYTES[unit])
