"""A chart in a few lines of text."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Final, Literal, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from gpasim._output import printable
from gpasim._words import counted
from gpasim.kernel.units import format_ticks
from gpasim.report.chart import ALARMS, Chart, Flag, Plot, Span
from gpasim.report.layout import chart_of
from gpasim.report.source import Reportable

_MOST_LANES: Final = 18
_MOST_PLOTS: Final = 6
_MOST_ALARMS: Final = 5
_WEIGHTS: Final = {"idle": 1, "wait": 2, "busy": 3, "bad": 4}
_STYLES: Final = {"idle": "dim", "wait": "dim", "bad": "red"}
_KIND_COLOURS: Final = {"task": "blue", "submission": "green", "command": "green"}
_SIGNS: Final = {"failure": "X", "hazard": "!", "fault": "F", "timeout": "T"}
_LOST: Final = "?"
_MEANINGS: Final = {
    "busy": "busy",
    "brief": "briefly busy",
    "wait": "waiting",
    "idle": "idle",
    "bad": "in trouble",
}


class _Ink(NamedTuple):
    tones: dict[str, str]
    """Two glyphs for each tone, which neighbours take in turn."""
    bars: str
    rule: str
    tick: str
    cut: str


_UNICODE: Final = _Ink(
    {"idle": "··", "wait": "░░", "busy": "█▓", "brief": "│", "bad": "xx"}, "▁▂▃▄▅▆▇█", "─", "┬", "…"
)
_ASCII: Final = _Ink(
    {"idle": "..", "wait": "--", "busy": "#=", "brief": "|", "bad": "xx"}, "_.:-=+*#", "-", "+", "~"
)


def timeline_view(run: Reportable) -> RenderableType:
    """Return the run as lanes by time. It fits the console's width, in at most 35 lines."""
    return _View(chart_of(run), run.timeline.dropped)


class _View:
    def __init__(self, chart: Chart, dropped: int) -> None:
        self._chart, self._dropped = chart, dropped

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in _Picture(self._chart, options).lines(self._dropped):
            line.truncate(options.max_width, overflow="crop")
            line.rstrip()
            line.no_wrap = True
            yield line


class _Picture:
    """A chart at one width, in one character set."""

    def __init__(self, chart: Chart, options: ConsoleOptions) -> None:
        self._chart = chart
        self._plain = options.ascii_only
        self._ink = _ASCII if self._plain else _UNICODE
        self._full = options.max_width
        self._rows = _rows(chart)
        names = [name for name, _ in self._rows[:_MOST_LANES]]
        names += [plot.name for plot in chart.plots[:_MOST_PLOTS]]
        longest = max((cell_len(self._safe(name)) for name in names), default=0)
        self._margin = max(1, min(longest, self._full // 4))
        self._width = max(1, self._full - self._margin - 1)
        self._used: set[str] = set()

    def lines(self, dropped: int) -> Iterator[Text]:
        chart = self._chart
        yield from self._axis()
        for name, spans in self._rows[:_MOST_LANES]:
            yield self._line(name, self._lane(spans))
        for plot in chart.plots[:_MOST_PLOTS]:
            yield self._line(plot.name, self._plot(plot))
        if chart.alarms:
            yield self._line("", self._signs())
        legend = [f"{self._ink.tones[t][0]} {w}" for t, w in _MEANINGS.items() if t in self._used]
        if any(plot.losses for plot in chart.plots):
            legend.append(f"{_LOST} truncated")
        if chart.plots:
            legend.append("counters are modelled")
        yield self._line("", Text("  ".join(legend), "dim"))
        gravest = sorted(chart.alarms, key=lambda flag: ALARMS.index(flag.category))[:_MOST_ALARMS]
        yield from (self._alarm(flag) for flag in chart.alarms if flag in gravest)
        hidden = [
            counted(count, what)
            for count, what in (
                (len(self._rows) - _MOST_LANES, "lane"),
                (len(chart.plots) - _MOST_PLOTS, "plot"),
                (len(chart.alarms) - _MOST_ALARMS, "event"),
            )
            if count > 0
        ]
        if hidden:
            yield Text(f"Not shown: {', '.join(hidden)}. The HTML page has them.", "dim")
        if dropped:
            yield Text(f"The timeline is bounded: {dropped:,} earlier entries are gone.", "dim")

    def _safe(self, text: str) -> str:
        text = printable(text).replace("\n", "\\n")
        return text.encode("ascii", "backslashreplace").decode() if self._plain else text

    def _fitted(self, text: str, width: int) -> str:
        text = self._safe(text[: 4 * width + 1])
        return text if cell_len(text) <= width else set_cell_size(text, width - 1) + self._ink.cut

    def _line(self, name: str, body: Text) -> Text:
        return Text.assemble(
            set_cell_size(self._fitted(name, self._margin), self._margin + 1), body
        )

    def _column(self, ticks: int) -> int:
        chart = self._chart
        at = (ticks - chart.start) * self._width // max(1, chart.end - chart.start)
        return max(0, min(at, self._width - 1))

    def _axis(self) -> Iterator[Text]:
        chart, width = self._chart, self._width
        labels, rule = "", [self._ink.rule] * width
        least = max(1, (chart.end - chart.start) * 12 / width)
        decade = 10 ** math.floor(math.log10(least))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
        for ticks in range(-(-chart.start // step) * step, chart.end + 1, step):
            at, text = self._column(ticks), format_ticks(ticks) if ticks else "0"
            if (not labels or at > len(labels)) and at + len(text) <= width:
                labels = labels.ljust(at) + text
                rule[at] = self._ink.tick
        yield self._line("", Text(labels or format_ticks(chart.start), "dim"))
        yield self._line("", Text("".join(rule), "dim"))

    def _owners(self, tracks: Sequence[Sequence[Span]]) -> list[Span | Literal["brief"] | None]:
        """Return the gravest span in each column, or "brief" if little of the column is busy."""
        chart = self._chart
        size = (chart.end - chart.start) / self._width
        owners: list[Span | Literal["brief"] | None] = [None] * self._width
        weights, filled = [0] * self._width, [0] * self._width
        for span in (span for track in tracks for span in track):
            first, length = self._column(span.start), span.end - span.start
            last = self._width if span.end >= chart.end else self._column(span.end)
            # A span that is shorter than a column yields to a longer one.
            weight = 5 * (length >= size or span.tone == "bad") + _WEIGHTS[span.tone]
            filled[first] += length * (span.tone == "busy")
            for at in range(first, max(last, first + 1)):
                if weight > weights[at]:
                    owners[at], weights[at] = span, weight
        for at, weight in enumerate(weights):
            if weight == _WEIGHTS["busy"] and filled[at] < size / 3:
                owners[at] = "brief"
        return owners

    def _lane(self, tracks: Sequence[Sequence[Span]]) -> Text:
        """Draw all tracks on one line."""
        line, turn = Text(), 0
        for owner, same in groupby(self._owners(tracks)):
            count = len(list(same))
            if owner is None or isinstance(owner, str):
                self._used.add(owner or "")
                line.append((self._ink.tones[owner][0] if owner else " ") * count)
                turn = 0
                continue
            self._used.add(owner.tone)
            glyph = self._ink.tones[owner.tone][turn % 2]
            turn = turn + 1 if owner.tone == "busy" and count > 1 else 0
            style = _STYLES.get(owner.tone) or _KIND_COLOURS.get(owner.kind, "magenta")
            names = (self._safe(name[:count]) for name in (owner.label, owner.name))
            name = next((name for name in names if cell_len(name) + 2 <= count), "")
            line.append(glyph, style)
            line.append(name, f"{style} reverse" if owner.tone == "busy" else style)
            line.append(glyph * (count - 1 - cell_len(name)), style)
        return line

    def _plot(self, plot: Plot) -> Text:
        peaks: dict[int, float] = {}
        for edges, values in plot.series:
            for (start, end), value in zip(pairwise(edges), values, strict=True):
                first = self._column(start)
                for at in range(first, max(first, self._column(end - 1)) + 1):
                    if math.isfinite(value):
                        peaks[at] = max(value, peaks.get(at, 0))
        top, bars = max(peaks.values(), default=0) or 1, self._ink.bars
        cells = [
            bars[round(peaks[at] / top * (len(bars) - 1))] if at in peaks else " "
            for at in range(self._width)
        ]
        for start, end in plot.losses:
            for at in range(self._column(start), self._column(end) + 1):
                cells[at] = _LOST
        return Text("".join(cells), "cyan")

    def _signs(self) -> Text:
        cells = [" "] * self._width
        for flag in sorted(self._chart.alarms, key=lambda flag: -ALARMS.index(flag.category)):
            cells[self._column(flag.time)] = _SIGNS[flag.category]
        return Text("".join(cells), "bold red")

    def _alarm(self, flag: Flag) -> Text:
        headline = flag.text.partition("\n")[0]
        named = flag.category in ("fault", "timeout") and flag.subject.kind != "run"
        where = f" on {flag.subject}" if named else ""
        text = f"{flag.category} at {format_ticks(flag.time)}{where}: {headline}"
        fitted = self._fitted(text, max(1, self._full - 2))
        return Text.assemble((_SIGNS[flag.category], "bold red"), " ", fitted)


def _rows(chart: Chart) -> list[tuple[str, list[Sequence[Span]]]]:
    """Return each line's name and tracks. Where there is room, commands get lines of their own."""
    lanes = [lane for group in chart.groups for lane in group.lanes]
    rows: list[tuple[str, list[Sequence[Span]]]] = []
    for lane in lanes:
        tracks: list[Sequence[Span]] = [track.spans for track in lane.tracks if track.spans]
        if tracks and tracks[0][0].kind not in ("clock", "context"):
            rows.append((lane.name, tracks))
    room = _MOST_LANES - len(rows)
    for at, (_, tracks) in reversed(list(enumerate(rows, 1))):
        lists = [one for track in tracks for span in track for one in span.children]
        if room > 0 and any(len(one.children) > 1 for one in lists):
            rows.insert(at, ("  commands", [one.children for one in lists]))
            room -= 1
    return rows
