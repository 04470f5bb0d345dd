"""Sorts everything on a timeline into groups and lanes."""

from __future__ import annotations

from bisect import bisect_right
from typing import Final

from gpasim.kernel.subjects import HOST_KINDS, Subject
from gpasim.report.arrows import arrows
from gpasim.report.chart import ALARMS, Arrow, Chart, Flag, Group, Lane, Span, Track, packed
from gpasim.report.departures import departures
from gpasim.report.failure import failure_flag, leads_of
from gpasim.report.host_waits import HostWait, host_waits
from gpasim.report.marks import mark_flags
from gpasim.report.overlaps import link_overlaps
from gpasim.report.queues import queue_lanes
from gpasim.report.races import race_arrows
from gpasim.report.record import Record, root_of
from gpasim.report.results import plots_of
from gpasim.report.source import Reportable
from gpasim.report.wakers import cycle_arrows, wake_arrows
from gpasim.timeline.records import SubmissionRecord

_HOST: Final = "Host"
_PROFILING: Final = "Profiling"
_TRACES: Final = "Thread traces"
_DRIVER: Final = "Driver"
_MOST_NAMED_TASKS: Final = 8

# Each kind's group and lane, in the order of showing. None is the group of the subject's GPU,
# where any other kind goes too.
_PLACES: Final[dict[str, tuple[str | None, str]]] = {
    "program": (_HOST, "programs"),
    "task": (_HOST, "tasks"),
    "thread": (_HOST, "threads"),
    "run": (_HOST, "run"),
    "gpu": (None, "device"),
    "queue": (None, "queues"),
    "list": (None, "lists"),
    "event": (None, "OpenCL events"),
    "fence": (None, "fences"),
    "sample": (_PROFILING, "samples"),
    "capture": (_PROFILING, "captures"),
    "pass": (_PROFILING, "passes"),
    "recorder": (_PROFILING, "recorders"),
    "session": (_PROFILING, "sessions"),
    "trace on device": (_TRACES, "trace on device"),
    "trace": (_TRACES, "trace on host"),
    "context": (_DRIVER, "contexts"),
    "clock": (_DRIVER, "clock mode"),
    "device": (_DRIVER, "driver calls"),
}
_RANKS: Final = {kind: rank for rank, kind in enumerate(_PLACES)}


def chart_of(run: Reportable, record: Record | None = None) -> Chart:
    """Return the picture of `run`."""
    record = record or Record(run)
    sheet = _Sheet(record)
    sheet.add_states()
    signals = sheet.add_signals()
    marks = sheet.add_marks(run)
    alarms = sorted((flag for flag in marks if flag.category in ALARMS), key=lambda flag: flag.time)
    links = list(arrows(record, sheet.spans, signals))
    links += race_arrows(record, sheet.spans, marks, sheet.plant)
    link_overlaps(record, sheet.spans, marks)
    links += wake_arrows(sheet.add_waits(), sheet.spans, signals.values())
    links += sheet.cycle()
    if run.error is not None:
        marks[-1].links = leads_of(run.error, marks, sheet.stuck())
    taken = [sheet.plant(flag) for flag in departures(record)]
    plots = plots_of(record)
    return Chart(record.start, record.end, sheet.groups(), links, alarms, plots, taken)


class _Sheet:
    """A chart in the making."""

    def __init__(self, record: Record) -> None:
        self.spans: dict[Subject, Span] = {}
        """Each subject's last span, which is where its arrows start and end."""
        self._record = record
        self._lanes: dict[tuple[str, str], list[Lane]] = {}
        self._homes: dict[Subject, Track] = {}
        self._lives: dict[Subject, list[Span]] = {}
        """The spans of each task and thread."""
        self._held: list[Span] = []
        """The waits of submissions on their queues."""

    def add_states(self) -> None:
        record = self._record
        kinds: dict[tuple[str, str], list[Subject]] = {}
        queues: dict[Subject, list[SubmissionRecord]] = {}
        for subject in record.changes:
            if subject.kind == "queue":
                queues.setdefault(subject, [])
            elif isinstance(subject, SubmissionRecord) and subject.parent:
                queues.setdefault(subject.parent, []).append(subject)
            elif subject.kind not in ("list", "fence"):
                kinds.setdefault(_place(subject), []).append(subject)
        for queue, submissions in queues.items():
            lanes = queue_lanes(record, queue, submissions)
            self._add(_place(queue), lanes)
            if lanes:
                self._homes[queue] = lanes[0].tracks[0]
        for place, subjects in kinds.items():
            self._add(place, self._state_lanes(place[1], subjects))

    def _state_lanes(self, kind: str, subjects: list[Subject]) -> list[Lane]:
        if kind in HOST_KINDS:
            lives = [self._task_life(subject) for subject in subjects]
            self._lives.update(zip(subjects, lives, strict=True))
            if len(lives) <= _MOST_NAMED_TASKS:
                return [Lane(life[0].name, [Track(life)], ("waits",), True) for life in lives]
            return [Lane(_lane_name(kind), packed(lives), ("waits",))]
        lives = [self._record.life(subject) for subject in subjects]
        if kind == "recorder":  # most are over in no simulated time
            lives = [life for life in lives if life and life[-1].end > life[0].start]
        if kind in ("gpu", "clock"):  # here the state is the news
            lives = [[span for span in life if span.tone != "idle"] for life in lives]
            for span in (span for life in lives for span in life):
                span.name, span.state = span.state, ""
        tracks = packed(lives)
        return [Lane(_lane_name(kind), tracks)] if tracks else []

    def _task_life(self, task: Subject) -> list[Span]:
        record = self._record
        last, name = record.changes[task][-1], task.name
        # A bounded timeline may have let its start go.
        life = record.life(task) or [Span(record.start, last.ticks, name, task.kind, task)]
        if last.state in ("CANCELLED", "FAILED"):
            life[0].state, life[0].unfinished = last.state, True
        return life

    def _add(self, place: tuple[str, str], lanes: list[Lane]) -> None:
        for lane in lanes:
            self._lanes.setdefault(place, []).append(lane)
            for track in lane.tracks:
                for span in track.spans:
                    if span.kind == "wait":
                        self._held.append(span)
                        continue
                    self.spans[span.subject] = span
                    for one in (span, *span.children):
                        self._homes[one.subject] = track

    def add_waits(self) -> list[tuple[HostWait, Span]]:
        """Put each wait of a task or a thread under its life, and return them with their spans."""
        added = []
        for actor, waits in host_waits(self._record).items():
            if not (life := self._lives.get(actor)):
                continue
            rows: list[list[Span]] = [[] for _ in life]
            for wait in waits:
                at = max(0, bisect_right(life, wait.since, key=lambda span: span.start) - 1)
                span = wait.span(actor, life[at], self._record)
                if not rows[at] or rows[at][-1].end <= span.start:
                    rows[at].append(span)
                    added.append((wait, span))
            for span, row in zip(life, rows, strict=True):
                span.children = row
        return added

    def cycle(self) -> list[Arrow]:
        """Return the arrows round a deadlock, through waits and work that never ran."""
        if (hang := self._record.hang) is None:
            return []
        work = [span for span in self.spans.values() if span.kind == "submission"]
        return list(cycle_arrows(hang.cycle, work + self.stuck(), self._record.finish))

    def stuck(self) -> list[Span]:
        """Return the waits that never end."""
        waits = [wait for life in self._lives.values() for wait in life[-1].children]
        return [wait for wait in (*waits, *self._held) if wait.endless]

    def add_signals(self) -> dict[int, Flag]:
        """Flag each signal of a fence, and return the flags by their order on the timeline."""
        flags = {}
        for subject, changes in self._record.changes.items():
            if subject.kind == "fence":
                for ticks, state, order in changes:
                    if state == "SIGNALED":
                        flags[order] = self.plant(Flag(ticks, "signal", subject.name, subject))
        return flags

    def add_marks(self, run: Reportable) -> list[Flag]:
        """Flag each mark and the failure, and return the flags."""
        flags = mark_flags(self._record, run.hazards)
        for _, step in [link for flag in flags for link in flag.links]:
            assert isinstance(step, Flag)
            self.plant(step)
        if run.error is not None:
            flags.append(failure_flag(run, run.error, self._record))
        for flag in flags:
            if flag.category != "turn":  # which is told as a departure
                self.plant(flag)
        return flags

    def plant(self, flag: Flag) -> Flag:
        """Put `flag` on the track of its subject, and return it."""
        subject = flag.subject
        if subject not in self._homes:
            lanes = self._lanes.setdefault(_place(subject), [])
            name = _lane_name(subject.kind)
            if subject.kind == "queue":
                name = subject.name
            if not any(lane.name == name for lane in lanes):
                lanes.append(Lane(name, [Track()]))
            self._homes[subject] = next(lane for lane in lanes if lane.name == name).tracks[0]
        self._homes[subject].flags.append(flag)
        return flag

    def groups(self) -> list[Group]:
        """Return the host, then each GPU, then what profiles them."""
        groups: dict[str, Group] = {}
        for place in sorted(self._lanes, key=lambda place: _RANKS.get(place[1], len(_RANKS))):
            groups.setdefault(place[0], Group(place[0])).lanes += self._lanes[place]
            for track in (track for lane in self._lanes[place] for track in lane.tracks):
                track.flags.sort(key=lambda flag: flag.time)
        order = {_HOST: 0, _PROFILING: 2, _TRACES: 3, _DRIVER: 4}
        return sorted(groups.values(), key=lambda group: order.get(group.name, 1))


def _place(subject: Subject) -> tuple[str, str]:
    """Return the group and the kind of lane in which `subject` belongs."""
    group = _PLACES.get(subject.kind, (None,))[0]
    root = root_of(subject)
    return group or (root.name if root.kind == "gpu" else _HOST), subject.kind


def _lane_name(kind: str) -> str:
    return _PLACES[kind][1] if kind in _PLACES else f"{kind}s"
