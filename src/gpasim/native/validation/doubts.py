"""Knows when the validation layer can be wrong about a correct program."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Final

from gpasim.native.process.process import Process
from gpasim.native.validation.messages import Kind, ValidationMessage
from gpasim.native.validation.shaders import Use, uses_of
from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.objects import Objects
from gpasim.native.vulkan.sync import Semaphore

TIMELINES: Final = "timeline semaphores"
ACQUIRE_FENCES: Final = "the fences of acquires"
DYNAMIC_OFFSETS: Final = "dynamic offsets"
RENDERDOC: Final = "librenderdoc"
UNKNOWN_EXTENSION: Final = "an unknown extension"
LOST_TRACK: Final = "a message after which it is left out"
"""Beside the names of functions, these are what a program can have been seen to use or to meet."""

_LEARNT_OTHERWISE: Final = "it misses what the host learns from events, queries and acquires"
_OUT_OF_ORDER: Final = "it misjudges work after a wait that was submitted before its signal"
_WHOLE_ARRAYS: Final = "it takes a shader to use every descriptor of an array"
_OTHER_STAGE_THAN_ACQUIRE: Final = (
    "the submission does wait for the acquire, if not in the transition's stage"
)
_QUEUE: Final = re.compile(r"VkQueue (0x\w+)")
_OF_TRANSITION: Final = re.compile(r"(but|that a) layout transition does")
_BEHIND_DESCRIPTORS: Final = re.compile(r"vkDestroy(BufferView|Sampler|Acceleration)")
_BESIDE_ALL_STAGES: Final = re.compile(r"AccessMask \(.*stage mask \([^)]*ALL_COMMANDS")
_SHADER_ACCESS: Final = re.compile(r"SHADER_(STORAGE|SAMPLED|READ|WRITE)|UNIFORM_READ")
_LEADS_TO: Final = re.compile(r"write_barriers(?::| =) (\S+)")
_AWAITS_ACQUIRE: Final = re.compile(
    r"ACQUIRE_READ\w*,? read_barriers(?::| =) \S*_2_(?!BOTTOM_OF_PIPE)"
)
_ONE_CACHE: Final = {
    "COLOR_ATTACHMENT_READ": "COLOR_ATTACHMENT_WRITE",
    "DEPTH_STENCIL_ATTACHMENT_READ": "DEPTH_STENCIL_ATTACHMENT_WRITE",
    "FRAGMENT_SHADER.*SAMPLED_READ": "INPUT_ATTACHMENT_READ",
}
"""For an access, another that AMD's cards make through the same cache."""


def about_transition(message: ValidationMessage) -> str | None:
    """Say why a finding is one of the harmless slips, which libraries in wide use make."""
    text, accesses = " ".join(message.text.split()), message.accesses
    if "TRANSITION" in text.upper() and _AWAITS_ACQUIRE.search(text):
        return _OTHER_STAGE_THAN_ACQUIRE
    # With no semaphore between two queues, the layer speaks of racing.
    is_awaited = len(set(_QUEUE.findall(text))) == 2 and "RACING" not in message.id
    if is_awaited and _OF_TRANSITION.search(text):
        return "the submission does wait for the other queue, if not in the transition's stage"
    if accesses[1:] == ["SYNC_IMAGE_LAYOUT_TRANSITION"] and (named := _LEADS_TO.search(text)):
        others = (other for made, other in _ONE_CACHE.items() if re.search(made, accesses[0]))
        if any(other in named[1] for other in others):
            return "the barrier names an access that goes through the same cache on AMD's cards"
    return None


class Doubts:
    """What one process has done that the layer cannot follow."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self.is_old = False
        self.seen: set[str] = set()
        self._unread: dict[bytes, None] = {}
        self._uses = Use(0)
        self._waits_before_signal = self._acquires_in_other_stage = False
        self._newest: Batch | None = None
        self._highest: dict[Semaphore, int] = {}
        """For each timeline, the highest value that a submission signals."""

    def add_shader(self, code: bytes) -> None:
        """Keep a module. It is read only if a finding depends on it."""
        self._unread[code] = None

    def follow_submissions(self) -> None:
        """Look at the new batches, for a wait that was submitted before its signal."""
        batches = reversed(self._process.component(Objects).knowledge.in_flight)
        for batch in list(takewhile(lambda each: each is not self._newest, batches))[::-1]:
            self._newest = batch
            for fence, value in batch.waits:
                if isinstance(fence, Semaphore) and fence.is_timeline:
                    highest = max(fence.value, self._highest.get(fence, 0))
                    self._waits_before_signal |= value > highest
            for fence, value in batch.signals:
                if isinstance(fence, Semaphore) and fence.is_timeline:
                    self._highest[fence] = max(value, self._highest.get(fence, 0))

    def about(self, message: ValidationMessage) -> str | None:
        """Say why a finding may be a false alarm, or return None if it can be trusted."""
        if LOST_TRACK in self.seen:
            return "it has lost track of the program"
        if RENDERDOC in self.seen:
            return "RenderDoc changes the program's calls, and adds its own"
        if UNKNOWN_EXTENSION in self.seen and message.kind is not Kind.IN_USE:
            return "the program uses an extension that it does not know"
        if message.kind is Kind.RACE:
            return (
                self._about_slip(message)
                or self._about_order(message)
                or self._about_ranges(message)
            )
        if message.kind is Kind.LAYOUT:
            return self._about_layout(message)
        if message.kind is Kind.IN_USE:
            return self._about_use(message)
        is_spare = _BESIDE_ALL_STAGES.search(message.text)
        return "a spare access in a barrier for all stages does no harm" if is_spare else None

    def _about_slip(self, message: ValidationMessage) -> str | None:
        """Once an image has been presented, the layer no longer says which stage waits for it."""
        slip = about_transition(message)
        self._acquires_in_other_stage |= slip == _OTHER_STAGE_THAN_ACQUIRE
        is_after_present = "AFTER-PRESENT" in message.id and _OF_TRANSITION.search(message.text)
        if is_after_present and self._acquires_in_other_stage:
            return _OTHER_STAGE_THAN_ACQUIRE
        return slip

    def _about_order(self, message: ValidationMessage) -> str | None:
        if "vkSetEvent" in self.seen:
            return "it cannot follow events that the host sets"
        if not (message.is_at_submit or message.call.startswith("vkSignalSemaphore")):
            return None
        if self._waits_before_signal:
            return _OUT_OF_ORDER
        if "AFTER-READ" in message.id and self._has_seen("vkGet(EventStatus|QueryPoolResults)"):
            return _LEARNT_OTHERWISE
        if self.is_old and TIMELINES in self.seen:
            return "this version cannot follow timeline semaphores"
        if self.is_old and ACQUIRE_FENCES in self.seen:
            return _LEARNT_OTHERWISE
        if self.is_old and any(re.search("PRESENT|TRANSITION", use) for use in message.accesses):
            return "this version misjudges presents and layout transitions between submissions"
        return None

    def _about_ranges(self, message: ValidationMessage) -> str | None:
        accesses = message.accesses
        is_guessed = self.is_old and self._has_seen(r"vkCmdDraw\w*(Indexed|Indirect)")
        if is_guessed and any(re.search("ATTRIBUTE_READ|INDEX_READ", use) for use in accesses):
            return "this version takes an indexed or indirect draw to read whole buffers"
        if not (of_shaders := list(filter(_SHADER_ACCESS.search, accesses))):
            return None
        uses = self._shaders_uses()
        if self.is_old and Use.DESCRIPTOR_ARRAYS in uses:  # later versions skip arrays
            return _WHOLE_ARRAYS
        if self.is_old and DYNAMIC_OFFSETS in self.seen:
            return "this version ignores dynamic offsets"
        if Use.ATOMICS in uses and sum("WRITE" in use for use in of_shaders) == 2:
            return "it takes atomics for plain writes"
        is_chosen = any(
            (Use.CHOSEN_UNIFORMS if "UNIFORM" in use else Use.CHOSEN_STORAGE) in uses
            for use in of_shaders
            if "SAMPLED" not in use
        )
        if is_chosen or self._has_seen("vkCmdDispatchBase"):
            return "it takes a shader to use all that is bound, and this program chooses a part"
        return None

    def _about_layout(self, message: ValidationMessage) -> str | None:
        is_at_submit = message.is_at_submit
        if is_at_submit and self._waits_before_signal:
            return _OUT_OF_ORDER
        is_of_shader = is_at_submit or re.match("vkCmd(Draw|Dispatch|Trace)", message.call)
        if is_of_shader and Use.DESCRIPTOR_ARRAYS in self._shaders_uses():
            return _WHOLE_ARRAYS
        return None

    def _about_use(self, message: ValidationMessage) -> str | None:
        if message.is_of_work_in_flight and self._may_have_learnt(message):
            return _LEARNT_OTHERWISE
        is_bound = _BEHIND_DESCRIPTORS.match(message.call) or not message.is_of_work_in_flight
        if is_bound and Use.DESCRIPTOR_ARRAYS in self._shaders_uses():
            return _WHOLE_ARRAYS
        return None

    def _may_have_learnt(self, message: ValidationMessage) -> bool:
        """Tell whether the host may know, in a way that the layer misses, that work has run."""
        known = self._process.component(Objects)
        unknown = [
            batch
            for batch in known.knowledge.in_flight
            if not (batch.has_ended and known.knowledge.has_learnt(batch))
        ]
        if known.gpu.lost or not unknown:
            return True
        if named := [known.commands[each] for each in message.handles if each in known.commands]:
            return not any(batch.uses(each.tracked) for batch in unknown for each in named)
        if "vkGetEventStatus" in self.seen or (self.is_old and ACQUIRE_FENCES in self.seen):
            return True
        has_waits = self._has_seen("vk(WaitForFences|WaitSemaphores|GetFence|GetSemaphore)")
        return "vkGetQueryPoolResults" in self.seen and not has_waits

    def _has_seen(self, functions: str) -> bool:
        return any(re.match(functions, name) for name in self.seen)

    def _shaders_uses(self) -> Use:
        has_pipelines = self._has_seen(r"vkCreate\w+Pipelines")
        has_no_modules = has_pipelines and "vkCreateShaderModule" not in self.seen
        if has_no_modules or "vkCreateShadersEXT" in self.seen:  # their code was not seen
            return ~Use(0)
        while self._unread:
            self._uses |= uses_of(self._unread.popitem()[0])
        return self._uses
