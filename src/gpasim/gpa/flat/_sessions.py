"""The calls that run a session: its life, its command lists, its samples and their results."""

# ruff: noqa: N802

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterable

from gpasim._faces import impl_of
from gpasim._messages import Message
from gpasim._pointers import Out
from gpasim.errors import GpaError, InputError, Status
from gpasim.gpa.context import Context, Session
from gpasim.gpa.flat import _constants as k
from gpasim.gpa.flat._arguments import (
    context_of,
    given,
    memory,
    pointer,
    recorder_of,
    session_of,
    unsigned,
)
from gpasim.gpa.flat._calls import blocking_call, call
from gpasim.gpa.flat.instance import library
from gpasim.gpa.recording import Recorder
from gpasim.gpa.sample_type import checked_sample_type
from gpasim.gpu.device import CommandList, owned_by


@call
def GpaCreateSession(
    context_id: Context | None, sample_type: int, session_id: Out[Session] | None
) -> None:
    """Create a session of a kGpaSessionSampleType."""
    context = context_of(context_id)
    kind = checked_sample_type(unsigned(sample_type, "sample_type"))
    out = pointer(session_id, "session_id")
    out.value = context.create_session(kind)


@call
def GpaDeleteSession(session_id: Session | None) -> None:
    """Delete a session, and with it its command list ids."""
    session_of(session_id).delete()


@call
def GpaBeginSession(session_id: Session | None) -> None:
    """Make the session its context's active one."""
    session_of(session_id).begin()


@call
def GpaEndSession(session_id: Session | None) -> None:
    """End the session. If this fails, it stays active."""
    session_of(session_id).end()


@call
def GpaAbortSession(session_id: Session | None) -> None:
    """Return what GpaEndSession would, and free the context either way."""
    session = session_of(session_id)
    if (status := session.abort()) is not Status.OK:
        raise GpaError(status, f"{session} could not end. {session.context} is free all the same.")


@call
def GpaResetSession(session_id: Session | None) -> None:
    """Take the session back to its start, with no counters. This does not free the context."""
    session_of(session_id).reset()


@call
def GpaBeginCommandList(
    session_id: Session | None,
    pass_index: int,
    command_list: CommandList | None,
    command_list_type: int,
    command_list_id: Out[Recorder] | None,
) -> None:
    """Begin a list for one pass. As in C, the output must not hold a live id already."""
    session = session_of(session_id)
    impl_of(session).check_started()
    stated = unsigned(command_list_type, "command_list_type")
    if stated > k.kGpaCommandListSecondary:
        raise GpaError(Status.INVALID_PARAMETER, f"{stated} is no kGpaCommandList type.")
    commands = given(command_list, "command_list")
    if not isinstance(commands, CommandList):
        raise InputError(
            Message(
                "not-a-list",
                "command_list is a gpu.command_list(), not {given}.",
                given=repr(commands),
            )
        )
    owned_by(impl_of(session).device, commands, CommandList, "")
    kind = "Secondary" if commands.secondary else "Primary"
    fitting = k.kGpaCommandListSecondary if commands.secondary else k.kGpaCommandListPrimary
    if stated != fitting and (stated == k.kGpaCommandListNone or library().checks_list_type):
        problem = f"{commands} is {kind.lower()}, so its type is kGpaCommandList{kind}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    out = pointer(command_list_id, "command_list_id")
    if _is_live(out.value):
        raise GpaError(
            Status.COMMAND_LIST_ALREADY_STARTED,
            Message(
                "list-id-not-empty",
                "command_list_id still holds the id of {list}. "
                "Pass a new Out(), or set its .value to None.",
                list=out.value.commands,
            ),
        )
    out.value = session.record(unsigned(pass_index, "pass_index"), commands)
    if stated != fitting:
        library().stated_secondary[out.value] = not commands.secondary


def _is_live(handle: Recorder | None) -> bool:
    try:
        recorder_of(handle)
    except GpaError:
        return False
    return True


@call
def GpaEndCommandList(command_list_id: Recorder | None) -> None:
    """End a list. A sample that is open on it must be continued on another."""
    recorder_of(command_list_id).end()


@call
def GpaBeginSample(sample_id: int, command_list_id: Recorder | None) -> None:
    """Begin a sample, under an id that is new in the pass."""
    sample = recorder_of(command_list_id).begin_sample(unsigned(sample_id, "sample_id"))
    if (secondary := library().stated_secondary.get(command_list_id)) is not None:
        impl_of(sample).secondary = secondary


@call
def GpaEndSample(command_list_id: Recorder | None) -> None:
    """End the sample that is open on the list."""
    recorder_of(command_list_id).end_sample()


@call
def GpaContinueSampleOnCommandList(sample_id: int, command_list_id: Recorder | None) -> None:
    """Go on, on this primary list, with a sample that began on another."""
    recorder_of(command_list_id).continue_sample(unsigned(sample_id, "sample_id"))


@call
def GpaCopySecondarySamples(
    secondary_id: Recorder | None,
    primary_id: Recorder | None,
    count: int,
    new_sample_ids: Iterable[int] | None,
) -> None:
    """Give the first `count` of the new ids to the samples of a secondary list."""
    secondary, primary = recorder_of(secondary_id), recorder_of(primary_id)
    count = unsigned(count, "count")
    offered = given(new_sample_ids, "new_sample_ids") if count else ()
    ids = list(itertools.islice(offered, count)) if isinstance(offered, Iterable) else []
    if len(ids) < count:
        problem = f"new_sample_ids must be a sequence of {count} ids, and has {len(ids)}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    primary.copy_samples(secondary, [unsigned(new, "A sample id") for new in ids])


@call
def GpaGetSampleCount(session_id: Session | None, count: Out[int] | None) -> None:
    """Give the number of samples in pass 0."""
    found = session_of(session_id).sample_count
    pointer(count, "count").value = found


@call
def GpaGetSampleId(session_id: Session | None, index: int, sample_id: Out[int] | None) -> None:
    """Give the id of the sample at this position in pass 0."""
    session = session_of(session_id)
    impl_of(session).check_not_running()
    out = pointer(sample_id, "sample_id")
    out.value = session.sample_id(unsigned(index, "index"))


@call
def GpaIsPassComplete(session_id: Session | None, pass_index: int) -> Status:
    """Poll one pass: OK or RESULT_NOT_READY. After an OK, samples added to the pass are lost."""
    return _poll(
        lambda: session_of(session_id).is_pass_complete(unsigned(pass_index, "pass_index"))
    )


@call
def GpaIsSessionComplete(session_id: Session | None) -> Status:
    """Poll every pass: OK or RESULT_NOT_READY."""
    return _poll(lambda: session_of(session_id).is_complete())


def _poll(is_complete: Callable[[], bool]) -> Status:
    try:
        return Status.OK if is_complete() else Status.RESULT_NOT_READY
    except GpaError:
        # `while status != OK` spins on an error too, and must end in a hang report as well.
        library().world.kernel.count_poll()
        raise


@call
def GpaGetSampleResultSize(
    session_id: Session | None, sample_id: int, size: Out[int] | None
) -> None:
    """Give the bytes in a sample's result: 8 for each enabled counter."""
    session, out = session_of(session_id), pointer(size, "size")
    out.value = session.result_size(unsigned(sample_id, "sample_id"))


@blocking_call
async def GpaGetSampleResult(
    session_id: Session | None, sample_id: int, size: int, results: object
) -> None:
    """Wait up to 5 s for the session, and write a sample's values to the buffer `results`.

    Each enabled counter takes 8 bytes, as a float64 or a uint64 by its data type.
    """
    session, buffer = session_of(session_id), memory(results, "results")
    room = min(unsigned(size, "size", 64), len(buffer))
    _check_room(room, session.result_size(unsigned(sample_id, "sample_id")))
    values = list((await session.wait_result(sample_id)).values())
    _check_room(room, 8 * len(values))  # it has the counters that were recorded, which can be more
    layout = "".join("Q" if isinstance(value, int) else "d" for value in values)
    # A counter register wraps, and pinned events can ask for more than it holds.
    wrapped = (value % 2**64 if isinstance(value, int) else value for value in values)
    struct.pack_into(f"={layout}", buffer.data, 0, *wrapped)


def _check_room(room: int, needed: int) -> None:
    if room < needed:
        raise GpaError(
            Status.READING_SAMPLE_RESULT,
            f"The result takes {needed} bytes, and there is room for {room}. "
            "Ask GpaGetSampleResultSize first.",
        )
