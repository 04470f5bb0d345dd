"""The scenario behind `gpasim exec`."""

from __future__ import annotations

import logging
import os
import re
import shlex
import stat
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Final

import attrs

from gpasim._faces import impl_of
from gpasim.cli.options import DEFAULT_CARD
from gpasim.cli.setting import Setting
from gpasim.explore.causes import RunStuck
from gpasim.gpu.device import Gpu
from gpasim.native.launch.command import CommandLine
from gpasim.native.launch.launch import Plumbing
from gpasim.native.process.completed import Completed, ThreadStuck
from gpasim.native.process.debugger import Debugger, debugged_in
from gpasim.native.process.program import Program
from gpasim.native.process.stopping import StopAt
from gpasim.native.watchdog.outside import STUCK_AFTER

_LOG: Final = logging.getLogger("gpasim")
_IMPATIENT: Final = 1.0
"""The real seconds that a thread gets in a search once one has been stuck."""


@attrs.frozen
class ExecSetting(Setting):
    """The options that both a single run and a search take. `target` is the command as typed."""

    argv: tuple[str, ...] = ()
    card: str = DEFAULT_CARD
    stuck_after: float = STUCK_AFTER
    stop_at: StopAt = attrs.field(factory=StopAt)

    def command_with(self, options: Sequence[str]) -> str:
        words = ["gpasim", "exec", *["--card", self.card] * (self.card != DEFAULT_CARD)]
        words += ["--stuck-after", f"{self.stuck_after:g}s"] * (self.stuck_after != STUCK_AFTER)
        if self.stop_at.frames is not None:
            words += ["--frames", str(self.stop_at.frames)]
        if self.stop_at.seconds is not None:
            words += ["--stop-after", f"{self.stop_at.seconds:.15g}s"]
        return shlex.join([*words, *options, "--", *self.argv])

    @property
    def name(self) -> str:
        """The program's name, which is also that of the scenario."""
        return PurePath((debugged_in(self.argv) or self.argv)[0]).name


class ProgramScenario:
    """Runs the program on a new GPU, and fails unless it exits with 0 or is stopped."""

    def __init__(self, setting: ExecSetting, plumbing: Plumbing, *, in_search: bool) -> None:
        self.__name__ = setting.name
        self.completed: Completed | None = None
        """How far the latest run in this process got."""
        self.notes: dict[str, str] = {}
        """Those of all runs in this process. Of notes that differ only in numbers, the first."""
        self._argv, self._card, self._stuck_after = setting.argv, setting.card, setting.stuck_after
        self.debugger: Debugger | None = None
        self._stop_at = setting.stop_at
        self._plumbing = attrs.evolve(plumbing, is_alone=True)
        self._in_search = in_search

    async def __call__(self) -> None:
        self.completed = None
        command = CommandLine.checked(self._argv)
        gpu = Gpu(self._card)
        impl_of(gpu).world.kernel.tasks.current().kind = "program"  # a C program has no tasks
        program = Program(
            gpu, command, self._plumbing, self._stuck_after, self._stop_at, self.debugger
        )
        _LOG.addFilter(_never)  # a program may well take long, so that is no news
        try:
            (await program.run()).check()
        except ThreadStuck as stuck:
            if not self._in_search:
                raise
            self._stuck_after = min(self._stuck_after, _IMPATIENT)
            raise RunStuck(stuck.args[0], f"thread {stuck.thread!r}") from None
        finally:
            _LOG.removeFilter(_never)
            self.completed = program.completed()
            for note in self.completed.notes:
                self.notes.setdefault(re.sub(r"\d+", "", note), note)


def _never(record: logging.LogRecord) -> bool:
    return False


def repeatable_input() -> Path | bytes:
    """Return the file that standard input comes from, which each run can read anew, or nothing."""
    path = Path(os.path.realpath("/proc/self/fd/0"))
    return path if path.exists() and stat.S_ISREG(path.stat().st_mode) else b""
