"""What stands for an output pointer in the C-style functions."""

from __future__ import annotations

from typing import Generic, TypeVar

T = TypeVar("T")


class Out(Generic[T]):
    """A variable for a call to write to: pass it where C passes `&variable`, then read `.value`.

    It holds None until it is written, and a call that fails leaves it as it was.
    """

    __slots__ = ("value",)

    def __init__(self, value: T | None = None) -> None:
        self.value: T = value  # type: ignore[assignment]  # as in C, reading it early is a bug

    def __repr__(self) -> str:
        return f"Out({self.value!r})"
