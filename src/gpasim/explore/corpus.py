"""A folder of failures that later searches try first, even after the program has been edited.

Each failure is a JSON file of its own, so processes that share the folder never share a file.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import attrs

from gpasim._output import printable, write_atomically
from gpasim.errors import InputError
from gpasim.explore.causes import NotDeterministic, RunStuck
from gpasim.explore.fitting import Departure, departures_of, fitted_runs
from gpasim.explore.tally import Example, Tally
from gpasim.explore.time_limit import CutShort
from gpasim.explore.trials import Trials
from gpasim.runner.replay_text import decode

_FORMAT: Final = {"format": "gpasim-failure", "version": 1}
_PATTERN: Final = "failure-*.json"
_MOST_DEPARTURES: Final = 200
_MOST_BYTES: Final = 2**20


class Corpus:
    """The folder of one search. `verdicts` gets a line for each entry that is tried."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise InputError(f"corpus must be the path of a folder, not {folder!r}.")
        self._folder = Path(folder).expanduser()
        if self._folder.exists() and not self._folder.is_dir():
            raise InputError(f"corpus must be a folder, and {folder} is a file.")
        self.verdicts: list[str] = []
        self._files: dict[str, Path] = {}
        """For each cause that an entry has brought back, that entry's file."""

    def try_entries(self, trials: Trials, tally: Tally) -> None:
        """Fit each entry to the program, and count a run for each that still fails."""
        for index, file in enumerate(sorted(self._folder.glob(_PATTERN))):
            try:
                cause, departures, runaway_steps = _read(file)
            except (OSError, ValueError, TypeError, LookupError, RecursionError) as error:
                self.verdicts.append(f"{file.name} is passed over: {_problem(error)}.")
                continue
            config = trials.config
            setup = attrs.evolve(config.setup, runaway_steps=runaway_steps)
            trials.config = attrs.evolve(config, setup=setup)
            verdict = "no longer fits: not all of its departures come up, with these faults"
            for trial, fits in fitted_runs(trials, departures):
                if isinstance(trial.error, CutShort):
                    verdict = "was not tried to the end, for lack of time"
                    break
                if trial.cause is not None:
                    tally.add(trial, index)
                    tally.runaway_steps = max(tally.runaway_steps, runaway_steps)
                    self._files.setdefault(trial.cause, file)
                    verdict = f"still fails, with {trial.cause}"
                    break
                verdict = "no longer fails" if fits else verdict
            self.verdicts.append(f"{file.name} ({cause}) {verdict}.")
            trials.config = config

    def keep(self, trials: Trials, examples: Sequence[Example], runaway_steps: int) -> None:
        """Store each new failure that can be repeated. An entry that came back stays as it is."""
        for example in examples:
            unfit = not example.ended or isinstance(example.error, RunStuck | NotDeterministic)
            if unfit or example.cause in self._files or example.rank[0] > _MOST_DEPARTURES:
                continue
            trial = trials.repeat(decode(example.replay))
            if trial.cause != example.cause:
                continue
            entry = {
                **_FORMAT,
                "cause": example.cause,
                "story": example.story.splitlines(),
                "runaway_steps": runaway_steps,
                "departures": [attrs.asdict(each) for each in departures_of(trial)],
            }
            name = hashlib.sha256(ascii((example.cause, entry["departures"])).encode()).hexdigest()
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                file = self._folder / _PATTERN.replace("*", name[:12])
                write_atomically(file, json.dumps(entry, indent=2) + "\n")
            except OSError as error:  # the finding matters more than its entry
                self.verdicts.append(f"{example.cause} could not be kept: {error}.")


def _read(file: Path) -> tuple[str, list[Departure], int]:
    if not file.is_file() or file.stat().st_size > _MOST_BYTES:
        raise InputError("an entry is a file of at most 1 MiB")
    entry = json.loads(file.read_bytes())
    if entry["format"] == _FORMAT["format"] and entry["version"] != _FORMAT["version"]:
        raise InputError(f"it is of version {entry['version']!r}, and this gpasim reads version 1")
    if entry["format"] != _FORMAT["format"] or len(entry["departures"]) > _MOST_DEPARTURES:
        raise ValueError("it is not what gpasim wrote")
    departures = [Departure(**each) for each in entry["departures"]]
    return printable(str(entry["cause"])), departures, max(int(str(entry["runaway_steps"])), 0)


def _problem(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    detail = str(error.args[0] if error.args else "")[:100]
    return f"it is damaged ({type(error).__name__}: {detail}). Restore or delete it"
