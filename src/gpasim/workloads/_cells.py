"""Reads the numbers in a table's cells, and refuses those that could mean two things."""

from __future__ import annotations

import functools
import itertools
import re
from decimal import Decimal
from typing import Final

from gpasim._messages import Message, setting
from gpasim.workloads._builder import Builder, nanoseconds
from gpasim.workloads._columns import TIMES
from gpasim.workloads._export import Export
from gpasim.workloads._layout import Layout, rows_of
from gpasim.workloads._numbers import (
    DIGITS,
    UNIT_SPELLINGS,
    Number,
    is_blank,
    parse_count,
    parse_number,
    plain_number,
)
from gpasim.workloads._source import quoted

_WHOLE: Final = re.compile(r"[0-9]{1,30}")
_PLAIN: Final = re.compile(r"[0-9]{1,30}(?:\.(?:[0-9]{1,2}|[0-9]{4,30}))?")
"""A number that has one reading, and needs no more thought."""
_SUFFIXES: Final = ("", "bytes", "cycles", "hz")  # RenderDoc once wrote units in the cells
_ROWS_FOR_THE_MARK: Final = 2000


class Cells:
    """For a time, a cell's own unit comes first, then its column's, then the user's."""

    def __init__(self, builder: Builder, layout: Layout, export: Export, by_hand: bool) -> None:
        self._builder = builder
        self._source = builder.source
        self._layout = layout
        self._unit = export.unit
        self._decimal = export.decimal
        self._by_hand = by_hand
        self.units = {role: layout.roles[role].unit for role in TIMES if role in layout.roles}

    def time(self, role: str, text: str, line: int) -> int | None:
        """Return the nanoseconds in a cell, or None if it is blank."""
        if is_blank(text):
            return None
        if self.units[role] == "ns" and self._unit is None and _WHOLE.fullmatch(text):
            return int(text)
        number = parse_number(text)
        if number is None or (number.suffix and number.suffix not in UNIT_SPELLINGS):
            raise self._source.error(
                f"the {role} {quoted(text)} is not a time. Write a number, such as 1.5, or a "
                "number with ns, us, ms or s.",
                line,
            )
        if not (number.with_point or number.with_comma):
            return 0
        unit = UNIT_SPELLINGS.get(number.suffix) or self._unit_of(role, text, line)
        ticks = nanoseconds(self._value(number, unit, text, line), DIGITS[unit])
        if ticks is None:
            raise self._source.error(f"the {role} {quoted(text)} is too large.", line)
        return ticks

    def count(self, role: str, text: str, line: int) -> int | None:
        """Return the whole number in a cell, or None if it is blank."""
        if is_blank(text):
            return None
        if (count := parse_count(text)) is None:
            heading = quoted(self._layout.roles[role].heading)
            problem = f"{heading} is {quoted(text)}. Write a whole number, or nothing."
            raise self._source.error(problem, line)
        return count

    def figure(self, text: str, line: int) -> float | None:
        """Return a counter's value, as an int if it is whole, or None if the cell has none."""
        if is_blank(text):
            return None
        if self._decimal != "comma" and _PLAIN.fullmatch(text):
            return plain_number(text)
        number = parse_number(text.removesuffix("%"))
        if number and (number.suffix in _SUFFIXES or number.suffix in UNIT_SPELLINGS):
            value = plain_number(self._value(number, "", text, line))
            if value is not None:
                return value
        self._builder.note("A counter's value that is not a number was left out", line)
        return None

    def _unit_of(self, role: str, text: str, line: int) -> str:
        if unit := self.units[role]:
            if self._unit not in (None, unit) and all(self.units.values()):
                self._builder.note("The file states its units, so the unit given was not used")
            return unit
        if self._unit:
            return self._unit
        heading = self._layout.roles[role].heading
        stated = {unit for unit in self.units.values() if unit}
        if role != "duration" and len(stated) == 1:
            self.units[role] = unit = stated.pop()
            self._builder.note(f"{quoted(heading)} has no unit, so it is in {unit} like the rest")
            return unit
        raise self._source.error(
            Message(
                "no-unit",
                "the {role} {cell} has no unit. Give one with {setting}, or put it in the header, "
                "as in {example}.",
                role=role,
                cell=quoted(text),
                setting=setting("unit", "ns, us, ms or s"),
                example=quoted(f"{heading} (ms)"),
            ),
            line,
        )

    def _value(self, number: Number, unit: str, text: str, line: int) -> Decimal:
        point, comma, _ = number
        if self._decimal is not None:
            value = point if self._decimal == "point" else comma
            if value is None:
                problem = f"{quoted(text)} is not a number with a decimal {self._decimal}."
                raise self._source.error(problem, line)
            return value
        if point is None or comma is None or point == comma:
            return point or comma or Decimal()
        mark = self._mark_elsewhere or self._usual_mark(unit, text, line)
        if mark is None:
            low, high = sorted((point, comma))
            raise self._source.error(
                Message(
                    "decimal-mark",
                    "{cell} could be {low} or {high}, and no other number tells which. Settle it "
                    "with {setting}.",
                    cell=quoted(text),
                    low=low,
                    high=high,
                    setting=setting("decimal", "point or --decimal comma"),
                ),
                line,
            )
        return point if mark == "point" else comma

    def _usual_mark(self, unit: str, text: str, line: int) -> str | None:
        """Return the decimal mark that the unit or the separator implies for 1.234 or 1,234."""
        separator = self._layout.separator
        if "." in text and separator != ";":
            return "point"
        if unit == "ns":
            self._builder.note("Nanoseconds are whole, so marks in them group thousands", line)
            return "comma" if "." in text else "point"
        if "," in text and separator == ";":
            self._builder.note("Between semicolons, commas were read as decimal marks", line)
            return "comma"
        return None

    @functools.cached_property
    def _mark_elsewhere(self) -> str | None:
        """The decimal mark of the numbers that can be read only one way, if they agree.

        A person may have typed each column another way, so only the times count there.
        """
        rows, columns = rows_of(self._source, self._layout), self._layout.columns
        if self._by_hand:
            columns = [self._layout.roles[role] for role in self.units]
        else:
            rows = itertools.islice(rows, _ROWS_FOR_THE_MARK)
        marks = set()
        for row in rows:
            for cell in (row.cells[c.position] for c in columns if c.position < len(row.cells)):
                number = parse_number(cell) if "." in cell or "," in cell else None
                if number and (number.with_point is None or number.with_comma is None):
                    marks.add("comma" if number.with_point is None else "point")
        return marks.pop() if len(marks) == 1 else None
