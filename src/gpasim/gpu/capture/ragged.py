"""Index arithmetic for rows of different lengths."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def unrolled(lengths: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return, for each item of rows with these lengths, its row and its place in that row."""
    rows = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
    return rows, np.arange(len(rows), dtype=np.int64) - (np.cumsum(lengths) - lengths)[rows]
