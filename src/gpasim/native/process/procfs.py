"""What Linux tells about a process and its threads from outside."""

from __future__ import annotations

import bisect
import contextlib
import os
import platform
import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Final, NamedTuple

_CALL_NUMBERS: Final = {
    "x86_64": "0 read 1 write 7 poll 19 read 20 write 23 select 34 pause 43 accept 44 send 45 recv "
    "46 send 47 recvmsg 61 waitpid "
    "73 flock 128 sigwait 130 sigsuspend 202 futex 230 nanosleep 232 epoll_wait 247 waitpid "
    "257 open 270 select 271 poll 281 epoll_wait 288 accept",
    "aarch64": "22 epoll_wait 32 flock 56 open 63 read 64 write 72 select 73 poll 95 waitpid "
    "98 futex 115 nanosleep 133 sigsuspend 137 sigwait 202 accept 207 recv 212 recvmsg "
    "242 accept 260 waitpid 65 read 66 write 206 send 211 send",
}.get(platform.machine(), "").split()
_BLOCKING_CALLS: Final = dict(zip(_CALL_NUMBERS[::2], _CALL_NUMBERS[1::2], strict=True))
_KERNEL_THREAD: Final = 0x00200000


class Status(NamedTuple):
    """Of a process or a thread."""

    state: str
    session: int
    seconds: float
    """The processor time that it has used."""
    parent: int = 0
    is_of_program: bool = False
    """False for a thread of the kernel, and for one that has gone."""

    @property
    def is_running(self) -> bool:
        """Whether it has a processor, or waits only for one or for a disk."""
        return self.state in "RD"


class SystemCall(NamedTuple):
    """One that has not returned."""

    number: int
    name: str
    arguments: list[int]
    place: int
    """The address to which it returns."""


class SignalSets(NamedTuple):
    """What a thread does about each signal. Those that it is in `sigwait` for are not blocked."""

    blocked: set[int]
    ignored: set[int]
    caught: set[int]


class Mapping(NamedTuple):
    """A range of a process's addresses."""

    start: int
    end: int
    is_shared: bool
    is_code: bool
    file: str
    base: int
    """Where the start of that file lies."""


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (a Path costs more than this)
            return os.fsdecode(file.read())
    except OSError:  # it has ended
        return ""


def _numbered(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []


def status_of(pid: int, tid: int | None = None) -> Status:
    """Return the status of a thread, by default the first. One that has gone is a zombie."""
    if not (fields := _read(f"/proc/{pid}/task/{tid or pid}/stat").rpartition(")")[2].split()):
        return Status("Z", 0, 0.0)
    used = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    is_of_program = not int(fields[6]) & _KERNEL_THREAD
    return Status(fields[0], int(fields[3]), used, int(fields[1]), is_of_program)


def signals_of(pid: int, tid: int) -> SignalSets:
    """Return the signals that a thread blocks, ignores and has handlers for."""
    status = _read(f"/proc/{pid}/task/{tid}/status")
    masks = re.findall(r"(?m)^Sig(?:Blk|Ign|Cgt):\s*(\w+)", status) or ["0"] * 3
    return SignalSets(*({n + 1 for n in range(64) if int(mask, 16) >> n & 1} for mask in masks))


def _field_of(pid: int, tid: int, name: str) -> str:
    found = re.search(rf"(?m)^{name}:\s*(\S+)", _read(f"/proc/{pid}/task/{tid}/status"))
    return found[1] if found else "0"


def is_pending(pid: int, tid: int, number: int) -> bool:
    """Tell whether a thread has yet to take a signal that was sent to it alone."""
    return bool(int(_field_of(pid, tid, "SigPnd"), 16) >> (number - 1) & 1)


def tracer_of(pid: int, tid: int) -> int:
    """Return the id of a thread's debugger, or 0."""
    return int(_field_of(pid, tid, "TracerPid"))


def command_line_of(pid: int) -> str:
    """Return a process's arguments, each with a NUL after it."""
    return _read(f"/proc/{pid}/cmdline")


def environment_of(pid: int) -> str:
    """Return a process's variables, each with a NUL after it. Another user's has none."""
    return _read(f"/proc/{pid}/environ")


def is_held_by_own_debugger(pid: int, tid: int) -> bool:
    """Tell whether a debugger that the process itself has started has stopped a thread.

    The leak sanitizer stops threads too, but only for a moment, and from a copy of the process.
    """
    ancestor = tracer = tracer_of(pid, tid)
    while ancestor not in (0, pid):
        ancestor = status_of(ancestor).parent
    is_own = ancestor == pid and command_line_of(tracer) != command_line_of(pid)
    return is_own and status_of(pid, tid).state == "t"


def threads_of(pid: int) -> list[int]:
    """Return the ids of a process's threads."""
    return _numbered(f"/proc/{pid}/task")


def is_running(pid: int, besides: Container[int] = ()) -> bool:
    """Tell whether any thread of a process is running, other than some."""
    return any(status_of(pid, tid).is_running for tid in threads_of(pid) if tid not in besides)


def all_processes() -> set[int]:
    """Return the ids of those on this machine."""
    return set(_numbered("/proc"))


def members_of(session: int) -> list[int]:
    """Return the live processes of a session."""
    members = []
    for pid in _numbered("/proc"):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session and has_not_ended(pid):
                members.append(pid)
    return members


def has_not_ended(pid: int) -> bool:
    """Tell whether a process has a thread left."""
    return any(status_of(pid, tid).state not in "ZX" for tid in threads_of(pid))


def system_call(pid: int, tid: int) -> SystemCall | None:
    """Return the call in which a thread is blocked, if Linux tells."""
    number, *words = _read(f"/proc/{pid}/task/{tid}/syscall").split() or [""]
    if not number.isdigit():
        return None
    *arguments, _, place = (int(word, 16) for word in words)
    return SystemCall(int(number), _BLOCKING_CALLS.get(number, "a system call"), arguments, place)


def blocking_call(pid: int, tid: int) -> tuple[str, str]:
    """Return the name of the call in which a thread is, and the file that it reads, if it does."""
    if (call := system_call(pid, tid)) is None:
        return "a system call", ""
    if call.name == "sigwait" and call.arguments[2]:
        return "sigtimedwait", ""
    return call.name, name_of_file(pid, call.arguments[0]) if call.name == "read" else ""


def name_of_file(pid: int, file: int) -> str:
    """Return the path of a descriptor, or a name such as "pipe:[123]"."""
    try:
        return os.readlink(f"/proc/{pid}/fd/{file}")  # noqa: PTH115
    except OSError:
        return "file"


def members_of_epoll(pid: int, file: int) -> list[int]:
    """Return the descriptors in an epoll set. Any other file has none."""
    return list(map(int, re.findall(r"(?m)^tfd: *(\d+)", _read(f"/proc/{pid}/fdinfo/{file}"))))


def has_both_ends(pids: Iterable[int], pipe: str) -> bool:
    """Tell whether some processes have a pipe open both to read and to write."""
    modes = set()
    for pid in pids:
        for file in _numbered(f"/proc/{pid}/fd"):
            if name_of_file(pid, file) == pipe:
                modes.update(re.findall(r"flags:\s*\d*(\d)", _read(f"/proc/{pid}/fdinfo/{file}")))
    return len(modes) > 1


def memory_of(pid: int, tid: int, address: int, size: int) -> bytes:
    """Return a thread's view of memory, or less of it where that cannot be read."""
    try:
        with Path(f"/proc/{pid}/task/{tid}/mem").open("rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)
    except OSError:
        return b""


def write_memory(pid: int, tid: int, address: int, data: bytes) -> None:
    """Store `data` in a thread's memory, unless that cannot be written."""
    path = Path(f"/proc/{pid}/task/{tid}/mem")
    with contextlib.suppress(OSError), path.open("r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), data, address)


class MemoryMap:
    """The mappings of a process. They are read again for an address that lies in none."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._mappings: list[Mapping] = []

    def at(self, address: int) -> Mapping | None:
        """Return the mapping that holds `address`."""
        if (found := self._find(address)) is None:
            self._refresh()
            found = self._find(address)
        return found

    def code_at(self, address: int) -> Mapping | None:
        """Return the mapping that holds an instruction. A library may be new where data was."""
        if (found := self._find(address)) is None or not found.is_code:
            self._refresh()
        return self._find(address)

    def _refresh(self) -> None:
        # The main thread may have ended, and then has no map.
        maps = (_read(f"/proc/{self._pid}/task/{tid}/maps") for tid in threads_of(self._pid))
        self._mappings = []
        bases: dict[str, int] = {}
        for line in next(filter(None, maps), "").splitlines():
            span, rights, offset, _, _, file = (*line.split(maxsplit=5), "")[:6]
            start, end = (int(edge, 16) for edge in span.split("-"))
            if not int(offset, 16):
                bases[file] = start
            kind = "s" in rights, "x" in rights
            self._mappings.append(Mapping(start, end, *kind, file, bases.get(file, start)))

    def _find(self, address: int) -> Mapping | None:
        at = bisect.bisect(self._mappings, address, key=lambda mapping: mapping.start) - 1
        return self._mappings[at] if at >= 0 and address < self._mappings[at].end else None
