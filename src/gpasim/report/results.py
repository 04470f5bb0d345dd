"""The results that a run read, as plots and tables."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Final

import attrs
import numpy as np

from gpasim.gpa.capture.results import StreamingResult
from gpasim.gpa.results import Results, labels_of
from gpasim.gpu.capture.tokens import ThreadTraceResult
from gpasim.kernel.subjects import Subject
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.chart import Plot
from gpasim.report.record import Record
from gpasim.report.source import Reportable

MODELLED: Final = "modelled"
SIMULATED: Final = "simulated clock"


@attrs.frozen
class Column:
    """A heading. `basis` says where its numbers come from, if they are measurements."""

    name: str
    unit: str = ""
    basis: str = ""


@attrs.define
class Table:
    """Results that have the same columns."""

    title: str
    columns: tuple[Column, ...]
    rows: list[list[str | float]] = attrs.Factory(list)


def plots_of(record: Record) -> list[Plot]:
    """Return a plot for each streamed counter."""
    begins: dict[Subject | None, list[int]] = {}
    for subject in record.changes:
        if subject.kind == "capture" and (running := record.entered(subject, "RUNNING")):
            begins.setdefault(subject.parent, []).append(running.ticks)
    plots: dict[str, Plot] = {}
    for _, session, mark in record.marks:
        if not isinstance(result := mark.data, StreamingResult):
            continue
        ends = np.rint(result.times * TICKS_PER_SECOND).astype(np.int64)
        kept = ends >= record.start
        if edges := ends[kept].tolist():
            begun = (ticks for ticks in begins.get(session, ()) if ticks <= edges[0])
            edges.insert(0, max(begun, default=record.start))
            for name, unit in result.units.items():
                plot = plots.setdefault(name, Plot(name, unit))
                plot.series.append((edges, result[name][kept].tolist()))
    return list(plots.values())


def tables_of(run: Reportable) -> list[Table]:
    """Return the results as few tables: sessions with the same counters share one."""
    tables: dict[tuple[Column, ...], Table] = {}

    def rows(title: str, *columns: Column) -> list[list[str | float]]:
        return tables.setdefault(columns, Table(title, columns)).rows

    for owner, result in run.results:
        if isinstance(result, Results):
            counters = [
                Column(name, unit, SIMULATED if name == "GPUTime" else MODELLED)
                for name, unit in result.units.items()
            ]
            named = any(labels_of(result))
            headings = map(Column, ["session", "sample", *["work"] * named])
            samples = zip(result, labels_of(result), result.to_numpy().tolist(), strict=True)
            rows("Samples", *headings, *counters).extend(
                [owner, sample, *[label] * named, *values] for sample, label, values in samples
            )
        elif isinstance(result, StreamingResult):
            names = ("session", "counter", "unit", "intervals", "truncated")
            figures = [Column(name, basis=MODELLED) for name in ("least", "mean", "most")]
            rows("Streamed counters", *map(Column, names), *figures).extend(_summary(owner, result))
        elif isinstance(result, ThreadTraceResult):
            trace, waves = Column("trace"), Column("waves", basis=MODELLED)
            rows("Thread traces", trace, Column("work"), waves).extend(
                [owner, label, count] for label, count in result.waves.items()
            )
            figures = [Column(name, "tokens", MODELLED) for name in ("kept", "lost")]
            rows("Trace buffers", trace, Column("shader engine"), *figures).extend(
                [owner, engine, len(result[engine]), lost]
                for engine, lost in enumerate(result.lost)
            )
        else:
            rows("Other results", Column("from"), Column("result")).append([owner, repr(result)])
    return list(tables.values())


def _summary(owner: str, result: StreamingResult) -> Iterator[list[str | float]]:
    cut = "yes" if result.truncated else "no"
    for name, unit in result.units.items():
        values = result[name]
        figures = (float(f(values)) if len(values) else math.nan for f in (np.min, np.mean, np.max))
        yield [owner, name, unit, len(values), cut, *figures]
