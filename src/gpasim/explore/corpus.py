"""A folder of failures that later searches try first, even after the program has been edited.

Each failure is a JSON file of its own, so processes that share the folder never share a file.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

import attrs

from gpasim._output import printable, write_atomically
from gpasim.errors import InputError
from gpasim.explore.causes import NotDeterministic, RunStuck
from gpasim.explore.fitting import Departure, departures_of, fitted_runs
from gpasim.explore.tally import Example, Tally
from gpasim.explore.time_limit import CutShort
from gpasim.explore.trial import Trial
from gpasim.explore.trials import Trials
from gpasim.faults.base import Fault, FaultCounts
from gpasim.runner.replay_fields import faults_as_json, faults_from_json

_FORMAT: Final = {"format": "gpasim-failure", "version": 1}
_PATTERN: Final = "failure-*.json"
_MOST_DEPARTURES: Final = 200
_MOST_BYTES: Final = 2**20
_GRACE_SECONDS: Final = 2.0


class _Entry(NamedTuple):
    cause: str
    departures: list[Departure]
    runaway_steps: int
    faults: list[Fault]


class Corpus:
    """The folder of one search. `verdicts` gets a line for each entry that is tried.

    An entry carries those of the `passing` faults that it needs, for the next search may not be
    given them. Of the faults that an entry carries, those that `may_arm` accepts are armed for it.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        passing: Collection[Fault] = (),
        may_arm: Callable[[Fault], bool] = lambda _: False,
    ) -> None:
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise InputError(f"corpus must be the path of a folder, not {folder!r}.")
        self._folder = Path(folder).expanduser()
        if self._folder.exists() and not self._folder.is_dir():
            raise InputError(f"corpus must be a folder, and {folder} is a file.")
        self._passing, self._may_arm = passing, may_arm
        self.verdicts: list[str] = []
        self.untried: list[str] = []
        """The names of the entries of which nothing is known."""
        self._files: dict[str, Path] = {}
        """For each cause that an entry has brought back, that entry's file."""

    def entries(self) -> list[Path]:
        return sorted(self._folder.glob(_PATTERN))

    def try_entries(self, trials: Trials, tally: Tally) -> None:
        """Fit each entry to the program, and count a run for each that still fails."""
        config = trials.config
        for index, file in enumerate(self.entries()):
            try:
                entry = _read(file)
            except (OSError, ValueError, TypeError, LookupError, RecursionError) as error:
                self.verdicts.append(f"{file.name} is passed over: {_problem(error)}.")
                self.untried.append(file.name)
                continue
            setup = config.setup.adding(filter(self._may_arm, entry.faults))
            setup = attrs.evolve(setup, runaway_steps=entry.runaway_steps)
            trials.config = attrs.evolve(config, setup=setup)
            verdict = self._try(file, entry, trials, partial(tally.add_earlier, index=index))
            self.verdicts.append(f"{file.name} ({entry.cause}) {verdict}.")
        trials.config = config

    def _try(
        self, file: Path, entry: _Entry, trials: Trials, count: Callable[[Trial], None]
    ) -> str:
        has_fitted = False
        for trial, fits in fitted_runs(trials, entry.departures):
            if trial.cause is not None and not isinstance(trial.error, CutShort):
                count(trial)
                self._files.setdefault(trial.cause, file)
                return f"still fails, with {trial.cause}"
            if trial.cut_short is not None or time.monotonic() > trials.deadline + _GRACE_SECONDS:
                self.untried.append(file.name)
                return "was not tried to the end, for lack of time"
            has_fitted |= fits
        if has_fitted:
            return "no longer fails"
        return "no longer fits: not all of its departures come up, with these faults"

    def keep(self, trials: Trials, examples: Sequence[Example], runaway_steps: int) -> None:
        """Store each new failure that can be repeated. An entry that came back stays as it is."""
        for example in examples:
            unfit = not example.ended or isinstance(example.error, RunStuck | NotDeterministic)
            if unfit or example.cause in self._files or example.rank[0] > _MOST_DEPARTURES:
                continue
            trial = trials.repeat(example.loosely_repeated())
            if trial.cause != example.cause:
                continue
            entry = {
                **_FORMAT,
                "cause": example.cause,
                "story": example.story.splitlines(),
                "runaway_steps": runaway_steps,
                "departures": [attrs.asdict(each) for each in departures_of(trial)],
            }
            strikes = trial.simulation.world.component(FaultCounts).strikes
            if needed := [fault for fault in self._passing if strikes.get(fault)]:
                entry["faults"] = faults_as_json(needed)
            name = hashlib.sha256(ascii((example.cause, entry["departures"])).encode()).hexdigest()
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                file = self._folder / _PATTERN.replace("*", name[:12])
                write_atomically(file, json.dumps(entry, indent=2) + "\n")
            except OSError as error:  # the finding matters more than its entry
                self.verdicts.append(f"{example.cause} could not be kept: {error}.")


def _read(file: Path) -> _Entry:
    if not file.is_file() or file.stat().st_size > _MOST_BYTES:
        raise InputError("an entry is a file of at most 1 MiB")
    entry = json.loads(file.read_bytes())
    if entry["format"] == _FORMAT["format"] and entry["version"] != _FORMAT["version"]:
        raise InputError(f"it is of version {entry['version']!r}, and this gpasim reads version 1")
    if entry["format"] != _FORMAT["format"] or len(entry["departures"]) > _MOST_DEPARTURES:
        raise ValueError("it is not what gpasim wrote")
    departures = [Departure(**each) for each in entry["departures"]]
    steps, faults = max(int(str(entry["runaway_steps"])), 0), entry.get("faults", ())
    return _Entry(printable(str(entry["cause"])), departures, steps, faults_from_json(faults))


def _problem(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    detail = str(error.args[0] if error.args else "")[:100]
    return f"it is damaged ({type(error).__name__}: {detail}). Restore or delete it"
