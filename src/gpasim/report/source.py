"""What a report needs of a run, and the few words that sum one up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from gpasim._words import counted
from gpasim.checks.hazards import Hazard
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.units import format_seconds
from gpasim.timeline.timeline import Timeline


class Reportable(Protocol):
    """A finished run. `Run` is one, but it lives in a higher layer."""

    @property
    def name(self) -> str: ...
    @property
    def error(self) -> BaseException | None: ...
    @property
    def elapsed(self) -> float: ...
    @property
    def seed(self) -> int | None: ...
    @property
    def hazards(self) -> Sequence[Hazard]: ...
    @property
    def timeline(self) -> Timeline: ...


def verdict(run: Reportable) -> str:
    """Return how the run ended, as in "failed with Hang at 2 ms, seed 7"."""
    took = format_seconds(run.elapsed)
    parts = [f"passed in {took}"]
    if run.error is not None:
        parts = [f"failed with {type(unwrapped(run.error)).__name__} at {took}"]
    if run.seed is not None:
        parts.append(f"seed {run.seed}")
    if run.hazards:
        parts.append(counted(len(run.hazards), "hazard"))
    return ", ".join(parts)


def unwrapped(error: BaseException) -> BaseException:
    """Return the error that task groups have wrapped, if they hold only one."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def hang_in(error: BaseException | None) -> Hang | None:
    """Return the hang with which a run ended, even if a hazard is blamed for it."""
    errors = () if error is None else (unwrapped(error), error.__cause__)
    return next((each for each in errors if isinstance(each, Hang) and not each.limit), None)


def first_error(error: BaseException) -> BaseException:
    """Return the first error inside a group. Those after it are mostly its effects."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def headline(error: BaseException) -> str:
    """Return the type of the first error in `error`, and the first line of its message."""
    return failure_text(first_error(error)).partition("\n")[0][:400]


def failure_text(error: BaseException) -> str:
    """Return an error's type, message and notes, then those of its members and its cause."""
    lines: list[str] = []
    seen: list[BaseException] = []

    def add(one: BaseException, lead: str) -> None:
        if len(seen) >= 20 or any(one is other for other in seen):
            return
        seen.append(one)
        lines.append(f"{lead}{type(one).__name__}: {_message(one)}".removesuffix(": "))
        lines.extend(map(str, getattr(one, "__notes__", ())))
        for member in one.exceptions if isinstance(one, BaseExceptionGroup) else ():
            add(member, "- ")
        if one.__cause__ is not None:
            add(one.__cause__, "Caused by ")

    add(unwrapped(error), "")
    add(error, "Raised in ")
    return "\n".join(lines)


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # a user's broken __str__ must not cost them the report
        return "(its message cannot be printed)"
