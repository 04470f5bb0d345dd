"""How one test is to run, from its markers, the command line and the ini file."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Final, Literal

import attrs
import pytest

from gpasim.checks.hazards import allowed_hazards
from gpasim.counters.cards import Card, find_card
from gpasim.errors import InputError, did_you_mean
from gpasim.explore.campaign import checked_count, checked_seconds
from gpasim.explore.proof.prover import checked_late
from gpasim.explore.trials import STUCK_AFTER
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits
from gpasim.kernel.loop import checked_seed
from gpasim.pytest_plugin.fault_sources import FaultSources
from gpasim.runner.replay import Replay, Setup, checked_timing
from gpasim.runner.schedules import Seeded
from gpasim.runner.simulation import Simulation
from gpasim.runner.typed_values import parse_time

_FIXED_BY_REPLAY: Final = ("seed", "runs", "prove", "faults")


def _checked_runs(runs: object) -> int:
    return checked_count(runs, "runs")


def _checked_patience(seconds: object) -> float | None:
    return checked_seconds(seconds, "stuck_after")


def _checked_time_limit(seconds: object) -> float | None:
    return checked_seconds(seconds, "time_limit")


def _checked_max_failures(count: object) -> int | None:
    return None if count is None else checked_count(count, "max_failures")


def _checked_prove(late: object) -> int | Literal[False] | None:
    return False if late is False else checked_late(late, "prove")


def _checked_replay(replay: object) -> str | None:
    if replay is not None and not isinstance(replay, str):
        raise InputError(f"replay must be the string that a failure gave, not {replay!r}.")
    return replay


@attrs.frozen(kw_only=True)
class Settings:
    """The markers' arguments, once the ini file and the command line have had their say."""

    seed: int | None = attrs.field(default=None, converter=attrs.converters.optional(checked_seed))
    replay: str | None = attrs.field(default=None, converter=_checked_replay)
    runs: int | None = attrs.field(default=None, converter=attrs.converters.optional(_checked_runs))
    prove: int | Literal[False] | None = attrs.field(default=False, converter=_checked_prove)
    """The bound of a proof, as `late` is. False: it is none."""
    timing: bool = attrs.field(default=True, converter=checked_timing)
    allow_hazards: tuple[str, ...] = attrs.field(default=(), converter=allowed_hazards)
    limits: Limits = DEFAULT_LIMITS
    card: Card | None = attrs.field(default=None, converter=attrs.converters.optional(find_card))
    stuck_after: float | None = attrs.field(default=STUCK_AFTER, converter=_checked_patience)
    time_limit: float | None = attrs.field(default=None, converter=_checked_time_limit)
    max_failures: int | None = attrs.field(default=None, converter=_checked_max_failures)
    faults: FaultSources = attrs.field(factory=FaultSources)

    @property
    def is_searched(self) -> bool:
        """Whether the test is stressed or proved."""
        return self.runs != 1 and (self.runs is not None or self.prove is not False)

    def simulation(self) -> Simulation:
        """Return a fresh simulation for a single run."""
        if self.replay is not None:
            return Simulation(
                replay=self.replay, allow_hazards=self.allow_hazards, limits=self.limits
            )
        faults = self.faults.of_single_run(is_seeded=self.seed is not None, timing=self.timing)
        setup = Setup.checked(faults, self.allow_hazards, self.limits)
        return Simulation(replay=Replay(None if self.seed is None else Seeded(self.seed), setup))

    def search_setup(self) -> Setup:
        """Return what each run of a search is given."""
        faults = self.faults.of_search(timing=self.timing)
        return Setup.checked(faults, self.allow_hazards, self.limits, self.timing)


def settings_of(test: pytest.Function) -> Settings:
    """Return the settings of `test`, or raise `InputError`."""
    try:
        given = _marker_arguments(test)
        settings = Settings(**{**given, "faults": FaultSources.of_markers(test)})
        settings.simulation().end()  # it has the last word on limits and replay strings
    except InputError as error:
        raise InputError(f"@pytest.mark.gpasim: {error}") from None
    config, option = test.config, test.config.option
    if option.gpasim_replay is not None:
        replay = option.gpasim_replay
        return attrs.evolve(settings, replay=replay, seed=None, runs=1, faults=FaultSources())
    if settings.replay is not None:
        return attrs.evolve(settings, faults=FaultSources())
    defaults = {name: value for name, value in _ini_defaults(config).items() if name not in given}
    options = _options(config)
    if given.get("runs") == 1:
        options.pop("runs", None)
    if {**given, **options}.get("prove", False) is not False:
        defaults.pop("runs", None)  # it is for stress, and would cut the proof short
    sources = settings.faults.with_those_of(config)
    return attrs.evolve(settings, **{**defaults, **options}, faults=sources)


def _ini_defaults(config: pytest.Config) -> dict[str, Any]:
    runs, limit = config.getini("gpasim_runs"), config.getini("gpasim_time_limit")
    return {
        "runs": checked_count(int(runs) if runs.isdecimal() else runs or 1, "gpasim_runs"),
        "timing": config.getini("gpasim_timing"),
        "time_limit": parse_time(limit, "gpasim_time_limit") if limit else None,
    }


def _options(config: pytest.Config) -> dict[str, Any]:
    option = config.option
    given = {name: getattr(option, f"gpasim_{name}") for name in ("seed", "runs", "max_failures")}
    if option.gpasim_time_limit is not None:
        given["time_limit"] = parse_time(option.gpasim_time_limit, "--gpasim-time-limit")
    if option.gpasim_no_timing:
        given["timing"] = False
    given = {name: value for name, value in given.items() if value is not None}
    if (late := option.gpasim_prove) is not None:
        given["prove"] = None if late == "all" else int(late) if late.isdecimal() else late
    return given


def _marker_arguments(test: pytest.Function) -> dict[str, Any]:
    """Merge the markers of the module, the class and the function. The closest wins."""
    merged: dict[str, Any] = {}
    for node in test.listchain():
        for mark in node.own_markers:
            if mark.name == "gpasim":
                _check_names(mark)
                for name in _FIXED_BY_REPLAY:
                    if mark.kwargs.get("replay") is not None:
                        merged.pop(name, None)
                    elif name in mark.kwargs:
                        merged.pop("replay", None)
                merged.update(mark.kwargs)
    return merged


def _check_names(mark: pytest.Mark) -> None:
    if mark.args:
        raise InputError(f"name each argument, as in runs=100. {mark.args[0]!r} has no name.")
    known = attrs.fields_dict(Settings)
    for name in mark.kwargs:
        if name not in known:
            hint = did_you_mean(name, known) or f" It takes {', '.join(known)}."
            raise InputError(f"there is no argument {name!r}.{hint}")
        if name in _FIXED_BY_REPLAY and mark.kwargs.get("replay") is not None:
            raise InputError(f"a replay string is one run, with its faults. Leave out {name}=.")


def pages_folder(config: pytest.Config) -> Path | None:
    """Return where failing tests save their pages, if they do."""
    folder: str | None = config.option.gpasim_html
    return None if folder is None else config.invocation_params.dir / Path(folder).expanduser()


def check_options(config: pytest.Config) -> None:
    """Refuse bad `--gpasim-*` options before any test runs."""
    option = config.option
    if option.gpasim_runs is not None and option.gpasim_runs < 1:
        raise pytest.UsageError(f"--gpasim-runs must be 1 or more, not {option.gpasim_runs}.")
    try:
        Settings(**_options(config), faults=FaultSources().with_those_of(config))
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    if option.gpasim_replay is not None:
        if (option.gpasim_runs, option.gpasim_seed, option.gpasim_prove) != (None, None, None):
            raise pytest.UsageError(
                "--gpasim-replay repeats one run. Leave out --gpasim-runs and --gpasim-seed, "
                "and --gpasim-prove."
            )
        try:
            Settings(replay=option.gpasim_replay).simulation().end()
        except InputError as error:
            raise pytest.UsageError(f"--gpasim-replay: {error}") from None
    if (folder := pages_folder(config)) is not None and folder.exists() and not folder.is_dir():
        raise pytest.UsageError(f"--gpasim-html takes a folder, and {folder} is a file.")
