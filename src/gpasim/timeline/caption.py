"""The words at the head of a timeline's page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Caption(NamedTuple):
    """What a page says of where its run came from."""

    target: str = ""
    """What was run, as in "frame.py::scenario"."""
    command: str = ""
    """The whole command that repeats the run."""
    from_file: Sequence[str] = ()
    """The counters that only read back the durations in a user's file."""
    search_file: str = ""
    """The name under which a search writes the page. A later search may remove that file."""
