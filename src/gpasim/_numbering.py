"""Turns a row of values into numbers, so that numpy can work on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import count
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=Hashable)


def numbered(items: Iterable[T]) -> tuple[list[T], NDArray[np.int64]]:
    """Return the distinct items in order of appearance, and each item's index among them."""
    index: defaultdict[T, int] = defaultdict(count().__next__)
    numbers = np.fromiter(map(index.__getitem__, items), np.int64)
    return list(index), numbers
