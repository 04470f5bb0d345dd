"""The results that a run read, as plots and tables."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from gpasim.checks.truncation import unwatched
from gpasim.gpa.capture.results import StreamingResult
from gpasim.gpa.measured_results import measured_of
from gpasim.gpa.results import MEASURED, MODELLED, Results, bases_of, labels_of, notes_of
from gpasim.gpu.capture.tokens import ThreadTraceResult
from gpasim.kernel.subjects import Subject
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.chart import Plot, Span
from gpasim.report.record import Record, root_of
from gpasim.report.source import Reportable

Row: TypeAlias = list[str | float | None]
"""None stands for a counter that a capture has for other work only."""


@attrs.frozen
class Column:
    """A heading. `basis` says where its numbers come from, if they are measurements."""

    name: str
    unit: str = ""
    basis: str = ""


@attrs.define
class ResultTable:
    """Results that have the same columns."""

    title: str
    columns: tuple[Column, ...]
    rows: list[Row] = attrs.Factory(list)
    samples: list[list[Subject]] = attrs.Factory(list)
    """If the rows are samples, each one's subject in every pass that the timeline still has."""
    notes: Sequence[str] = ()


def plots_of(record: Record) -> list[Plot]:
    """Return a plot for each counter that each GPU has streamed."""
    captures: dict[Subject | None, list[Span]] = {}
    for subject in record.changes:
        if subject.kind == "capture":
            running = [span for span in record.life(subject) if not span.state]
            captures.setdefault(subject.parent, []).extend(running)
    plots: dict[tuple[Subject, str], Plot] = {}
    for ticks, session, mark in record.marks:
        if not isinstance(result := unwatched(mark.data), StreamingResult):
            continue
        ends = np.rint(result.times * TICKS_PER_SECOND).astype(np.int64)
        kept = ends >= record.start
        edges = ends[kept].tolist()
        begun = [span for span in captures.get(session, ()) if span.start <= [*edges, ticks][0]]
        edges.insert(0, begun[-1].start if begun else record.start)
        for name, unit in result.units.items() if edges[1:] or result.truncated else ():
            plot = plots.setdefault((root_of(session), name), Plot(name, unit))
            plot.series += [(edges, result[name][kept].tolist())] * bool(edges[1:])
            if result.truncated:
                plot.losses.append((edges[-1], max(edges[-1], begun[-1].end if begun else ticks)))
    if len({gpu for gpu, _ in plots}) > 1:
        for (gpu, name), plot in plots.items():
            plot.name = f"{name} on {gpu.name}"
    return list(plots.values())


def tables_of(
    run: Reportable, record: Record | None = None, from_file: Sequence[str] = ()
) -> list[ResultTable]:
    """Return the results as few tables: sessions with the same counters share one."""
    record = record or Record(run)
    tables: dict[tuple[Column, ...], ResultTable] = {}

    def rows(title: str, *columns: Column) -> list[Row]:
        return tables.setdefault(columns, ResultTable(title, columns)).rows

    samples = _samples_read(record)
    for (order, _, read), owner in zip(record.results, _owners(record), strict=True):
        result = unwatched(read)
        if isinstance(result, Results):
            columns, more = _sample_rows(owner, result, from_file)
            rows("Samples", *columns).extend(more)
            tables[columns].notes = notes_of(result)
            tables[columns].samples += [samples[order].get(str(each), []) for each in result]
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


def _owners(record: Record) -> Iterator[str]:
    """Yield the name of each result's owner, numbered where results would share one."""
    counts = Counter((subject.name, type(result)) for _, subject, result in record.results)
    seen: Counter[tuple[str, type]] = Counter()
    for _, subject, result in record.results:
        seen[key := (subject.name, type(result))] += 1
        yield f"{subject.name} ({seen[key]})" if counts[key] > 1 else subject.name


def _samples_read(record: Record) -> dict[int, dict[str, list[Subject]]]:
    """Return for each result, by its order, the samples since its session last began, by id."""
    events: list[tuple[int, Subject]] = [(order, owner) for order, owner, _ in record.results]
    read: dict[int, dict[str, list[Subject]]] = {order: {} for order, _ in events}
    for subject, changes in record.changes.items():
        if subject.kind == "sample":
            events.append((changes[0].order, subject))
        elif subject.kind == "session":
            events += [(each.order, subject) for each in changes if each.state == "NOT_STARTED"]
    fresh: dict[Subject | None, dict[str, list[Subject]]] = {}
    for order, subject in sorted(events, key=lambda event: event[0]):
        if order in read:
            read[order] = fresh.get(subject, {})
        elif subject.kind == "session":
            fresh.pop(subject, None)
        elif subject.parent is not None:
            fresh.setdefault(subject.parent.parent, {}).setdefault(subject.name, []).append(subject)
    return read


def _sample_rows(
    owner: str, result: Results, from_file: Sequence[str]
) -> tuple[tuple[Column, ...], list[Row]]:
    labels, measured = labels_of(result), measured_of(result)
    cells: dict[Column, Sequence[str | float | None]] = {
        Column("session"): [owner] * len(result),
        Column("sample"): list(result),
    }
    if any(labels):
        cells[Column("work")] = labels
    names = dict.fromkeys(name for counters in measured for name in counters)
    described = zip(result.units.items(), bases_of(result, from_file), strict=True)
    for ((name, unit), basis), values in zip(described, result.to_numpy().T, strict=True):
        cells[Column(name, unit, basis)] = values.tolist()
        if name in names:  # namesakes go side by side
            cells[Column(name, basis=MEASURED)] = _column(measured, name)
    for name in names:
        cells.setdefault(Column(name, basis=MEASURED), _column(measured, name))
    return tuple(cells), [list(row) for row in zip(*cells.values(), strict=True)]


def _column(measured: Sequence[Mapping[str, float]], name: str) -> list[float | None]:
    return [counters.get(name) for counters in measured]


def _summary(owner: str, result: StreamingResult) -> Iterator[Row]:
    cut = "yes" if result.truncated else "no"
    for name, unit in result.units.items():
        values = result[name]
        figures = (float(f(values)) if len(values) else math.nan for f in (np.min, np.mean, np.max))
        yield [owner, name, unit, len(values), cut, *figures]
