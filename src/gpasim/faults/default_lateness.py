"""What can be late in a search that is given no `timing()`. Work takes as long as stated."""

from __future__ import annotations

from collections import Counter
from typing import Final

from gpasim.faults.late_events import RESULTS, SUBMISSION, WAKE_UP, LateEvents, Lateness
from gpasim.faults.lazy_gpu import LAZY, LazyGpu
from gpasim.kernel.subjects import Actor, Mark
from gpasim.world.world import World

ON_HOST: Final = 50_000_000
"""The ticks by which a wake-up can be late."""
ON_GPU: Final = 2_000_000_000
"""The same for work and the sight of its result. After that a real driver resets the card."""
KINDS: Final = frozenset({WAKE_UP, SUBMISSION, RESULTS, LAZY})

_WAKE_UPS: Final = 2000
_WAKE_UPS_OF_POLLER: Final = 32
_SHARE: Final = 16


class DefaultLateness:
    """Makes events late, once it is switched on, and remembers which were.

    A task that polls every microsecond would wake millions of times while the GPU is 2 s late.
    But it can be late too. So once it has woken `_WAKE_UPS` times in one stretch in which
    something is overdue, each further wake-up is late by a share of that stretch. In later
    stretches it is known to poll, and that begins sooner.
    """

    def __init__(self, world: World) -> None:
        self.events: list[Lateness] = []
        """Those that were late. For the lazy GPU, each stretch in which it held any work back."""
        self.unawaited: dict[int, None] = {}
        """After `survey`, the identity of each queue that starts work before it is awaited."""
        self._world = world
        self._kernel = world.kernel
        self._lazy: LazyGpu | None = None
        self._lazy_since: int | None = None
        self._since = self._until = 0
        """The latest stretch in which something is overdue, apart from lazy work."""
        self._wake_ups: Counter[Actor] = Counter()
        self._pollers: set[Actor] = set()

    def switch_on(self, late_by: int) -> None:
        """Let events be as late as is usual, or by so many ticks if that is more."""
        hooks = self._world.hooks
        self._late = LateEvents(self._world, max(ON_HOST, late_by), max(ON_GPU, late_by), self._add)
        self._lazy = LazyGpu(self._world, ON_GPU, self._lazy_changed)
        hooks.active, hooks.hold = True, self._lazy.hold
        self._kernel.default_lateness = self._wake_up
        self._kernel.lateness.append(self._wake_up)
        hooks.submission_delays.append(self._late.submission)
        hooks.result_delays.append(self._late.results)

    def survey(self) -> None:
        """Fill `unawaited` as the run goes on."""
        if self._lazy is not None:
            self._lazy.unawaited = self.unawaited

    def switch_off(self) -> None:
        """Make way for `timing()`."""
        if (hooks := self._world.hooks).hold is not None:
            hooks.hold = None
            self._kernel.lateness.remove(self._wake_up)
            hooks.submission_delays.remove(self._late.submission)
            hooks.result_delays.remove(self._late.results)

    def _add(self, event: Lateness) -> None:
        self.events.append(event)
        # A timer that is far off may never fire, so its lateness is counted from now.
        self._until = max(self._until, self._kernel.ticks + event.comes - event.due)
        self._stretch_to(self._until)

    def _lazy_changed(self) -> None:
        now = self._kernel.ticks
        if self._lazy is not None and self._lazy.held:
            self._lazy_since = now if self._lazy_since is None else self._lazy_since
            self._stretch_to(now + ON_GPU)
        elif self._lazy_since is not None:
            self.events.append(Lateness(self._lazy_since, now + 1))
            self._lazy_since, self._kernel.late_until = None, max(self._until, now)

    def _stretch_to(self, ticks: int) -> None:
        kernel = self._kernel
        if kernel.late_until <= kernel.ticks:
            self._since = kernel.ticks
            self._wake_ups.clear()
        kernel.late_until = max(kernel.late_until, ticks)

    def _wake_up(self, actor: Actor, due: int) -> int:
        kernel = self._kernel
        if kernel.ticks < kernel.late_until:
            self._wake_ups[actor] = count = self._wake_ups[actor] + 1
            if count > (_WAKE_UPS_OF_POLLER if actor in self._pollers else _WAKE_UPS):
                return self._back_off(actor, due)
        return self._late.wake_up(actor, due)

    def _back_off(self, actor: Actor, due: int) -> int:
        now = self._kernel.ticks
        if actor not in self._pollers:
            self._pollers.add(actor)
            text = f"{actor.title} keeps waking while something is late, and is then late too"
            self._kernel.note(self._world.timeline.run_subject, Mark("fault", text))
        return max(min((now - self._since) // _SHARE, ON_HOST) - (due - now), 0)
