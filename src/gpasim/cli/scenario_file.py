"""Finds the scenario that `FILE` or `FILE::name` stands for."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from gpasim._output import printable
from gpasim.cli.failures import users_traceback
from gpasim.errors import InputError, did_you_mean
from gpasim.faults.base import Fault, checked_faults

_SIMULATING = ("gpasim.runner", "gpasim.explore")


@attrs.frozen
class FoundScenario:
    """A scenario, and the module that it was found in."""

    scenario: Callable[[], Awaitable[Any]]
    name: str
    module: ModuleType

    @property
    def faults(self) -> tuple[Fault, ...]:
        """The module's list named FAULTS."""
        try:
            return checked_faults(getattr(self.module, "FAULTS", ()))
        except InputError as error:
            raise InputError(f"FAULTS in {self.module.__file__}: {error}") from None


def find_scenario(target: str) -> FoundScenario:
    """Import the file as `python FILE` would, but not as `__main__`, and pick its scenario."""
    file, separator, name = target.rpartition("::")
    if not separator:
        file, name = target, ""
    module = _imported(_existing(file), file)
    name = name or _only_scenario(module, file)
    try:
        scenario: Any = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        known = _scenarios(module)
        hint = did_you_mean(name, known) or f" Its scenarios are: {', '.join(known) or 'none'}."
        raise InputError(f"{file} has no {name!r}.{hint}") from None
    if not callable(scenario):
        kind = type(scenario).__name__
        raise InputError(f"{name} in {file} is of type {kind}. A scenario is an `async def`.")
    return FoundScenario(scenario, name, module)


def _existing(file: str) -> Path:
    path = Path(file)
    try:
        if path.is_dir():
            names = sorted(each.name for each in path.glob("*.py"))
            inside = f" It holds {', '.join(names[:20])}." if names else ""
            raise InputError(f"{file} is a folder. Name a Python file.{inside}")
        if not path.exists():
            before, colon, after = file.rpartition(":")
            if colon and Path(before).is_file():
                raise InputError(f"There is no file {file}. Use two colons: {before}::{after}")
            hint = did_you_mean(path.name, [each.name for each in path.parent.glob("*.py")])
            raise InputError(f"There is no file {file}.{hint}")
        if path.suffix.casefold() in (".csv", ".json", ".gz"):
            raise InputError(f"{file} is no scenario. To read a workload, use `gpasim profile`.")
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    return path.resolve()


def _imported(path: Path, file: str) -> ModuleType:
    root, parts = path.parent, [re.sub(r"\W", "_", path.stem)]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        parts.insert(0, root.name)
        root = root.parent
    for folder in (path.parent, root):
        sys.path.insert(0, str(folder))
    sys.path.append(str(Path.cwd()))
    name = ".".join(parts)
    if name in sys.modules or name in sys.stdlib_module_names:
        name += "_scenario"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    arguments, sys.argv = sys.argv, [file]
    try:
        # Bytecode is cached by size and second, so a quick edit and rerun could run stale code.
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        line = _failed_simulation(error)
        if line is None or not _scenarios(module):
            raise InputError(f"{file} does not import.\n{users_traceback(error)}") from None
        notice = (
            f"gpasim: the run that {file} starts on line {line} failed, so the lines after it were "
            'not read. Put it under `if __name__ == "__main__":`.'
        )
        print(printable(notice), file=sys.stderr)
    finally:
        sys.argv = arguments
    return module


def _failed_simulation(error: BaseException) -> int | None:
    """Return the file's line if `error` came out of a call of `run` or `stress` there."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if any(frame.f_globals.get("__name__", "").startswith(_SIMULATING) for frame, _ in frames):
        return frames[1][1]
    return None


def _scenarios(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if inspect.iscoroutinefunction(value)
        and not name.startswith("_")
        and getattr(value, "func", value).__module__ == module.__name__
        and not _needs_arguments(value)
    ]


def _needs_arguments(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind()
    except TypeError:
        return True
    return False


def _only_scenario(module: ModuleType, file: str) -> str:
    names = _scenarios(module)
    if callable(vars(module).get("scenario")) and not (names and _needs_arguments(module.scenario)):
        return "scenario"
    if len(names) == 1:
        return names[0]
    if names:
        choices = "".join(f"\n  {file}::{name}" for name in names)
        raise InputError(f"{file} has {len(names)} scenarios. Choose one:{choices}")
    is_tests = any(name.startswith("test_") for name in vars(module))
    fix = "Run its tests with pytest." if is_tests else "Define `async def scenario():`."
    raise InputError(f"{file} has no scenario: an `async def` that needs no arguments. {fix}")
