"""The results that a run read, as plots and tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final

import attrs
import numpy as np

from gpasim.gpa.results import Results
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.chart import Plot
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


def _is_streamed(result: object) -> bool:
    return isinstance(result, Mapping) and hasattr(result, "times")


def plots_of(run: Reportable, since: int) -> list[Plot]:
    """Return a plot for each streamed counter, from tick `since` on."""
    plots: dict[str, Plot] = {}
    for _, result in run.results:
        if _is_streamed(result):
            ticks = np.rint(np.asarray(result.times) * TICKS_PER_SECOND).astype(np.int64)
            kept, units = ticks >= since, result.units
            if times := ticks[kept].tolist():
                for name, values in result.items():
                    plot = plots.setdefault(name, Plot(name, units[name]))
                    plot.series.append((times, np.asarray(values, float)[kept].tolist()))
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
            rows("Samples", Column("session"), Column("sample"), *counters).extend(
                [owner, sample, *values]
                for sample, values in zip(result, result.to_numpy().tolist(), strict=True)
            )
        elif _is_streamed(result):
            names = ("session", "counter", "unit", "points", "truncated")
            figures = [Column(name, basis=MODELLED) for name in ("least", "mean", "most")]
            rows("Streamed counters", *map(Column, names), *figures).extend(_summary(owner, result))
        else:
            rows("Other results", Column("from"), Column("result")).append([owner, repr(result)])
    return list(tables.values())


def _summary(owner: str, result: Any) -> list[list[str | float]]:
    units, cut = result.units, "yes" if result.truncated else "no"
    return [
        [owner, name, units[name], len(values), cut]
        + [float(f(values)) if len(values) else "" for f in (np.min, np.mean, np.max)]
        for name, values in result.items()
    ]
