"""Tables that people make, whose columns are told by their headings."""

from __future__ import annotations

import re
from typing import Final

from gpasim.workloads._builder import Found, Kind
from gpasim.workloads._columns import GUESSED, key_of
from gpasim.workloads._export import Export
from gpasim.workloads._layout import Layout, find_layout
from gpasim.workloads._source import quoted
from gpasim.workloads._table import Record, Table, identifier
from gpasim.workloads.workload import Workload

_WORDS: Final[dict[Kind, str]] = {
    "dispatch": "dispatch kerneldispatch kernel compute",
    "draw": "draw graphics render raster",
    "copy": "copy memorycopy memcpy memset transfer upload download",
    "barrier": "barrier",
}
_KINDS: Final = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_HOSTS: Final = ("cpu", "host")
_NO_WORK: Final = (*_HOSTS, "api", "marker", "range", "annotation", "idle", "wait")
_MAYBE_SUM: Final = re.compile(r"^(?:all|frame)?$|\b(?:total|gesamt|sum\b|summe|overall|ergebnis)")
_MAYBE_MEAN: Final = re.compile(r"\b(?:average|avg|mean|mittelwert|durchschnitt)\b")


def recognises(export: Export) -> bool:
    """Take any text that is no JSON. This reader is asked last."""
    return not export.is_json


def read(export: Export) -> Workload:
    """Return a piece of work for each row."""
    layout = find_layout(export.source, export.headers, export.duration_column)
    table = Table(export, layout, by_hand=True)
    builder, total = table.builder, 0
    _note_guesses(table, layout)
    for record in table.records():
        line, _, fields = record
        if key_of(fields.get("kind", "")) in _NO_WORK or key_of(fields.get("queue", "")) in _HOSTS:
            builder.skip("rows of the host, markers and waits", line)
            continue
        start, duration = table.times(record)
        if duration is not None and duration < 0:
            given = fields.get("duration")
            problem = f"the duration {quoted(given)} is negative" if given else "it ends too early"
            raise export.source.error(f"{problem}. Work cannot end before it starts.", line)
        if not builder.is_timed(duration, line, "rows"):
            continue
        if _is_summary(fields["name"], duration, total, len(builder.found)):
            builder.skip("totals", line)
            continue
        total += duration
        queue = table.queue(record)
        kind = _kind(table, record, queue)
        device = identifier(fields.get("device", "")).removeprefix("agent ")
        size = table.size(record)
        builder.add(Found(line, kind, fields["name"], duration, start, queue, device, size))
    for found in (builder.found[0], builder.found[-1]) if len(builder.found) > 2 else ():
        if found.duration and _is_near(2 * found.duration, total):
            doubt = "is as long as all other rows together, and was read as work"
            builder.note(f"{quoted(found.name)} {doubt}. If it is a total, remove it", found.line)
    return builder.finish("csv", "Each row below the header needs a name and a duration.")


def _note_guesses(table: Table, layout: Layout) -> None:
    spare = [layout.roles[role] for role in ("counter", "value") if role in layout.roles]
    table.note_unused(sorted([*table.other_columns, *spare]))
    if (column := layout.roles.get("duration")) and column.rank == GUESSED:
        table.builder.note(f"{quoted(column.heading)} was taken for the duration")
    if (column := layout.roles["name"]).role is None:
        table.builder.note(f"{quoted(column.heading)} was taken for the name")
    if not layout.line:
        table.builder.note("There is no header, so each row was read as a name and a duration")


def _kind(table: Table, record: Record, queue: str) -> Kind:
    text = record.fields.get("kind", "")
    kind = _KINDS.get(key_of(text)) if text else None
    if text and kind is None:
        note = "A kind other than draw, dispatch, copy or barrier was not used"
        table.builder.note(note, record.line)
    return kind or ("copy" if _KINDS.get(queue) == "copy" else "dispatch")


def _is_summary(name: str, duration: int, total: int, rows: int) -> bool:
    """Tell a row that sums or averages the `rows` above it from a kernel with such a name."""
    name = name.casefold()
    return rows > 1 and bool(
        (_MAYBE_SUM.search(name) and _is_near(duration, total))
        or (_MAYBE_MEAN.search(name) and _is_near(duration, total / rows))
    )


def _is_near(duration: int, figure: float) -> bool:
    return abs(duration - figure) <= figure / 1000
