"""Ctrl-C and its kin, with which a terminal or a CI runner stops a command."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Sequence

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


@contextlib.contextmanager
def on_signals(stop: Callable[[], object], names: Sequence[str] = _NAMES) -> Iterator[None]:
    """Call `stop` on each, so that the command can report and clean up."""
    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in [getattr(signal, n) for n in names if is_main and hasattr(signal, n)]:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop()))
        yield


def interrupt() -> None:
    """Stop as Ctrl-C does."""
    raise KeyboardInterrupt
