"""Standard output and error for the length of one command, and its exit statuses."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import IO, Any, Final, TextIO, cast

from gpasim._output import printable
from gpasim.errors import GpasimError

PASSED: Final = 0
FAILED: Final = 1
BAD_USAGE: Final = 2
INCONCLUSIVE: Final = 3
OUTPUT_FAILED: Final = 74  # EX_IOERR of sysexits.h
INTERRUPTED: Final = 130

JSON_VERSION: Final = 1

_ESCAPE: Final = "backslashreplace"

# The library's messages name Python arguments, and on the command line the fix is an option.
IN_SHELL: Final = {
    "setting": "{option}",
    "raise-limit": "\nIf nothing is wrong, raise the limit: --limit {limit}=....",
    "hazard": "{report}\n{rest}If this is on purpose, pass --allow-hazard {names}.",
    "more-hazards": "{more} not shown.\n",
}


class _GuardedStream:
    """A stream that notes a failed write and drops the rest, so no scenario fails by printing."""

    def __init__(self, stream: IO[Any], failures: list[OSError]) -> None:
        self._stream = stream
        self._failures = failures

    @property
    def buffer(self) -> _GuardedStream:
        return _GuardedStream(cast("TextIO", self._stream).buffer, self._failures)

    def write(self, data: Sized) -> int:
        self._attempt(self._stream.write, data)
        return len(data)

    def writelines(self, lines: Iterable[Sized]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def close(self) -> None:
        self._attempt(self._stream.close)

    def _attempt(self, operation: Callable[..., object], *arguments: object) -> None:
        try:
            operation(*arguments)
        except OSError as error:
            if not isinstance(error, BrokenPipeError):  # a reader may leave when it has enough
                self._failures.append(error)
            # What is still buffered would fail again when Python exits, and change the status.
            with contextlib.suppress(OSError, ValueError), Path(os.devnull).open("wb") as null:
                os.dup2(null.fileno(), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Streams:
    """Where a command's answer goes."""

    def __init__(self, out: TextIO, as_json: bool) -> None:
        self.out = out
        self.as_json = as_json
        self.answered = False
        self.output_failed = False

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
        sys.stdout.flush()
        print(f"gpasim: {printable(message)}", file=sys.stderr)
        if self.as_json and not self.answered:
            self.answer({"ok": False, "error": {"type": kind, "message": message}})
        return BAD_USAGE


@contextlib.contextmanager
def shell_terms() -> Iterator[None]:
    """Have gpasim's errors give their advice in terms of options."""
    before, GpasimError.wording = GpasimError.wording, IN_SHELL
    try:
        yield
    finally:
        GpasimError.wording = before


@contextlib.contextmanager
def guarded_streams(*, as_json: bool) -> Iterator[Streams]:
    """Survive failed writes, and with `as_json` send all that a scenario prints to stderr.

    `Streams.output_failed` is set on leaving, because the last flush may be the first to fail.
    """
    failures: list[OSError] = []
    with contextlib.ExitStack() as stack:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # workers copy the handler from the stream
                stack.callback(_set_error_handler, stream, stream.errors)
                _set_error_handler(stream, _ESCAPE)
        errors = _guarded(stack, sys.stderr, [])  # there is nowhere to report its failures
        stack.enter_context(contextlib.redirect_stderr(errors))
        with contextlib.ExitStack() as output:
            real = _set_aside(output, sys.stdout, failures) if as_json else sys.stdout
            streams = Streams(_guarded(output, real, failures), as_json)
            output.enter_context(contextlib.redirect_stdout(errors if as_json else streams.out))
            yield streams
        if failures:
            streams.output_failed = True
            reason = failures[0].strerror or failures[0]
            print(f"gpasim: Cannot write to standard output: {reason}.", file=errors)


def _set_error_handler(stream: io.TextIOWrapper, errors: str | None) -> None:
    with contextlib.suppress(OSError):  # it flushes first, and a guard reports that failure
        stream.reconfigure(errors=errors)


def _guarded(stack: contextlib.ExitStack, stream: TextIO | None, failures: list[OSError]) -> TextIO:
    guarded = _GuardedStream(stream or io.StringIO(), failures)  # None: it was closed at start
    stack.callback(guarded.flush)
    return cast("TextIO", guarded)


def _set_aside(stack: contextlib.ExitStack, stream: TextIO, failures: list[OSError]) -> TextIO:
    """Point descriptor 1 at stderr, for workers and native code, and return the real output."""
    if stream is not sys.__stdout__ or stream is None or sys.__stderr__ is None:
        return stream
    _GuardedStream(stream, failures).flush()
    real = os.fdopen(os.dup(1), "w", errors=_ESCAPE)
    stack.callback(_GuardedStream(real, failures).close)
    stack.callback(os.dup2, real.fileno(), 1)
    stack.callback(_GuardedStream(stream, []).flush)  # by then it holds text for stderr
    os.dup2(2, 1)
    return real
