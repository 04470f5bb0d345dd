"""Counter results as tables that fit the terminal, however many counters and samples there are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from gpasim._words import counted
from gpasim.cli.screen import Screen, figures, one_line, short_unit
from gpasim.gpa.capture.results import StreamingResult
from gpasim.gpa.results import Results, labels_of
from gpasim.gpu.capture.tokens import ThreadTraceResult

MOST_ROWS: Final = 20
_MOST_RESULTS: Final = 6
_MOST_IN_PARTS: Final = 8  # counters that are worth several tables side by side
_NAME_WIDTH: Final = 16


def show_results(screen: Screen, results: Sequence[tuple[str, Any]], *, full: bool) -> None:
    """Print what a run read from its sessions and traces."""
    shown = results if full else results[:_MOST_RESULTS]
    for owner, result in shown:
        if isinstance(result, Results):
            screen.block(f"{owner}: {counted(len(result), 'sample')}")
            named = zip(result, labels_of(result), strict=True)
            labels = [f"{sample} {label}".strip() for sample, label in named]
            show_samples(screen, result, "sample", labels, full=full)
        elif isinstance(result, StreamingResult):
            _show_stream(screen, owner, result)
        elif isinstance(result, ThreadTraceResult):
            _show_trace(screen, owner, result, full)
        else:
            screen.block(f"{owner}: {result!r}")
    if results:
        screen.block()
        if len(shown) < len(results):
            screen.say(f"{len(results) - len(shown):,} more results are shown with --full.")
        screen.say(
            "Counts, rates and times are modelled, except the time of work given a duration. "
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
) -> None:
    """Print samples by counters, counters by samples, or a summary: the first that fits.

    `order` has the rows to show first when not all are shown.
    """
    values, count = results.to_numpy(), len(results)
    if not count:
        return
    rows = list(range(count))
    if count > MOST_ROWS and not full:
        rows = list(order or rows)[:MOST_ROWS]
    names = [labels[row] for row in rows] + ["all"] * (count > 1)
    totals = results.total.to_numpy()
    shown = np.vstack([values[rows], *[totals] * (count > 1)])
    units = [short_unit(unit) for unit in results.units.values()]
    columns = [
        [name, unit, *figures(column)]
        for name, unit, column in zip(results.counters, units, shown.T.tolist(), strict=True)
    ]
    cells = list(zip(*columns, strict=True))[2:]
    widths = [max(map(len, column)) for column in columns]
    name_width = min(max(map(len, [what, *names])), _NAME_WIDTH)

    def by_samples(part: range) -> None:
        headings = [what, *(f"{results.counters[at]}\n{units[at]}" for at in part)]
        body = [
            [name, *row[part.start : part.stop]] for name, row in zip(names, cells, strict=True)
        ]
        if len(rows) < count:
            body.insert(-1, [f"{count - len(rows):,} more", *["..."] * len(part)])
        screen.table(headings, body, "c" + ">" * len(part))

    headings = ["counter", "unit", *map(one_line, names)]
    across = [max(map(len, column)) for column in zip(headings, *columns, strict=True)]
    if count > 1 and screen.fits([name_width, *widths]):
        by_samples(range(len(columns)))
    elif count == 1:
        heading = f"{what} {names[0]}" if names[0].isdigit() else one_line(names[0])[:30]
        screen.table(["counter", "unit", heading], columns, "<<>")
    elif len(rows) == count and screen.fits(across):
        screen.table(headings, columns, "<<" + ">" * len(names))
    elif full or len(columns) <= _MOST_IN_PARTS:
        first = 0
        for end in range(1, len(columns) + 1):
            if end == len(columns) or not screen.fits([name_width, *widths[first : end + 1]]):
                if first:
                    screen.block()
                by_samples(range(first, end))
                first = end
    else:
        spread = zip(totals, values.min(0), values.max(0), strict=True)
        body = [[*c[:2], *figures(v)] for c, v in zip(columns, spread, strict=True)]
        screen.table(["counter", "unit", "all", "least", "most"], body, "<<>>>")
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
    if isinstance(result, Results):
        return {
            "kind": "samples",
            "units": result.units,
            "samples": [{"id": key, "values": dict(values)} for key, values in result.items()],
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
