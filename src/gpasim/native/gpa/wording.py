"""Puts the library's messages and fixes, which speak of gpasim's Python, in terms of C."""

from __future__ import annotations

import re
from typing import Final

import attrs

from gpasim.checks.hazards import Hazard

_MESSAGES: Final = {
    r" is None\.": " is NULL.",
    r"Pass a new Out\(\).*": "Set it to NULL first.",
    r"is a gpu\.command_list.*": "is no VkCommandBuffer, or it has been freed.",
    r"Vulkan's entry points are not loaded.*": (
        "The info must hold a live VkInstance, VkPhysicalDevice and VkDevice."
    ),
    r"The device lacks AMD's profiling extension.*": (
        "The VkDevice was created without VK_AMD_gpa_interface. Enable the extensions of "
        "AMD_GPA_REQUIRED_DEVICE_EXTENSION_NAME_LIST."
    ),
    r"Did you mean (.*)\?": r"Perhaps you meant \1.",
    r' Open the context with api="dx12".*': "",
    r"\bbegin\(\)": "GpaBeginSession",
    r"each of range\(session\.pass_count\)": "each pass that GpaGetPassCount counts",
    r"a new list or after commands\.reset\(\)": "a new buffer or after vkBeginCommandBuffer",
    r"Use a new list, or reset\(\) this one": "Use a new buffer, or begin this one again",
    r"commands\.execute\(secondary\)": "vkCmdExecuteCommands",
    r"\bcopy_samples\b": "GpaCopySecondarySamples",
    r"Ask for hardware_counters=True": (
        "Open the context with kGpaOpenContextEnableHardwareCountersBit"
    ),
    r"(?<=is no sample type\. Use) one of .*": " kGpaSessionSampleTypeDiscreteCounter.",
    r"(?<=is discrete) and has no .*": ", and Vulkan has no SPM or SQTT sessions.",
    r"The task is in": "The thread is in",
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


def message_in_c(message: str) -> str:
    """Return the reason for a refusal, with GPUPerfAPI's and Vulkan's names for the calls."""
    for python, c in _MESSAGES.items():
        message = re.sub(python, c, message)
    return message


def hazard_in_c(hazard: Hazard) -> Hazard:
    """Return a hazard that a C program's call has met, with a fix that such a program can make."""
    return attrs.evolve(hazard, fix=_FIXES[hazard.name]) if hazard.name in _FIXES else hazard
