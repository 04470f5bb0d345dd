"""What a write has changed, page by page, and how to move it."""

from __future__ import annotations

import mmap
from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

PAGE: Final = mmap.PAGESIZE
_WORD: Final = 4

Pages: TypeAlias = dict[int, bytes]
"""Contents by address."""
Mask: TypeAlias = NDArray[np.bool_]


class Edit(NamedTuple):
    """One page. A byte that was written with the value that it had counts as not written."""

    before: bytes
    after: bytes


Edits: TypeAlias = dict[int, Edit]


def differing(one: bytes, other: bytes) -> Mask:
    """Return which bytes differ."""
    mask: Mask = np.frombuffer(one, np.uint8) != np.frombuffer(other, np.uint8)
    return mask


def pages_of(span: range) -> range:
    """Return the address of each page that has a part of `span`."""
    return range(span.start - span.start % PAGE, span.stop, PAGE)


def inverted(page: bytes) -> bytes:
    """Return a page that differs in every bit."""
    return (~np.frombuffer(page, np.uint8)).tobytes()


def _mixed(mask: Mask, chosen: bytes, others: bytes) -> bytes:
    return np.where(mask, *(np.frombuffer(each, np.uint8) for each in (chosen, others))).tobytes()


def without(page: bytes, edit: Edit) -> bytes:
    """Return a page as if an earlier edit had not been made. What has overwritten it stays."""
    if page == edit.after:
        return edit.before
    return _mixed(differing(page, edit.after), page, edit.before)


def with_edit(page: bytes, edit: Edit) -> bytes:
    """Return a page with an edit made to it."""
    return edit.after if page == edit.before else _mixed(differing(*edit), edit.after, page)


def overwritten(earlier: Edits, later: Edits) -> int | None:
    """Return the address of a byte that one change has written, and the other has replaced."""
    for address in sorted(earlier.keys() & later.keys()):
        first, second = earlier[address], later[address]
        both = differing(*first) & differing(*second) & differing(first.after, second.after)
        if both.any():
            return address + int(both.argmax())
    return None


def spans_of(edits: Mapping[int, Edit]) -> list[range]:
    """Return the addresses of each row of changed words."""
    spans: list[range] = []
    for address in sorted(edits):
        words = differing(*edits[address]).reshape(-1, _WORD).any(axis=1)
        edges = np.flatnonzero(np.diff(words, prepend=False, append=False)) * _WORD + address
        for start, stop in edges.reshape(-1, 2).tolist():
            joins = spans and spans[-1].stop == start
            spans.append(range(spans.pop().start if joins else start, stop))
    return spans


def within(edits: Edits, spans: Iterable[range]) -> Edits:
    """Return the part of a change that is at some addresses."""
    masks: dict[int, Mask] = {}
    for span in spans:
        for address in pages_of(span):
            if address in edits:
                mask = masks.setdefault(address, np.zeros(PAGE, np.bool_))
                mask[max(span.start - address, 0) : span.stop - address] = True
    parts = ((at, edits[at], _mixed(mask, *edits[at][::-1])) for at, mask in masks.items())
    return {at: Edit(edit.before, after) for at, edit, after in parts if after != edit.before}
