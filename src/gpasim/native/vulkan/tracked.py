"""What reports say of a Vulkan object, and what else is in use whenever it is."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import attrs

from gpasim.native.process.process import Process


@attrs.define(eq=False)
class Tracked:
    """One object of any type, from its creation on. It outlives its handle."""

    kind: str
    """Such as "buffer" or "timeline semaphore"."""
    made_at: tuple[int, bytes] | None = None
    """The return addresses of the call that made it."""
    refers_to: list[Tracked] = attrs.field(factory=list)
    """A framebuffer's views, a view's image, an image's memory."""
    name: str | None = None
    """The program's debug name."""

    def describe(self, process: Process) -> str:
        """Return its name, or else where it was made."""
        if self.name:
            return f"{self.kind} {self.name!r}"
        site = self.made_at and process.symbols.site_of_call(process.memory, *self.made_at)
        return f"an unnamed {self.kind}" + (f" (made at {site.brief()})" if site else "")


Uses: TypeAlias = dict[Tracked, None]


def add_uses(uses: Uses, used: Iterable[Tracked]) -> None:
    """Add objects, and all that they refer to."""
    for each in used:
        if each not in uses:
            uses[each] = None
            add_uses(uses, each.refers_to)
