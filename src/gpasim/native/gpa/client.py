"""The library as one process has it loaded."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Final

from gpasim._faces import impl_of
from gpasim.checks.hazards import HazardLog, step_here
from gpasim.errors import GpaError, Status
from gpasim.gpa.apis.vulkan import VulkanDevice
from gpasim.gpa.context import Context, Session
from gpasim.gpa.flat.instance import Library
from gpasim.gpa.session.context import ContextState
from gpasim.native.gpa.wording import IN_C
from gpasim.native.process.process import Process
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.handles import DeviceFacts

CALLER: Final[ContextVar[Thread]] = ContextVar("gpasim caller")
"""The thread whose call is being answered."""

# Far from any address and from small numbers, so that no stray value is taken for an id.
_FIRST_ID: Final = 0x6770_6100_0000_0010
_ID_STEP: Final = 0x10

_POINTERS_FIRST_IN_3: Final = re.compile(
    r"Gpa(CreateSession|Get(Device|Supported|NumCounters|Counter|Sample|.*TypeAsStr).*)"
)


class Unknown:
    """Stands for a pointer that is no id and no handle, and keeps its value out of messages."""

    def __repr__(self) -> str:
        return "The value given"


class Client(Library):
    """Gives ids to objects, and words messages for a C program."""

    checks_list_type = False
    wording = IN_C

    def __init__(self, process: Process) -> None:
        super().__init__(process.world)
        self.process = process
        self.hazards = process.world.component(HazardLog).found
        self.objects: dict[int, object] = {}
        self.devices: dict[int, VulkanDevice] = {}
        self.opening_on: DeviceFacts | None = None
        """The device of the latest GpaOpenContext."""
        self._opened_on: dict[Context, DeviceFacts] = {}
        self.majors: list[int] = []
        """Those that handshakes have asked for, and got."""
        self._refused_polls = 0

    @property
    def sessions(self) -> list[Session]:
        """Every session that the process has created, deleted or not, oldest first."""
        return [each for each in self.objects.values() if isinstance(each, Session)]

    def new_id(self, thing: object) -> int:
        """Return the id of a new context, session or recorder. No id is used twice."""
        number = _FIRST_ID + _ID_STEP * len(self.objects)
        self.objects[number] = thing
        if isinstance(thing, Context) and self.opening_on is not None:
            self._opened_on[thing] = self.opening_on
        return number

    def closed(self, context: Context) -> None:
        """Report a hazard if the context's device was gone when GpaCloseContext needed it."""
        if (destroyed := self._opened_on.pop(context).destroyed) is not None:
            self.world.component(HazardLog).report(
                "context-outlives-device",
                impl_of(context).subject,
                f"{context} was closed after its VkDevice was destroyed. The library resets the "
                "clocks through that device, which is freed memory by then.",
                destroyed,
                step_here(self.world, f"closed {context}"),
            )

    def find(self, number: int) -> object:
        """Return what an id stands for. Whether that is still alive is for the call to say."""
        return self.objects.get(number, Unknown()) if number else None

    def find_owner(self, number: int) -> object:
        """Return the subject of a counter query, whose kind tells a linked program's version."""
        found = self.find(number)
        if len(self.majors) != 1 and isinstance(found, Context | Session):
            self.major = 3 if isinstance(found, Context) else 4
        return found

    def polled(self, call: str, status: Status) -> None:
        """Note a poll's answer, and fail the run if the program waits for an error to go away."""
        kernel = self.world.kernel
        self._refused_polls = self._refused_polls + 1 if status < 0 else 0
        if self._refused_polls > (most := kernel.limits.vain_polls):
            headline = f"{call} gave the error {status.name} {most:,} times in a row"
            kernel.fail(kernel.hang(headline, "vain_polls"))

    def unload(self) -> None:
        """Forget the library's globals, and close the contexts that the program left open."""
        for context in self.contexts:
            if context.state is ContextState.OPEN:
                impl_of(context).close(frees=False)
        super().__init__(self.world)
        self.majors.clear()

    def entered(self, call: str, arguments: Sequence[object]) -> None:
        super().entered(call, arguments)
        if self.major == 3 and _POINTERS_FIRST_IN_3.fullmatch(call):
            for position, argument in enumerate(arguments, 1):
                if argument is None:
                    raise GpaError(Status.NULL_POINTER, f"Argument {position} is NULL.")


def log_to(function: int, kind: int, message: str) -> None:
    """Have the calling thread hand a message to the program's logging callback."""
    # RenderDoc uses a message as a printf format, and AMD's tests ask for the full stop.
    text = message.replace("%", "<percent>")
    CALLER.get().call_back(function, kind, text if text.endswith(".") else f"{text}.")
