"""`gpasim stress` and `gpasim prove`."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpasim.cli.documents import check_outputs, save
from gpasim.cli.failures import called_exit
from gpasim.cli.scenario_file import find_scenario
from gpasim.cli.screen import Screen, one_line
from gpasim.cli.searching import Search
from gpasim.cli.setting import Setting
from gpasim.cli.signals import interrupt, on_signals
from gpasim.cli.streams import FAILED, INCONCLUSIVE, INTERRUPTED, PASSED, Streams
from gpasim.errors import UsageError
from gpasim.explore.findings import (
    INTERRUPT,
    Failure,
    StressReport,
    captioned_failure,
)
from gpasim.faults.base import added_up
from gpasim.timeline.caption import Caption


def stress_command(streams: Streams, setting: Setting, search: Search, html: str | None) -> int:
    """Search, and tell each failure with the command that repeats it."""
    found = find_scenario(setting.target)
    faults = added_up(() if setting.drops_faults else found.faults, setting.faults)
    check_outputs(found.module.__file__, {"--html": html})
    with on_signals(interrupt):
        try:
            report = search.of(found.scenario, setting, faults)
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
    title, _, story = str(failure).partition("\n")
    return title, story.removesuffix(f"  Replay: {failure.replay}").rstrip()


def show_summary(screen: Screen, report: StressReport) -> None:
    """Print the verdict, and what it does not tell."""
    verdict, *details = report._summary().splitlines()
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
    """Write the first failure's page to `html`, and the others' beside it, numbered from 2.

    Pages that an earlier search has left under these names are removed.
    """
    pages, path = {}, Path(html)
    for number, failure in enumerate(report.failures):
        file = str(path.with_stem(f"{path.stem}-{number + 1}")) if number else html
        command = setting.replay_command(failure.replay)
        caption = Caption(setting.target, command, search_file=Path(file).name)
        try:
            save(file, captioned_failure(failure, caption).save_html)
            pages[number] = file
        except UsageError as error:
            print(f"gpasim: {one_line(str(error))}", file=sys.stderr)
    _remove_old_pages(path, fresh=set(map(Path, pages.values())))
    if not report.failures:
        print(f"gpasim: nothing failed, so {one_line(html)} was not written.", file=sys.stderr)
    return pages


def _remove_old_pages(path: Path, fresh: set[Path]) -> None:
    from gpasim.report.page import is_page_of_search

    numbered = f"{glob.escape(path.stem)}-[0-9]*{glob.escape(path.suffix)}"
    for old in [path, *path.parent.glob(numbered)]:
        is_sibling = old == path or old.stem.removeprefix(f"{path.stem}-").isdecimal()
        if is_sibling and old not in fresh and old.is_file() and is_page_of_search(old):
            save(str(old), os.remove)
