"""Contexts and their sessions, as users hold them."""

from __future__ import annotations

from typing import Any, Final, Self

import attrs

from gpasim._faces import face_of, impl_of
from gpasim._messages import Message
from gpasim.counters.cards import Card
from gpasim.counters.catalogue import Catalogue
from gpasim.errors import GpaError, InputError, Status
from gpasim.gpa.apis.defaults import DefaultDevices
from gpasim.gpa.apis.device import ApiDevice
from gpasim.gpa.capture.calls import CaptureCalls
from gpasim.gpa.capture.sessions import SqttSession, StreamingSession, StreamingSqttSession
from gpasim.gpa.sample_type import SampleType, checked_sample_type
from gpasim.gpa.session.calls import SessionCalls
from gpasim.gpa.session.context import ContextImpl, ContextState
from gpasim.gpa.session.discrete import DiscreteSession
from gpasim.gpa.session.session import SessionImpl
from gpasim.gpu.clock_modes import ClockMode, clock_mode_named
from gpasim.gpu.device import Gpu
from gpasim.world.stateful import Stateful

_KINDS: Final[dict[SampleType, type[SessionImpl]]] = {
    kind.sample_type: kind
    for kind in (DiscreteSession, StreamingSession, SqttSession, StreamingSqttSession)
}


class Session(SessionCalls):
    """One set of counters, measured over one or more passes. See `Context.create_session`."""

    @property
    def context(self) -> Context:
        """The context that it belongs to."""
        return face_of(Context, self._impl.context)


class CaptureSession(Session, CaptureCalls):
    """What `Context.create_session` returns: a session, with the calls for SPM and SQTT.

    Those that do not fit its sample type give INCOMPATIBLE_SAMPLE_TYPES.
    """


class Context(Stateful[ContextState, ContextImpl]):
    """Holds sessions, of which one at a time is active. Get one from `open_context`."""

    @property
    def gpu(self) -> Gpu:
        """The GPU that it profiles."""
        return face_of(Gpu, self._impl.device)

    @property
    def card(self) -> Card:
        """The card as the library believes it to be: the GPU's, until `update_card`."""
        return self._impl.card

    @property
    def device(self) -> ApiDevice[Any]:
        """The DX12 or Vulkan device that it is open on, which lists the driver's calls."""
        device: ApiDevice[Any] = self._impl.driver.face
        return device

    @property
    def api(self) -> str:
        """Either "vulkan" or "dx12"."""
        return self._impl.driver.api

    @property
    def counters(self) -> Catalogue:
        """The counters that discrete sessions can enable."""
        return self._impl.counters

    @property
    def sample_types(self) -> tuple[SampleType, ...]:
        """The kinds of session that it offers."""
        return self._impl.driver.sample_types()

    @property
    def timestamp_hz(self) -> int:
        """The timestamp frequency, as the library works it out."""
        return self._impl.driver.timestamp_hz

    @property
    def sessions(self) -> tuple[Session, ...]:
        """The sessions that have not been deleted, oldest first."""
        return tuple(face_of(CaptureSession, session) for session in self._impl.sessions)

    @property
    def active_session(self) -> Session | None:
        """The session that has begun and not ended. Until it does, no other can begin."""
        active = self._impl.active
        return None if active is None else face_of(CaptureSession, active)

    def update_card(
        self, *, shader_engines: int, compute_units: int, simds: int, waves_per_simd: int
    ) -> None:
        """Give the formulas other figures for the card. The GPU itself does not change."""
        self._impl.check_open()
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
        self._impl.believe(attrs.evolve(self.card, **figures))

    def block_instances(self, block: str) -> int:
        """Return how many instances of a block the card has, or 0 if there is no such block."""
        self._impl.check_open()
        return self.counters.instances(str(block))

    def block_max_event(self, block: str) -> int:
        """Return the highest event id of a block, or 0 if there is no such block."""
        self._impl.check_open()
        found = self.counters.blocks.get(str(block))
        return 0 if found is None else max(found.event_ids - 1, 0)

    def create_session(
        self, sample_type: SampleType | str = SampleType.DISCRETE, *, name: str | None = None
    ) -> CaptureSession:
        """Return a new session with no counters enabled."""
        self._impl.check_open()
        kind, driver = checked_sample_type(sample_type), self._impl.driver
        if kind not in driver.sample_types():
            raise GpaError(
                Status.INCOMPATIBLE_SAMPLE_TYPES,
                Message(
                    "sample-type-not-offered",
                    "{card} offers only discrete sessions under {api}. {advice} for {type}.",
                    card=driver.device.card.name,
                    api=driver.api,
                    advice=driver.advice_on_sample_types(),
                    type=kind.name.lower(),
                ),
            )
        return face_of(CaptureSession, _KINDS[kind](self._impl, name))

    def delete_session(self, session: Session) -> None:
        """Delete a session of this context, as `session.delete()` does."""
        if not isinstance(session, Session):
            raise InputError(f"delete_session takes a session, not {session!r}.")
        impl_of(session).check_exists()
        if session.context is not self:
            raise GpaError(Status.FAILED, f"{session} belongs to {session.context}, not {self}.")
        session.delete()

    def set_clock_mode(self, mode: ClockMode | str) -> None:
        """Ask the driver for a clock mode, unless it is the one that this context last set."""
        self._impl.check_open()
        mode = clock_mode_named(mode)
        self._impl.set_clock_mode(mode, f"set the clock mode of {self} to {mode.value!r}")

    def close(self) -> None:
        """Delete every session, restore the default clocks and let go of the device."""
        self._impl.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.state is ContextState.OPEN:
            self._impl.close(frees=kind is None)  # on an error, the block had no chance to wait


def open_context(
    gpu: Gpu | ApiDevice[Any],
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
        device = impl_of(gpu).component(DefaultDevices).of("vulkan" if api is None else api)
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
    return face_of(Context, ContextImpl(impl_of(device), mode, hardware_counters, derived_counters))
