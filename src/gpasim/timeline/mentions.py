"""Finds the objects that a message names."""

from __future__ import annotations

from collections.abc import Iterable

from gpasim.kernel.subjects import Subject


def named_in(text: str, subjects: Iterable[Subject]) -> list[Subject]:
    """Return those of `subjects` that `text` names. Of namesakes, that is the last one given."""
    # By its own name first, which is quick, and rules out nearly all.
    by_title = {str(each): each for each in subjects if each.name in text}
    found = []
    for title in sorted(by_title, key=len, reverse=True):  # a sample's title has its session's
        if title in text:
            found.append(by_title[title])
            text = text.replace(title, "")
    return found
