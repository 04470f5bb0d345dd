"""Keeps what a program prints, up to a limit."""

from __future__ import annotations

import re
from collections import deque
from typing import Final

MOST_KEPT: Final = 64 << 20
"""Bytes of each stream."""

_GAP: Final = re.compile(r"^\[gpasim left out [\d,]+ bytes here, with ([\d,]+) line ends\]$", re.M)


class KeptOutput:
    """One stream. Of more than `most` bytes, it has the first half as many, and the last."""

    def __init__(self, most: int) -> None:
        self._half = most // 2
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = self._bytes_left_out = self._lines_left_out = 0

    def add(self, data: bytes) -> None:
        """Take what the program has written next."""
        room = self._half - len(self._head)
        self._head += data[:room]
        if rest := data[room:]:
            self._tail.append(rest)
            self._tail_size += len(rest)
        while (excess := self._tail_size - self._half) > 0:
            oldest = self._tail.popleft()
            if len(oldest) > excess:
                self._tail.appendleft(oldest[excess:])
                oldest = oldest[:excess]
            self._tail_size -= len(oldest)
            self._bytes_left_out += len(oldest)
            self._lines_left_out += oldest.count(b"\n")

    def decode(self, errors: str) -> str:
        """Return it as text. A line stands for what was left out."""
        gap = (
            f"\n[gpasim left out {self._bytes_left_out:,} bytes here, "
            f"with {self._lines_left_out:,} line ends]\n"
        )
        parts = [bytes(self._head), gap.encode() if self._bytes_left_out else b"", *self._tail]
        return b"".join(parts).decode(errors=errors)


def lines_in(text: str) -> int:
    """Return how many lines a program printed, given what was kept of them."""
    gap = _GAP.search(text)
    return len(text.splitlines()) + (int(gap[1].replace(",", "")) - 2 if gap else 0)
