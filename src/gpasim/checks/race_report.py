"""The words for a data race: both accesses, and the edge that is missing between them."""

from __future__ import annotations

from typing import Final

from gpasim.checks.accesses import Access, ImageMemory, Race
from gpasim.checks.hazards import Step, step_by, step_of
from gpasim.kernel.subjects import title_of

_PAST: Final = {"read": "read", "write": "wrote", "free": "freed", "present": "presented"}
_PRESENT_FIX: Final = (
    "Draw into an image only between the acquire that gives it and its present, and give that "
    "present the work as `wait=`. A swapchain waits for no queue by itself."
)
_IMAGE_FIX: Final = (
    "Order the two accesses as the message says. Time alone, such as a sleep, orders nothing."
)


def described(access: Access) -> str:
    """Return who does what to which bytes."""
    return f"{_actor(access)} {access.use.verb}s {_bytes(access)}"


def message_of(race: Race) -> str:
    """Return what is wrong, and what would order the two."""
    first, second = race
    if first.use.verb == "free":
        return (
            f"{described(second)} after {_actor(first)} has freed it. Free a buffer once, after "
            "its last use has been awaited."
        )
    return f"{described(first)}, and {described(second)}. Nothing orders them: {_edge(race)}."


def fix_of(race: Race) -> str:
    """Return the fix for a race on an image, or "" for the usual one."""
    if any(access.use.verb == "present" for access in race):
        return _PRESENT_FIX
    return _IMAGE_FIX if isinstance(race.first.use.memory, ImageMemory) else ""


def steps_of(race: Race) -> list[Step]:
    """Return the lines that made the two accesses, and those that submitted them."""
    steps = []
    for access in race:
        use = access.use
        if access.command is None:
            what = f"{_PAST[use.verb]} {_bytes(access)}"
        else:
            what = f"recorded {access.command.label!r}, which {use.verb}s {_bytes(access)}"
        steps.append(step_by(use.task, what, use.ticks, use.site))
        sent = access.submission
        if sent is not None and (access is race.second or sent is not race.second.submission):
            steps.append(step_of(sent, f"submitted {sent.name!r} to {sent.parent}"))
    return steps


def _edge(race: Race) -> str:
    earlier, later = race.first.submission, race.second.submission
    if race.first.use.verb == "present":
        return f"the swapchain has the image until you acquire it again, so do that before {later}"
    if race.second.use.verb == "present":
        return f"pass wait= with {earlier}, or a fence that it signals, when you present"
    assert earlier is not None  # what the host did comes before all that it does or submits later
    if later is None:
        return f"{earlier} may still be running, so await it before you {race.second.use.verb}"
    if earlier.parent is later.parent:
        return "put a Barrier between them"
    return f"pass wait= with {earlier}, or a fence that it signals, when you submit {later.name!r}"


def _actor(access: Access) -> str:
    if access.submission is None or access.command is None:
        return title_of(access.use.task.kind, access.use.task.name)
    return f"{access.command.label!r} in {access.commands} on {access.submission.parent}"


def _bytes(access: Access) -> str:
    use = access.use
    if isinstance(use.memory, ImageMemory):
        return f"{'into ' * (use.verb == 'draw')}{use.memory}"
    return f"bytes [{use.start}:{use.stop}] of {use.memory}"
