"""What all faults share, and how they are armed."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Final

import attrs

from gpasim.errors import InputError
from gpasim.kernel.decisions import Delay, Strike
from gpasim.kernel.subjects import Actor, Mark, Subject
from gpasim.kernel.units import format_seconds, format_ticks, to_ticks
from gpasim.world.world import World, current_world

ALL: Final = Actor("fault", "all")
"""Whom a fault with a set time strikes."""


class MisplacedFault(InputError):
    """A fault names something that the scenario does not have."""


def check_span(fault: object, field: attrs.Attribute[Any], value: object) -> None:
    to_ticks(value, f"{type(fault).__name__}({field.name}=)")


check_optional_span: Any = attrs.validators.optional(check_span)


def check_probability(fault: object, _: object, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{type(fault).__name__}(chance=) must be from 0 to 1, not {value!r}.")


@attrs.frozen
class Fault:
    """What every fault has."""

    at: float | None = attrs.field(default=None, kw_only=True, validator=check_optional_span)
    chance: float = attrs.field(default=0.1, kw_only=True, validator=check_probability)

    _OPPORTUNITY: ClassVar[str] = "a submission"

    def _install(self, world: World) -> None:
        raise InputError("Fault is only a base class. Use one such as Jitter or DeviceLoss.")

    def _misplacement(self, world: World) -> str | None:
        """Say what it names that the scenario does not have, if there is such a thing."""
        return None

    def _trigger(self, world: World) -> Callable[[Actor], bool]:
        """Return a function that tells, at each opportunity, whether to strike."""
        counts, struck = world.component(FaultCounts), False

        def by_chance(actor: Actor) -> bool:
            counts.had_opportunity(self)
            return world.decisions.strikes(kind, actor, self.chance)

        def once(_: Actor) -> bool:
            nonlocal struck
            if struck or world.kernel.ticks < due:
                return False
            counts.had_opportunity(self)
            struck = True
            return True

        if self.at is not None:
            due = to_ticks(self.at, "at")
            return once
        kind = Strike(f"fault:{type(self).__name__}")
        world.kernel.decide_about_faults()
        return by_chance

    def _mark(self, world: World, subject: Subject | None, text: str) -> None:
        world.component(FaultCounts).struck(self)
        mark = Mark("fault", f"{type(self).__name__}: {text}", data=self)
        world.kernel.note(subject or world.timeline.run_subject, mark)

    def _delay(self, world: World, actor: Actor, longest: int) -> int:
        return world.decisions.delay(_delay_kind(type(self).__name__), actor, longest)

    def _set_timer(self, world: World, ticks: int, strike: Callable[[], None]) -> None:
        world.kernel.call_at_tick(ticks, strike, Actor("fault", type(self).__name__))


class FaultCounts:
    """What came of the faults of one run."""

    def __init__(self, world: World) -> None:
        self.strikes: dict[Fault, int] = {}
        """For each that was armed."""
        self._world = world
        self._used: set[Fault] = set()

    def had_opportunity(self, fault: Fault) -> None:
        self._used.add(fault)

    def struck(self, fault: Fault) -> None:
        self.strikes[fault] += 1

    def why_unused(self, fault: Fault) -> str | None:
        """Say why `fault` has had no opportunity, or return None if it has had one."""
        if fault in self._used:
            return None
        now = self._world.kernel.ticks
        if fault.at is not None and to_ticks(fault.at, "at") >= now:
            why = f"The run is over at {format_ticks(now)}. Give it an earlier time, or none."
        else:
            since = "" if fault.at is None else " at or after its time"
            why = f"It strikes at {fault._OPPORTUNITY}{since}, and there was none."
        return fault._misplacement(self._world) or why

    def unused(self, faults: Iterable[Fault]) -> list[str]:
        """Return a line for each of `faults` that has had no opportunity."""
        reasons = {fault: self.why_unused(fault) for fault in faults}
        return [never_used(described(fault), why) for fault, why in reasons.items() if why]

    def misplaced(self) -> MisplacedFault | None:
        """Return the error for the first fault that names something which is not there."""
        problems = (fault._misplacement(self._world) for fault in self.strikes)
        return next((MisplacedFault(problem) for problem in problems if problem), None)


def never_used(name: str, why: str) -> str:
    """Return the line for a fault that had no opportunity."""
    return f"The fault {name} never had an opportunity. {why}"


@functools.cache
def _delay_kind(fault: str) -> Delay:
    return Delay(f"fault:{fault} delay")


@functools.lru_cache
def described(fault: Fault) -> str:
    """Return `fault` as `--fault` takes it: with what differs from the defaults, and with units."""
    given = []
    for field in attrs.fields(type(fault)):
        if (value := getattr(fault, field.name)) != field.default:
            is_time = value is not None and field.validator in (check_span, check_optional_span)
            text = (
                format_seconds(value).replace(" ", "").replace(",", "") if is_time else repr(value)
            )
            given.append(f"{field.name}={text}")
    return f"{repr(fault).partition('(')[0]}({', '.join(given)})"


def checked_faults(faults: Fault | Iterable[Fault]) -> tuple[Fault, ...]:
    """Return a `faults` argument as a tuple, or say what in it is no fault."""
    many = isinstance(faults, Iterable) and not isinstance(faults, str)
    found: tuple[Any, ...] = tuple(faults) if many else (faults,)  # type: ignore[arg-type]
    for fault in found:
        if not isinstance(fault, Fault):
            raise InputError(
                f"faults takes values from gpasim.faults, such as [Jitter(up_to=1 * ms)] or "
                f"[DeviceLoss()], not {fault!r}."
            )
    return found


def added_up(*sources: Iterable[Fault]) -> tuple[Fault, ...]:
    """Return the faults of all `sources`, but for those that an earlier source has too."""
    found: tuple[Fault, ...] = ()
    for source in sources:
        found += tuple(fault for fault in source if fault not in found)
    return found


def install(world: World, faults: Iterable[Fault]) -> None:
    """Arm `faults` in a simulation."""
    for fault in faults:
        world.hooks.active = True
        world.component(FaultCounts).strikes.setdefault(fault, 0)
        fault._install(world)


def inject(*faults: Fault) -> None:
    """Arm faults from inside a scenario. `DeviceLoss(at=now())` strikes at the next await."""
    install(current_world("inject()"), checked_faults(faults))
