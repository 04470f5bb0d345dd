"""`gpasim exec --runs` and `--prove`."""

from __future__ import annotations

import contextlib
import sys
import textwrap
from typing import Final

from gpasim._words import counted
from gpasim.cli.documents import save
from gpasim.cli.exec import (
    check_program,
    completed_json,
    show_notes,
    show_replay,
)
from gpasim.cli.exec_scenario import ExecSetting, ProgramScenario, repeatable_input
from gpasim.cli.screen import Screen, one_line
from gpasim.cli.searching import Search
from gpasim.cli.signals import interrupt, on_signals
from gpasim.cli.streams import Streams
from gpasim.cli.stress import (
    report_document,
    save_pages,
    show_summary,
    status_of,
    story_of,
)
from gpasim.explore.causes import WorkerDied
from gpasim.explore.findings import StressReport, output_of, watched_again
from gpasim.native.launch.launch import CannotStart, Plumbing, end_launches_in, private_folder
from gpasim.native.process.completed import ProgramFailed
from gpasim.runner.run import attempt
from gpasim.runner.simulation import Simulation

_MOST_KEPT: Final = 2 << 20
"""Bytes of each stream of each run."""


def search_command(
    streams: Streams, setting: ExecSetting, search: Search, *, html: str | None, trace: str | None
) -> int:
    """Search, and tell each failure with the program's output and the command that repeats it."""
    check_program(setting, html, trace)
    with contextlib.ExitStack() as stack:
        stack.enter_context(on_signals(interrupt))
        folder = stack.enter_context(private_folder())
        stack.callback(end_launches_in, folder)  # a worker that is killed cannot end its own
        plumbing = Plumbing(stdin=repeatable_input(), folder=folder, most_kept=_MOST_KEPT)
        execution = ProgramScenario(setting, plumbing, in_search=True)
        report = search.of(execution, setting, setting.faults)
        if report.failures and isinstance(error := report.failures[0].error, CannotStart):
            raise error
        if execution.completed is None and report.runs and not (report.failures or report.stopped):
            attempt(execution, Simulation(limits=setting.limits))  # workers keep their notes
        if not streams.as_json:
            _show(Screen(streams.out), report, setting, list(execution.notes.values()))
        pages = save_pages(report, html, setting) if html is not None else {}
        written = [*pages.values(), *_save_trace(report, trace)]
    if streams.as_json:
        document = report_document(report, setting, pages)
        for told, failure in zip(document["failures"], report.failures, strict=True):
            told.update(completed_json(next(iter(failure.programs), None)))
        notes = list(execution.notes.values())
        streams.answer({**document, "argv": setting.argv, "card": setting.card, "notes": notes})
    else:
        for file in written:
            print(f"Wrote {one_line(file)}", file=streams.out)
    streams.answered = True
    return status_of(report)


def _save_trace(report: StressReport, trace: str | None) -> list[str]:
    if trace is None:
        return []
    runs = (watched_again(f) for f in report.failures if not isinstance(f.error, WorkerDied))
    if (first := next(filter(None, runs), None)) is None:
        print(f"gpasim: no failure to show, so {one_line(trace)} was not written.", file=sys.stderr)
        return []
    save(trace, first.save_trace)
    return [trace]


def _show(screen: Screen, report: StressReport, setting: ExecSetting, notes: list[str]) -> None:
    for number, failure in enumerate(report.failures, 1):
        title, story = story_of(failure)
        if isinstance(failure.error, ProgramFailed):
            title = f"{_ending(failure.error)}, in {counted(failure.count, 'run')}"
        screen.block(f"{number}. {title}", "bold red")
        screen.report(story)
        for stream in output_of(failure) if failure.repeats else ():  # else its story has them
            screen.verbatim(textwrap.indent(stream, "  "))
        show_replay(screen, failure.replay, setting.replay_command(failure.replay), "  ")
    show_summary(screen, report)
    show_notes(screen, notes)


def _ending(error: ProgramFailed) -> str:
    """Say how the program ended, without the status, in which the runs of one cause may differ."""
    headline = str(error).partition("\n")[0].removesuffix(".")
    name, exited, _ = headline.rpartition(" exited with status ")
    return f"{name} exited with an error" if exited else headline
