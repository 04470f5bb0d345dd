"""Finds a table's separator and header, and splits it into rows."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from gpasim._messages import Message, setting
from gpasim.errors import InputError, did_you_mean
from gpasim.workloads._columns import Column, columns_of, has_times, key_of, roles_of
from gpasim.workloads._numbers import folded, parse_number
from gpasim.workloads._source import Source, quoted

LONGEST_LINE: Final = 2**20
HEADER_WITHIN: Final = 200
"""Lines from the top."""
_SEPARATORS: Final = ",;\t|"
_PAST_THE_END: Final = "\ud800"  # no decoder gives a lone surrogate
_MOST_COLUMNS: Final = 16_384


class Row(NamedTuple):
    """One record, and the lines on which it begins and ends."""

    line: int
    last_line: int
    cells: list[str]


class Header(NamedTuple):
    """A row near the top, which may be the header."""

    separator: str
    line: int
    headings: list[str]
    keys: frozenset[str]
    """Of its headings. A row that holds a number has none."""


class Layout(NamedTuple):
    """How a table is laid out."""

    separator: str
    line: int
    """The header's line, or 0 if there is no header."""
    headings: list[str]
    columns: list[Column]
    roles: dict[str, Column]


def lines_of(source: Source) -> Iterator[str]:
    """Yield each line, and refuse one that is too long before it fills memory."""
    with source.open() as text:
        for number in itertools.count(1):
            line = text.readline(LONGEST_LINE + 1)
            if len(line) > LONGEST_LINE:
                problem = f"this line is longer than the limit of {LONGEST_LINE:,} characters."
                raise source.error(problem, number)
            if not line:
                return
            yield line


def rows_of(source: Source, layout: Layout) -> Iterator[Row]:
    """Yield the rows below the header, with their cells stripped."""
    body = itertools.islice(lines_of(source), layout.line, None)
    # A quote that never closes takes in all the lines after it, this last one too.
    lines = itertools.chain(body, [_PAST_THE_END])
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    last = layout.line
    try:
        for cells in reader:
            first, last = last + 1, layout.line + reader.line_num
            if cells == [_PAST_THE_END]:
                return
            if last > first and cells[-1].endswith(_PAST_THE_END):
                raise source.error("a quote opens here and never closes.", first)
            yield Row(first, last, [cell.strip() for cell in cells])
    except csv.Error as error:
        problem = f"the row cannot be read ({error}). Look for a quote that never closes."
        raise source.error(problem, last + 1) from None


def headers_of(source: Source) -> list[Header]:
    """Return the first row, and each row near the top that holds no number, split every way."""
    headers: list[Header] = []
    for number, text in enumerate(itertools.islice(lines_of(source), HEADER_WITHIN), 1):
        for separator in sorted(_SEPARATORS, key=text.count, reverse=True):
            if separator not in text or not any(cells := _split(text, separator)):
                continue
            if not any(map(parse_number, cells)):
                keys = frozenset(key_of(cell[:100]) for cell in cells)
                headers.append(Header(separator, number, cells, keys))
            elif not headers:
                headers.append(Header(separator, number, cells, frozenset()))
    return headers


def layout_of(header: Header, duration_column: str | None) -> Layout:
    """Return the layout that the usual meanings of the headings give."""
    columns = _with_duration(columns_of(header.headings), duration_column)
    return Layout(header.separator, header.line, header.headings, columns, roles_of(columns))


def known_layout(
    source: Source, header: Header, patterns: Mapping[str, str], duration_column: str | None
) -> Layout:
    """Return the layout of a profiler's table. Each role has a pattern for its heading's key."""
    layout = layout_of(header, duration_column)
    keys = [(key_of(column.heading[:100]), column) for column in layout.columns]
    roles = {}
    for role, pattern in patterns.items():
        if column := next((column for key, column in keys if re.fullmatch(pattern, key)), None):
            roles[role] = column
    if duration_column is not None:
        roles["duration"] = chosen_duration(source, layout, duration_column)
    return layout._replace(roles=roles)


def chosen_duration(source: Source, layout: Layout, heading: str) -> Column:
    """Return the column that the user named as the duration."""
    if "duration" not in layout.roles:
        raise _no_header(source, layout, heading)
    return layout.roles["duration"]


def find_layout(source: Source, headers: list[Header], duration_column: str | None) -> Layout:
    """Return the first header that names work and its time, or else the best that can be had."""
    named_by_place = first = None
    for header in headers:
        layout = layout_of(header, duration_column)
        if first is None or (first.line < layout.line and _looks_better(layout, first)):
            first = layout
        if has_times(layout.roles) and header.keys:
            if "name" in layout.roles:
                return _checked(source, layout)
            named_by_place = _named_by_place(layout) or named_by_place
    if named_by_place:
        return _checked(source, named_by_place)
    if first and duration_column is None and (bare := _without_header(first)):
        return bare
    raise _no_header(source, first, duration_column)


def _looks_better(layout: Layout, other: Layout) -> bool:
    """Tell which row a message should call the header, when none will do."""
    return "name" in layout.roles and len(layout.roles) > len(other.roles)


def _split(text: str, separator: str) -> list[str]:
    with contextlib.suppress(csv.Error):
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        if len(cells) <= _MOST_COLUMNS:
            return [cell.strip() for cell in cells]
    return []


def _with_duration(columns: list[Column], chosen: str | None) -> list[Column]:
    if chosen is None:
        return columns
    return [
        column._replace(role="duration", rank=0)
        if folded(column.heading) == folded(chosen)
        else column._replace(role=None if column.role in ("duration", "end") else column.role)
        for column in columns
    ]


def _named_by_place(layout: Layout) -> Layout | None:
    """Take the first column that has no other meaning for the names."""
    spare = [column for column in layout.columns if column.role is None]
    if spare and spare[0].position == 0:
        return layout._replace(roles={**layout.roles, "name": spare[0]})
    return None


def _without_header(first: Layout) -> Layout | None:
    """Read a file whose first row is just a name and a number as names and durations."""
    cells = first.headings
    if len(cells) != 2 or parse_number(cells[0]) or not parse_number(cells[1]):
        return None
    columns = columns_of(headings := ["name", "duration"])
    return Layout(first.separator, 0, headings, columns, roles_of(columns))


def _checked(source: Source, layout: Layout) -> Layout:
    if best := layout.roles.get("duration"):
        rivals = [c.heading for c in layout.columns if (c.role, c.rank) == ("duration", best.rank)]
        if len(rivals) > 1:
            raise source.error(
                Message(
                    "several-durations",
                    "{columns} could each be the duration. Choose one with {setting}, or rename "
                    "the others.",
                    columns=" and ".join(map(quoted, rivals[:4])),
                    setting=setting("duration_column"),
                ),
                layout.line,
            )
    return layout


def _no_header(source: Source, first: Layout | None, chosen: str | None) -> InputError:
    wanted = 'A table needs a header such as "name,duration_ms"'
    if first is None:
        return source.error(
            f"this is neither a Chrome trace nor a table. {wanted} in its first {HEADER_WITHIN} "
            "lines, separated by commas, semicolons, tabs or bars."
        )
    found = f"The columns are {', '.join(map(quoted, first.headings[:12]))}."
    if chosen is not None and "duration" not in first.roles:
        hint = did_you_mean(chosen, first.headings)
        return source.error(f"there is no column {chosen!r}. {found}{hint}", first.line)
    if "name" in first.roles:
        return source.error(
            Message(
                "no-duration",
                "no column is a duration. {columns} Name one with {setting}, "
                'or head it "duration_ms".',
                columns=found,
                setting=setting("duration_column"),
            ),
            first.line,
        )
    return source.error(f"no column is headed as the name. {found} {wanted}.", first.line)
