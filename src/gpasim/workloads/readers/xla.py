"""The trace.json of JAX and XLA, where work is what lies on a GPU's streams."""

from __future__ import annotations

import re
from typing import Final

from gpasim.workloads._builder import Found, Kind, Size
from gpasim.workloads._events import Event, lane_of
from gpasim.workloads._export import Export
from gpasim.workloads._json import text_of
from gpasim.workloads._source import quoted
from gpasim.workloads._trace import Trace, TraceSpan, args_of
from gpasim.workloads.workload import Workload

_PROCESS: Final = re.compile(r"/(?:device:[GT]PU:|host:CPU)")
_GPU: Final = re.compile(r"/device:GPU:(\d+)")
_STREAM: Final = re.compile(r"\bStream\s+#(\w*)")
_DETAILS: Final = frozenset(["kernel_details", "memcpy_details", "memset_details"])
_ADVICE: Final = (
    'In a trace of JAX or XLA, work is the spans on the "Stream #" threads of "/device:GPU". Run '
    "on a GPU, and call block_until_ready() before the trace stops."
)


def recognises(export: Export) -> bool:
    """Tell by the names of the processes."""
    return any(map(_PROCESS.search, export.lanes.processes.values()))


def read(export: Export) -> Workload:
    """Return the kernels, copies and memsets."""
    processes, threads = export.lanes
    gpus = {pid: match[1] for pid, name in processes.items() if (match := _GPU.search(name))}
    if len(set(gpus.values())) < len(gpus):  # several hosts, each with its GPU 0
        gpus = {pid: f"{gpu} of process {pid}" for pid, gpu in gpus.items()}
    streams = {
        lane: f"stream {stream[1] or lane[1]}"
        for lane, name in threads.items()
        if lane[0] in gpus and (stream := _STREAM.search(name))
    }

    def why_not_work(event: Event) -> str | None:
        if (lane := lane_of(event)) in streams:
            return None
        if lane[0] not in gpus:
            return f"spans of {quoted(processes.get(lane[0], lane[0]))}, not GPU work"
        if not threads.get(lane) and not _DETAILS.isdisjoint(args_of(event)):
            return None  # its thread has lost its name
        return f"spans of {quoted(threads.get(lane, lane[1]))}, which is no stream"

    trace = Trace(export)
    for span in trace.spans(why_not_work):
        if trace.builder.is_timed(duration := span.duration, span.line, "GPU work"):
            lane, (kind, size) = lane_of(span.event), _kind_and_size(span)
            if kind == "dispatch" and "kernel_details" not in span.args:
                trace.builder.note("A span with no kernel_details became a dispatch", span.line)
            queue, gpu = streams.get(lane, f"stream {lane[1]}"), gpus[lane[0]]
            trace.builder.add(
                Found(span.line, kind, span.name, duration, span.start, queue, gpu, size)
            )
    return trace.builder.finish("xla-trace", _ADVICE)


def _kind_and_size(span: TraceSpan) -> tuple[Kind, Size]:
    if kernel := text_of(span.args.get("kernel_details")):
        return "dispatch", Size(_numbers(kernel, "grid"), _numbers(kernel, "block"))
    copy = text_of(span.args.get("memcpy_details") or span.args.get("memset_details"))
    if copy or span.name.casefold().startswith(("memcpy", "memset")):
        count = _numbers(copy, "size") or _numbers(copy, "num_bytes")
        return "copy", Size(bytes=count[0] if count else None)
    return "dispatch", Size()


def _numbers(details: str, key: str) -> tuple[int, ...] | None:
    """Return the numbers after `key` in text such as "regs:24 grid:32,4,1"."""
    match = re.search(rf"\b{key}:([0-9]{{1,30}}(?:,[0-9]{{1,30}}){{0,2}})\b", details)
    return tuple(map(int, match[1].split(","))) if match else None
