"""rocprof's results.json, a Chrome trace in which the process tells what is work."""

from __future__ import annotations

import re
from typing import Final

from gpasim.gpu.measured import Measured
from gpasim.workloads._amd import is_property, settle_wave_sizes
from gpasim.workloads._builder import Builder, Found, Size, groups_of
from gpasim.workloads._events import Event, lane_of
from gpasim.workloads._export import Export
from gpasim.workloads._json import text_of, whole_of
from gpasim.workloads._numbers import is_blank, plain_number
from gpasim.workloads._source import quoted
from gpasim.workloads._trace import Trace, TraceSpan
from gpasim.workloads.workload import Workload

_WORK: Final = re.compile(r"GPU(\d+)|COPY")
_COPY: Final = re.compile(r"Copy(?:Host|Device)To(?:Host|Device)(?:2D)?|FillBuffer")
_BARRIERS: Final = ("<barrier packet>", "Marker")
"""HIP gives its operations that are no kernels such names."""
_ADVICE: Final = (
    "In rocprof's trace, work is the spans of GPU0, GPU1 and so on, and of COPY. Capture with "
    "rocprof --hip-trace or --hsa-trace."
)


def recognises(export: Export) -> bool:
    """Tell by the names of the processes."""
    return any(map(_WORK.fullmatch, export.lanes.processes.values()))


def read(export: Export) -> Workload:
    """Return the kernels and copies."""
    processes = export.lanes.processes
    gpus = {pid: work[1] for pid, name in processes.items() if (work := _WORK.fullmatch(name))}

    def why_not_work(event: Event) -> str | None:
        pid = text_of(event.get("pid"))
        return None if pid in gpus else f"spans of {quoted(processes.get(pid, pid))}, not GPU work"

    trace = Trace(export)
    builder = trace.builder
    for span in trace.spans(why_not_work):
        start, duration = _exact_times(builder, span)
        if not builder.is_timed(duration, span.line, "GPU work"):
            continue
        pid, tid = lane_of(span.event)
        found = Found(span.line, "copy", span.name, duration, start, "copy")
        if gpus[pid] is not None:
            if not _COPY.fullmatch(span.name):
                found.kind = "barrier" if span.name in _BARRIERS else "dispatch"
            found.queue = f"queue {text_of(span.args.get('queue-id')) or tid}"
            found.device, found.size = gpus[pid], _size(span.args)
            found.measured = _counters(builder, span) if "KernelName" in span.args else None
        builder.add(found)
    settle_wave_sizes(builder.found)
    return builder.finish("rocprof-trace", _ADVICE)


def _exact_times(builder: Builder, span: TraceSpan) -> tuple[int | None, int | None]:
    """Return the start and duration from the args. "ts" and "dur" are whole microseconds."""
    begin, end, duration = (whole_of(span.args.get(f"{k}Ns")) for k in ("Begin", "End", "Duration"))
    if duration is None and begin is not None and end is not None:
        duration = end - begin
    if duration is None:
        builder.note("Work with no DurationNs has its time in whole microseconds", span.line)
    return span.start if begin is None else begin, span.duration if duration is None else duration


def _size(args: Event) -> Size:
    items, threads, wave = (whole_of(args.get(key)) for key in ("grd", "wgr", "wave_size"))
    if items is None or threads is None:
        return Size(wave_size=wave)
    return Size(groups_of((items,), (threads,)), (threads,), wave)


def _counters(builder: Builder, span: TraceSpan) -> Measured:
    """Return the counters of a kernel whose args are its row of results.csv."""
    values = {}
    for name, given in span.args.items():
        if is_property(name[:100]) or is_blank(text_of(given)):
            continue
        if (value := plain_number(given)) is None:
            builder.note("A counter's value that is not a number was left out", span.line)
        else:
            values[name] = value
    return Measured(values)
