"""The order in which the real library places chunks.

It sorts them by size with C++'s `std::sort`, which shuffles equals once there are more than 16.
That changes the pass count of about one plan in sixty, all of an RX 6800 XT's counters among them.
So equals are shuffled here just as GCC's quicksort does it.
"""

from __future__ import annotations

from collections.abc import Sequence

_LEFT_TO_INSERTION_SORT = 16


def largest_first(sizes: Sequence[int], *, stable: bool) -> list[int]:
    """Return the positions of `sizes`, from that of the largest to that of the smallest."""
    items = [(size, position) for position, size in enumerate(sizes)]
    ranges = [] if stable else [(0, len(items))]
    while ranges:
        start, end = ranges.pop()
        if end - start > _LEFT_TO_INSERTION_SORT:
            cut = _partition(items, start, end)
            ranges += [(start, cut), (cut, end)]
    # The insertion sort that finishes the job keeps the order of equals, as Python's sort does.
    return [position for _, position in sorted(items, key=lambda item: -item[0])]


def _partition(items: list[tuple[int, int]], start: int, end: int) -> int:
    """Move large items before small ones within a range, and return where the two sides meet."""
    second, middle, last = start + 1, (start + end) // 2, end - 1
    a, b, c = items[second][0], items[middle][0], items[last][0]
    if a > b:
        median = middle if b > c else last if a > c else second
    else:
        median = second if a > c else last if b > c else middle
    items[start], items[median] = items[median], items[start]
    pivot = items[start][0]
    left, right = second, last
    while True:
        while items[left][0] > pivot:
            left += 1
        while items[right][0] < pivot:
            right -= 1
        if left >= right:
            return left
        items[left], items[right] = items[right], items[left]
        left, right = left + 1, right - 1
