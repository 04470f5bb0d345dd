"""What a run leaves behind."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import attrs

from gpasim._faces import impl_of
from gpasim._output import write_atomically
from gpasim.checks.hazards import Hazard
from gpasim.errors import InputError
from gpasim.kernel.subjects import Mark
from gpasim.runner.captions import caption_of
from gpasim.timeline.caption import Caption
from gpasim.timeline.digest import digest_of
from gpasim.timeline.timeline import Timeline, rows_of

T = TypeVar("T")


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Run(Generic[T]):
    """One run of a scenario."""

    name: str
    """The scenario's name."""
    value: T
    """What the scenario returned. None if it failed."""
    error: BaseException | None
    """Why it failed. Only `run(..., check=False)` returns a run that did."""
    elapsed: float
    """The simulated seconds from its start to its end."""
    seed: int | None
    hazards: tuple[Hazard, ...]
    """Every hazard that it met, allowed or not."""
    timeline: Timeline
    _replay: Callable[[], str] = attrs.field(default=str, repr=False)
    _caption: Caption | None = attrs.field(default=None, repr=False)

    @functools.cached_property
    def replay(self) -> str:
        """A short string with which `run(replay=...)` repeats this run, faults and all."""
        return self._replay()

    @property
    def results(self) -> tuple[tuple[str, Any], ...]:
        """Each result that the scenario read, with the name of its session or trace."""
        return tuple(
            (subject.name, what.data)
            for _, subject, what in rows_of(self.timeline)
            if isinstance(what, Mark) and what.category == "result"
        )

    @functools.cached_property
    def digest(self) -> str:
        """A hash of all that happened. Equal runs have equal digests, in any process."""
        return digest_of(impl_of(self.timeline))

    def save_html(self, path: str | os.PathLike[str], *, beside: Run[Any] | None = None) -> None:
        """Write the timeline and the results as one page that works offline.

        With `beside`, the page has both runs on one time axis, and opens where they part.
        """
        from gpasim.report.page import page_of

        if beside is not None and not isinstance(beside, Run):
            raise InputError(f"beside= takes another Run, such as run(scenario), not {beside!r}.")
        write_atomically(path, page_of(self, beside, self._captioned()))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the timeline as a trace in Perfetto's own format, usually named `*.pftrace`."""
        from gpasim.report.perfetto import trace_of

        write_atomically(path, trace_of(self))

    def __repr__(self) -> str:
        from gpasim.report.source import verdict

        return f"<Run of {self.name!r}: {verdict(self)}>"

    def _repr_html_(self) -> str:
        from gpasim.report.page import notebook_view

        return notebook_view(self, self._captioned())

    def _captioned(self) -> Caption:
        return self._caption or caption_of(impl_of(self.timeline).scenario, self.name, self.replay)


def captioned(run: Run[T], caption: Caption) -> Run[T]:
    """Return `run` with another caption for its page."""
    return attrs.evolve(run, caption=caption)
