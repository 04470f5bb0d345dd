"""The calls of c/ordering.c. They are a check's own, and cost no turn."""

from __future__ import annotations

from typing import Final, NamedTuple

from gpasim.checks.scope import Scope
from gpasim.native.ipc.table import Bool, Handle, Out, Text, UInt
from gpasim.native.process.process import Process
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.calls.declaring import TABLE, objects
from gpasim.native.vulkan.ordering import ALL_GRAPHICS, Dependency, dependency
from gpasim.native.vulkan.witness.checker import Checker

_IMPLICIT: Final = dependency(ALL_GRAPHICS, -1, 0, 0)
"""What leads out of any render pass."""


class _Pass(NamedTuple):
    before: list[Dependency]
    after: list[Dependency]


class _Passes(dict[int, _Pass]):
    """The external dependencies of each VkRenderPass of a process."""

    def __init__(self, process: Process) -> None:
        super().__init__()


@TABLE.call
def _start_checks(thread: Thread, handle: Handle, is_wanted: Out) -> None:
    assert is_wanted is not None
    if thread.world.component(Scope).wants_costly_check():
        device = objects(thread).devices[handle]
        device.executor.witness = Checker(thread.process, device)
        is_wanted.pack("=?", True)


def start_command(thread: Thread, commands: int, name: str) -> None:
    """Take note of a command that writes memory, at the line from which a thread calls."""
    callers = thread.caller, thread.callers
    objects(thread).commands[commands].start_command(name, thread.actor, callers)


@TABLE.batched
def _start_command(thread: Thread, commands: Handle, name: Text, has_stop: Bool) -> None:
    if has_stop:
        objects(thread).commands[commands].recording.stops.append(None)
    start_command(thread, commands, str(name))


@TABLE.batched
def _depend(
    thread: Thread, commands: Handle, source: UInt, did: UInt, target: UInt, will: UInt
) -> None:
    recording = objects(thread).commands[commands].recording
    recording.sequence.append(dependency(source, did, target, will))


@TABLE.batched
def _create_pass(thread: Thread, handle: Handle) -> None:
    thread.process.component(_Passes)[handle] = _Pass([], [_IMPLICIT])


@TABLE.batched
def _add_to_pass(
    thread: Thread,
    handle: Handle,
    is_before: Bool,
    source: UInt,
    did: UInt,
    target: UInt,
    will: UInt,
) -> None:
    before, after = thread.process.component(_Passes)[handle]
    (before if is_before else after).append(dependency(source, did, target, will))


@TABLE.batched
def _begin_pass(thread: Thread, commands: Handle, handle: Handle) -> None:
    buffer = objects(thread).commands[commands]
    before, buffer.after_pass = thread.process.component(_Passes).get(handle, ((), ()))
    buffer.recording.sequence += before
