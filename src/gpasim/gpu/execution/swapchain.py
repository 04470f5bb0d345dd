"""An image's whole way, from `acquire` through `present` to the screen and back."""

from __future__ import annotations

import asyncio
import enum
import math
from collections import deque
from collections.abc import Callable, Sequence
from fractions import Fraction

from gpasim._words import counted
from gpasim.checks.accesses import ImageMemory, Present, Use
from gpasim.checks.races import RaceCheck
from gpasim.errors import UsageError
from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.queue import Dependency, sleep_until, until_met
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.source import caller_site
from gpasim.kernel.subjects import Actor, State, Subject
from gpasim.kernel.units import TICKS_PER_SECOND, to_ticks
from gpasim.kernel.waitable import Waitable
from gpasim.timeline.records import PresentationRecord
from gpasim.world.entity import JobImpl


class PresentationState(State):
    """Whether an image has got to the screen."""

    QUEUED = enum.auto()
    COMPLETE = enum.auto()
    ABORTED = enum.auto()
    """The device was lost, or the run ended, first."""


class PresentationImpl(JobImpl[PresentationState]):
    """An image on its way to the screen."""

    BUSY = (PresentationState.QUEUED,)
    DONE = PresentationState.COMPLETE
    RAN = (PresentationState.COMPLETE,)
    FRESH = PresentationState.QUEUED
    FINAL = (PresentationState.COMPLETE, PresentationState.ABORTED)

    def __init__(self, chain: SwapchainImpl, image: int, after: Sequence[Dependency]) -> None:
        self.chain = chain
        self.image = image
        self.after = after
        self.shown_at: int | None = None
        self.is_ready = False
        """Whether all that it waits for has been met."""
        self._site = caller_site()
        world = chain.device.world
        name = f"{world.name('present')} of image {image}"
        record = PresentationRecord(name, chain.subject, [each.link() for each in after])
        super().__init__(world, record, PresentationState.QUEUED)
        origin = self.kernel.tasks.current(), self.kernel.ticks, self._site
        self._use = Use(chain.images[image], 0, 1, "present", *origin)

    def contents(self) -> Present:
        """Return what it reads, and what orders that."""
        return Present(self.subject, self._use, self.after)

    def error(self) -> Exception | None:
        return (
            self.chain.device.abort_error(self) if self.state is PresentationState.ABORTED else None
        )

    def waiting_for(self) -> Reason | None:
        if self.state is not PresentationState.QUEUED:
            return None
        if (first := self.chain.pending[0]) is not self:
            return Reason(f"is behind {first}", [first], self._site)
        for dependency in self.after:
            if not dependency.is_met():
                return dependency.why_unfinished()._replace(site=self._site)
        return Reason("waits for the next refresh", (), self._site)


class SwapchainImpl(Waitable):
    """Shows images in order, in a task that lives for as long as some wait to be shown."""

    def __init__(self, device: Device, refresh: float, images: int) -> None:
        name = device.world.name("swapchain")
        super().__init__(device.kernel, Subject("swapchain", name, device.subject))
        self.device = device
        self.pending: deque[PresentationImpl] = deque()
        reported: set[object] = set()  # a loop makes the same mistake with each image
        self.images = [ImageMemory(self.subject, index, reported) for index in range(images)]
        self._races: RaceCheck | None = None
        self._actor = Actor("task", name, self.subject, on_device=True)
        self._task: asyncio.Task[None] | None = None
        self._period = TICKS_PER_SECOND / Fraction(refresh)
        self._free: deque[tuple[int, PresentationImpl | None]] = deque(
            (image, None) for image in range(images)
        )
        """Each with the presentation that showed it last."""
        self._acquired: dict[int, None] = {}
        self._on_screen: PresentationImpl | None = None
        self._on_release: list[Callable[[], None]] | None = None
        """If the image on the screen has been acquired, what to call when it leaves."""
        self._last_refresh = -1
        """The number of the refresh that showed that."""
        self._missed = 0
        device.on_loss.append(self._abort)
        device.kernel.reporters.append(lambda: iter(self.pending))

    def check_races(self) -> None:
        """From now on, check its presents against the work that uses its images."""
        if self._races is None:
            self._races = self.device.world.component(RaceCheck)
            # The program has yet to get back the images that it has presented so far.
            for earlier in (*(shown for _, shown in self._free), self._on_screen, *self.pending):
                if earlier is not None and earlier.is_ready:
                    self._races.may_show(earlier.contents())

    def missed(self) -> int:
        """Count the refreshes before now that showed the same image as the one before them."""
        if self._on_screen is None:
            return 0
        return self._missed + self._next_refresh() - self._last_refresh - 1

    def _next_refresh(self) -> int:
        """Return the first unused refresh at or after now. Each falls on its nearest tick."""
        due = math.ceil((self.kernel.ticks - Fraction(1, 2)) / self._period)
        return max(due, self._last_refresh + 1)

    async def acquire(self, timeout: float | None, *, early: bool = False) -> int:
        """If it may be `early`, it can give the image on the screen. See `when_released`."""
        kernel, device = self.kernel, self.device
        deadline = None if timeout is None else kernel.ticks + to_ticks(timeout, "timeout")
        device.check_usable(self)

        def has_image() -> bool:
            is_leaving = early and self._on_screen and self.pending and self._on_release is None
            return bool(self._free or is_leaving or device.lost)

        while not has_image():  # another task can take the image before this one wakes
            left = None if deadline is None else max(deadline - kernel.ticks, 0) / TICKS_PER_SECOND
            await self.wait_until(has_image, self._why_no_image, left)
            device.check_usable(self)
        if self._free:
            image, shown = self._free.popleft()
        else:
            assert self._on_screen is not None
            image, shown, self._on_release = self._on_screen.image, None, []
        self._acquired[image] = None
        if shown is not None:
            shown.observe()
        if self._races is not None:
            self._races.reacquired(self.images[image])
        return image

    def when_released(self, image: int, call: Callable[[], None]) -> PresentationImpl | None:
        """Call back once an acquired image is off the screen. Return what that waits for."""
        if self._on_release is None or self._on_screen is None or self._on_screen.image != image:
            call()
            return None
        self._on_release.append(call)
        return self.pending[0]

    def give_back(self, image: int) -> None:
        """Take back an image that was acquired, and is not to be presented."""

        def free() -> None:
            self._free.append((image, None))
            self.wake()

        if image in self._acquired:
            del self._acquired[image]
            self.when_released(image, free)

    def _why_no_image(self) -> Reason:
        text = f"waits for an image of {self}"
        if self.pending:
            return Reason(text, [self.pending[-1]])
        held = counted(len(self._acquired), "image")
        return Reason(f"{text}, of which the program holds {held} that it has not presented")

    def present(self, image: int, after: Sequence[Dependency]) -> PresentationImpl:
        self.device.check_usable(self)
        if image not in self._acquired:
            raise UsageError(
                f"Image {image} of {self} is not acquired. Present once what "
                "`await chain.acquire()` gave."
            )
        del self._acquired[image]
        self.pending.append(presentation := PresentationImpl(self, image, after))
        if self._races is not None:
            self._races.presented(presentation.contents())
        if self._task is None:
            self._task = self.kernel.start_device_task(self._serve(), self._actor, self._cancelled)
        return presentation

    async def _serve(self) -> None:
        """Take a presentation, wait for what it needs and for a refresh, show it; and so on."""
        while self.pending:
            presentation = self.pending[0]
            for dependency in presentation.after:
                if not await until_met(dependency):
                    self._abort_next()
                    break
            else:
                presentation.is_ready = True
                if self._races is not None:
                    self._races.may_show(presentation.contents())
                refresh = self._next_refresh()
                ticks = math.floor(refresh * self._period + Fraction(1, 2))
                if ticks > self.kernel.ticks:
                    await sleep_until(self.kernel, ticks, self._actor)
                self._show_next(refresh)
        self._task = None

    def _show_next(self, refresh: int) -> None:
        presentation = self.pending.popleft()
        if (before := self._on_screen) is not None:
            self._missed += refresh - self._last_refresh - 1
            if self._on_release is None:
                self._free.append((before.image, before))
        released, self._on_release = self._on_release or (), None
        self._on_screen, self._last_refresh = presentation, refresh
        presentation.shown_at, presentation.after = self.kernel.ticks, ()
        presentation.show_progress()
        presentation.enter(PresentationState.COMPLETE)
        for call in released:
            call()
        self.wake()

    def _cancelled(self, task: asyncio.Task[None]) -> None:
        if task is self._task:
            self._abort()

    def _abort(self) -> None:
        if self._races is not None and not self.device.lost:
            self._races.presents_dropped([p.contents() for p in self.pending if not p.is_ready])
        if self._task is not None:
            self._task.cancel()
            self._task = None
        while self.pending:
            self._abort_next()

    def _abort_next(self) -> None:
        presentation = self.pending.popleft()
        self._free.append((presentation.image, None))
        presentation.enter(PresentationState.ABORTED)
        self.wake()
