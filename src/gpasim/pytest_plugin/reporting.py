"""Adds to a test's report: the story of a failure, how to replay it, and its page."""

from __future__ import annotations

import contextlib
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Final

import pytest

from gpasim._output import printable
from gpasim._words import counted
from gpasim.explore.causes import Inconclusive
from gpasim.explore.findings import caveats_of, outcome_of, story_below_error
from gpasim.kernel.units import format_ticks
from gpasim.pytest_plugin.item import SimulatedTest
from gpasim.pytest_plugin.memory import file_stem
from gpasim.pytest_plugin.settings import pages_folder
from gpasim.pytest_plugin.trial import SimulatedRunner
from gpasim.runner.outcome import captioned
from gpasim.timeline.caption import Caption

if TYPE_CHECKING:
    from gpasim.pytest_plugin.finding import Finding

_MOST_OTHER_CAUSES: Final = 5


def annotate(test: SimulatedTest, report: pytest.TestReport, error: BaseException | None) -> None:
    """Complete the `report` on a phase of `test` that raised `error`."""
    finding, trial = test.finding, test.trial
    found = finding if finding is not None and finding.report.failures else None
    if finding is not None and report.when == "call":
        report.duration += finding.seconds
        if report.passed and found is None and finding.report.runs:
            vars(report)["gpasim_runs"] = [finding.report.runs, finding.report.distinct]
            vars(report)["gpasim_proof"] = finding.report.proof and outcome_of(finding.report)
            vars(report)["gpasim_notes"] = caveats_of(finding.report)
    if not report.failed or error is None or (trial is not None and error is not trial.error):
        return
    if isinstance(error, Inconclusive):  # it is about the search, not about this run
        return
    if found is not None:
        lines = _story(test, found)
        options = [f"--gpasim-replay={found.report.failures[0].replay}"]
    elif trial is not None and (trial.started or report.when != "setup"):
        options = _given_options(test)
        lines = _single_run(test, trial, options)
    else:  # the simulation had no part in it
        return
    if trial is not None and (folder := pages_folder(test.config)) is not None:
        lines.append(_save_page(test, trial, folder, options))
    text = printable("\n".join(lines))
    if hasattr(report.longrepr, "addsection"):  # unlike report.sections, no option hides these
        report.longrepr.addsection("gpasim", text)  # type: ignore[union-attr]
    else:
        report.sections.append(("gpasim", text))


def replay_command(test: pytest.Item, *options: str) -> str:
    """Return an indented line that runs `test` alone, ready for a shell."""
    return "  " + shlex.join(["pytest", _address(test), *options])


def _address(test: pytest.Item) -> str:
    file = test.path
    with contextlib.suppress(ValueError):
        file = file.relative_to(test.config.invocation_params.dir)
    names = [node.name for node in test.listchain() if isinstance(node, pytest.Class | pytest.Item)]
    return "::".join([file.as_posix(), *names])


def _given_options(test: SimulatedTest) -> list[str]:
    given = {name: test.config.getoption(f"gpasim_{name}") for name in ("replay", "seed", "runs")}
    options = [f"--gpasim-{name}={value}" for name, value in given.items() if value is not None]
    options += ["--gpasim-no-timing"] * test.config.option.gpasim_no_timing
    return options + [f"--gpasim-fault={text}" for text in test.config.option.gpasim_fault or ()]


def _single_run(test: SimulatedTest, trial: SimulatedRunner, options: list[str]) -> list[str]:
    if test.settings.replay is not None:
        schedule = "in a replay"
    elif trial.simulation.seed is not None:
        schedule = f"with seed {trial.simulation.seed}"
    elif departures := sum(bool(decision.picked) for decision in trial.simulation.log):
        schedule = f"with {counted(departures, 'departure')} that its faults took"
    else:
        schedule = "on the plain schedule"
    return [
        f"Failed at {format_ticks(trial.ticks)} of simulated time, {schedule}. To replay it:",
        replay_command(test, *options),
    ]


def _story(test: SimulatedTest, finding: Finding) -> list[str]:
    failure, *others = finding.report.failures
    if finding.recalled:
        lines = ["The last failure was tried first, and it still fails."]
    elif not test.settings.is_searched:
        lines = []
    else:
        lines = [f"Failed like this in {failure.count:,} of {counted(finding.report.runs, 'run')}."]
    lines += caveats_of(finding.report)
    lines += [story_below_error(failure), "To replay it:"]
    lines.append(replay_command(test, f"--gpasim-replay={failure.replay}"))
    for other in others[:_MOST_OTHER_CAUSES]:
        lines.append(f"Failed otherwise in {counted(other.count, 'run')}: {other.cause}")
        lines.append(replay_command(test, f"--gpasim-replay={other.replay}"))
    if len(others) > _MOST_OTHER_CAUSES:
        lines.append(f"... and {counted(len(others) - _MOST_OTHER_CAUSES, 'more cause')}.")
    return lines


def _save_page(
    test: SimulatedTest, trial: SimulatedRunner, folder: Path, options: list[str]
) -> str:
    path = folder / f"{file_stem(test)}.html"
    caption = Caption(_address(test), replay_command(test, *options).lstrip())
    run = captioned(trial.outcome(), caption)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        run.save_html(path, beside=None if test.finding is None else test.finding.plain)
    except OSError as error:
        return f"Its page could not be saved: {error}"
    return f"Its page: {path}"
