"""Notices a program that uses a capture which has lost data, and never asks whether it has."""

from __future__ import annotations

import copy
import sys
from collections.abc import Mapping
from typing import Final, Self, TypeVar

from gpasim.checks.hazards import Hazard, HazardError, HazardLog, Step, step_by, step_here
from gpasim.kernel.source import Site, site_of, users_frame
from gpasim.kernel.subjects import Subject
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.world.world import World

T = TypeVar("T")

_NAME: Final = "truncated-capture"
_MIXINS: Final = Mapping.get.__code__.co_filename


class Truncation:
    """Watches one result. `loss` says what it lacks, and `flag` names the member that tells so."""

    def __init__(
        self, world: World, subject: Subject, loss: str, flag: str = "truncated", fix: str = ""
    ) -> None:
        self._world = world
        self._log = world.component(HazardLog)
        self._subject = subject
        self._loss = loss
        self._flag = flag
        self._fix = fix
        self._fetched = step_here(world, f"got the result of {subject}")
        self._used: Step | None = None
        self._is_settled = self._is_over = False
        world.hooks.final_checks.append(self._check)

    def noticed(self) -> None:
        """The program has read something that tells it of the loss."""
        self._is_settled = True

    def used(self) -> None:
        """The program reads data. Once the run is over there is no verdict left, so this raises."""
        log, kernel = self._log, self._world.kernel
        if self._is_settled:
            return
        if not (self._is_over or kernel.loop.is_closed()):
            if self._used is None:
                self._used = step_by(kernel.tasks.current(), "used its data", kernel.ticks, _site())
        elif not (log.has_failed or _NAME in log.allowed):
            message = (
                f"{self._loss} Its data was used after the run, at {_site()}, before "
                f"`.{self._flag}` was read."
            )
            time = kernel.ticks / TICKS_PER_SECOND
            raise HazardError([Hazard(_NAME, time, message, (self._fetched,), fix=self._fix)])

    def _check(self) -> None:
        self._is_over = True
        if self._used is not None and not self._is_settled:
            self._is_settled = True
            message = f"{self._loss} Its data was used, and `.{self._flag}` was never read."
            steps = self._fetched, self._used
            # An error may have ended the run before the line that would have read the flag.
            self._log.report(_NAME, self._subject, message, *steps, fix=self._fix, yields=True)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()  # a result that is pickled leaves its run behind


class FullStreams:
    """A stream fills while the GPU idles too, so its memory is a deadline for the work in it."""

    def __init__(self, world: World) -> None:
        self.any_was_read = False

    def may_explain(self, error: BaseException) -> bool:
        """Tell whether `error` can be the effect of a stream that ran out of memory."""
        if isinstance(error, HazardError):
            return self.any_was_read and all(each.name == _NAME for each in error.hazards)
        return self.any_was_read and isinstance(error, AssertionError)


def _site() -> Site:
    """Return the user's line, also where that gets to a result through a mixin such as `items`."""
    frame = users_frame(sys._getframe(1))
    while frame.f_code.co_filename == _MIXINS and frame.f_back is not None:
        frame = users_frame(frame.f_back)
    return site_of(frame)


class Truncatable:
    """A result that can lack a part of its data."""

    _truncation: Truncation | None = None

    def _use(self) -> None:
        if self._truncation is not None:
            self._truncation.used()

    def _notice(self) -> None:
        if self._truncation is not None:
            self._truncation.noticed()


def watch(result: Truncatable, truncation: Truncation) -> None:
    """Tell `truncation` of all that the program does with `result` from now on."""
    result._truncation = truncation


def unwatched(result: T) -> T:
    """Return any result for gpasim's own reading, which is neither a use nor a check."""
    if not isinstance(result, Truncatable) or result._truncation is None:
        return result
    twin = copy.copy(result)
    twin._truncation = None
    return twin
