"""What goes over a thread's socket. c/wire.c has the other end.

A thread says hello, and then sends calls. It runs only between a reply and its next call that is
not batched. A reply carries the time, and the *effects* that the thread is to have on its memory.
"""

from __future__ import annotations

import enum
import select
import socket
import struct
from typing import Final, NamedTuple

from gpasim.native.process import procfs

HELLO: Final = struct.Struct("=III4xQQQ")
CALLERS: Final = 15
CALL: Final = struct.Struct(f"=IIQ{8 * CALLERS}s")
"""Size, number, return address and those above. A word for each parameter follows, then arrays."""
REPLY: Final = struct.Struct("=IIQq")
"""Size, flags, value and ticks. The effects follow."""
STACK: Final = struct.Struct("=48Q")

NEVER: Final = 2**63 - 1
"""The deadline of a wait that has none."""

_EFFECT: Final = struct.Struct("=IIQQ")
_CHANGES: Final = struct.Struct("=qq")
_CHUNK: Final = 1 << 16
_LOOK_AFTER: Final = 100  # milliseconds


class Greeting(enum.IntEnum):
    """Why a thread has connected. Only after the first two does it make calls."""

    ADOPT = enum.auto()
    """It has run free so far. The number is its `pthread_t`."""
    START = enum.auto()
    """An actor has created it. The number is its `pthread_t`."""
    WAKE = enum.auto()
    """It runs free, and has woken the actor with this thread id."""
    CRASH = enum.auto()
    """It has got this fatal signal. Its stack follows, and it waits until the socket closes."""
    SERVE = enum.auto()
    """The socket is for a `Channel`, which the number names."""


class Reply(enum.IntEnum):
    """The flags of a reply."""

    SEND_STACK = 1
    """This is no answer yet: send the return addresses, and wait on."""
    TURNS_ARE_OPEN = 2
    """Who goes next is being decided, so even a lock that is free is worth a call."""
    HAS_WAITED = 4
    SEND_MEMORY = 8
    """No answer either: send the bytes at the value's address, as many as stand for the ticks."""
    SEND_CHANGES = 16
    """Nor this: send the threads whose files or words have changed."""


class Effect(enum.IntEnum):
    """What a thread does before its call returns."""

    WRITE = enum.auto()
    TEXT = enum.auto()
    """Keep a string for good, and store a pointer to it. With no address, return that."""
    CALLBACK = enum.auto()
    SIGNAL = enum.auto()
    """Send itself the signal that this `siginfo_t` describes."""


class Outcome(enum.IntEnum):
    """How a wait has ended."""

    WOKEN = enum.auto()
    TIMED_OUT = enum.auto()
    UNSEEN = enum.auto()
    """It has not begun. Its end is up to something that is not simulated, so wait for real."""
    SIGNALLED = enum.auto()
    """A join has stopped for a signal, and is to go on."""


class Hello(NamedTuple):
    """The first thing that is said on a socket."""

    greeting: int
    pid: int
    tid: int
    number: int
    inside_at: int
    """The address of the count that is above 0 while the thread is in the driver."""
    now_at: int
    """The address of the ticks from which the process tells the time."""


def effect(kind: Effect, address: int, data: bytes, number: int = 0) -> bytes:
    """Return an effect as it is sent."""
    return _EFFECT.pack(kind, len(data), address, number) + data


def c_string(text: str) -> bytes:
    """Return `text` as C keeps it."""
    return text.encode(errors="surrogateescape") + b"\0"


class Output:
    """A pointer that a call was given to write through. The writes happen as the call returns."""

    __slots__ = ("_effects", "address")

    def __init__(self, address: int, effects: bytearray) -> None:
        self.address = address
        self._effects = effects

    def write(self, data: bytes, offset: int = 0) -> None:
        """Store `data`."""
        self._effects += effect(Effect.WRITE, self.address + offset, data)

    def pack(self, layout: str, *values: object) -> None:
        """Store `values` as `struct.pack` lays them out: "I" is a uint32_t, and "d" a double."""
        self.write(struct.pack(layout, *values))

    def point_to(self, text: str, offset: int = 0) -> None:
        """Store a `const char *` to `text`, which stays valid as long as the process lives."""
        self._effects += effect(Effect.TEXT, self.address + offset, c_string(text))


class Connection:
    """The simulator's end of one thread's socket."""

    def __init__(self, accepted: socket.socket, hello: Hello) -> None:
        self.socket = accepted
        self.hello = hello
        self._received = b""
        self._taken = 0
        self._answers = select.poll()
        self._answers.register(accepted, select.POLLIN)

    def take_call(self) -> tuple[bytes, int] | None:
        """Return the next call that has arrived whole, as a buffer and its place in that."""
        received, start = self._received, self._taken
        if len(received) - start < CALL.size:
            return None
        self._taken += CALL.unpack_from(received, start)[0]
        if (missing := self._taken - len(received)) > 0:
            received, start = received[start:] + self._read(missing), 0
            self._received, self._taken = b"", 0
        return received, start

    def receive(self) -> None:
        """Read what has arrived. Raises `ConnectionError` if the process has gone."""
        if not (fresh := self.socket.recv(_CHUNK)):
            raise ConnectionResetError
        self._received, self._taken = self._received[self._taken :] + fresh, 0

    def reply(self, flags: int, value: int, ticks: int, effects: bytearray) -> None:
        """Let the thread go on."""
        head = REPLY.pack(REPLY.size + len(effects), flags, value & 0xFFFF_FFFF_FFFF_FFFF, ticks)
        self.socket.sendall(head + effects, socket.MSG_NOSIGNAL)

    def stack(self) -> list[int]:
        """Return the return addresses, innermost first, of a thread that waits for a reply."""
        self.reply(Reply.SEND_STACK, 0, 0, bytearray())
        return self.read_stack()

    def memory(self, address: int, size: int) -> bytes:
        """Have a thread that waits for a reply read its memory. A wild address crashes it."""
        self.reply(Reply.SEND_MEMORY, address, size, bytearray())
        return self._read(size)

    def changes(self, ticks: int) -> tuple[int, list[int]]:
        """Have a thread that waits for a reply look at all that its process waits for.

        Return when its next timerfd expires, and the ids of the threads whose waits are over.
        """
        self.reply(Reply.SEND_CHANGES, 0, ticks, bytearray())
        due, count = _CHANGES.unpack(self._read(_CHANGES.size))
        return due, list(memoryview(self._read(4 * count)).cast("i"))

    def read_stack(self) -> list[int]:
        """Return the return addresses that the thread is sending."""
        return list(filter(None, STACK.unpack(self._read(STACK.size))))

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            while not self._answers.poll(_LOOK_AFTER):
                if procfs.is_held_by_own_debugger(self.hello.pid, self.hello.tid):
                    raise ConnectionResetError
            if not (fresh := self.socket.recv(min(size - len(data), 16 * _CHUNK))):
                raise ConnectionResetError
            data += fresh
        return bytes(data)
