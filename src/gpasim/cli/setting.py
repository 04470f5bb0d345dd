"""What `run` and `stress` both take: a scenario, its faults, and what counts as a failure."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Sequence
from typing import Any

import attrs

from gpasim.checks.hazards import allowed_hazards
from gpasim.errors import InputError, did_you_mean
from gpasim.faults import Fault
from gpasim.kernel.limits import Limits
from gpasim.runner.outcome import Run
from gpasim.runner.replay_text import LONGEST_SHOWN
from gpasim.runner.simulation import Simulation
from gpasim.runner.typed_values import parse_faults, parse_time, split_names


@attrs.frozen
class Setting:
    """The options, checked before the user's file is imported."""

    target: str
    faults: tuple[Fault, ...]
    drops_faults: bool
    """Whether one --fault was `none`."""
    allow_hazards: tuple[str, ...]
    limits: Limits
    typed: tuple[str, ...]
    """Those options, as they were given."""

    @classmethod
    def parse(
        cls,
        target: str,
        faults: Sequence[str] | None,
        hazards: Sequence[str] | None,
        limits: Sequence[str] | None,
    ) -> Setting:
        """Return the setting, or say which option is wrong."""
        names = split_names(hazards or [])
        given = {"--fault": faults, "--allow-hazard": hazards, "--limit": limits}
        return cls(
            target,
            parse_faults(faults or [], "--fault"),
            "none" in (faults or []),
            allowed_hazards("all" in names or names),
            _limits(limits or []),
            tuple(f"{option}={text}" for option, texts in given.items() for text in texts or []),
        )

    def check_schedule(self, seed: int | None, replay: str | None) -> None:
        """Refuse the options that a replay string leaves no room for."""
        if replay is not None and (seed is not None or self.faults):
            raise InputError(
                "--replay carries its own schedule and faults. Drop --seed and --fault."
            )

    def simulation(self, seed: int | None, replay: str | None) -> Simulation:
        """Return the simulation of a single run."""
        return Simulation(
            seed=seed,
            replay=replay,
            faults=self.faults,
            allow_hazards=self.allow_hazards,
            limits=self.limits,
        )

    def replay_command(self, replay: str) -> str:
        """Return the shell command that repeats a run. The string carries the other options."""
        return self.command_with(["--replay", replay])

    def command_for(self, run: Run[Any]) -> str:
        """Do the same for a single run. Where its string is too long to type, give its options."""
        if len(run.replay) <= LONGEST_SHOWN or (run.seed is None and not self.faults):
            return self.replay_command(run.replay)
        seed = [] if run.seed is None else [f"--seed={run.seed}"]
        return self.command_with([*seed, *self.typed])

    def command_with(self, options: Sequence[str]) -> str:
        """Return the shell command for a single run with `options`."""
        target = f"./{self.target}" if self.target.startswith("-") else self.target
        words = ["gpasim", "run", target, *options]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _limits(texts: Sequence[str]) -> Limits:
    names = list(attrs.fields_dict(Limits))
    limits = Limits()
    for text in filter(None, ",".join(texts).split(",")):
        name, _, given = (part.strip() for part in text.partition("="))
        if name not in names:
            hint = did_you_mean(name, names) or f" The limits are {', '.join(names)}."
            raise InputError(f"--limit takes NAME=VALUE, and there is no limit {name!r}.{hint}")
        if name == "time":
            limits = attrs.evolve(limits, time=parse_time(given, "--limit time"))
        else:
            limits = attrs.evolve(limits, **{name: _count(name, given)})
    return limits


def _count(name: str, text: str) -> int:
    try:
        number = float(text)
    except ValueError:
        number = 0
    if not (number >= 1 and float(number).is_integer()):
        raise InputError(f"--limit {name} takes a whole number from 1 up, as 1e8 is, not {text!r}.")
    return int(number)
