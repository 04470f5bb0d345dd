"""Answers each of the library's functions through its namesake in `gpasim.gpa.flat`."""

from __future__ import annotations

import inspect
import struct
from collections.abc import Callable, Sequence
from typing import Any, Final

from gpasim._faces import impl_of
from gpasim.errors import GpaError, Status
from gpasim.gpa import flat
from gpasim.gpa.context import Session
from gpasim.gpa.flat.instance import CALLED
from gpasim.native.gpa.abi import FUNCTIONS, Function, slots
from gpasim.native.gpa.arguments import KINDS, Kind
from gpasim.native.gpa.client import CALLER, Client
from gpasim.native.gpa.wording import hazard_in_c
from gpasim.native.ipc.table import CallTable, Int, Text
from gpasim.native.ipc.wire import Output
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.knowledge import Knowledge

TABLE: Final = CallTable("gpa", 1)

_POLLS: Final = ("GpaIsPassComplete", "GpaIsSessionComplete")
_TABLE_HEAD: Final = struct.Struct("=II")


def _called_by(thread: Thread) -> Client:
    """Send `flat`'s calls in the thread's task to its own library, and messages to the thread."""
    client = thread.process.component(Client)
    CALLED.set(client)
    CALLER.set(thread)
    return client


@TABLE.batched
def dlopen_gpa(thread: Thread) -> None:
    """The library was loaded. If that is after a dlclose, its globals start afresh."""
    thread.process.component(Client).unload()


def _get_func_table(
    thread: Thread, table: Output | None, asked: Sequence[int], functions: Sequence[int]
) -> Status:
    client = _called_by(thread)
    try:
        client.entered("GpaGetFuncTable", ())
        if table is None:
            raise GpaError(Status.NULL_POINTER, "The table is NULL.")
        _shake_hands(client, table, asked, functions)
    except GpaError as error:
        return client.returned("GpaGetFuncTable", client.refused("GpaGetFuncTable", error))
    return client.returned("GpaGetFuncTable", None)


def _shake_hands(
    client: Client, table: Output, asked: Sequence[int], functions: Sequence[int]
) -> None:
    """Fill in as much of the table as the program says that it has."""
    major, size = asked
    # With a wrong major, only the size says for which release the program was built.
    is_of_3 = _TABLE_HEAD.size < size <= _TABLE_HEAD.size + 8 * len(slots(3))
    own_major = 3 if major == 3 or is_of_3 else 4
    pointers = b"".join(struct.pack("P", functions[at]) for at in slots(own_major))
    own_size = _TABLE_HEAD.size + len(pointers)
    table.write(_TABLE_HEAD.pack(own_major, own_size))
    if major != own_major:
        problem = (
            f"The table's major version is {major}, and one of {size} bytes must have {own_major}."
        )
        raise GpaError(Status.LIB_LOAD_MAJOR_VERSION_MISMATCH, problem)
    if size > own_size:
        problem = f"The table has {size} bytes, and that of {major}.x has at most {own_size}."
        raise GpaError(Status.LIB_LOAD_MINOR_VERSION_MISMATCH, problem)
    table.write(pointers[: max(size - _TABLE_HEAD.size, 0)], _TABLE_HEAD.size)
    client.major = major
    if major not in client.majors:
        client.majors.append(major)


async def _get_sample_result(
    thread: Thread, session_id: int, sample_id: int, size: int, results: Output | None
) -> Status:
    client = _called_by(thread)
    session: Any = client.find(session_id)
    # The stated size may be far more than is needed, and the rest must stay as it is.
    enabled = recorded = 0
    if isinstance(session, Session):
        enabled = len(impl_of(session).enabled)
        recorded = len(impl_of(session).recorded_counters())
    buffer = None if results is None else bytearray(8 * max(enabled, recorded))
    status = await flat.GpaGetSampleResult(session, sample_id, size, buffer)
    if status is Status.OK and results is not None and buffer is not None:
        results.write(bytes(buffer[: 8 * recorded]))
        _learn_from(thread, session)
    return status


def _learn_from(thread: Thread, session: object) -> None:
    """Take note that the host knows the lists of a session's complete passes to have run."""
    assert isinstance(session, Session)
    passes = (each for each in impl_of(session).passes if each.collected is not None)
    lists = (recorder.commands for each in passes for recorder in each.recorders)
    thread.process.component(Knowledge).learn_of_lists(lists)


def _forwarded(function: Function) -> Callable[..., Any]:
    """Return the handler of a function whose parameters say all that there is to it."""
    target = getattr(flat, function.name)
    kinds: list[tuple[Kind, slice]] = []
    for kind in map(KINDS.__getitem__, function.parameters):
        start = kinds[-1][1].stop if kinds else 0
        kinds.append((kind, slice(start, start + len(kind.sent))))
    outputs = [(at, kind.give, sent.start) for at, (kind, sent) in enumerate(kinds) if kind.give]

    def answer(thread: Thread, *values: Any) -> Any:
        client = _called_by(thread)
        arguments: list[Any] = [kind.take(client, *values[sent]) for kind, sent in kinds]
        hazards, before = client.hazards, len(client.hazards)
        status = target(*arguments)
        if len(hazards) > before:
            hazards[before:] = map(hazard_in_c, hazards[before:])
        if status is Status.OK:
            if target is flat.GpaCloseContext:
                client.closed(arguments[0])
            for at, give, pointer in outputs:
                give(client, values[pointer], arguments[at].value)
        return status

    async def poll(thread: Thread, *values: Any) -> Any:
        status = answer(thread, *values)
        thread.process.component(Client).polled(function.name, status)
        if status is Status.OK:
            _learn_from(thread, thread.process.component(Client).find(values[0]))
        if status is not Status.OK:  # an error too: another thread may be about to end the session
            await thread.pause_after_poll()
        return status

    async def wait(thread: Thread, *values: Any) -> Any:
        client = _called_by(thread)
        return await target(*(kind.take(client, *values[sent]) for kind, sent in kinds))

    if inspect.iscoroutinefunction(target):
        return wait
    return poll if function.name in _POLLS else answer


def _declare(function: Function) -> None:
    own: dict[str, Callable[..., Any]] = {
        "GpaGetFuncTable": _get_func_table,
        "GpaGetSampleResult": _get_sample_result,
    }
    sent = [form for kind in function.parameters for form in KINDS[kind].sent.values()]
    TABLE.add(
        function.name,
        own.get(function.name) or _forwarded(function),
        {str(at): form for at, form in enumerate(sent)},
        Text if function.returns_text else Int,
    )


for _function in FUNCTIONS:
    _declare(_function)
