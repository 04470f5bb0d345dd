"""Decides whether the validation layer runs, and what becomes of each of its messages.

All these calls are quiet, so a run takes the same decisions with the layer and without.
"""

from __future__ import annotations

import re
from typing import Final

from gpasim.checks.hazards import HazardLog, Step, step_by
from gpasim.checks.scope import Scope
from gpasim.native.ipc.table import Bool, Bytes, CallTable, Handle, Text, UInt
from gpasim.native.process.process import Process
from gpasim.native.process.symbols import NativeSite
from gpasim.native.system.thread import Thread
from gpasim.native.validation.doubts import (
    LOST_TRACK,
    RENDERDOC,
    TIMELINES,
    UNKNOWN_EXTENSION,
    Doubts,
)
from gpasim.native.validation.messages import ValidationMessage
from gpasim.native.vulkan.calls.declaring import objects

TABLE: Final = CallTable("validation", 3, is_quiet=True)

_ITS_CHECKS: Final = "image layouts, descriptors in use and some barriers"
_UNKNOWN: Final = re.compile(r"is not (supported by this layer|a known extension)")
_CHECKED_BY_GPASIM: Final = re.compile(
    r"vk(Destroy|Free|Reset|Begin)(Fences?|Semaphore|Event|QueryPool|Pipeline|Buffer|Image(View)?"
    r"|Framebuffer|Memory|CommandBuffers?|CommandPool|SwapchainKHR|Device)(EXT)?"
)
"""Of these `used-in-flight` knows more, such as what the host has learnt from a query."""
_SETTINGS: Final = re.compile(r"VALIDATION-SETTINGS|(?i:createinstance-(status|debug)|cache-file)")


class _Findings:
    """Those of one process."""

    def __init__(self, process: Process) -> None:
        self.reported: set[tuple[str, str | None]] = set()
        self.submitted: dict[int, Step] = {}
        """The latest submission of each command buffer."""


def _doubts(thread: Thread) -> Doubts:
    return thread.process.component(Doubts)


def _omit(thread: Thread, what: str) -> None:
    thread.world.component(Scope).omit(what)


@TABLE.call
def validation_library(thread: Thread, library: Text, is_old: Bool, is_asked_for: Bool) -> Text:
    """Return the library to load, if any. One that the program asks for is in every run."""
    _doubts(thread).is_old = is_old
    if is_asked_for:
        return None
    if not library:
        _omit(
            thread,
            f"{_ITS_CHECKS}, as Khronos's validation layer was not found. Install it, as with "
            "`apt install vulkan-validationlayers`",
        )
        return None
    return library if thread.world.component(Scope).wants_costly_check() else None


@TABLE.batched
def validation_failed(thread: Thread, why: Text) -> None:
    _omit(thread, f"{_ITS_CHECKS}, as Khronos's validation layer did not load: {why}")


@TABLE.batched
def validation_crashed(thread: Thread, call: Text) -> None:
    _doubts(thread).seen.add(LOST_TRACK)
    _omit(thread, f"{_ITS_CHECKS} from {call} on, in which Khronos's validation layer crashed")


@TABLE.batched
def validation_sees(thread: Thread, name: Text) -> None:
    doubts = _doubts(thread)
    doubts.seen.add(name or "")
    if name == RENDERDOC:
        _omit(thread, f"{_ITS_CHECKS}, as validation cannot follow RenderDoc")
    elif doubts.is_old and name == TIMELINES:
        _omit(
            thread,
            "those barriers between submissions that only Khronos's validation layer sees, as "
            "this version of it cannot follow timeline semaphores",
        )


@TABLE.batched
def validation_shader(thread: Thread, code: Bytes) -> None:
    _doubts(thread).add_shader(code)


@TABLE.batched
def validation_submitted(thread: Thread, commands: Handle) -> None:
    _doubts(thread).follow_submissions()
    step = _step_here(thread, "submitted a command buffer that the message names")
    thread.process.component(_Findings).submitted[commands] = step


@TABLE.call
def validation_value(thread: Thread, semaphore: Handle) -> UInt:
    return objects(thread).semaphores[semaphore].value


@TABLE.call
def validation_message(
    thread: Thread, call: Text, name: Text, text: Text, is_error: Bool, is_last: Bool
) -> Bool:
    """Take an error or a warning, and tell whether the program's own messengers may hear it."""
    message, doubts = (
        ValidationMessage(call or "", name or "", text or "", is_error),
        _doubts(thread),
    )
    if _SETTINGS.search(message.id):
        return False
    if _UNKNOWN.search(message.text):
        if "VK_AMD_gpa_interface" in message.text:
            return True
        doubts.seen.add(UNKNOWN_EXTENSION)
    if is_last:
        doubts.seen.add(LOST_TRACK)
        _omit(thread, f"{_ITS_CHECKS} after {message.id}, as validation cannot go on")
    if message.is_of_work_in_flight and _CHECKED_BY_GPASIM.fullmatch(message.call):
        return True
    if message.kind is None:
        _pass_on(thread, message, "")
    elif (doubt := doubts.about(message)) is not None:
        _pass_on(thread, message, f", which may be a false alarm, as {doubt}")
        return not message.id.startswith("SYNC-")  # it is gpasim that has turned those on
    else:
        _report(thread, message)
    return True


def _worded(thread: Thread, message: ValidationMessage) -> str:
    process, tracked = thread.process, objects(thread).tracked

    def origin_of(handle: int) -> NativeSite | None:
        made_at = handle in tracked and tracked[handle].made_at
        return process.symbols.site_of_call(process.memory, *made_at) if made_at else None

    return message.worded(origin_of)


def _pass_on(thread: Thread, message: ValidationMessage, doubt: str) -> None:
    reported = thread.process.component(_Findings).reported
    if (key := (message.id, doubt)) not in reported:
        reported.add(key)
        said = f"Validation has a message at {thread.site()}{doubt}: {_worded(thread, message)}"
        thread.owner.note(key, said)


def _report(thread: Thread, message: ValidationMessage) -> None:
    findings, here = (
        thread.process.component(_Findings),
        _step_here(thread, f"called {message.call}"),
    )
    steps = [findings.submitted[each] for each in message.handles if each in findings.submitted]
    if not (message.is_late and steps):
        steps.append(here)
    if (key := (message.id, steps[-1].site and steps[-1].site.quoted())) not in findings.reported:
        assert message.kind is not None
        findings.reported.add(key)
        thread.world.component(HazardLog).report(
            "validation",
            thread.actor,
            _worded(thread, message),
            *steps,
            fix=message.kind.value,
            # If that work has not finished, the simulated queue refuses it and says more.
            yields=message.is_of_work_in_flight and message.is_at_submit,
        )


def _step_here(thread: Thread, what: str) -> Step:
    return step_by(thread.actor, what, thread.world.kernel.ticks, thread.site())
