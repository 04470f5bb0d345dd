"""`load_workload`: from a file to work."""

from __future__ import annotations

import os
from typing import Final

from gpasim.errors import InputError
from gpasim.workloads._export import Export, Reader
from gpasim.workloads._numbers import unit_named
from gpasim.workloads._source import opened
from gpasim.workloads.readers import (
    binary,
    by_hand,
    nsight,
    pix,
    pytorch,
    renderdoc,
    rocprof_csv,
    rocprof_trace,
    rocprofv3_json,
    xla,
)
from gpasim.workloads.workload import Workload

_DECIMAL_MARKS: Final = {".": "point", "point": "point", ",": "comma", "comma": "comma"}
_READERS: Final[tuple[Reader, ...]] = (
    binary,
    rocprofv3_json,
    rocprof_trace,
    xla,
    rocprof_csv,
    pix,
    renderdoc,
    nsight,
    pytorch,  # any other JSON
    by_hand,  # any other text
)
"""The first that recognises a file reads it, or refuses it. No other gets a try."""


def load_workload(
    path: str | os.PathLike[str],
    *,
    unit: str | None = None,
    decimal: str | None = None,
    duration_column: str | None = None,
) -> Workload:
    """Read a profiler's trace or table, or a hand-made CSV, plain or gzipped, whatever its name.

    Whatever does not become work is in `Workload.skipped`. A file that could mean two things raises
    InputError with the line and the option that settles it: `unit` ("ns", "us", "ms" or "s") for
    times that state none, `decimal` ("point" or "comma"), or the heading of the `duration_column`.
    """
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"load_workload takes the path of a file, not {path!r}.")
    known_unit = unit_named(unit) if isinstance(unit, str) else None
    if unit is not None and known_unit is None:
        raise InputError(f'The unit is "ns", "us", "ms" or "s", not {unit!r}.')
    mark = _DECIMAL_MARKS.get(decimal) if isinstance(decimal, str) else None
    if decimal is not None and mark is None:
        raise InputError(f'The decimal mark is "point" or "comma", not {decimal!r}.')
    if not isinstance(duration_column, str | None):
        raise InputError(f"duration_column is a column's heading, not {duration_column!r}.")
    with opened(path) as source:
        export = Export(source, known_unit, mark, duration_column)
        return next(reader for reader in _READERS if reader.recognises(export)).read(export)
