"""A file as its readers are shown it, and what a reader is."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Set as AbstractSet
from typing import Final, Protocol

import attrs

from gpasim.workloads._events import Lanes, lanes_of
from gpasim.workloads._json import Json
from gpasim.workloads._layout import Header, headers_of
from gpasim.workloads._source import Source
from gpasim.workloads.workload import Workload

_OPENING: Final = 2**16
# A table's title or first heading may begin with a bracket too, as in "[frame 12]".
_JSON: Final = re.compile(r'\{\s*(?:["}/]|$)|\[\s*(?:[\[\]{"/,]|$|[-\d.\s]+,)')


class Reader(Protocol):
    """Reads one format. Each module in `readers` is one."""

    def recognises(self, export: Export) -> bool:
        """Tell whether this format's tool wrote the file, be it usable or not."""

    def read(self, export: Export) -> Workload:
        """Return the work, or raise the InputError that says how to get a usable file."""


@attrs.frozen
class Export:
    """A file, what the user said of it, and the looks at it that readers share."""

    source: Source
    unit: str | None
    decimal: str | None
    duration_column: str | None

    @functools.cached_property
    def opening(self) -> str:
        """The start of the text. A file that has none is refused here."""
        with self.source.open() as text:
            opening = text.read(_OPENING)
        if not opening.strip() and len(opening) < _OPENING:
            raise self.source.error("the file is empty.")
        if sum(character < "\t" for character in opening[:4096]) > 2 + len(opening[:4096]) / 50:
            raise self.source.not_text()
        if re.match(r"\s*```\w*\s*[{[]", opening):
            raise self.source.error("this is JSON in a fence of Markdown. Remove the ``` lines.")
        return opening

    @functools.cached_property
    def is_json(self) -> bool:
        """Whether the text begins as JSON does, after any comments."""
        if self.opening.lstrip("\ufeff \t\n")[:1] not in "{[/":
            return False
        with self.source.open() as text:
            return bool(_JSON.match(Json(self.source, text).ahead()))

    @functools.cached_property
    def headers(self) -> list[Header]:
        """The rows that could be a table's header."""
        return [] if self.is_json else headers_of(self.source)

    @functools.cached_property
    def lanes(self) -> Lanes:
        """The names of processes and threads, in a trace that needs them to tell what is work."""
        return lanes_of(self.source) if self.is_json else Lanes({}, {})

    def header(self, fits: Callable[[AbstractSet[str]], object]) -> Header | None:
        """Return the first header whose keys fit."""
        return next((header for header in self.headers if fits(header.keys)), None)
