"""Contexts: the library opened on one device."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any, Self

import attrs

from gpasim.counters.cards import Card
from gpasim.counters.catalogue import Catalogue, counters_for
from gpasim.errors import GpaError, InputError, Status
from gpasim.gpa.capture_session import CaptureSession
from gpasim.gpa.drivers import SET_CLOCK_MODE, ApiDevice, Devices
from gpasim.gpa.sample_type import SampleType, checked_sample_type, offered_by
from gpasim.gpa.session import Session
from gpasim.gpa.watchdog import SharedPlanner
from gpasim.gpu.clock import clock_mode_named
from gpasim.gpu.clocks import ClockMode
from gpasim.gpu.device import Gpu
from gpasim.kernel.waits import Blocker
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.hazards import Step, step_here
from gpasim.timeline.stateful import Stateful


class ContextState(State):
    """Whether a context can be used."""

    OPEN = enum.auto()
    CLOSED = enum.auto()


class Context(Stateful[ContextState]):
    """Holds sessions, of which one at a time is active. Get one from `open_context`."""

    _BUSY = (ContextState.OPEN,)
    _FRESH = ContextState.OPEN
    _FINAL = (ContextState.CLOSED,)

    def __init__(self, device: ApiDevice, hardware: bool, derived: bool) -> None:
        gpu = device.gpu
        self._device = device
        self._gpu = gpu
        self._listing = {"hardware_counters": hardware, "derived_counters": derived}
        self._card = gpu.card
        self._counters = counters_for(gpu.card, device.api, **self._listing)
        self._sessions: dict[Session, None] = {}
        self._active: Session | None = None
        self._activated: Step | None = None
        self._planner = SharedPlanner()
        self._clock_mode = ClockMode.NONE
        name = device.api + gpu._suffix
        super().__init__(gpu._timeline, Subject("context", name, gpu._subject), ContextState.OPEN)

    @property
    def gpu(self) -> Gpu:
        """The GPU that it profiles."""
        return self._gpu

    @property
    def card(self) -> Card:
        """The card as the library believes it to be: the GPU's, until `update_card`."""
        return self._card

    @property
    def device(self) -> ApiDevice:
        """The DX12 or Vulkan device that it is open on, which lists the driver's calls."""
        return self._device

    @property
    def api(self) -> str:
        """Either "vulkan" or "dx12"."""
        return self._device.api

    @property
    def counters(self) -> Catalogue:
        """The counters that discrete sessions can enable."""
        return self._counters

    @property
    def sample_types(self) -> tuple[SampleType, ...]:
        """The kinds of session that it offers."""
        return offered_by(self._device)

    @property
    def timestamp_hz(self) -> int:
        """The timestamp frequency, as the library works it out."""
        return self._device._timestamp_hz

    @property
    def sessions(self) -> tuple[Session, ...]:
        """The sessions that have not been deleted, oldest first."""
        return tuple(self._sessions)

    @property
    def active_session(self) -> Session | None:
        """The session that has begun and not ended. Until it does, no other can begin."""
        return self._active

    def update_card(
        self, *, shader_engines: int, compute_units: int, simds: int, waves_per_simd: int
    ) -> None:
        """Give the formulas other figures for the card. The GPU itself does not change."""
        self._check_open()
        figures: dict[str, Any] = {
            "shader_engines": shader_engines,
            "compute_units": compute_units,
            "simds": simds,
            "waves_per_simd": waves_per_simd,
        }
        for name, value in figures.items():
            if type(value) is not int or not 0 < value < 2**32:
                problem = f"{name} must be a whole number from 1 up, not {value!r}."
                raise GpaError(Status.INVALID_PARAMETER, problem)
        self._card = attrs.evolve(self._card, **figures)
        self._counters = counters_for(self._card, self.api, **self._listing)

    def block_instances(self, block: str) -> int:
        """Return how many instances of a block the card has, or 0 if there is no such block."""
        self._check_open()
        return self._counters.instances(str(block))

    def block_max_event(self, block: str) -> int:
        """Return the highest event id of a block, or 0 if there is no such block."""
        self._check_open()
        found = self._counters.blocks.get(str(block))
        return 0 if found is None else max(found.event_ids - 1, 0)

    def create_session(
        self, sample_type: SampleType | str = SampleType.DISCRETE, *, name: str | None = None
    ) -> CaptureSession:
        """Return a new session with no counters enabled."""
        self._check_open()
        kind = checked_sample_type(sample_type, self._device)
        session = CaptureSession(self, kind, self._timeline._name("session", name))
        self._sessions[session] = None
        return session

    def delete_session(self, session: Session) -> None:
        """Delete a session of this context, as `session.delete()` does."""
        if not isinstance(session, Session):
            raise InputError(f"delete_session takes a session, not {session!r}.")
        session._check_exists()
        if session.context is not self:
            raise GpaError(Status.FAILED, f"{session} belongs to {session.context}, not {self}.")
        session.delete()

    def set_clock_mode(self, mode: ClockMode | str) -> None:
        """Ask the driver for a clock mode, unless it is the one that this context last set."""
        self._check_open()
        mode = clock_mode_named(mode)
        self._tell_driver(mode, f"set the clock mode of {self} to {mode.value!r}")

    def _tell_driver(self, mode: ClockMode, action: str) -> None:
        if mode is not self._clock_mode:
            self._clock_mode = mode
            loop = self._timeline._loop
            if self._device._call(SET_CLOCK_MODE, mode.value):
                self._gpu._clock._set(mode, step_here(loop, action))
            elif self._gpu._clock.state is ClockMode.NONE:
                self._gpu._clock._unpinned_by = step_here(
                    loop, f"{action}, but the driver failed to"
                )

    def close(self) -> None:
        """Delete every session, restore the default clocks and let go of the device."""
        self._check_open()
        self._active = None
        for session in tuple(self._sessions):
            session._discard()
        self._tell_driver(ClockMode.NONE, f"closed {self}, which restored the default clocks")
        self._gpu._clock._count_users(-1)
        self._gpu._part(Devices).contexts.remove(self)
        self._timeline._loop.reporters.remove(self._unfinished)
        self._device._context = None
        self._device._close()
        self._enter(ContextState.CLOSED)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._state is ContextState.OPEN:
            self.close()

    def _check_open(self) -> None:
        if self._state is ContextState.CLOSED:
            raise GpaError(Status.CONTEXT_NOT_FOUND, f"{self} has been closed. Open a new one.")

    def _unfinished(self) -> Iterator[Blocker]:
        for session in self._sessions:
            for one_pass in session._passes:
                yield from one_pass._samples.values()
                yield from (each.commands for each in one_pass._recorders if not each._ran)


def open_context(
    gpu: Gpu | ApiDevice,
    api: str | None = None,
    *,
    clock_mode: ClockMode | str = ClockMode.PROFILING,
    hardware_counters: bool = False,
    derived_counters: bool = True,
) -> Context:
    """Open the library on a GPU, through "vulkan" (the default) or "dx12".

    To choose how the driver behaves, pass a `VulkanDevice` or `Dx12Device` in place of the GPU.
    `hardware_counters` lists raw events after the derived counters, and `derived_counters=False`
    lists them alone.
    """
    if isinstance(gpu, Gpu):
        device = gpu._part(Devices).default("vulkan" if api is None else api)
    elif not isinstance(gpu, ApiDevice):
        raise InputError(f'open_context takes a Gpu, such as Gpu("RX 6800 XT"), not {gpu!r}.')
    elif api is None or str(api).lower() == gpu.api:
        device = gpu
    else:
        raise GpaError(Status.INVALID_PARAMETER, f"{gpu!r} cannot be opened through {api!r}.")
    try:
        mode = clock_mode_named(ClockMode.PROFILING if clock_mode is None else clock_mode)
    except InputError as error:
        raise GpaError(Status.INVALID_PARAMETER, str(error)) from None
    gpu = device.gpu
    gpu._check_usable(gpu)
    if device._context is not None:
        raise GpaError(
            Status.CONTEXT_ALREADY_OPEN,
            f"{gpu.name} has a {device.api} context open already. Share that one, or close it.",
        )
    device._open()
    device._context = context = Context(device, hardware_counters, derived_counters)
    gpu._part(Devices).contexts.append(context)
    loop = gpu._timeline._loop
    loop.reporters.append(context._unfinished)
    if mode is ClockMode.NONE and gpu._clock.state is ClockMode.NONE:
        gpu._clock._unpinned_by = step_here(loop, f"opened {context} with the clock mode 'none'")
    context._tell_driver(mode, f"opened {context} with the clock mode {mode.value!r}")
    gpu._clock._count_users(1)
    return context
