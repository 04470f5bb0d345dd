"""Finds a native program's threads by the names that marks and messages give them."""

from __future__ import annotations

import re

from gpasim.kernel.subjects import Subject
from gpasim.timeline.timeline import TimelineImpl


class NativeThreads:
    """Those of one run. It has none unless it was watched."""

    def __init__(self, timeline: TimelineImpl) -> None:
        actors = timeline.watcher.native_threads if timeline.watcher else {}
        self._actors: dict[Subject, None] = dict.fromkeys(actors)
        self.by_name = {repr(name): actor for actor, name in actors.items()}
        self.by_name |= {repr(actor.name): actor for actor in actors}
        """By the repr of their first and their last names."""

    def __contains__(self, subject: Subject) -> bool:
        return subject in self._actors

    def crashed(self, message: str) -> Subject | None:
        """Return the thread that got a fatal signal, according to a failure's `message`."""
        found = re.search(r"^Thread (.*?) got ", message, re.MULTILINE)
        return found and self.by_name.get(found[1])
