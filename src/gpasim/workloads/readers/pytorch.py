"""Chrome traces whose categories tell the work, as the PyTorch profiler writes them."""

from __future__ import annotations

import json
from typing import Any, Final, NamedTuple

from gpasim.workloads._builder import Builder, Found, Size, groups_of
from gpasim.workloads._events import Event, kind_by_category
from gpasim.workloads._export import Export
from gpasim.workloads._json import text_of, whole_of
from gpasim.workloads._source import quoted
from gpasim.workloads._trace import Trace, TraceSpan, args_of
from gpasim.workloads.workload import Workload

_IN_WORK_ITEMS: Final = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
_ADVICE: Final = (
    "Work is the spans of the categories kernel, gpu_memcpy and gpu_memset. PyTorch records them "
    "with activities=[ProfilerActivity.CUDA], on AMD cards too."
)


class _Launch(NamedTuple):
    """A HIP call that launched a kernel."""

    in_work_items: bool
    grid: tuple[int, ...] | None
    block: tuple[int, ...] | None


def recognises(export: Export) -> bool:
    """Take any JSON. This reader is asked after the others that read it."""
    return export.is_json


def read(export: Export) -> Workload:
    """Return the kernels, copies and memsets."""
    trace = Trace(export)
    builder = trace.builder
    launches: dict[str, _Launch] = {}
    before_their_calls: list[tuple[str, Found]] = []

    def note_launch(event: Event) -> None:
        name, args = text_of(event.get("name")), args_of(event)
        in_work_items = name.startswith(_IN_WORK_ITEMS)
        is_launch = in_work_items or (name.startswith("hip") and "grid" in args)
        if is_launch and (correlation := text_of(args.get("correlation"))):
            grid, block = _axes(args.get("grid")), _axes(args.get("block"))
            launches[correlation] = _Launch(in_work_items, grid, block)

    for span in trace.spans(_why_not_work, note_launch):
        if not builder.is_timed(duration := span.duration, span.line, "GPU work"):
            continue
        event, args = span.event, span.args
        stream = text_of(args.get("stream")) or text_of(event.get("tid")) or "0"
        found = Found(
            span.line,
            kind_by_category(event) or "dispatch",
            span.name,
            duration,
            span.start,
            queue=stream if stream.startswith("stream") else f"stream {stream}",
            device=text_of(args.get("device")) or text_of(event.get("pid")),
            size=_size(builder, span),
        )
        builder.add(found)
        if launch := launches.pop(correlation := text_of(args.get("correlation")), None):
            _size_by_launch(builder, found, launch)
        elif correlation:
            before_their_calls.append((correlation, found))
    while before_their_calls:
        correlation, found = before_their_calls.pop()
        if correlation in launches:
            _size_by_launch(builder, found, launches[correlation])
    return builder.finish("chrome-trace", _ADVICE)


def _why_not_work(event: Event) -> str | None:
    if kind_by_category(event):
        return None
    category = text_of(event.get("cat"))
    return f"{quoted(category)} spans, not GPU work" if category else "spans with no category"


def _size(builder: Builder, span: TraceSpan) -> Size:
    found: dict[str, tuple[int, ...]] = {}
    for key in ("grid", "block", "bytes"):
        if (value := span.args.get(key)) is not None:
            if axes := _axes(value):
                found[key] = axes
            else:
                builder.note(f'A "{key}" that is not whole numbers was not used', span.line)
    count = found["bytes"][0] if "bytes" in found else None
    return Size(found.get("grid"), found.get("block"), bytes=count)


def _size_by_launch(builder: Builder, found: Found, launch: _Launch) -> None:
    """Count a kernel's grid in groups. In older traces, only its launch has the grid."""
    grid, block = found.size.groups or launch.grid, found.size.group_size or launch.block
    if launch.in_work_items and grid:
        is_divided = launch.grid and block and grid == groups_of(launch.grid, block)
        if not is_divided:
            grid = block and groups_of(_three(grid), _three(block))
        if not grid:
            builder.note("A grid without a usable workgroup size was not used", found.line)
    found.size = found.size._replace(groups=grid, group_size=block)


def _three(axes: tuple[int, ...]) -> tuple[int, ...]:
    return (*axes, 1, 1)[:3]


def _axes(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, str) and value.startswith("["):
        try:
            value = json.loads(value[:200])
        except ValueError:
            return None
    given = value if isinstance(value, list) else [value]
    axes: tuple[Any, ...] = tuple(map(whole_of, given[:4]))
    return axes if 1 <= len(axes) <= 3 and None not in axes else None
