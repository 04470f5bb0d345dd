"""Each kind of parameter: its C type, its way over the wire, and what `gpasim.gpa.flat` gets."""

from __future__ import annotations

import functools
import struct
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final, NamedTuple

from gpasim._faces import impl_of
from gpasim.errors import GpaError, Status
from gpasim.gpa.flat import Out as Variable
from gpasim.native.gpa.client import CALLER, Client, log_to
from gpasim.native.gpa.handles import command_list_of, device_of
from gpasim.native.ipc.table import Handle, Handles, Int, Out, Text, UInt, UInt32s
from gpasim.native.ipc.wire import Output


class Kind(NamedTuple):
    """How one parameter is passed on."""

    c_type: str
    sent: Mapping[str, Any]
    """The type of each value that is sent, by its C. `{0}` is the parameter, `{1}` the previous."""
    take: Callable[..., object] = lambda _, value: value
    """Makes the argument from the client and the values that were sent."""
    give: Callable[[Client, Output, Any], None] | None = None
    """For an output, stores what the call gave. The pointer is the first value that is sent."""


def _variable(client: Client, output: Output | None) -> Variable[Any] | None:
    return None if output is None else Variable()


def _free_id(client: Client, output: Output | None, held: tuple[int, ...]) -> Variable[Any] | None:
    return None if output is None else Variable(client.find(held[0]))


def _give_id(client: Client, output: Output, thing: object) -> None:
    output.pack("Q", client.new_id(thing))


def _give_uuid(client: Client, output: Output, value: uuid.UUID) -> None:
    layout = "=QHH8s4x" if client.major == 3 else "=IHH8s"
    output.write(struct.pack(layout, *value.fields[:3], value.bytes[8:]))


def _callback(client: Client, function: int) -> object:
    return functools.partial(log_to, function) if function else None


def _new_sample_ids(client: Client, address: int, count: int, source: int) -> Iterator[int] | None:
    """Return ids that are read once the lists have been checked, and only if the count is right."""

    def read() -> Iterator[int]:
        secondary: Any = client.find(source)
        if count > (samples := len(impl_of(secondary).parts)):
            raise GpaError(Status.FAILED, f"{count} ids were given for {samples} samples.")
        yield from memoryview(CALLER.get().connection.memory(address, 4 * count)).cast("I")

    return read() if address else None


def _output(c_type: str, give: Callable[[Client, Output, Any], None]) -> Kind:
    return Kind(c_type, {"{0}": Out}, _variable, give)


KINDS: Final = {
    "u32": Kind("uint32_t", {"{0}": UInt}),
    "size": Kind("size_t", {"{0}": UInt}),
    "status": Kind("int32_t", {"{0}": Int}),
    "text": Kind("const char *", {"{0}": Text}),
    # As many as the previous parameter says, for the samples of the list that the first one names.
    "u32s": Kind("const uint32_t *", {"{0}": Handle, "{1}": UInt, "p0": Handle}, _new_sample_ids),
    "id": Kind("void *", {"{0}": Handle}, Client.find),
    "owner": Kind("void *", {"{0}": Handle}, Client.find_owner),
    "callback": Kind("void *", {"{0}": Handle}, _callback),
    "commands": Kind("void *", {"{0}": Handle}, command_list_of),
    # An instance, a physical device and a device. The two pointers that may follow are not needed.
    "open_info": Kind("void *", {"{0}, 3": Handles}, device_of),
    # Of SPM and SQTT, which Vulkan lacks: the call is refused before it looks at this pointer.
    "unread": Kind("void *", {"{0}": Handle}, lambda *_: Variable()),
    "u32*": _output("uint32_t *", lambda _, output, number: output.pack("I", number)),
    "size*": _output("size_t *", lambda _, output, number: output.pack("N", number)),
    "text*": _output("const char **", lambda _, output, text: output.point_to(text)),
    "uuid*": _output("void *", _give_uuid),
    "id*": _output("void **", _give_id),
    "free_id*": Kind("void **", {"{0}": Out, "{0}, 1": Handles}, _free_id, _give_id),
    # The functions with these two have handlers of their own.
    "results*": Kind("void *", {"{0}": Out}),
    "table": Kind("void *", {"{0}": Out, "{0}, 2": UInt32s, "functions, FUNCTIONS": Handles}),
}
