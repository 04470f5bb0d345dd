"""Starts a program in a session of its own, and leaves nothing of it behind."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import select
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from time import monotonic
from typing import IO, Final

import attrs

from gpasim.errors import InputError
from gpasim.gpu.device import Gpu
from gpasim.native.launch.command import Command
from gpasim.native.launch.output import MOST_KEPT, KeptOutput
from gpasim.native.process import procfs

_LONGEST_FOLDER: Final = 80  # the path of a socket has at most 107 bytes
_SESSION_FILE: Final = "session"
_GRACE: Final = 0.5
_NO_RANDOM_ADDRESSES: Final = 0x0040000


class CannotStart(InputError):
    """The system has refused to start a program."""


@attrs.frozen(kw_only=True)
class Plumbing:
    """Where a program's standard streams lead."""

    stdin: bytes | Path | None = b""
    """Its input, a file with that, or None for this process's own."""
    stdout: int | None = None
    """A descriptor, to pass its output through. With None, both streams are kept."""
    most_kept: int = MOST_KEPT
    """Bytes of each stream."""
    folder: str | None = None
    """In which its private folder is made, for `end_launches_in`."""


def private_folder(parent: str | None = None) -> tempfile.TemporaryDirectory[str]:
    """Return a new folder that only this user can open, with room for a socket two levels down."""
    if parent is None and len(os.fsencode(tempfile.gettempdir())) > _LONGEST_FOLDER - 16:
        parent = "/tmp"
    return tempfile.TemporaryDirectory(prefix="gpasim-", dir=parent, ignore_cleanup_errors=True)


class Launch:
    """The processes of one run of a command, with their socket and their output."""

    def __init__(self, command: Command, gpu: Gpu, plumbing: Plumbing) -> None:
        self.stdout, self.stderr = KeptOutput(plumbing.most_kept), KeptOutput(plumbing.most_kept)
        self.pipes: dict[int, KeptOutput] = {}
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(private_folder(plumbing.folder)))
            environment = command.environment(gpu, folder)
            environment.update(GPASIM_SOCKET=str(folder / "socket"), GPASIM_PID=str(os.getpid()))
            self.listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self.listener.bind(environment["GPASIM_SOCKET"])
            self.listener.listen(socket.SOMAXCONN)
            self.listener.setblocking(False)
            with _input(plumbing.stdin, folder) as stdin, _fixed_addresses():
                self.child = stack.enter_context(
                    _start(command, environment, stdin, plumbing.stdout)
                )
            stack.callback(self.child.kill)
            (folder / _SESSION_FILE).write_text(str(self.child.pid))
            for pipe, kept in (self.child.stdout, self.stdout), (self.child.stderr, self.stderr):
                if pipe is not None:
                    os.set_blocking(pipe.fileno(), False)
                    self.pipes[pipe.fileno()] = kept
            self._cleanup = stack.pop_all()

    def drain(self, pipe: int) -> bool:
        """Keep what the program has written to a pipe, and tell whether more can come."""
        with contextlib.suppress(BlockingIOError):
            for _ in range(16):
                if not (data := os.read(pipe, 1 << 16)):
                    return False
                self.pipes[pipe].add(data)
        return True

    def close(self, waiting: Collection[int], hang_up: Callable[[], None]) -> None:
        """End every process. Those in `waiting` flush their output and exit on `hang_up`."""
        with self._cleanup:
            members = procfs.members_of(self.child.pid)
            _signal([pid for pid in members if pid not in waiting], signal.SIGTERM)
            hang_up()
            self.listener.close()
            _end_session(self.child.pid, [*members, *waiting], self._drain_all)
            self._drain_all()

    def _drain_all(self) -> None:
        for pipe in self.pipes:
            self.drain(pipe)


def end_launches_in(folder: str) -> None:
    """End what is left of the launches that processes made in `folder` before they were killed."""
    for file in Path(folder).glob(f"*/{_SESSION_FILE}"):
        if session := file.read_text():
            _signal(members := procfs.members_of(int(session)), signal.SIGTERM)
            _end_session(int(session), members, lambda: None)


def _end_session(session: int, members: list[int], meanwhile: Callable[[], None]) -> None:
    """Give `members` a moment to end by themselves, and then kill all that is left."""
    start = monotonic()
    while members and monotonic() < start + 4 * _GRACE:
        if monotonic() > start + _GRACE:
            _signal(members, signal.SIGKILL)
        meanwhile()
        select.select([], [], [], 0.001)
        members = list(filter(procfs.has_not_ended, members)) or procfs.members_of(session)


def _signal(pids: Collection[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _input(
    stdin: bytes | Path | None, folder: Path
) -> contextlib.AbstractContextManager[IO[bytes] | None]:
    if stdin is None:
        return contextlib.nullcontext()
    if isinstance(stdin, bytes):
        (folder / "input").write_bytes(stdin)
        stdin = folder / "input"
    return stdin.open("rb")


@contextlib.contextmanager
def _fixed_addresses() -> Iterator[None]:
    """Lay a child's memory out the same way every time, where the system allows that."""
    personality = ctypes.CDLL(None).personality
    before = personality(0xFFFFFFFF)
    personality(before | _NO_RANDOM_ADDRESSES)
    try:
        yield
    finally:
        personality(before)


def _start(
    command: Command, environment: dict[str, str], stdin: IO[bytes] | None, stdout: int | None
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command.argv,
            executable=command.executable,
            cwd=command.cwd,
            env=environment,
            stdin=stdin,
            stdout=subprocess.PIPE if stdout is None else stdout,
            stderr=subprocess.PIPE if stdout is None else None,
            start_new_session=True,
        )
    except OSError as error:
        hints = {
            errno.ENOEXEC: "A script needs a first line such as #!/bin/sh.",
            errno.ENOENT: "The interpreter that it names is missing, or its lines end in CRLF.",
        }
        problem = f"Cannot start {command.argv[0]}: {error.strerror}."
        raise CannotStart(f"{problem} {hints.get(error.errno or 0, '')}".rstrip()) from None
