"""Starts a program in a session of its own, and leaves nothing of it behind."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Final

import attrs

from gpasim.errors import InputError
from gpasim.gpu.device import Gpu
from gpasim.native.launch.command import CommandLine
from gpasim.native.launch.family import Family, adopting_orphans, send
from gpasim.native.launch.output import MOST_KEPT, KeptOutput
from gpasim.native.process import procfs

_LONGEST_FOLDER: Final = 80  # the path of a socket has at most 107 bytes
_SESSION_FILE: Final = "session"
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
    shares_terminal: bool = False
    """Whether it stays in this session, as a debugger must to get the terminal and Ctrl-C."""
    is_alone: bool = False
    """Whether this process runs nothing else meanwhile, so that any orphan is the program's."""


def private_folder(parent: str | None = None) -> tempfile.TemporaryDirectory[str]:
    """Return a new folder that only this user can open, with room for a socket two levels down."""
    with _in_temporary_folder():
        if parent is None and len(os.fsencode(tempfile.gettempdir())) > _LONGEST_FOLDER - 16:
            parent = "/tmp"
        return tempfile.TemporaryDirectory(prefix="gpasim-", dir=parent, ignore_cleanup_errors=True)


@contextlib.contextmanager
def _in_temporary_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise CannotStart(
            f"gpasim needs a temporary folder, and cannot use one: {error.strerror or error}"
            f"{where}. Set TMPDIR to a folder with a short path that can hold files and sockets."
        ) from None


class Launch:
    """The processes of one run of a command, with their socket and their output."""

    def __init__(self, command: CommandLine, gpu: Gpu, plumbing: Plumbing) -> None:
        self.stdout, self.stderr = KeptOutput(plumbing.most_kept), KeptOutput(plumbing.most_kept)
        self.pipes: dict[int, KeptOutput] = {}
        with contextlib.ExitStack() as stack, _in_temporary_folder():
            folder = Path(stack.enter_context(private_folder(plumbing.folder)))
            environment = command.environment(gpu, folder)
            environment.update(GPASIM_SOCKET=str(folder / "socket"), GPASIM_PID=str(os.getpid()))
            self.listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self.listener.bind(environment["GPASIM_SOCKET"])
            self.listener.listen(socket.SOMAXCONN)
            self.listener.setblocking(False)
            strangers = procfs.all_processes()
            if plumbing.is_alone:
                stack.enter_context(adopting_orphans())
            with _input(plumbing.stdin, folder) as stdin, _fixed_addresses():
                self.child = stack.enter_context(_start(command, environment, stdin, plumbing))
            stack.callback(self.child.kill)
            self.family = Family(self.child.pid, _mark_of(folder), strangers)
            if plumbing.is_alone:
                stack.enter_context(self.family.owning_orphans())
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
            members = self.family.members()
            send([pid for pid in members if pid not in waiting], signal.SIGTERM)
            hang_up()
            self.listener.close()
            self.family.end([*members, *waiting], self.drain_all)
            self.drain_all()

    def drain_all(self) -> None:
        """Keep what the program has written to either pipe."""
        for pipe in self.pipes:
            self.drain(pipe)


def end_launches_in(folder: str) -> None:
    """End what is left of the launches that processes made in `folder` before they were killed."""
    for file in Path(folder).glob(f"*/{_SESSION_FILE}"):
        if session := file.read_text():
            family = Family(int(session), _mark_of(file.parent))
            send(members := family.members(), signal.SIGTERM)
            family.end(members, lambda: None)


def _mark_of(folder: Path) -> str:
    return f"GPASIM_SOCKET={folder / 'socket'}"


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
    command: CommandLine, environment: dict[str, str], stdin: IO[bytes] | None, plumbing: Plumbing
) -> subprocess.Popen[bytes]:
    stdout = plumbing.stdout
    try:
        return subprocess.Popen(
            command.argv,
            executable=command.executable,
            cwd=command.cwd,
            env=environment,
            stdin=stdin,
            stdout=subprocess.PIPE if stdout is None else stdout,
            stderr=subprocess.PIPE if stdout is None else None,
            start_new_session=not plumbing.shares_terminal,
        )
    except OSError as error:
        hints = {
            errno.ENOEXEC: "A script needs a first line such as #!/bin/sh.",
            errno.ENOENT: "The interpreter that it names is missing, or its lines end in CRLF.",
        }
        problem = f"Cannot start {command.argv[0]}: {error.strerror}."
        raise CannotStart(f"{problem} {hints.get(error.errno or 0, '')}".rstrip()) from None
