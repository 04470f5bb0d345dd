"""Keeps a stressed test's failures: the last one's replay string, and its corpus."""

from __future__ import annotations

import hashlib
import re
from functools import partial
from pathlib import Path
from typing import Final

import pytest

from gpasim.explore.corpus import Corpus
from gpasim.pytest_plugin.settings import Settings

_VERSION: Final = 1


def digest_of_id(test: pytest.Item) -> str:
    """Return a name for `test` that any file system takes."""
    return hashlib.sha256(test.nodeid.encode(errors="backslashreplace")).hexdigest()[:16]


def file_stem(test: pytest.Item) -> str:
    """Return a readable name for files of `test`, which no other test has."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", test.name)[:80].strip("-")
    return f"{stem}-{digest_of_id(test)[:8]}"


def corpus_of(test: pytest.Item, settings: Settings) -> Corpus | None:
    """Return the corpus of `test`: under the folder of the ini file, or in the cache.

    Only one that is committed keeps the faults of the command line. In the cache, one try of a
    fault would fail every later session for no reason that can be seen.
    """
    config, faults = test.config, settings.faults
    if folder := config.getini("gpasim_corpus"):
        base = config.rootpath if config.inipath is None else config.inipath.parent
        may_arm = partial(faults.may_arm, timing=settings.timing)
        return Corpus(base / Path(folder).expanduser() / file_stem(test), faults.option, may_arm)
    if config.option.gpasim_runs == 1:  # which turns stress off, with all that it has cached
        return None
    try:
        return Corpus(config.cache.mkdir("gpasim-corpus") / file_stem(test))
    except (AttributeError, OSError):  # the cache is turned off, or cannot be written
        return None


class LastFailure:
    """One test's entry. Each is a file of its own, so xdist's workers never share one."""

    def __init__(self, test: pytest.Item) -> None:
        self._cache: pytest.Cache | None = getattr(test.config, "cache", None)
        self._key = f"gpasim/{digest_of_id(test)}"
        self._header = {"version": _VERSION, "test": test.nodeid}

    def recall(self) -> str | None:
        """Return the replay string that was kept for this test, if any."""
        entry = None if self._cache is None else self._cache.get(self._key, None)
        if not isinstance(entry, dict):
            return None
        replay = entry.pop("replay", None)
        return replay if entry == self._header and isinstance(replay, str) else None

    def keep(self, replay: str | None) -> None:
        """Store `replay`, or with None, forget the failure."""
        if self._cache is not None and replay != self.recall():
            self._cache.set(self._key, {**self._header, "replay": replay})
