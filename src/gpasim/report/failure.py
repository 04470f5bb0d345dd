"""The mark of a run's failure: who raised it, when, and at which line."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Sequence
from types import FrameType
from typing import Final

from gpasim.checks.hazards import HazardError
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.source import Site, is_installed, is_users
from gpasim.kernel.subjects import Subject
from gpasim.kernel.threads.thread import SimThread
from gpasim.report.chart import Flag, Span
from gpasim.report.record import Record
from gpasim.report.source import Reportable, failure_text, first_error
from gpasim.timeline.mentions import named_in

_MOST_CALLERS: Final = 6
_SCENARIOS: Final = ("task", "program")
"""The kinds of actor that a scenario can be."""


def failure_flag(run: Reportable, error: BaseException, record: Record) -> Flag:
    """Return the flag for `error`, on the lane of whoever raised it first."""
    flag = Flag(record.finish, "failure", failure_text(error), record.timeline.run_subject)
    error = first_error(error)
    if (crashed := record.native.crashed(flag.text)) is not None:
        flag.subject = crashed
    elif (raiser := _raiser(error, record)) is not None:
        flag.subject, flag.time = raiser
        if _users_lines(error):  # or it only brings word, as of a native program's end
            flag.facts = [("raised by", str(flag.subject))]
    elif isinstance(error, Hang | HazardError):
        tasks = (each for each in record.changes if each.kind in _SCENARIOS)
        flag.subject = next((each for each in tasks if each.name == run.name), flag.subject)
        return flag  # its text has the lines
    if sites := _users_lines(error):
        flag.site = sites[0].quoted()
        callers = [("reached from", site.quoted()) for site in sites[1 : _MOST_CALLERS + 1]]
        flag.facts = [*flag.facts, *callers]
    return flag


def leads_of(
    error: BaseException, marks: Sequence[Flag], stuck: Sequence[Span]
) -> list[tuple[str, Span | Flag]]:
    """Return what a failure links to: a first hazard with its accesses, and waits that hang.

    Any other failure links to the last call that has changed each object which it names.
    """
    leads: list[tuple[str, Span | Flag]] = []
    if isinstance(error, HazardError):
        own = (flag for flag in marks if flag.category == "hazard")
        if first := next((flag for flag in own if error.hazards[0].message in flag.text), None):
            leads += [*first.links, ("hazard", first)]
    else:
        calls = {flag.subject: flag for flag in marks if flag.category == "call"}
        named = named_in(
            failure_text(first_error(error)),
            (each for each in calls if each.kind not in _SCENARIOS),
        )
        leads += [("last change", calls[subject]) for subject in named]
    leads += [("deadlocked", wait) for wait in stuck if wait.tone == "bad"]
    return leads + [("stuck", wait) for wait in stuck if wait.tone != "bad"]


def _raiser(error: BaseException, record: Record) -> tuple[Subject, int] | None:
    """Return who was the first to end with `error`, and when, if that is known."""
    if isinstance(error, Hang | HazardError):
        return None
    raisers = record.timeline.raisers
    first = None if raisers is None else raisers.of(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]
    threads = {each.name: each for each in record.changes if each.kind == "thread"}
    for frame in frames[: len(first.path) if first else None] if threads else ():
        if (thread := threads.get(_thread_name(frame))) is not None:
            ended = record.changes[thread][-1]
            ticks = first.ticks if first else record.finish
            return thread, ended.ticks if ended.state == "FAILED" else ticks
    if first is not None:
        return first.actor, first.ticks
    failed = [
        (subject, changes[-1].ticks)
        for subject, changes in record.changes.items()
        if subject.kind in _SCENARIOS and changes[-1].state == "FAILED"
    ]
    return failed[0] if raisers is None and len(failed) == 1 else None


def _thread_name(frame: FrameType) -> str:
    """Return the name of the thread whose body or job `frame` runs, as gpasim's or anyio's."""
    local = frame.f_locals
    if isinstance(me := local.get("me"), SimThread):
        return me.actor.name
    is_body = frame.f_code.co_name == "run" and isinstance(local.get("self"), threading.Thread)
    return str(local["self"].name) if is_body else ""


def _users_lines(error: BaseException) -> list[Site]:
    """Return the lines that `error` came through, innermost first, without those of packages."""
    sites = [
        Site(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users(frame) and not frame.f_globals.get("__name__", "").startswith("gpasim.")
    ][::-1]
    return [site for site in sites if not is_installed(site.file)] or sites
