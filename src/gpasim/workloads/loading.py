"""`load_workload`: from a file to work."""

from __future__ import annotations

import os
import re
from typing import Final

from gpasim.errors import InputError
from gpasim.workloads._events import GAP
from gpasim.workloads._numbers import unit_named
from gpasim.workloads._source import opened
from gpasim.workloads._table import read_table
from gpasim.workloads._trace import read_trace
from gpasim.workloads.workload import Workload

_DECIMAL_MARKS: Final = {".": "point", "point": "point", ",": "comma", "comma": "comma"}
# A table's title or first heading may begin with a bracket too, as in "[frame 12]".
_JSON: Final = re.compile(r'\{\s*(?:["}/]|$)|\[\s*(?:[\[\]{"/]|$|[-\d.\s]+,)')


def load_workload(
    path: str | os.PathLike[str],
    *,
    unit: str | None = None,
    decimal: str | None = None,
    duration_column: str | None = None,
) -> Workload:
    """Read a Chrome trace, a rocprof CSV or a hand-made CSV, plain or gzipped, whatever its name.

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
        with source.open() as text:
            head = text.read(2**16)
        if not head.strip() and len(head) < 2**16:
            raise source.error("the file is empty.")
        if _JSON.match(head, GAP.match(head).end()):  # type: ignore[union-attr]
            return read_trace(source, known_unit)
        return read_table(source, known_unit, mark, duration_column)
