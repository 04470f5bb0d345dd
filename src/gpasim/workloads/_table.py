"""Reads rocprof's CSV files and hand-made ones."""

from __future__ import annotations

import itertools
import re
from typing import Final

from gpasim.workloads._builder import Builder, Size
from gpasim.workloads._columns import GUESSED, is_rocprof, key_of
from gpasim.workloads._layout import Layout, Row, find_layout, lines_of, rows_of
from gpasim.workloads._numbers import folded, is_blank, parse_count, parse_number, unit_named
from gpasim.workloads._source import Source, quoted
from gpasim.workloads._times import Times
from gpasim.workloads.workload import Workload

MOST_LINES: Final = 5_000_000

_KINDS: Final = {
    word: kind
    for kind, words in {
        "dispatch": "dispatch kerneldispatch kernel compute",
        "draw": "draw graphics render raster",
        "copy": "copy memorycopy memcpy memset transfer upload download",
        "barrier": "barrier",
    }.items()
    for word in words.split()
}
_TOTAL: Final = re.compile(r"(?:grand |sub-?|frame )?totals?(?: time)?:?|(?:gesamt|summe):?")
_MAYBE_SUM: Final = re.compile(r"^(?:all|frame)?$|\b(?:total|gesamt|sum\b|summe|overall|ergebnis)")
_MAYBE_MEAN: Final = re.compile(r"\b(?:average|avg|mean|mittelwert|durchschnitt)\b")
_ROUNDED_TIMESTAMP: Final = re.compile(r"\d[.,]\d{0,8}[eE]\+?[1-9]\d")


def read_table(
    source: Source, unit: str | None, decimal: str | None, duration_column: str | None
) -> Workload:
    """Return a piece of work for each row."""
    if source.lines > MOST_LINES:
        problem = f"a table may have {MOST_LINES:,} lines, and this has {source.lines:,}. Split it."
        raise source.error(problem)
    layout = find_layout(source, duration_column)
    reader = _Reader(source, layout, unit, decimal)
    for number, text in enumerate(itertools.islice(lines_of(source), max(layout.line - 1, 0)), 1):
        if text.strip(f"{layout.separator} \t\n"):
            reader.builder.skip("text above the header", number)
    for row in rows_of(source, layout):
        if any(row.cells):
            reader.take(row)
    reader.note_possible_sums()
    form = "rocprof" if reader.rocprof else "csv"
    return reader.builder.finish(form, "Each row below the header needs a name and a duration.")


class _Reader:
    def __init__(
        self, source: Source, layout: Layout, unit: str | None, decimal: str | None
    ) -> None:
        self.builder = Builder(source)
        self.rocprof = is_rocprof(layout.columns)
        self._source = source
        self._layout = layout
        self._positions = {role: column.position for role, column in layout.roles.items()}
        self._width = layout.columns[-1].position + 1
        self._times = Times(self.builder, layout, unit, decimal)
        self._queues: dict[str, str] = {}
        self._dispatches: set[tuple[str, ...]] = set()
        self._total = 0
        self._ends: list[tuple[int, str, int]] = []
        """The line, name and duration of the first row of work, and of the latest."""
        used = set(self._positions.values())
        unused = [
            quoted(column.heading) for column in layout.columns if column.position not in used
        ]
        if self.rocprof:
            self._times.units = {role: unit or "ns" for role, unit in self._times.units.items()}
        elif unused:
            self.builder.note(f"Columns not used: {', '.join(unused[:10])}")
        if (column := layout.roles.get("duration")) and column.rank == GUESSED:
            self.builder.note(f"{quoted(column.heading)} was taken for the duration")
        if (column := layout.roles["name"]).role is None:
            self.builder.note(f"{quoted(column.heading)} was taken for the name")
        if not layout.line:
            self.builder.note("There is no header, so each row was read as a name and a duration")

    def take(self, row: Row) -> None:
        line = row.line
        if re.match(r"#(?:\s|$)|//|```", row.cells[0]):
            self.builder.skip("comments", line)
            return
        cells = self._fitted(row)
        fields = {role: cells[at] for role, at in self._positions.items()}
        if reason := self._why_not_work(cells, fields):
            self.builder.skip(reason, line)
            return
        start, duration = self._start_and_duration(fields, line)
        name = fields["name"]
        if duration is None or duration < 0:
            self.builder.skip(f"rows with {'a negative' if duration else 'no'} duration", line)
        elif not self.rocprof and self._is_summary(name, duration):
            self.builder.skip("totals", line)
        else:
            self._total += duration
            self._ends[1:] = [(line, name, duration)]
            queue = self._queue(fields.get("queue", ""))
            self.builder.add(
                line,
                self._kind(fields.get("kind", ""), queue, line),
                name,
                duration,
                start=start,
                device=_identifier(fields.get("device", "")).removeprefix("agent "),
                queue=queue,
                size=self._size(fields, line),
            )

    def _fitted(self, row: Row) -> list[str]:
        """Return a row's cells, one for each column."""
        cells, width = row.cells, self._width
        if row.last_line > row.line:
            self._check_quotes(row)
        if len(cells) <= width:
            return cells + [""] * (width - len(cells))
        # A kernel's signature has commas, and they are all inside brackets.
        at = end = self._positions["name"]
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
        times = {role: fields[role] for role in self._times.units}
        if not self.builder and any(map(unit_named, times.values())):
            self._times.units |= {r: u for r, text in times.items() if (u := unit_named(text))}
            return "the row of units"
        if cells[: self._width] == self._layout.headings[: self._width]:
            return "repeats of the header"
        # In a profiler's file, whatever stands in the column of names is a kernel.
        is_kernel = self.rocprof and fields["name"] and parse_number(fields["start"])
        labels = {fields["name"], cells[0]} - ({fields["name"]} if is_kernel else set())
        if any(_TOTAL.fullmatch(label.casefold()) for label in labels):
            return "totals"
        if all(text and not text.strip(":-=") for text in times.values()) and not any(
            map(str.isalnum, fields["name"])
        ):
            return "rules"
        if "counter" in fields:
            dispatch = (fields.get("device", ""), fields.get("dispatch", ""), *times.values())
            if dispatch in self._dispatches:
                return "further counters of a dispatch"
            self._dispatches.add(dispatch)
        return None

    def _start_and_duration(
        self, fields: dict[str, str], line: int
    ) -> tuple[int | None, int | None]:
        duration = self._times.read("duration", fields.get("duration", ""), line)
        if self.rocprof and _ROUNDED_TIMESTAMP.fullmatch(fields["start"]):
            problem = "spreadsheet has rounded the timestamps"
            if duration is None:
                fix = "Use the file as rocprof wrote it."
                raise self._source.error(f"a {problem}, as in {fields['start']}. {fix}", line)
            self.builder.note(f"A {problem}, so the starts were not used", line)
            return None, duration
        start = self._times.read("start", fields.get("start", ""), line)
        if start is None and duration is not None and "start" in fields:
            self.builder.note("A row with no start follows the row before it on its queue", line)
        if duration is None and start is not None:
            end = self._times.read("end", fields.get("end", ""), line)
            duration = None if end is None else end - start
        if duration is not None and duration < 0 and not self.rocprof:
            given = fields.get("duration")
            problem = f"the duration {quoted(given)} is negative" if given else "it ends too early"
            raise self._source.error(f"{problem}. Work cannot end before it starts.", line)
        return start, duration

    def _is_summary(self, name: str, duration: int) -> bool:
        """Tell a row that sums or averages those above it from a kernel with such a name."""
        rows, name = len(self.builder), name.casefold()
        if rows > 1 and _MAYBE_SUM.search(name) and _is_near(duration, self._total):
            return True
        return (
            rows > 1 and bool(_MAYBE_MEAN.search(name)) and _is_near(duration, self._total / rows)
        )

    def note_possible_sums(self) -> None:
        """Point out a first or last row that is as long as all the others together."""
        for line, name, duration in (
            self._ends if len(self.builder) > 2 and not self.rocprof else ()
        ):
            if duration and _is_near(2 * duration, self._total):
                doubt = "is as long as all other rows together, and was read as work"
                self.builder.note(f"{quoted(name)} {doubt}. If it is a total, remove it", line)

    def _queue(self, text: str) -> str:
        if text not in self._queues:
            name = _identifier(text)
            self._queues[text] = f"queue {name}" if name.isdigit() else name or "graphics"
        return self._queues[text]

    def _kind(self, text: str, queue: str, line: int) -> str:
        kind = _KINDS.get(key_of(text)) if text else None
        if text and kind is None:
            self.builder.note(
                "A kind other than draw, dispatch, copy or barrier was not used", line
            )
        return kind or ("copy" if _KINDS.get(queue) == "copy" else "dispatch")

    def _size(self, fields: dict[str, str], line: int) -> Size:
        def counts(*roles: str) -> tuple[int, ...] | None:
            found = []
            for role in roles:
                if is_blank(text := fields.get(role, "")):
                    break
                if (count := parse_count(text)) is None:
                    heading = quoted(self._layout.roles[role].heading)
                    problem = f"{heading} is {quoted(text)}. Write a whole number, or nothing."
                    raise self._source.error(problem, line)
                found.append(count)
            return tuple(found) or None

        threads = counts("threads") or counts("threads x", "threads y", "threads z")
        items = counts("items") or counts("items x", "items y", "items z")
        groups = counts("groups")
        if items and threads and len(items) == len(threads) and min(threads) > 0:
            groups = tuple(-(-total // each) for total, each in zip(items, threads, strict=True))
        elif items:
            self.builder.note("A grid without a usable workgroup size was not used", line)
        (wave,), (size,) = counts("wave") or (None,), counts("bytes") or (None,)
        return Size(groups, threads, wave, size)


def _is_near(duration: int, figure: float) -> bool:
    return abs(duration - figure) <= figure / 1000


def _identifier(text: str) -> str:
    """Return one spelling for a queue or a device, however its case and digits were saved."""
    number = None if text.isdigit() or not parse_number(text) else parse_count(text)
    return " ".join(folded(text).rstrip(".").split()) if number is None else str(number)


def _open_brackets(text: str) -> int:
    return sum(map(text.count, "(<[{")) - sum(map(text.count, ")>]}"))
