"""Fences, as users hold them."""

from __future__ import annotations

import operator
from collections.abc import Generator
from typing import Any

import attrs

from gpasim._faces import impl_of
from gpasim.errors import InputError, is_whole
from gpasim.gpu.execution.fence import FenceImpl, FenceLevel, FenceState
from gpasim.kernel.waitable import awaitable
from gpasim.world.stateful import Stateful


class Fence(Stateful[FenceState, FenceImpl]):
    """A value that only rises, until it is reset. Get one from `Gpu.fence`.

    On its own it stands for the value 1, which makes it a plain on-or-off fence. `fence.at(n)`
    stands for a later value, as with a DX12 fence or a Vulkan timeline semaphore.
    """

    __slots__ = ()

    @property
    def value(self) -> int:
        """The highest value that has been signalled."""
        fence = self._impl
        fence.kernel.announce_poll()
        if causes := fence.causes(fence.value):
            fence.acquire(causes)
        return fence.value

    def at(self, value: int) -> FenceValue:
        """Return this fence at `value`, for `wait=` and `signal=`, or to await."""
        return FenceValue(self, _checked(value))

    def signal(self, value: int = 1) -> None:
        """Raise the fence to `value` from the host."""
        self._impl.signal(_checked(value))

    def reset(self) -> None:
        """Set the value back to 0."""
        self._impl.reset()

    async def wait(self, value: int = 1, *, timeout: float | None = None) -> None:
        """Wait until the fence has reached `value`."""
        await awaitable(FenceLevel(self._impl, _checked(value)).join(timeout))

    def __await__(self) -> Generator[Any, None, None]:
        return FenceLevel(self._impl, 1).join()


@attrs.frozen
class FenceValue:
    """A fence at one value."""

    fence: Fence
    value: int

    def __await__(self) -> Generator[Any, None, None]:
        return FenceLevel(impl_of(self.fence), self.value).join()

    def __str__(self) -> str:
        return str(FenceLevel(impl_of(self.fence), self.value))


def _checked(value: int) -> int:
    if not is_whole(value) or value < 0:
        raise InputError(f"A fence value is a whole number from 0 up, not {value!r}.")
    return operator.index(value)
