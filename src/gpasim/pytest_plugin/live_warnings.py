"""Shows the warnings of a run that takes long while it runs, which pytest would hold back.

They go to a copy of the real standard error, which xdist's workers share with their parent.
"""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Generator
from typing import Final

import pytest

_STANDARD_ERROR: Final = 2


class _Terminal(logging.Handler):
    def __init__(self, descriptor: int) -> None:
        super().__init__(logging.WARNING)
        self._descriptor = descriptor
        self._test = "pytest"

    def emit(self, record: logging.LogRecord) -> None:
        text = f"\n{self._test}: {record.getMessage()}\n"
        with contextlib.suppress(OSError):
            os.write(self._descriptor, text.encode(errors="backslashreplace"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # a search is made inside this hook
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        __tracebackhide__ = True
        self._test = item.nodeid
        return (yield)


def pytest_configure(config: pytest.Config) -> None:
    try:
        descriptor = os.dup(_STANDARD_ERROR)  # pytest captures nothing during this hook
    except OSError:
        return
    logger, terminal = logging.getLogger("gpasim"), _Terminal(descriptor)
    logger.addHandler(terminal)
    config.pluginmanager.register(terminal, "gpasim-terminal")
    config.add_cleanup(lambda: os.close(descriptor))
    config.add_cleanup(lambda: logger.removeHandler(terminal))
