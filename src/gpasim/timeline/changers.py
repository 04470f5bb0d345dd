"""Who on the host made each entry of a timeline, and on which line."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NamedTuple

from gpasim.kernel.kernel import Kernel
from gpasim.kernel.source import Site, own_frame, site_of
from gpasim.kernel.subjects import Actor, Row


class Changer(NamedTuple):
    """A line of the user's, and who was at it."""

    actor: Actor
    site: Site
    handling: type[BaseException] | None
    """The kind of exception that it was cleaning up after, if any."""


class Changers(dict[int, Changer]):
    """By the index of the entry. `count` gives how many entries there are."""

    def __init__(self, kernel: Kernel, count: Callable[[], int]) -> None:
        super().__init__()
        self._tasks, self._count = kernel.tasks, count
        kernel.instruments.entered += (self._note,)
        kernel.instruments.noted += (self._note,)

    def _note(self, _: Row) -> None:
        actor = self._tasks.current_on_host()
        if actor is not None and (frame := own_frame(sys._getframe(1))) is not None:
            self[self._count() - 1] = Changer(actor, site_of(frame), sys.exc_info()[0])
