"""The options of a search, and making it under a progress bar."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Final

import attrs

from gpasim.cli.setting import Setting
from gpasim.errors import InputError
from gpasim.explore.distributed.cluster import cluster_executor
from gpasim.explore.findings import StressReport
from gpasim.explore.stress import prove, stress
from gpasim.explore.trials import STUCK_AFTER
from gpasim.faults import Fault
from gpasim.runner.run import Scenario
from gpasim.runner.typed_values import parse_time

if TYPE_CHECKING:
    from rich.progress import Progress

_REDRAW_EVERY: Final = 0.1  # real seconds


@attrs.frozen(kw_only=True)
class Search:
    """How far to search, and where, as typed. With `late`, it is a proof."""

    runs: int | None
    seed: int = 0
    late: str | None = None
    workers: int | None
    cluster: str | None = None
    time_limit: str | None
    stuck_after: str | None
    max_failures: int | None
    corpus: str | None
    timing: bool

    def __attrs_post_init__(self) -> None:
        if self.workers is not None and self.cluster is not None:
            raise InputError(
                "Give --workers or --cluster, not both: a cluster has its own workers."
            )
        self._seconds()
        self._bound()

    def of(
        self, scenario: Scenario[object], setting: Setting, faults: Iterable[Fault]
    ) -> StressReport:
        """Search `scenario`."""
        search = stress if self.late is None else functools.partial(prove, late=self._bound())
        time_limit, stuck_after = self._seconds()
        with contextlib.ExitStack() as stack:
            cluster = self.cluster
            return search(
                scenario,
                runs=self.runs,  # type: ignore[arg-type]  # only a proof has none
                seed=self.seed,
                faults=faults,
                timing=self.timing,
                allow_hazards=setting.allow_hazards,
                limits=setting.limits,
                workers=self.workers,
                executor=None
                if cluster is None
                else stack.enter_context(cluster_executor(cluster)),
                time_limit=time_limit,
                stuck_after=stuck_after,
                max_failures=self.max_failures,
                corpus=self.corpus,
                progress=stack.enter_context(
                    _progress_bar(self.runs if self.late is None else None)
                ),
            )

    def _seconds(self) -> tuple[float | None, float | None]:
        limit, stuck = self.time_limit, self.stuck_after
        return (
            None if limit is None else parse_time(limit, "--time-limit"),
            STUCK_AFTER if stuck is None else parse_time(stuck, "--stuck-after") or None,
        )

    def _bound(self) -> int | None:
        if self.late in (None, "all"):
            return None
        if not (self.late.isascii() and self.late.isdigit() and len(self.late) < 10):
            raise InputError(
                f"--late takes a number of events, such as 2, or all, not {self.late!r}."
            )
        return int(self.late)


class _Bar:
    """It uses no thread, since a simulation allows none."""

    def __init__(self, progress: Progress, runs: int | None) -> None:
        self._progress, self._task = progress, progress.add_task("")
        self._runs, self._about = runs or 1, "" if runs else "about "
        self._drawn = 0.0

    def expect(self, runs: int) -> None:
        self._runs = runs

    def __call__(self, done: int, failed: int) -> None:
        if (now := time.monotonic()) - self._drawn > _REDRAW_EVERY or done == self._runs:
            text = f"{done:,} of {self._about}{self._runs:,} runs, {failed:,} failed"
            self._progress.update(
                self._task, description=text, completed=done, total=self._runs, refresh=True
            )
            self._drawn = now


@contextlib.contextmanager
def _progress_bar(runs: int | None) -> Iterator[_Bar | None]:
    """Draw on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        auto_refresh=False,
        transient=True,
    ) as shown:
        yield _Bar(shown, runs)
