"""Puts the refusals of command lists, which speak of gpasim's Python, in terms of Vulkan."""

from __future__ import annotations

from typing import Final

from gpasim._messages import Message, worded
from gpasim.errors import UsageError
from gpasim.kernel.source import caller_site

_WAIT: Final = "Wait for its submission first, as with vkWaitForFences"
_IN_FLIGHT: Final = "{list} is still in flight ({state}{where}) and cannot be"
IN_VULKAN: Final = {
    "reset-in-flight": f"{_IN_FLIGHT} reset, begun or freed. {_WAIT}.",
    "submitted-in-flight": (
        f"{_IN_FLIGHT} submitted again. {_WAIT}, or begin it with "
        "VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT."
    ),
    "list-closed": (
        "Cannot {action}: {list} closed when it was {sent}. Use a new buffer, or begin this one "
        "again once it has run."
    ),
    "secondary-submitted": (
        "{list} is secondary and cannot be submitted. Call it from a primary list with "
        "vkCmdExecuteCommands, and submit that."
    ),
    "not-secondary": (
        "{list} cannot execute {callee}: only a primary list can execute another, and only one of "
        "VK_COMMAND_BUFFER_LEVEL_SECONDARY."
    ),
}


def in_vulkan(error: UsageError) -> UsageError:
    """Return the error as the program's author is to read it, with the line that has called."""
    site, why = caller_site(), worded(error.args[0], IN_VULKAN)
    fields = {**error.fields, "why": why, "line": site.quoted(), "place": site.origin.brief()}
    return UsageError(Message(error.code, "{why}\n  at {line}", **fields))
