"""Databases, archives and profilers' own binary files, each with the way to a usable one."""

from __future__ import annotations

import re
import shlex
from typing import Final

from gpasim.workloads._export import Export
from gpasim.workloads.workload import Workload

_NSYS: Final = "nsys stats --report cuda_gpu_trace --format csv --output . {file}"
_ROCPD: Final = "rocpd convert -i {file} --output-format csv"
_SQLITE: Final = rb"SQLite format 3"
_FORMATS: Final = {
    _SQLITE + rb".*?rocpd_(?:kernel_dispatch|info_)": (
        f"a rocpd database, which rocprofv3 writes by default. Run `{_ROCPD}`, and give the "
        "kernel_trace.csv or counter_collection.csv that it writes"
    ),
    _SQLITE + rb".*?(?:CUPTI_ACTIVITY|StringIds)": f"an export of Nsight Systems. Run `{_NSYS}`",
    _SQLITE + rb".*?BeginNs": "rocprof's database. Give the results.csv or results.json beside it",
    _SQLITE: (
        f"a database. If it is rocprofv3's rocpd database, run `{_ROCPD}`. Otherwise export its "
        "kernels as CSV"
    ),
    rb"NVIDIA Tegra Profiler Report": f"a report of Nsight Systems. Run `{_NSYS}`",
    rb"RDOC\0": (
        "a RenderDoc capture. Open it, capture GPU Duration and the Invocations counters in the "
        "Performance Counter Viewer, and save them as CSV"
    ),
    rb"\n.{1,16}\x12./(?:host|device):": (
        "an XPlane file of JAX or XLA. Give the trace.json.gz beside it"
    ),
    rb"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    rb"\xfd7zXZ": "compressed with xz. Unpack it first",
    rb"BZh9": "compressed with bzip2. Unpack it first",
    rb"\x1f\x8b": "gzipped twice. Unpack it once",
}


def recognises(export: Export) -> bool:
    """Tell by the first bytes."""
    return _what(export) is not None


def read(export: Export) -> Workload:
    """Say what the file is, and what to do."""
    what = (_what(export) or "").format(file=shlex.quote(export.source.name))
    raise export.source.error(f"this is {what}.")


def _what(export: Export) -> str | None:
    head = export.source.head
    return next((what for start, what in _FORMATS.items() if re.match(start, head, re.S)), None)
