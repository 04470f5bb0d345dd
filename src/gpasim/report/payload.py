"""A chart as the data that the page reads: columns of numbers, with each text stored once."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, Final

import attrs
import numpy as np

from gpasim.kernel.subjects import Subject
from gpasim.report.chart import Chart, Flag, Lane, Plot, Span
from gpasim.report.layout import chart_of
from gpasim.report.record import Record
from gpasim.report.results import tables_of
from gpasim.report.source import Reportable, verdict

_TONES: Final = {"idle": 0, "wait": 1, "busy": 2, "bad": 3}
_MOST_LINES: Final = 200
_MOST_INTERVALS: Final = 100_000
"""A plot with more shows the peak of every few."""


def payload_of(run: Reportable, from_file: Sequence[str] = ()) -> dict[str, Any]:
    """Return all that the page shows of `run`. `assets/model.js` reads it."""
    record = Record(run)
    chart = chart_of(run, record)
    packer, watcher = _Packer(record), record.timeline.watcher
    groups = [
        {"name": group.name, "lanes": [packer.lane(lane) for lane in group.lanes]}
        for group in chart.groups
    ]
    return {
        "name": run.name,
        "verdict": verdict(run),
        "failed": run.error is not None,
        "dropped": run.timeline.dropped,
        "watchedUntil": 0 if watcher is None else watcher.stopped_at,
        "output": [
            [title, "\n".join(text.splitlines()[-_MOST_LINES:])[-100 * _MOST_LINES :]]
            for title, text in record.timeline.output.items()
            if text
        ],
        "start": chart.start,
        "end": chart.end,
        "groups": groups,
        "arrows": packer.arrows(chart),
        "departures": [packer.item(flag) for flag in chart.departures],
        "plots": [_plot(plot) for plot in chart.plots],
        "tables": [
            {
                "title": table.title,
                "columns": [attrs.asdict(column) for column in table.columns],
                "rows": [_finite(row) for row in table.rows],
                "samples": [list(map(packer.subject, passes)) for passes in table.samples],
                "notes": list(table.notes),
            }
            for table in tables_of(run, record, from_file)
        ],
        **packer.columns(),
    }


class _Packer:
    """Numbers the spans and flags row by row, so that a row is a range of them."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._spans: dict[Span, int] = {}
        self._flags: dict[Flag, int] = {}
        self._texts: dict[str, int] = {}
        self._subjects: dict[Subject, int] = {}

    def lane(self, lane: Lane) -> dict[str, Any]:
        rows, levels = [], []
        for track in lane.tracks:
            rows.append(self._row(track.spans, track.flags))
            spans: Sequence[Span] = track.spans
            for level in lane.levels:
                echo = all(map(_has_only_namesake, spans)) and level != lane.levels[-1]
                spans = [child for span in spans for child in span.children]
                if spans and not echo:
                    rows.append(self._row(spans, ()))
                    levels.append(level)
        levels = list(dict.fromkeys(levels))
        return {"name": lane.name, "levels": levels, "rows": rows, "isActor": lane.is_actor}

    def _row(self, spans: Sequence[Span], flags: Sequence[Flag]) -> list[int]:
        for span in spans:
            self._spans[span] = len(self._spans)
        for flag in flags:
            self._flags[flag] = len(self._flags)
        return [len(spans), len(flags)]

    def item(self, item: Span | Flag) -> int:
        """Return a span's number, from 0 up, or a flag's, from -1 down."""
        return self._spans[item] if isinstance(item, Span) else ~self._flags[item]

    def arrows(self, chart: Chart) -> dict[str, list[int]]:
        arrows = sorted(chart.arrows, key=lambda arrow: arrow.time)
        return {
            "kind": self._indices(arrow.kind for arrow in arrows),
            "source": [self.item(arrow.source) for arrow in arrows],
            "time": _steps(arrow.time for arrow in arrows),
            "target": [self._spans[arrow.target] for arrow in arrows],
        }

    def columns(self) -> dict[str, Any]:
        spans, flags = self._spans, self._flags
        columns: dict[str, Any] = {
            "spans": {
                "start": _steps(span.start for span in spans),
                "length": [span.end - span.start for span in spans],
                "name": self._indices(span.name for span in spans),
                "kind": self._indices(span.kind for span in spans),
                "state": self._indices(span.state for span in spans),
                "look": [_TONES[s.tone] + 4 * s.unfinished + 8 * s.endless for s in spans],
                "subject": _steps(self.subject(span.subject) for span in spans),
            },
            "flags": {
                "time": _steps(flag.time for flag in flags),
                "category": self._indices(flag.category for flag in flags),
                "text": self._indices(map(_text, flags)),
                "site": self._indices(flag.site for flag in flags),
                "subject": [self.subject(flag.subject) for flag in flags],
            },
        }
        items: list[Span | Flag] = [*reversed(flags), *spans]
        facts = [(self.item(item), label, text) for item in items for label, text in item.facts]
        columns["facts"] = {
            "item": _steps(index for index, _, _ in facts),
            "label": self._indices(label for _, label, _ in facts),
            "text": self._indices(text for _, _, text in facts),
        }
        columns["links"] = {
            str(self.item(flag)): [[label, self.item(item)] for label, item in flag.links]
            for flag in flags
            if flag.links
        }
        subjects = self._subjects
        histories = [self._record.changes.get(subject, ()) for subject in subjects]
        changes = [change for history in histories for change in history]
        columns["subjects"] = {
            "kind": self._indices(subject.kind for subject in subjects),
            "name": self._indices(subject.name for subject in subjects),
            "parent": [subjects[s.parent] if s.parent else -1 for s in subjects],
            "changes": [len(history) for history in histories],
        }
        columns["changes"] = {
            "time": _steps(change.ticks for change in changes),
            "state": self._indices(change.state for change in changes),
        }
        return {**columns, "texts": list(self._texts)}

    def subject(self, subject: Subject) -> int:
        if subject not in self._subjects:
            if subject.parent is not None:
                self.subject(subject.parent)
            self._subjects[subject] = len(self._subjects)
        return self._subjects[subject]

    def _indices(self, texts: Iterable[str]) -> list[int]:
        known = self._texts
        return [known.setdefault(text, len(known)) for text in texts]


def _plot(plot: Plot) -> dict[str, Any]:
    merged = -(-sum(len(values) for _, values in plot.series) // _MOST_INTERVALS)
    series = []
    for edges, values in plot.series:
        peaks = np.fmax.reduceat(values, range(0, len(values), merged)).tolist()
        short = [float(f"{peak:.7g}") if peak % 1 else peak for peak in peaks]
        series.append([_steps([*edges[:-1:merged], edges[-1]]), _finite(short)])
    return {
        "name": plot.name,
        "unit": plot.unit,
        "merged": merged,
        "series": series,
        "losses": plot.losses,
    }


def _text(flag: Flag) -> str:
    """Leave out a failure's note on replaying: the page has the whole command at its head."""
    if flag.category != "failure":
        return flag.text
    return re.sub(r"\ngpasim: failed at .*", "", flag.text)


def _has_only_namesake(span: Span) -> bool:
    """Tell whether a row for its children would only repeat it, as a lone list does."""
    return [child.name for child in span.children] in ([], [span.name])


def _steps(values: Iterable[int]) -> list[int]:
    """Return the difference of each value from the one before, which takes fewer digits."""
    numbers = list(values)
    return [value - before for value, before in zip(numbers, [0, *numbers], strict=False)]


def _finite(values: Iterable[str | float | None]) -> list[str | float | None]:
    """JSON has no NaN and no infinity."""
    return [None if isinstance(v, float) and not math.isfinite(v) else v for v in values]
