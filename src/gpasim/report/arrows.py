"""The arrows to submissions and presentations: from who made them, and what they waited for."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple

from gpasim.kernel.subjects import Subject
from gpasim.report.chart import Arrow, Flag, Span
from gpasim.report.record import Record
from gpasim.timeline.records import PresentationRecord, SubmissionRecord

_order = attrgetter("order")


def arrows(
    record: Record, spans: Mapping[Subject, Span], signals: Mapping[int, Flag]
) -> Iterator[Arrow]:
    """Yield the arrows to what is in `spans`. `signals` has fences' flags, by order.

    It also gives each signal its value, and each presentation the name of the work that it shows.
    """
    fences = _Fences(record, spans, signals)
    for subject, target in spans.items():
        if isinstance(subject, PresentationRecord):
            shown = record.changes[subject][-1].order
            found = [
                spans.get(on) or fences.source(on, value, shown) for on, value in subject.waits
            ]
            drawn = [each for each in found if isinstance(each, Span) and not each.unfinished]
            yield from (Arrow("present", each, each.end, target) for each in drawn)
            target.name, target.state = ": ".join([*(s.name for s in drawn[-1:]), target.name]), ""
        if not isinstance(subject, SubmissionRecord):
            continue
        if subject.origin in spans:
            queued = record.entered(subject, "QUEUED")
            if queued is not None:
                yield Arrow("submit", spans[subject.origin], queued.ticks, target)
        if (running := record.entered(subject, "RUNNING")) is None:
            continue
        for wait, value in subject.waits:
            if wait in spans:
                yield Arrow("wait", spans[wait], spans[wait].end, target)
            elif value and (source := fences.source(wait, value, running.order)):
                time = source.time if isinstance(source, Flag) else source.end
                yield Arrow("fence", source, time, target)


class _Signal(NamedTuple):
    order: int
    value: int
    by: Span


class _Fences:
    """Finds out who raised a fence to a value: a submission, or else the host."""

    def __init__(
        self, record: Record, spans: Mapping[Subject, Span], flags: Mapping[int, Flag]
    ) -> None:
        self._flags = flags
        self._by_gpu: dict[Subject, list[_Signal]] = {}
        for subject, span in spans.items():
            if not isinstance(subject, SubmissionRecord) or span.unfinished:
                continue
            # Nothing comes between a submission's end and its signals. One that does not raise
            # its fence leaves no entry.
            order = record.changes[subject][-1].order + 1
            for fence, value in subject.signals:
                if order in flags and flags[order].subject is fence:
                    self._by_gpu.setdefault(fence, []).append(_Signal(order, value, span))
                    flags[order].text = f"{fence.name} = {value}"
                    order += 1
        for signals in self._by_gpu.values():
            signals.sort(key=_order)
        self._orders: dict[tuple[Subject, str], list[int]] = {}
        for subject, changes in record.changes.items():
            for change in changes if subject.kind == "fence" else ():
                self._orders.setdefault((subject, change.state), []).append(change.order)

    def source(self, fence: Subject, value: int, before: int) -> Span | Flag | None:
        """Return what brought `fence` to `value`, for work that started at order `before`."""
        if (last := self._last(fence, "SIGNALED", before)) < 0:
            return None
        signals = self._by_gpu.get(fence, [])
        # Between two resets, the values only rise.
        low = bisect_left(signals, self._last(fence, "UNSIGNALED", last), key=_order)
        high = bisect_left(signals, before, key=_order)
        first = bisect_left(signals, value, low, high, key=attrgetter("value"))
        return signals[first].by if first < high else self._flags[last]

    def _last(self, fence: Subject, state: str, before: int) -> int:
        orders = self._orders.get((fence, state), [])
        at = bisect_left(orders, before)
        return orders[at - 1] if at else -1
