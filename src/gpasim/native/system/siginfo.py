"""One signal, as Linux describes and sends it."""

from __future__ import annotations

import ctypes
import os
import platform
import signal
import struct
from typing import Final, NamedTuple

SI_TIMER: Final = -2

_SI_QUEUE: Final = -1
_SIGINFO: Final = struct.Struct("=i4xi4xiIQ96x")
_WORDS: Final = struct.Struct("=3i8xIQ96x")
# The system calls rt_sigqueueinfo and rt_tgsigqueueinfo, which the C library does not wrap.
_TO_PROCESS, _TO_THREAD = (138, 240) if platform.machine() == "aarch64" else (129, 297)


class Siginfo(NamedTuple):
    """What a handler with SA_SIGINFO is told."""

    number: int
    code: int
    sender: int
    value: int

    @property
    def queues(self) -> bool:
        """Whether it is kept beside an equal one that is still pending."""
        return self.number >= signal.SIGRTMIN and self.code != SI_TIMER

    def packed(self) -> bytes:
        """Return it as a `siginfo_t`. A timer's count of overruns lies where a user's id does."""
        user = 0 if self.code == SI_TIMER else os.getuid()
        return _SIGINFO.pack(self.number, self.code, self.sender, user, self.value)

    def send(self, pid: int, tid: int) -> None:
        """Really send it to a thread, or with a `tid` of 0 to a process."""
        # Linux does not let another process pose as kill or pthread_kill.
        info = self if self.code == SI_TIMER else self._replace(code=_SI_QUEUE)
        _send(pid, tid, self.number, info.packed())


def send_words(pid: int, tid: int, number: int, words: tuple[int, int, int]) -> None:
    """Send a thread a signal that carries numbers as its errno, its user and its value."""
    error, user, value = words
    _send(pid, tid, number, _WORDS.pack(number, error, _SI_QUEUE, user & 0xFFFF_FFFF, value))


def _send(pid: int, tid: int, number: int, info: bytes) -> None:
    call = (_TO_THREAD, pid, tid) if tid else (_TO_PROCESS, pid)
    ctypes.CDLL(None).syscall(*map(ctypes.c_long, (*call, number)), info)


def name_of(number: int) -> str:
    """Return a name such as "SIGALRM"."""
    names = {member.value: member.name for member in signal.Signals}
    return names.get(number, f"signal {number}")
