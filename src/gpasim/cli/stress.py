"""`gpasim stress`."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Final

import attrs

from gpasim.cli.documents import check_outputs, save
from gpasim.cli.failures import called_exit
from gpasim.cli.scenario_file import find_scenario
from gpasim.cli.screen import Screen, one_line
from gpasim.cli.setting import Setting
from gpasim.cli.signals import interrupt, on_signals
from gpasim.cli.streams import FAILED, INCONCLUSIVE, INTERRUPTED, PASSED, Streams, in_shell_terms
from gpasim.errors import InputError, UsageError
from gpasim.explore.distributed.cluster import cluster_executor
from gpasim.explore.findings import (
    INTERRUPT,
    Failure,
    StressReport,
    captioned_failure,
)
from gpasim.explore.stress import stress
from gpasim.explore.trials import STUCK_AFTER
from gpasim.faults.base import added_up
from gpasim.runner.typed_values import parse_time

_REDRAW_EVERY: Final = 0.1  # real seconds


@attrs.frozen
class Search:
    """How far to search, and where."""

    runs: int
    seed: int
    workers: int | None
    cluster: str | None
    time_limit: float | None
    stuck_after: float | None
    max_failures: int | None
    corpus: str | None
    timing: bool

    @classmethod
    def parse(
        cls,
        runs: int,
        seed: int,
        workers: int | None,
        cluster: str | None,
        time_limit: str | None,
        stuck_after: str | None,
        max_failures: int | None,
        corpus: str | None,
        timing: bool,
    ) -> Search:
        """Return the search, or say which option is wrong."""
        if workers is not None and cluster is not None:
            raise InputError(
                "Give --workers or --cluster, not both: a cluster has its own workers."
            )
        limit = None if time_limit is None else parse_time(time_limit, "--time-limit")
        stuck = STUCK_AFTER if stuck_after is None else parse_time(stuck_after, "--stuck-after")
        return cls(runs, seed, workers, cluster, limit, stuck or None, max_failures, corpus, timing)


def stress_command(streams: Streams, setting: Setting, search: Search, html: str | None) -> int:
    """Search, and tell each failure with the command that repeats it."""
    found = find_scenario(setting.target)
    faults = added_up(() if setting.drops_faults else found.faults, setting.faults)
    check_outputs(found.module.__file__, {"--html": html})
    with contextlib.ExitStack() as stack:
        stack.enter_context(on_signals(interrupt))
        cluster = search.cluster
        executor = None if cluster is None else stack.enter_context(cluster_executor(cluster))
        try:
            report = stress(
                found.scenario,
                runs=search.runs,
                seed=search.seed,
                faults=faults,
                timing=search.timing,
                allow_hazards=setting.allow_hazards,
                limits=setting.limits,
                workers=search.workers,
                executor=executor,
                time_limit=search.time_limit,
                stuck_after=search.stuck_after,
                max_failures=search.max_failures,
                corpus=search.corpus,
                progress=stack.enter_context(progress_bar(search.runs)),
            )
        except SystemExit as error:
            raise called_exit(error) from None
    if not streams.as_json:
        _show(Screen(streams.out), report, setting)
    pages = save_pages(report, html, setting) if html is not None else {}
    if streams.as_json:
        streams.answer(report_document(report, setting, pages))
    else:
        for page in pages.values():
            print(f"Wrote {one_line(page)}")
    streams.answered = True
    return status_of(report)


def report_document(
    report: StressReport, setting: Setting, pages: Mapping[int, str]
) -> dict[str, Any]:
    """Return a report as JSON, with the command and the page of each failure."""
    document = report.to_json()
    for number, told in enumerate(document["failures"]):
        told["replay_command"] = setting.replay_command(told["replay"])
        told["html"] = pages.get(number)
    return {"ok": status_of(report) == PASSED, **document}


def status_of(report: StressReport) -> int:
    """Return the exit status of a search."""
    if report.failures:
        return FAILED
    if report.stopped == INTERRUPT:
        return INTERRUPTED
    return INCONCLUSIVE if report.why_inconclusive else PASSED


def story_of(failure: Failure) -> tuple[str, str]:
    """Return a failure's title, and what happened in it."""
    title, _, story = in_shell_terms(str(failure)).partition("\n")
    return title, story.removesuffix(f"  Replay: {failure.replay}").rstrip()


def show_summary(screen: Screen, report: StressReport) -> None:
    """Print the verdict, and what it does not tell."""
    verdict, *details = in_shell_terms(report._summary()).splitlines()
    screen.block(verdict, "bold green" if status_of(report) == PASSED else "bold red")
    for line in details:
        is_whole = line.startswith(" ") or line == report.differed
        (screen.verbatim if is_whole else screen.say)(line)


def _show(screen: Screen, report: StressReport, setting: Setting) -> None:
    for number, failure in enumerate(report.failures, 1):
        title, story = story_of(failure)
        screen.block(f"{number}. {title}", "bold red")
        screen.report(story)
        screen.verbatim(f"  Replay it with:\n    {setting.replay_command(failure.replay)}")
    show_summary(screen, report)


def save_pages(report: StressReport, html: str, setting: Setting) -> dict[int, str]:
    """Write the first failure's page to `html`, and the others' beside it, numbered from 2."""
    pages, path = {}, Path(html)
    for number, failure in enumerate(report.failures):
        file = str(path.with_stem(f"{path.stem}-{number + 1}")) if number else html
        command = setting.replay_command(failure.replay)
        try:
            save(file, captioned_failure(failure, setting.target, command).save_html)
            pages[number] = file
        except UsageError as error:
            print(f"gpasim: {one_line(str(error))}", file=sys.stderr)
    if not report.failures:
        print(f"gpasim: nothing failed, so {one_line(html)} was not written.", file=sys.stderr)
    return pages


@contextlib.contextmanager
def progress_bar(runs: int) -> Iterator[Callable[[int, int], None] | None]:
    """Draw on stderr, if that is a terminal. It uses no thread, since a simulation allows none."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn(
            "{task.completed:,} of {task.total:,} runs, {task.fields[failed]:,} failed"
        ),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        auto_refresh=False,
        transient=True,
    )
    task, drawn = bar.add_task("", total=runs, failed=0), 0.0

    def advance(done: int, failed: int) -> None:
        nonlocal drawn
        if (now := time.monotonic()) - drawn > _REDRAW_EVERY or done == runs:
            bar.update(task, completed=done, failed=failed, refresh=True)
            drawn = now

    with bar:
        yield advance
