"""What a search found."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Final

import attrs

from gpasim._messages import Message
from gpasim._output import printable
from gpasim._words import counted
from gpasim.checks.scope import ProgramOutput
from gpasim.errors import UsageError
from gpasim.explore import unread
from gpasim.explore.causes import (
    Inconclusive,
    NotDeterministic,
    RunStuck,
    WorkerDied,
    cause_of,
    coded,
    first_leaf,
    headline,
    message_of,
)
from gpasim.explore.reach import Unreached
from gpasim.explore.trials import Execute
from gpasim.runner.outcome import Run, captioned
from gpasim.runner.replay import Replay
from gpasim.runner.replay_text import decode
from gpasim.runner.schedules import PLAIN
from gpasim.runner.simulation import Simulation
from gpasim.timeline.caption import Caption

TIME_LIMIT: Final = "time limit"
INTERRUPT: Final = "interrupt"
LOST_RUNS: Final = "lost runs"
BROKEN_EXECUTOR: Final = "broken executor"
MAX_FAILURES: Final = "max failures"
RUN_LIMIT: Final = "run limit"

PASSED: Final = "passed"
FAILED: Final = "failed"
INCONCLUSIVE: Final = "inconclusive"

_TRIES: Final = 3
_MOST_LINES: Final = 200
_UNREPEATED: Final = "It did not fail this way when it was run again."
_TELLING: Final = frozenset(
    ("verdict", "failures", "failed", "why_inconclusive", "stopped", "corpus")
)
"""Whoever reads one of these has looked at how a search came out."""

_STOPS: Final = {
    TIME_LIMIT: "the time limit was reached",
    RUN_LIMIT: "it had made all its runs",
    INTERRUPT: "it was interrupted",
    LOST_RUNS: "too many runs never ended, or killed their worker",
    BROKEN_EXECUTOR: "the executor broke",
    MAX_FAILURES: "it had found as many causes as it was to",
}


@attrs.frozen(eq=False, kw_only=True)
class Failure:
    """All the runs that failed for one cause, told by the simplest of them."""

    cause: str
    """What was raised and where. It is the same in every search that finds this bug."""
    error: BaseException
    """What the simplest run raised."""
    count: int
    """How many runs failed this way."""
    replay: str
    """Repeats the simplest run, as in `run(scenario, replay=...)`."""
    departures: int | None
    """In how many decisions that run differs from the plain schedule. None if it died."""
    story: str = attrs.field(repr=False)
    """Those departures and what came of them, in simulated time."""
    repeats: bool = attrs.field(default=True, repr=False)
    """False if a native program did not fail this way when that run was made again."""
    programs: tuple[ProgramOutput, ...] = attrs.field(default=(), repr=False)
    """The `name`, `returncode`, `stdout` and `stderr` of each native program in that run."""
    _execute: Execute = attrs.field(repr=False)
    _caption: Caption | None = attrs.field(default=None, repr=False)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Run the failure again, and write its page. One with departures has the plain run too."""
        if isinstance(self.error, RunStuck | WorkerDied):
            raise UsageError(f"A run that never ends has no page ({self.cause}). See its story.")
        try:
            if (failing := watched_again(self)) is None:
                raise UsageError(f"A run that does not repeat has no page ({self.cause}).")
            setup = decode(self.replay).setup
            is_alone = self.departures == 0 or isinstance(self.error, NotDeterministic)
            plain = None if is_alone else self._watched(Replay(PLAIN, setup))
        except SystemExit:
            raise UsageError("A run that exits the process has no page. See its story.") from None
        if self._caption is not None:
            failing = captioned(failing, self._caption)
        failing.save_html(path, beside=plain)

    def _watched(self, replay: Replay) -> Run[Any]:
        simulation = Simulation(replay=replay)
        simulation.timeline.watch()
        return self._execute(simulation)

    def __str__(self) -> str:
        details = message_of(self.error).partition("\n")[2]
        return self._told(self.story, textwrap.indent(details, "    "))

    def _told(self, *story: str) -> str:
        parts = list(story)
        if not self.repeats:
            parts += [_UNREPEATED, *output_of(self)]
        parts.append(f"Replay: {self.replay}")
        body = textwrap.indent("\n".join(filter(None, parts)), "  ")
        return printable(f"{self.cause}, in {counted(self.count, 'run')}\n{body}")


def story_below_error(failure: Failure) -> str:
    """Return a failure's story, for where its error has just been printed."""
    kind = type(first_leaf(failure.error)).__name__
    return failure.story.replace(f"! {headline(failure.error)}", f"! {kind}, as above")


def watched_again(failure: Failure) -> Run[Any] | None:
    """Repeat a failure for a page or a trace. None: it does not fail so again."""
    replay = decode(failure.replay)._replace(fingerprint=None)
    if isinstance(failure.error, NotDeterministic):  # which no single run shows
        return attrs.evolve(failure._watched(replay), error=failure.error)
    runs = (failure._watched(replay) for _ in range(_TRIES))
    return next((run for run in runs if run.error and cause_of(run.error) == failure.cause), None)


def output_of(failure: Failure) -> Iterator[str]:
    """Yield a paragraph for each stream that a native program has written to in a failure."""
    for program in failure.programs:
        from gpasim.native.launch.output import lines_in

        whose = "Its" if len(failure.programs) == 1 else f"{program.name}'s"
        for stream, text in ("output", program.stdout), ("standard error", program.stderr):
            if lines := text.splitlines():
                is_cut = len(lines) > _MOST_LINES
                cut = f" (the last {_MOST_LINES} of {lines_in(text):,} lines)" * is_cut
                yield "\n  ".join([f"{whose} {stream}{cut}:", *lines[-_MOST_LINES:]])


def captioned_failure(failure: Failure, caption: Caption) -> Failure:
    """Return `failure` with a caption for its page."""
    return attrs.evolve(failure, caption=caption)


@attrs.frozen(kw_only=True)
class Proof:
    """How far `prove` has got."""

    late: int | None
    """The bound that it was given."""
    complete: int | None
    """Every order with up to so many late events was tried. That is `late` if it is exhausted."""
    departures: int
    """So was every order with up to so many departures of any kind."""
    orders: int
    runs_left: int
    """About how many the branches that it knew of would have taken."""

    def shortfall(self) -> str:
        """Say which bound it has completed, where that is not its own."""
        done = "No bound is complete"
        if self.complete is not None and self.complete >= self.departures:
            done = f"Every order{with_up_to(self.complete)} was tried"
        elif self.departures:
            done = f"Every order with up to {counted(self.departures, 'departure')} was tried"
        left = f", and about {counted(self.runs_left, 'more run')} known to be left"
        return f"The proof is not complete. {done}{left * bool(self.runs_left)}."


def with_up_to(late: int | None) -> str:
    """Return the words for a bound, with a space before them."""
    if late is None:
        return ""
    return f" with up to {counted(late, 'late event')}" if late else " with no late events"


@attrs.frozen(eq=False, kw_only=True)
class StressReport:
    """The outcome of running one scenario under many schedules."""

    name: str
    """The scenario's name."""
    seed: int
    runs: int
    """How many schedules were run. Runs that shrink a failure or check determinism are extra."""
    failed: int
    """How many of them failed."""
    failures: tuple[Failure, ...]
    """One for each cause, the one with the fewest departures first."""
    distinct: int
    """How many runs differed from all others in some decision."""
    orders: int
    """How many different orders of state changes they had, or in a proof, of steps."""
    exhausted: bool = False
    """Whether nothing was left to try: no schedule, or in a proof, no order within its bound."""
    proof: Proof | None = attrs.field(default=None, repr=False)
    """How far it has got, if it is the report of `prove`."""
    sometimes: Mapping[str, int] = attrs.field(factory=dict, repr=False)
    """In how many runs each `sometimes` came true."""
    unreached: Unreached = attrs.field(factory=Unreached, repr=False)
    """The `states` that no run entered, and the `timeouts` that never fired."""
    transitions: Mapping[tuple[str, str, str], int] = attrs.field(repr=False)
    """How often each change was made, keyed as in ("session", "NOT_STARTED", "STARTED")."""
    stopped: str | None
    """Why it ended early, if it did: "time limit", "max failures", "interrupt", "lost runs",
    "broken executor", or for a proof, "run limit"."""
    corpus: tuple[str, ...] = attrs.field(default=(), repr=False)
    """A line for each entry of the corpus, which says whether it still fails."""
    why_inconclusive: tuple[str, ...] = attrs.field(default=(), repr=False)
    """If nothing failed, a line for each way in which the search could not do what was asked."""
    missed_deadlines: int = attrs.field(default=0, repr=False)
    """How many more runs ended at a deadline that only default lateness made them miss."""
    strikes: Mapping[str, int] = attrs.field(factory=dict, repr=False)
    """How often each fault struck."""
    differed: str | None = attrs.field(default=None, repr=False)
    """If a native program took two courses under one schedule, a line on where they parted."""
    _cut_short: str | None = attrs.field(default=None, repr=False)
    _unchecked: tuple[str, ...] = attrs.field(default=(), repr=False)

    @property
    def verdict(self) -> str:
        """One of "passed", "failed" and "inconclusive"."""
        return FAILED if self.failures else INCONCLUSIVE if self.why_inconclusive else PASSED

    def check(self) -> None:
        """Return if the search has passed.

        If it has failed, raise the error of the first failure, with this report as a note. Else
        raise `Inconclusive`, or if it was interrupted, `KeyboardInterrupt` again.
        """
        __tracebackhide__ = True
        if self.failures:
            first, *others = self.failures
            error, brief = first.error, self._told(first._told(story_below_error(first)), *others)
            note = Message("report", "gpasim: {report}", report=self, without_error=brief)
            if note not in getattr(error, "__notes__", ()):
                error.add_note(note)
            raise error
        if self.verdict == INCONCLUSIVE:
            raise (KeyboardInterrupt if self.stopped == INTERRUPT else Inconclusive)(str(self))

    if not TYPE_CHECKING:  # or a type checker would take any name for an attribute

        def __getattribute__(self, name: str) -> Any:
            if name in _TELLING:
                unread.discard(self)
            return object.__getattribute__(self, name)

    def to_json(self) -> dict[str, Any]:
        """Return the report as plain data."""
        return {
            "format": "gpasim-stress",
            "version": 1,
            "scenario": self.name,
            "verdict": self.verdict,
            "why_inconclusive": list(self.why_inconclusive),
            "seed": self.seed,
            "runs": self.runs,
            "failed": self.failed,
            "distinct": self.distinct,
            "orders": self.orders,
            "exhausted": self.exhausted,
            **({"proof": attrs.asdict(self.proof)} if self.proof else {}),
            "sometimes": dict(self.sometimes),
            "unreached": self.unreached.to_json(),
            "missed_deadlines": self.missed_deadlines,
            "strikes": dict(self.strikes),
            "unchecked": list(self._unchecked),
            "stopped": self.stopped,
            "differed": self.differed,
            **({"corpus": list(self.corpus)} if self.corpus else {}),
            "transitions": [
                {"kind": kind, "from": left, "to": entered, "count": count}
                for (kind, left, entered), count in self.transitions.items()
            ],
            "failures": [
                {
                    "cause": failure.cause,
                    "type": type(first_leaf(failure.error)).__name__,
                    "message": message_of(failure.error),
                    **coded(failure.error),
                    "count": failure.count,
                    "departures": failure.departures,
                    "replay": failure.replay,
                    "story": failure.story,
                    "repeats": failure.repeats,
                }
                for failure in self.failures
            ],
        }

    def __str__(self) -> str:
        return self._told(*self.failures)

    def _told(self, *failures: object) -> str:
        told = [f"{number}. {failure}" for number, failure in enumerate(failures, 1)]
        return "\n\n".join([printable(self._summary()), *told])

    def _summary(self) -> str:
        lines = [f"{self.name}: {outcome_of(self)}", *self.why_inconclusive]
        if self.runs and self.proof is None:
            lines.append(
                f"They took {counted(self.distinct, 'different schedule')}, with "
                f"{counted(self.orders, 'order')} of events, and made "
                f"{counted(len(self.transitions), 'kind')} of state transition."
            )
        return "\n".join([*lines, *caveats_of(self)])


def outcome_of(report: StressReport) -> str:
    """Return the verdict of `report` in a sentence."""
    runs, proof = counted(report.runs, "run"), report.proof
    if report.failed:
        verdict = (
            f"{report.failed:,} of {runs} failed, with {counted(len(report.failures), 'cause')}"
        )
    elif any(isinstance(failure.error, NotDeterministic) for failure in report.failures):
        verdict = f"{runs} passed, but the scenario is not deterministic"
    elif report.failures:
        verdict = f"{runs} passed, but a second run of one schedule failed"
    elif report.why_inconclusive:
        verdict = f"inconclusive, {f'after {runs}' if report.runs else 'no run finished'}"
    elif proof is not None:
        tried = with_up_to(proof.late) if report.exhausted else " that was tried"
        return f"No order{tried} fails: {counted(report.orders, 'order')} in {runs}."
    else:
        verdict = f"{runs} passed"
    return f"{verdict} (seed {report.seed})." if proof is None else f"{verdict}."


def caveats_of(report: StressReport) -> list[str]:
    """Return a line for each thing that the numbers of `report` do not tell."""
    lines = [*filter(None, [report.differed]), *report._unchecked]
    if report.proof is None and report.exhausted:
        lines.insert(0, "Nothing is left to try: those are all the schedules that it has.")
    elif report.proof is not None and report.runs and not report.exhausted:
        lines.insert(0, report.proof.shortfall())
    if not report.failures:
        lines += report.unreached.lines()
    if report.missed_deadlines and report.proof is not None:
        missed = f"{report.missed_deadlines:,} of the runs"
        lines.append(f"{missed} missed a deadline only by being late, which is no failure.")
    elif report.missed_deadlines:
        lines.append(
            f"{counted(report.missed_deadlines, 'more run')} missed a deadline only by being late, "
            "which is no failure, and went again with less."
        )
    if struck := [f"{fault} {counted(n, 'time')}" for fault, n in report.strikes.items()]:
        lines.append(f"Faults struck: {', '.join(struck)}.")
    lines += [f"Corpus: {verdict}" for verdict in report.corpus]
    if report.stopped:
        lines.append(f"The search stopped early, because {_STOPS[report.stopped]}.")
    return [*lines, *filter(None, [report._cut_short])]
