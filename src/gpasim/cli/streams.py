"""Standard output and error for the length of one command, and its exit statuses."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Final, TextIO, cast

from gpasim._output import printable

PASSED: Final = 0
FAILED: Final = 1
BAD_USAGE: Final = 2
INTERRUPTED: Final = 130

JSON_VERSION: Final = 1

_ESCAPE: Final = "backslashreplace"

# The library's messages name Python arguments, and on the command line the fix is an option.
_AS_OPTIONS: Final = {
    r"limits=Limits\((\w+)=\.\.\.\)": r"--limit \1=...",
    r"(pass allow_hazards=\[[^\]]*?'), '": r"\1,",
    r"pass allow_hazards=\['([^\]]*)'\]": r"pass --allow-hazard \1",
    r" \(\w+= in Python\)": "",
}


class _Forgiving:
    """A stream whose reader may leave. The command goes on, so that its status stays true."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except BrokenPipeError:
            self._abandon()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except BrokenPipeError:
            self._abandon()

    def _abandon(self) -> None:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Streams:
    """Where a command's answer goes."""

    def __init__(self, out: TextIO, as_json: bool) -> None:
        self.out = out
        self.as_json = as_json
        self.answered = False

    def answer(self, document: Mapping[str, object]) -> None:
        """Write the command's one JSON document."""
        import json

        self.answered = True
        text = json.dumps({"version": JSON_VERSION, **document}, indent=2, allow_nan=False)
        self.out.write(f"{text}\n")

    def send(self, data: str) -> None:
        """Write text for a program, as UTF-8 whatever the locale."""
        if not self.out.isatty() and (reconfigure := getattr(self.out, "reconfigure", None)):
            self.out.flush()
            reconfigure(encoding="utf-8", errors=_ESCAPE)
        self.out.write(data)

    def refuse(self, kind: str, message: str) -> int:
        """Say why the command could not do its job, and return the status for that."""
        message = in_shell_terms(message)
        sys.stdout.flush()
        print(f"gpasim: {printable(message)}", file=sys.stderr)
        if self.as_json and not self.answered:
            self.answer({"ok": False, "error": {"type": kind, "message": message}})
        return BAD_USAGE


def in_shell_terms(message: str) -> str:
    """Return a message of the library's with its advice in terms of options."""
    import re

    for pattern, option in _AS_OPTIONS.items():
        count = 1
        while count:
            message, count = re.subn(pattern, option, message)
    return message


@contextlib.contextmanager
def guarded_streams(*, as_json: bool) -> Iterator[Streams]:
    """Survive a closed pipe, and with `as_json` send all that a scenario prints to stderr."""
    with contextlib.ExitStack() as stack:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # workers copy the handler from the stream
                stack.callback(stream.reconfigure, errors=stream.errors)
                stream.reconfigure(errors=_ESCAPE)
        errors = _forgiving(stack, sys.stderr)
        out = _forgiving(stack, _set_aside(stack, sys.stdout) if as_json else sys.stdout)
        stack.enter_context(contextlib.redirect_stderr(errors))
        stack.enter_context(contextlib.redirect_stdout(errors if as_json else out))
        yield Streams(out, as_json)


def _forgiving(stack: contextlib.ExitStack, stream: TextIO | None) -> TextIO:
    forgiving = _Forgiving(stream or io.StringIO())  # None: the descriptor was closed at start
    stack.callback(forgiving.flush)
    return cast("TextIO", forgiving)


def _set_aside(stack: contextlib.ExitStack, stream: TextIO) -> TextIO:
    """Point descriptor 1 at stderr, for workers and native code, and return the real output."""
    if stream is not sys.__stdout__ or stream is None or sys.__stderr__ is None:
        return stream
    stream.flush()
    real = stack.enter_context(os.fdopen(os.dup(1), "w", errors=_ESCAPE))
    stack.callback(os.dup2, real.fileno(), 1)
    stack.callback(_Forgiving(stream).flush)
    os.dup2(2, 1)
    return real
