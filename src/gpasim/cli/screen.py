"""Text and tables for people. All that passes through here stays plain text."""

from __future__ import annotations

import functools
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Final, TextIO

from gpasim._output import printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_GAP: Final = "  "
_NARROWEST: Final = 16
_UNITS: Final = {"nanoseconds": "ns", "milliseconds": "ms", "percentage": "%"}


class Screen:
    """Prints blocks with one empty line between them."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._has_printed = False

    @functools.cached_property
    def _console(self) -> Console:
        from rich.console import Console  # only now, so that a program need not wait for it

        return Console(file=self._stream, markup=False, emoji=False, highlight=False)

    @functools.cached_property
    def width(self) -> int:
        """In columns."""
        return self._console.width

    def block(self, title: str = "", style: str = "bold") -> None:
        """Begin a block."""
        if self._has_printed:
            self._stream.write("\n")
        self._has_printed = True
        if title:
            self.say(title, style)

    def say(self, text: str, style: str = "", *, label: str = "") -> None:
        """Print prose, wrapped, and hanging from `label`."""
        lines = textwrap.wrap(
            one_line(text),
            max(self.width, len(label) + _NARROWEST),
            initial_indent=label,
            subsequent_indent=" " * len(label),
            break_on_hyphens=False,
            break_long_words=False,
        )
        self.verbatim("\n".join(lines), style)

    def verbatim(self, text: str, style: str = "") -> None:
        """Print lines as they are, so that a command or a path can be copied whole."""
        if style:
            from rich.text import Text

            self._console.print(Text(printable(text), style), soft_wrap=True)
        else:
            self._stream.write(f"{printable(text)}\n")

    def report(self, text: str) -> None:
        """Print lines of prose. Only a terminal gets them wrapped: logs are searched by line."""
        for line in printable(text).split("\n"):
            if len(line) > self.width and self._console.is_terminal:
                indent = line[: len(line) - len(line.lstrip())]
                line = textwrap.fill(
                    line,
                    self.width,
                    subsequent_indent=f"{indent}    ",
                    break_on_hyphens=False,
                    break_long_words=False,
                )
            self.verbatim(line)

    def show(self, picture: RenderableType) -> None:
        """Print something that draws itself."""
        self._console.print(picture)

    def table(
        self,
        headings: Sequence[str],
        rows: Iterable[Sequence[str]],
        align: str,
    ) -> None:
        """Print a table. For each column `align` has "<", ">", "c" to cut it, or "w" to wrap it.

        A heading may have two lines. Only a "c" or "w" column ever gives way, so no number is cut.
        rich's tables take seconds over the thousands of rows that a capture or a card has.
        """
        from rich.cells import cell_len

        top = [heading.split("\n") for heading in headings]
        depth = max(map(len, top))
        lines = [[(parts + [""] * depth)[level] for parts in top] for level in range(depth)]
        lines += [[one_line(cell) for cell in row] for row in rows]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for at in (at for at, how in enumerate(align) if how in "cw"):
            spare = self.width - (sum(widths) - widths[at]) - len(_GAP) * (len(widths) - 1)
            widths[at] = min(widths[at], max(spare, _NARROWEST))
        for number, cells in enumerate(lines):
            self.verbatim(_laid_out(cells, widths, align), "bold" if number < depth else "")

    def fits(self, widths: Iterable[int]) -> bool:
        """Tell whether columns of these widths fit side by side."""
        return sum(width + len(_GAP) for width in widths) - len(_GAP) <= self.width


def _laid_out(cells: Sequence[str], widths: Sequence[int], align: str) -> str:
    """Return one row. A column that wraps must be the last."""
    from rich.cells import cell_len, set_cell_size

    line = ""
    for cell, width, how in zip(cells, widths, align, strict=True):
        slack = width - cell_len(cell)
        if slack >= 0:
            line += " " * slack + cell if how == ">" else cell + " " * slack
        elif how == "w":
            line += f"\n{' ' * cell_len(line)}".join(textwrap.wrap(cell, width))
        else:
            line += f"{set_cell_size(cell, width - 3)}..."
        line += _GAP
    return line.rstrip()


def one_line(text: str) -> str:
    """Return text that can neither steer a terminal nor begin a new line."""
    return text if text.isprintable() else printable(text).replace("\n", "\\n")


def figures(values: Iterable[float]) -> list[str]:
    """Return the values of one counter with grouped digits, and all with the same decimals."""
    values = list(values)
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if largest >= 1000 or all(float(value).is_integer() for value in values):
        return [f"{value:,.0f}" for value in values]
    decimals = 2 if largest >= 1 or not largest else min(2 - math.floor(math.log10(largest)), 9)
    return [f"{value:.{decimals}f}" for value in values]


def short_unit(unit: str) -> str:
    """Return a counter's unit as a table shows it."""
    return _UNITS.get(unit, unit)
