"""Counter results as tables that fit the terminal, however many counters and samples there are."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpasim._words import counted
from gpasim.checks.truncation import unwatched
from gpasim.cli.screen import Screen, figures, one_line, short_unit
from gpasim.gpa.capture.results import StreamingResult
from gpasim.gpa.measured_results import measured_of
from gpasim.gpa.results import MEASURED, Results, bases_of, labels_of, notes_of
from gpasim.gpu.capture.tokens import ThreadTraceResult

MOST_ROWS: Final = 20
_MOST_RESULTS: Final = 6
_MOST_IN_PARTS: Final = 8  # counters that are worth several tables side by side
_MOST_MEASURED: Final = 60
_NAME_WIDTH: Final = 16


class _Column(NamedTuple):
    """One counter over all samples. A sample that was not measured has NaN."""

    name: str
    unit: str
    basis: str
    """Where the values come from. It is left out where no counter was measured."""
    values: NDArray[np.float64]
    total: float | None

    def shown(self, values: Sequence[float | None]) -> list[str]:
        is_measured = self.basis == MEASURED
        known = [None if v is None or (is_measured and math.isnan(v)) else v for v in values]
        texts = iter(figures(value for value in known if value is not None))
        return ["" if value is None else next(texts) for value in known]

    def spread(self, with_total: bool) -> list[str]:
        values = self.values[~np.isnan(self.values)] if self.basis == MEASURED else self.values
        return self.shown([self.total if with_total else values.mean(), values.min(), values.max()])


def show_results(screen: Screen, results: Sequence[tuple[str, Any]], *, full: bool) -> None:
    """Print what a run read from its sessions and traces."""
    shown = results if full else results[:_MOST_RESULTS]
    for owner, result in shown:
        if isinstance(result, Results):
            screen.block(f"{owner}: {counted(len(result), 'sample')}")
            named = zip(result, labels_of(result), strict=True)
            labels = [f"{sample} {label}".strip() for sample, label in named]
            show_samples(screen, result, "sample", labels, full=full, captured=measured_of(result))
        elif isinstance(result, StreamingResult):
            _show_stream(screen, owner, unwatched(result))
        elif isinstance(result, ThreadTraceResult):
            _show_trace(screen, owner, unwatched(result), full)
        else:
            screen.block(f"{owner}: {result!r}")
    if results:
        screen.block()
        if len(shown) < len(results):
            screen.say(f"{len(results) - len(shown):,} more results are shown with --full.")
        from_captures = any(isinstance(r, Results) and any(measured_of(r)) for _, r in shown)
        screen.say(
            "Counts, rates and times are modelled, except the time of work given a duration"
            f"{' and what is marked as measured' * from_captures}. "
            "Formulas and passes are the real library's.",
            "dim",
        )


def show_samples(
    screen: Screen,
    results: Results,
    what: str,
    labels: Sequence[str],
    *,
    full: bool,
    order: Sequence[int] | None = None,
    given: Collection[str] = (),
    captured: Sequence[Mapping[str, float]] = (),
) -> None:
    """Print each sample's counters, and beside them those that were `captured` for it.

    `order` has the rows to show first when not all are shown. `given` has the counters that only
    read back a file's durations.
    """
    if not len(results):
        return
    measured = _measured_columns(captured)
    totals, columns = results.total.to_numpy(), []
    for (name, unit), basis, values, total in zip(
        results.units.items(), bases_of(results, given), results.to_numpy().T, totals, strict=True
    ):
        columns.append(_Column(name, short_unit(unit), basis * bool(measured), values, total))
        columns += [each for each in measured if each.name.casefold() == name.casefold()]
    twins = {name.casefold() for name in results.counters}
    others = [each for each in measured if each.name.casefold() not in twins]
    if len(columns) + len(others) <= _MOST_IN_PARTS or len(results) == 1:
        columns, others = columns + others, []
    _show_columns(screen, columns, what, labels, full, order)
    if others:
        screen.block()
        _show_columns(screen, others, what, labels, full, order)
    for note in notes_of(results):
        screen.say(note)


def _measured_columns(samples: Sequence[Mapping[str, float]]) -> list[_Column]:
    # A capture does not say which of its counters add up, so they get no total.
    return [
        _Column(name, "", MEASURED, np.array([s.get(name, np.nan) for s in samples], float), None)
        for name in measured_names(samples)
    ]


def measured_names(samples: Iterable[Mapping[str, float]]) -> list[str]:
    """Return the names of the counters that were measured for any sample."""
    return list(dict.fromkeys(name for sample in samples for name in sample))


def _show_columns(
    screen: Screen,
    columns: Sequence[_Column],
    what: str,
    labels: Sequence[str],
    full: bool,
    order: Sequence[int] | None,
) -> None:
    """Print samples by counters, counters by samples, or a summary: the first that fits."""
    count = len(labels)
    rows = list(range(count))
    if count > MOST_ROWS and not full:
        rows = list(order or rows)[:MOST_ROWS]
    has_total = count > 1 and any(column.total is not None for column in columns)
    names = [labels[row] for row in rows] + ["all"] * has_total
    about = ["counter", "unit"] + ["source"] * bool(columns[0].basis)
    tops = [[one_line(c.name), c.unit, c.basis][: len(about)] for c in columns]
    if not any(column.unit for column in columns):
        about, tops = [about[0], *about[2:]], [[top[0], *top[2:]] for top in tops]
    cells = [c.shown([*c.values[rows].tolist(), *[c.total] * has_total]) for c in columns]
    lines = [top + texts for top, texts in zip(tops, cells, strict=True)]
    widths = [max(map(len, line)) for line in lines]
    name_width = min(max(map(len, [what, *names])), _NAME_WIDTH)
    left = ("c" if columns[0].basis else "<") + "<" * (len(about) - 1)

    def by_samples(part: range) -> None:
        headings = [what, *("\n".join(tops[at]) for at in part)]
        body = [[name, *(cells[at][row] for at in part)] for row, name in enumerate(names)]
        if len(rows) < count:
            body.insert(len(rows), [f"{count - len(rows):,} more", *["..."] * len(part)])
        screen.table(headings, body, "c" + ">" * len(part))

    headings = [*about, *map(one_line, names)]
    across = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    if count > 1 and screen.fits([name_width, *widths]):
        by_samples(range(len(columns)))
    elif count == 1:
        heading = f"{what} {names[0]}" if names[0].isdigit() else one_line(names[0])[:30]
        screen.table([*about, heading], lines, f"{left}>")
    elif len(rows) == count and screen.fits(across):
        screen.table(headings, lines, left + ">" * len(names))
    elif full or len(columns) <= _MOST_IN_PARTS:
        first = 0
        for end in range(1, len(columns) + 1):
            if end == len(columns) or not screen.fits([name_width, *widths[first : end + 1]]):
                if first:
                    screen.block()
                by_samples(range(first, end))
                first = end
    else:
        body = [top + c.spread(has_total) for top, c in zip(tops, columns, strict=True)]
        if not has_total and len(body) > _MOST_MEASURED:
            body[_MOST_MEASURED:] = [[f"{len(body) - _MOST_MEASURED:,} more", "", *["..."] * 3]]
        screen.table([*about, "all" if has_total else "mean", "least", "most"], body, f"{left}>>>")
        screen.say("--full shows each sample.", "dim")
        return
    if len(rows) < count:
        chosen = "first" if order is None else "longest"
        screen.say(f"These are the {len(rows)} {chosen}. --full shows all {count:,}.", "dim")


def _show_stream(screen: Screen, owner: str, result: StreamingResult) -> None:
    cut = ", cut short by the memory limit" * result.truncated
    screen.block(f"{owner}: {counted(len(result.times), 'interval')} streamed{cut}")
    if len(result.times):
        units = result.units
        rows = (
            [name, short_unit(units[name]), *figures([row.min(), row.mean(), row.max()])]
            for name, row in result.items()
        )
        screen.table(["counter", "unit", "least", "mean", "most"], rows, "<<>>>")


def _show_trace(screen: Screen, owner: str, result: ThreadTraceResult, full: bool) -> None:
    tokens, engines = sum(map(len, result)), counted(len(result), "shader engine")
    fate = "overwritten" if result.wrapped else "lost to a full buffer"
    lost = f", {sum(result.lost):,} {fate}" * any(result.lost)
    screen.block(f"{owner}: {counted(tokens, 'token')} of thread trace from {engines}{lost}")
    rows = [[name, f"{waves:,}"] for name, waves in result.waves.items()]
    if len(rows) > MOST_ROWS and not full:
        rows[MOST_ROWS:] = [[f"{len(rows) - MOST_ROWS:,} more", "..."]]
    if rows:
        screen.table(["work", "waves"], rows, "c>")


def result_json(result: object) -> dict[str, Any] | None:
    """Return a result of any kind as a mapping of plain values, or None if it is no result."""
    result = unwatched(result)
    if isinstance(result, Results):
        return {
            "kind": "samples",
            "units": result.units,
            "samples": [
                {"id": key, "values": dict(values)} | ({MEASURED: dict(found)} if found else {})
                for (key, values), found in zip(result.items(), measured_of(result), strict=True)
            ],
            "total": dict(result.total),
        }
    if isinstance(result, StreamingResult):
        return {
            "kind": "stream",
            "units": result.units,
            "truncated": result.truncated,
            "times": result.times,
            "series": dict(result),
        }
    if isinstance(result, ThreadTraceResult):
        return {
            "kind": "thread-trace",
            "tokens": list(map(len, result)),
            "lost": result.lost,
            "wrapped": result.wrapped,
            "waves": result.waves,
        }
    return None
