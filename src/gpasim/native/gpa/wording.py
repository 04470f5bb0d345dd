"""Puts the library's messages and fixes, which speak of gpasim's Python, in terms of C."""

from __future__ import annotations

from typing import Final

import attrs

from gpasim.checks.hazards import Hazard
from gpasim.native.vulkan.wording import IN_VULKAN

IN_C: Final = {
    **IN_VULKAN,
    "null-argument": "{name} is NULL.",
    "list-id-not-empty": "command_list_id still holds the id of {list}. Set it to NULL first.",
    "not-a-list": "command_list is no VkCommandBuffer, or it has been freed.",
    "cannot-load-entry-points": (
        "The info must hold a live VkInstance, VkPhysicalDevice and VkDevice."
    ),
    "cannot-find-extension": (
        "The VkDevice was created without VK_AMD_gpa_interface. Enable the extensions of "
        "AMD_GPA_REQUIRED_DEVICE_EXTENSION_NAME_LIST."
    ),
    "near-name": " Perhaps you meant {names}.",
    "sample-type-not-offered": "{card} offers only discrete sessions under {api}.",
    "counters-after-begin": "{session} has begun. Choose its counters before GpaBeginSession.",
    "not-begun": "{session} has not begun. Call GpaBeginSession first.",
    "pass-missing": (
        "{session} needs {passes} passes, and pass {last} has no list. Record the same work once "
        "for each pass that GpaGetPassCount counts."
    ),
    "list-in-two-passes": (
        "{list} carries the counter set-up of one pass and cannot serve another. Record it anew "
        "for each pass, on a new buffer or after vkBeginCommandBuffer."
    ),
    "copied-too-soon": (
        "{sample} was copied before its secondary list had run, so it holds nothing. Call "
        "vkCmdExecuteCommands first, and GpaCopySecondarySamples after it."
    ),
    "sample-not-copied": (
        "{sample} is on a secondary list. Read the id that GpaCopySecondarySamples gave its copy."
    ),
    "hardware-counter-hidden": (
        "{problem} among its derived counters. Open the context with "
        "kGpaOpenContextEnableHardwareCountersBit."
    ),
    "unknown-sample-type": "{given} is no sample type. Use kGpaSessionSampleTypeDiscreteCounter.",
    "call-of-other-sample-type": "{session} is {type}, and Vulkan has no SPM or SQTT sessions.",
}
_FIXES: Final = {
    "shared-planner": (
        "Let one session at a time go from its first GpaGetPassCount or GpaBeginSession to its "
        "GpaEndSession, for example under a mutex."
    ),
    "deleted-while-active": (
        "Call GpaEndSession before GpaDeleteSession, also after an error. If the session cannot "
        "end, call GpaAbortSession, which 4.x has, or close the context."
    ),
    "early-poll": "Call GpaIsPassComplete only after the last GpaEndCommandList of that pass.",
}


def hazard_in_c(hazard: Hazard) -> Hazard:
    """Return a hazard that a C program's call has met, with a fix that such a program can make."""
    return attrs.evolve(hazard, fix=_FIXES[hazard.name]) if hazard.name in _FIXES else hazard
