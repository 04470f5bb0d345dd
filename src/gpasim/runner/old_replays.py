"""Reads `g1-` and `g2-` replay strings, and turns them into departures as their run goes on.

Their numbers are: in version 2, an edition and Python's minor version; a kind of schedule with its
own numbers; how many decisions there were up to the last departure, and if any, a hash of those.
Version 1 is of edition 0, and knows actors by name.

A schedule may be a seed, so the generators here must go on drawing exactly what they drew then.
An *edition* says which kinds of decision there were. Those of edition 0 shared a random stream,
and each later kind had its own.
"""

from __future__ import annotations

import hashlib
import math
import random
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, Final

import attrs

from gpasim._words import counted
from gpasim.kernel.decisions import Decision, Delay, Kind, Order, Span, Strategy, Strike
from gpasim.kernel.subjects import Actor
from gpasim.runner.replay import PYTHON, Replay, ReplayMismatch, misfit
from gpasim.runner.replay_fields import Fields
from gpasim.runner.schedules import Scripted, short_hash
from gpasim.timeline.timeline import TimelineImpl

_FAULTS: Final = (
    "Jitter QueueStall LateResults ClockChange GpuHang DeviceLoss AllocationFailure DriverFailure"
)
_KINDS: Final = (
    (
        *("timer order", "wake order", "completion order", "submit latency"),
        *(f"fault:{name}{ending}" for name in _FAULTS.split() for ending in ("", " delay")),
    ),
    (
        *("fault:late wake-up", "fault:late submission", "fault:late results"),
        *("fault:longer work", "fault:shorter work"),
    ),
    ("lost turn", "next thread", "native turn", "native wake"),
)
_EDITIONS: Final = {name: edition for edition, names in enumerate(_KINDS) for name in names}
_WITH_THREADS: Final = 2
"""In earlier editions a job ran on the loop's thread, and `time.sleep` took no simulated time."""
_LEVELS: Final = 16
_MOST_STARTS: Final = 1000


def read_old(version: int, fields: Fields) -> Replay:
    """Return what a string of version 1 or 2 stands for."""
    edition, python = (0, PYTHON) if version == 1 else (fields.number(), fields.number())
    if edition >= len(_KINDS):
        raise ValueError
    is_seedless = (kind := fields.number()) == 0
    generator = _read_generator(kind, fields, by_name=version == 1)
    length = fields.number()
    check = fields.number() if length else 0
    run = _OldRun(generator, edition, length, check, python, version == 1, is_seedless)
    return Replay(run, fields.setup(), run)


def _read_generator(kind: int, fields: Fields, *, by_name: bool) -> Callable[[str], Strategy]:
    """Return what makes the generator for the kind of that name, or with "", for edition 0."""
    if kind == 0:
        return lambda name: _Uniform(_derived(0, name), faults_only=True)
    if kind == 1:
        rows = [[fields.number() for _ in range(3)] for _ in range(fields.number())]
        script = Scripted({(tag, count): value for tag, count, value in rows})
        return lambda _: _ByName(script.strategy()) if by_name else script.strategy()
    size, negative = divmod(fields.number(), 2)
    seed = -size if negative else size
    if kind == 2:
        return lambda name: _Uniform(_derived(seed, name))
    index, horizon = fields.number(), fields.number()
    if kind != 3 or horizon >> 48:
        raise ValueError
    make: Callable[[int], Strategy] = _Uniform if index % 2 else partial(_Biased, horizon=horizon)
    return lambda name: make(_derived((seed << 48) + index, name))


def _derived(seed: int, name: str) -> int:
    if not name:
        return seed
    return int.from_bytes(hashlib.blake2b(f"{seed:x} {name}".encode(), digest_size=16).digest())


@attrs.frozen
class _OldRun:
    """Both the schedule of a string and the check that a run fits it."""

    generator: Callable[[str], Strategy]
    edition: int
    length: int
    check: int
    python: int
    by_name: bool
    is_seedless: bool
    """Then decisions were counted only from when a fault was armed."""

    def strategy(self) -> Strategy:
        return _Streams(self)

    def had(self, kind: Kind, of_thread: bool) -> bool:
        """Tell whether the recorded run had such decisions."""
        is_too_new = _EDITIONS.get(kind.name, math.inf) > self.edition
        return not is_too_new and not (of_thread and self.edition < _WITH_THREADS)

    def mismatch(self, timeline: TimelineImpl, ended: bool) -> ReplayMismatch | None:
        waits = timeline.waits() if self.edition < _WITH_THREADS else ()
        if any(wait.subject.kind == "clock" for wait in waits):
            return misfit("It is from before `time.sleep` took simulated time")
        threads = {
            who.identity
            for _, who, _ in timeline.rows()
            if isinstance(who, Actor) and who.kind == "thread"
        }
        log = timeline.kernel.decisions.log
        log = [each for each in log if self.had(each.kind, each.identities[0] in threads)]
        starts = [0]
        if self.is_seedless:
            armed_by = next((at for at, each in enumerate(log) if each.kind.of_fault), 0)
            starts += range(armed_by, 0, -1)[:_MOST_STARTS]
        if any(self._hash(log[start : start + self.length]) == self.check for start in starts):
            return None
        covers = f"The string covers {counted(self.length, 'decision')} of the scheduler"
        if len(log) < self.length:
            how = f"{covers}, and this run ended after {len(log):,}"
        else:
            how = f"{covers}, and in this run they came at other times, or for other actors"
        is_known = ended or len(log) >= self.length + max(starts)
        return misfit(how, self.python) if is_known else None

    def _hash(self, log: Sequence[Decision]) -> int:
        lines = (
            f"{kind} {' '.join(names if self.by_name else map(str, identities))} {picked} {ticks}"
            for kind, names, identities, picked, ticks, *_ in log
        )
        return short_hash("\n".join(lines))


class _Streams:
    """Asks each kind's generator, up to the last departure. All else is plain."""

    def __init__(self, run: _OldRun) -> None:
        self._run = run
        self._generators: dict[str, Strategy] = {}
        self._left = run.length if run.length and not run.is_seedless else math.inf

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        return generator.first(kind, actors) if (generator := self._for(kind, actors[0])) else 0

    def level(self, kind: Delay, actor: Actor) -> int:
        return generator.level(kind, actor) if (generator := self._for(kind, actor)) else 0

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        generator = self._for(kind, actor)
        return generator is not None and generator.strikes(kind, actor, chance)

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        return generator.span(kind, actor, most) if (generator := self._for(kind, actor)) else 0

    def _for(self, kind: Kind, actor: Actor) -> Strategy | None:
        if not self._left or not self._run.had(kind, actor.kind == "thread"):
            return None
        self._left -= 1
        stream = kind.name if _EDITIONS[kind.name] else ""
        if stream not in self._generators:
            self._generators[stream] = self._run.generator(stream)
        return self._generators[stream]


@attrs.frozen
class _ByName:
    """Follows a script whose tags are made of names."""

    script: Strategy

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        return self.script.first(kind, list(map(_named, actors)))

    def level(self, kind: Delay, actor: Actor) -> int:
        return self.script.level(kind, _named(actor))

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        return self.script.strikes(kind, _named(actor), chance)

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        return 0


def _named(actor: Actor) -> Any:
    return SimpleNamespace(identity=actor.name)


class _Uniform:
    def __init__(self, seed: int, *, faults_only: bool = False) -> None:
        self._draw = random.Random(2 * abs(seed) + (seed < 0)).random
        self._faults_only = faults_only

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        return 0 if self._faults_only else int(self._draw() * len(actors))

    def level(self, kind: Delay, actor: Actor) -> int:
        return int(self._draw() * _LEVELS) if kind.of_fault or not self._faults_only else 0

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        return (kind.of_fault or not self._faults_only) and self._draw() < chance

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        return max(0, int((2 * self._draw() - 1) * (most + 1)))


class _Biased:
    def __init__(self, seed: int, horizon: int) -> None:
        self._random = draw = random.Random(2 * abs(seed) + (seed < 0)).random
        self._horizon = horizon = max(horizon, 2)
        style = draw()
        self._ranked = style < 0.6
        self._extreme = 0.6 <= style < 0.8
        self._density = min(0.5, (1 + 3 * draw()) / horizon) if style >= 0.9 else 1.0
        changes = int(4 * draw()) if self._ranked else 0
        self._changes = {1 + int(horizon * draw()) for _ in range(changes)}
        self._ranks: dict[str, float] = {}
        self._weights: dict[Kind, float] = {}
        self._taken = 0

    def first(self, kind: Order, actors: Sequence[Actor]) -> int:
        if self._plain(kind):
            return 0
        if not self._ranked:
            return int(self._random() * len(actors))
        ranks = [self._rank(actor) for actor in actors]
        best = ranks.index(max(ranks))
        if self._taken in self._changes:
            self._ranks[actors[best].name] = ranks[best] = -self._taken
            best = ranks.index(max(ranks))
        return best

    def level(self, kind: Delay, actor: Actor) -> int:
        if self._plain(kind):
            return 0
        if self._ranked:
            if self._taken in self._changes:
                self._ranks[actor.name] = (
                    -self._taken if self._rank(actor) > 0.5 else 1 + self._taken
                )
            return max(0, min(_LEVELS - 1, int((0.6 - self._rank(actor)) * 4 * _LEVELS)))
        if self._extreme:
            return (_LEVELS - 1) * (self._random() < 0.5)
        if self._density < 1 and self._random() < 0.5:
            return _LEVELS - 1
        return int(self._random() * _LEVELS)

    def strikes(self, kind: Strike, actor: Actor, chance: float) -> bool:
        self._step()
        weight = self._weight(kind)
        if weight < 0.35:
            return False
        if weight < 0.5:
            chance = min(chance, 1 / self._horizon)
        elif weight > 0.8:
            chance = max(chance, min(0.5, 5 * chance))
        return self._random() < chance

    def span(self, kind: Span, actor: Actor, most: int) -> int:
        if self._plain(kind) or self._random() > self._rank(actor) ** 4:
            return 0
        return most if self._extreme else int(most * self._random() ** 3)

    def _plain(self, kind: Kind) -> bool:
        self._step()
        if self._weight(kind) < 0.2:
            return True
        return self._density < 1 and self._random() >= self._density

    def _step(self) -> None:
        self._taken += 1
        if self._taken == 200 + 10 * self._horizon:
            self._ranked = self._extreme = False
            self._density = 1.0
            self._weights.clear()

    def _rank(self, actor: Actor) -> float:
        if actor.name not in self._ranks:
            self._ranks[actor.name] = self._random()
        return self._ranks[actor.name]

    def _weight(self, kind: Kind) -> float:
        if kind not in self._weights:
            fair = self._taken >= 200 + 10 * self._horizon
            self._weights[kind] = 0.6 if fair else self._random()
        return self._weights[kind]
