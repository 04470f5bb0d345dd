"""Reads the validation layer's messages, whose form differs between its versions."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable
from typing import Final, NamedTuple

from gpasim.native.process.symbols import NativeSite


class Kind(enum.Enum):
    """What a message is about. The value is how to avoid it."""

    RACE = (
        "Order the two accesses with a barrier, a subpass dependency or a semaphore, whose stage "
        "and access masks name both."
    )
    MASKS = "Name only stages that the queue has, and only accesses that those stages make."
    LAYOUT = "Bring the image to that layout with a barrier first, or name the layout that it has."
    IN_USE = (
        "Wait for the fence of each submission that uses the object, before you destroy, reset or "
        "update it. Record a command buffer anew once something that it uses has changed."
    )


_KINDS: Final = {
    Kind.RACE: re.compile(r"^SYNC-"),
    Kind.MASKS: re.compile(
        r"-(src|dst|pWaitDst)(Stage|Access)Mask-\d|MemoryBarriers-028(1[5-9]|20)"
    ),
    Kind.LAYOUT: re.compile(
        r"InvalidImageLayout|-None-09600|[iI]mageLayout-\d|-(old|new)Layout-\d"
        r"|vkCmdBeginRenderPass2?-initialLayout|vkCmdBeginRendering-p\w+-095\d\d"
        r"|pImageIndices-01(296|430)"
    ),
    Kind.IN_USE: re.compile(
        r"DrawState-InvalidCommandBuffer|vkQueueSubmit2?-\w+-(0007[02]|0387[46])"
    ),
}
_CHANGES: Final = re.compile(r"vk(Destroy|Free|Reset|Update|BeginCommandBuffer)")
_SUBMITTED_AGAIN: Final = re.compile(r"(Submit2?|ExecuteCommands)-\w+-(0007[13]|0387[57]|00091)")
_IS_IN_USE: Final = re.compile(r"\bin[ -]use\b|before it has completed|pending state")
_ACCESSES: Final = re.compile(r"(?:usage:|access =) ([^\s,]+)")
_HEAD: Final = re.compile(r"^Validation [\w ]+: \[.*?MessageID = \w+\s*\|?\s*", re.DOTALL)
_TAIL: Final = re.compile(r"\s*(The Vulkan spec states|\[Extra properties\]).*", re.DOTALL)
_BOOKKEEPING: Final = re.compile(r",? (seq_no|reset_no|batch_tag|submit|batch): \d+")
_HANDLE: Final = re.compile(
    r"(?: \(?|\b)0x([0-9a-f]{9,}|(?<=[a-jl-zRT] 0x)[1-9a-f][0-9a-f]{5,})(?:\[([^\]]*)\])?"
)


class ValidationMessage(NamedTuple):
    """An error or a warning."""

    call: str
    """The program's call in which it was given."""
    id: str
    text: str
    is_error: bool

    @property
    def kind(self) -> Kind | None:
        """None if it is about none of the mistakes that are a hazard."""
        if not self.is_error:
            return None
        if self.is_of_work_in_flight:
            return Kind.IN_USE
        return next((kind for kind, ids in _KINDS.items() if ids.search(self.id)), None)

    @property
    def is_of_work_in_flight(self) -> bool:
        """Whether it says that the call's object is in use by work that may not have finished."""
        is_change = _CHANGES.match(self.call) and _IS_IN_USE.search(_TAIL.sub("", self.text))
        return bool(is_change or _SUBMITTED_AGAIN.search(self.id))

    @property
    def is_at_submit(self) -> bool:
        """Whether it is about a submission or a present, and not about one command buffer."""
        return self.call.startswith("vkQueue") or self.is_late

    @property
    def is_late(self) -> bool:
        """Whether it is about an earlier submission, which the layer has checked on retiring it."""
        is_of_submit = _HEAD.sub("", self.text).startswith("vkQueueSubmit")
        return is_of_submit and not self.call.startswith("vkQueueSubmit")

    @property
    def handles(self) -> list[int]:
        """Those that it names, each once."""
        return list(dict.fromkeys(int(found[1], 16) for found in _HANDLE.finditer(self.text)))

    @property
    def accesses(self) -> list[str]:
        """Of a race, the stage and type of each of its two accesses."""
        return _ACCESSES.findall(self.text)

    def worded(self, origin_of: Callable[[int], NativeSite | None]) -> str:
        """Return it on one line, and with no address, so that it is the same in every run."""

        def named(handle: re.Match[str]) -> str:
            opening = handle[0].partition("0x")[0]
            if handle[2]:
                return f"{opening}{handle[2]!r}"
            if (origin := origin_of(int(handle[1], 16))) is not None and origin.line:
                return f"{opening}made at {origin.brief()}"
            return f"{opening}unnamed" if "(" in opening else ""

        text = _BOOKKEEPING.sub("", _TAIL.sub("", _HEAD.sub("", self.text)))
        return f"{' '.join(_HANDLE.sub(named, text).split())} [{self.id}]"
