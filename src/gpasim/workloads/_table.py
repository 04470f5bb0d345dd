"""What all tables share: rows that are no work, ragged rows, and times and sizes in cells."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

from gpasim.gpu.measured import Measured
from gpasim.workloads._builder import Builder, Size, groups_of
from gpasim.workloads._cells import Cells
from gpasim.workloads._columns import Column
from gpasim.workloads._export import Export
from gpasim.workloads._layout import Layout, Row, lines_of, rows_of
from gpasim.workloads._numbers import folded, parse_count, parse_number, unit_named
from gpasim.workloads._source import quoted

MOST_LINES: Final = 5_000_000

_AXES: Final = [(r, (f"{r} x", f"{r} y", f"{r} z")) for r in ("threads", "items", "groups")]
_SIZES: Final = ("threads", "items", "groups", "wave", "bytes")
_COMMENT: Final = re.compile(r"#(?:\s|$)|//|```")
_TOTAL: Final = re.compile(r"(?:grand |sub-?|frame )?totals?(?: time)?:?|(?:gesamt|summe):?")
_ROUNDED_TIMESTAMP: Final = re.compile(r"\d[.,]\d{0,8}[eE]\+?[1-9]\d")


class Record(NamedTuple):
    """A row that may be work."""

    line: int
    cells: list[str]
    fields: dict[str, str]
    """Its cell for each role."""


class Table:
    """A table whose layout is known. `by_hand` says that no profiler wrote it."""

    def __init__(self, export: Export, layout: Layout, *, by_hand: bool = False) -> None:
        source = self._source = export.source
        if source.lines > MOST_LINES:
            raise source.error(
                f"a table may have {MOST_LINES:,} lines, and this has {source.lines:,}. Split it."
            )
        self.builder = Builder(source)
        self.cells = Cells(self.builder, layout, export, by_hand)
        self.row_of_units: list[str] = []
        self._positions = {role: column.position for role, column in layout.roles.items()}
        used = set(self._positions.values())
        self.other_columns = [column for column in layout.columns if column.position not in used]
        self._layout = layout
        self._by_hand = by_hand
        self._width = layout.columns[-1].position + 1
        self._has_sizes = any(role.startswith(_SIZES) for role in layout.roles)
        self._queues: dict[str, str] = {}

    def records(self, rows: Iterable[Row] | None = None) -> Iterator[Record]:
        """Yield the rows, or those given, that may be work, and record the others as skipped."""
        source, layout = self._source, self._layout
        above = itertools.islice(lines_of(source), max(layout.line - 1, 0))
        for number, text in enumerate(above, 1):
            if text.strip(f"{layout.separator} \t\n"):
                self.builder.skip("text above the header", number)
        for row in rows_of(source, layout) if rows is None else rows:
            if not any(row.cells):
                continue
            if _COMMENT.match(row.cells[0]):
                self.builder.skip("comments", row.line)
                continue
            cells = self._fitted(row)
            record = Record(row.line, cells, {r: cells[at] for r, at in self._positions.items()})
            if reason := self._why_not_work(cells, record.fields):
                self.builder.skip(reason, row.line)
            else:
                yield record

    def times(self, record: Record) -> tuple[int | None, int | None]:
        """Return a row's start and duration in nanoseconds, as far as it has them."""
        line, _, fields = record
        duration = self.cells.time("duration", fields.get("duration", ""), line)
        if not self._by_hand and _ROUNDED_TIMESTAMP.fullmatch(fields.get("start", "")):
            problem = "spreadsheet has rounded the timestamps"
            if duration is None:
                fix = "Use the file as the profiler wrote it."
                raise self._source.error(f"a {problem}, as in {fields['start']}. {fix}", line)
            self.builder.note(f"A {problem}, so the starts were not used", line)
            return None, duration
        start = self.cells.time("start", fields.get("start", ""), line)
        if start is None and duration is not None and "start" in fields:
            self.builder.note("A row with no start follows the row before it on its queue", line)
        if duration is None and start is not None:
            end = self.cells.time("end", fields.get("end", ""), line)
            duration = None if end is None else end - start
        return start, duration

    def size(self, record: Record) -> Size:
        """Return a row's size. A grid of work-items becomes groups."""
        if not self._has_sizes:
            return Size()
        threads, items, groups = (
            self._counts(record, (whole,)) or self._counts(record, axes) for whole, axes in _AXES
        )
        if items and threads and (divided := groups_of(items, threads)):
            groups = divided
        elif items:
            self.builder.note("A grid without a usable workgroup size was not used", record.line)
        (wave,) = self._counts(record, ("wave",)) or (None,)
        (size,) = self._counts(record, ("bytes",)) or (None,)
        return Size(groups, threads, wave, size)

    def measured(self, record: Record, counters: Iterable[Column]) -> Measured:
        """Return a row's values in the columns of `counters`."""
        values: dict[str, float] = {}
        for column in counters:
            value = self.cells.figure(record.cells[column.position], record.line)
            if value is not None and values.setdefault(column.heading, value) != value:
                self.builder.note(f"Of two columns {quoted(column.heading)}, the first was used")
        return Measured(values)

    def queue(self, record: Record, numbered: str = "queue") -> str:
        """Return the name of a row's queue. A number has the word `numbered` before it."""
        text = record.fields.get("queue", "")
        if text not in self._queues:
            name = identifier(text)
            self._queues[text] = f"{numbered} {name}" if name.isdigit() else name or "graphics"
        return self._queues[text]

    def note_unused(self, columns: Iterable[Column]) -> None:
        """Say that `columns` were not used."""
        if unused := [quoted(column.heading) for column in columns]:
            self.builder.note(f"Columns not used: {', '.join(unused[:10])}")

    def _counts(self, record: Record, roles: Iterable[str]) -> tuple[int, ...] | None:
        """Return the whole numbers that a row has for `roles`, up to the first blank."""
        found = []
        for role in roles:
            text = record.fields.get(role)
            if not text or (count := self.cells.count(role, text, record.line)) is None:
                break
            found.append(count)
        return tuple(found) or None

    def _fitted(self, row: Row) -> list[str]:
        """Return a row's cells, one for each column."""
        cells, width = row.cells, self._width
        if row.last_line > row.line:
            self._check_quotes(row)
        if len(cells) <= width:
            return cells + [""] * (width - len(cells))
        # A kernel's signature has commas, and they are all inside brackets.
        at = end = self._positions.get("name", 0)
        depth = _open_brackets(cells[at])
        while depth > 0 and end - at < len(cells) - width:
            depth += _open_brackets(cells[end := end + 1])
        if end > at and depth == 0:
            name = f"{self._layout.separator} ".join(cells[at : end + 1])
            cells = [*cells[:at], name, *cells[end + 1 :]]
        if any(cells[width:]):
            raise self._source.error(
                f"this row has {len(row.cells)} cells, and the header has {width}. Put quotes "
                f"around any name or number that holds {self._layout.separator!r}.",
                row.line,
            )
        return cells

    def _check_quotes(self, row: Row) -> None:
        """Refuse a stray quote, which would take the rows up to the next quote into one cell."""
        separator = self._layout.separator
        for inner in (line for cell in row.cells for line in cell.split("\n")[1:]):
            if any(parse_number(part) for part in inner.split(separator)[1:]):
                problem = f"a quote opens here and takes in the rows up to line {row.last_line}."
                raise self._source.error(f"{problem} Close it, or remove it.", row.line)
        self.builder.note("A quoted cell runs over several lines", row.line)

    def _why_not_work(self, cells: list[str], fields: dict[str, str]) -> str | None:
        times = {role: fields[role] for role in self.cells.units}
        if not self.builder.found and any(map(unit_named, times.values())):
            self.cells.units |= {r: u for r, text in times.items() if (u := unit_named(text))}
            self.row_of_units = cells
            return "the row of units"
        if cells[: self._width] == self._layout.headings[: self._width]:
            return "repeats of the header"
        name = fields.get("name", "")
        if _TOTAL.fullmatch(name.casefold()) or _TOTAL.fullmatch(cells[0].casefold()):
            # In a profiler's file, whatever stands in the column of names is a kernel.
            number = fields.get("number") or fields.get("start", "")
            is_kernel = not self._by_hand and parse_number(number)
            if not is_kernel or (cells[0] != name and _TOTAL.fullmatch(cells[0].casefold())):
                return "totals"
        is_rule = all(text and not text.strip(":-=") for text in times.values())
        return (
            "rules" if is_rule and not any(map(str.isalnum, fields.get("name", cells[0]))) else None
        )


def identifier(text: str) -> str:
    """Return one spelling for a queue or a device, however its case and digits were saved."""
    number = None if text.isdigit() or not parse_number(text) else parse_count(text)
    return " ".join(folded(text).rstrip(".").split()) if number is None else str(number)


def _open_brackets(text: str) -> int:
    return sum(map(text.count, "(<[{")) - sum(map(text.count, ")>]}"))
