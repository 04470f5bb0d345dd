"""A graphics API's device, as users hold it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from gpasim._faces import Face, face_of, impl_of
from gpasim.errors import InputError
from gpasim.gpa.apis.driver import Driver, DriverCall
from gpasim.gpu.device import Gpu

D = TypeVar("D", bound=Driver)


class ApiDevice(Face[D]):
    """A graphics API's device on a GPU. It carries one context at a time."""

    api: ClassVar[str]

    def __init__(self, kind: type[D], gpu: Gpu, *arguments: Any) -> None:
        if not isinstance(gpu, Gpu):
            raise InputError(f"A device is made on a Gpu, not on {gpu!r}.")
        super().__init__(kind(impl_of(gpu), *arguments))
        self._impl.face = self
        self._impl.device.timer = self._impl

    @property
    def gpu(self) -> Gpu:
        """The GPU under the device."""
        return face_of(Gpu, self._impl.device)

    @property
    def fail(self) -> tuple[str, ...]:
        """The driver calls that fail. Assign to it to break or mend the driver."""
        return self._impl.failing

    @fail.setter
    def fail(self, calls: str | Iterable[str]) -> None:
        self._impl.set_failing(calls)

    @property
    def ref_count(self) -> int:
        """1 for the application, and 1 more while a context is open."""
        return 1 + self._impl.is_open

    @property
    def held(self) -> tuple[str, ...]:
        """The driver objects that the library has taken and not given back."""
        return tuple(self._impl.held)

    @property
    def calls(self) -> tuple[DriverCall, ...]:
        """Every call to the driver so far. They are on the timeline too."""
        return tuple(self._impl.calls)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self._impl.device.name}>"
