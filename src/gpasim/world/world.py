"""The world: all that one simulation owns."""

from __future__ import annotations

from gpasim._components import HasComponents
from gpasim.errors import InputError
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.loop import current_kernel
from gpasim.kernel.source import Site, caller_site
from gpasim.kernel.subjects import Mark
from gpasim.timeline.timeline import TimelineImpl
from gpasim.world.bare import BareLoop
from gpasim.world.callbacks import DoneCallbacks
from gpasim.world.hooks import FaultHooks


class World(HasComponents):
    """Every object of a simulation is given this. Get it from `world_of` or `current_world`."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.kernel = kernel
        self.decisions = kernel.decisions
        self.instruments = kernel.instruments
        self.timeline = TimelineImpl(kernel)
        self.hooks = FaultHooks()
        self.bare_loop = BareLoop(kernel, self.hooks)
        self.done_callbacks = DoneCallbacks(kernel)
        self._names: dict[str, int] = {}

    def name(self, stem: str, name: str | None = None) -> str:
        """Return the user's `name`, or else the next of "stem-1", "stem-2" and so on."""
        if name is None:
            self._names[stem] = count = self._names.get(stem, 0) + 1
            return f"{stem}-{count}"
        if not isinstance(name, str) or not name:
            raise InputError(f"The name of a {stem} must be a non-empty string, not {name!r}.")
        return name

    def mark_task(self, category: str, text: str, site: Site | None = None) -> None:
        """Put a mark on the task that is running, or on the run if none is."""
        subject = self.kernel.tasks.current_on_host() or self.timeline.run_subject
        self.kernel.note(subject, Mark(category, text, site))

    def wake_everyone(self) -> None:
        """Have every wait try its condition again, after something that may end any of them."""
        self.done_callbacks.look_again()
        for waitable in dict.fromkeys(target for target, _ in self.kernel.waits.values()):
            waitable.wake()


def world_of(kernel: Kernel) -> World:
    """Return the world of a simulation. A bare `SimLoop` gets one when it first needs it."""
    if kernel.world is None:
        kernel.world = World(kernel)
    world: World = kernel.world
    return world


def current_world(what: str) -> World:
    """Return the world of the running simulation, or say that `what` needs one."""
    return world_of(current_kernel(what))


def note(text: str) -> None:
    """Put a line of your own on the timeline, at the present time and on the present task."""
    current_world("note()").mark_task("note", str(text), caller_site())
