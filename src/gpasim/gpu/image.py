"""The images of a swapchain, as users hold them."""

from __future__ import annotations

from typing import Self

from gpasim.gpu.execution.swapchain import SwapchainImpl


class Image(int):
    """The index of an image, which also stands for it in `reads=` and `writes=`."""

    _chain: SwapchainImpl

    def __new__(cls, index: int, chain: SwapchainImpl) -> Self:
        image = super().__new__(cls, index)
        image._chain = chain
        return image

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)  # one that is pickled leaves its simulation behind


def chain_of(image: Image) -> SwapchainImpl:
    """Return the swapchain that has `image`."""
    return image._chain
