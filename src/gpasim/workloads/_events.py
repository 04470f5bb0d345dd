"""The events of a Chrome trace, one at a time, so that memory does not grow with the host's spans.

The format allows what JSON does not, such as an array that never closes, and profilers write NaN,
raw control characters and stray backslashes. So the frame is read here, and each event by the
standard decoder.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Final, TextIO

from gpasim.errors import InputError
from gpasim.workloads._source import Source

MOST_NESTING: Final = 200
"""Arrays and objects inside each other, within one event."""
LONGEST_VALUE: Final = 2**26
"""Characters in one event, or in one other member of the trace."""

_AHEAD: Final = 2**16
GAP: Final = re.compile(r"(?:[\s,\ufeff]+|(?://|```)[^\n]*|/\*.*?\*/)*", re.DOTALL)
"""What may stand between values: space, commas, comments and the fence of a pasted block."""
_BACKSLASH: Final = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_DECODER: Final = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, strict=False)


class Events:
    """Yields each event with its line, from an object, a bare array, or one event on each line."""

    def __init__(self, source: Source, text: TextIO) -> None:
        self._source = source
        self._text = text
        self._buffer = ""
        self._at = self._counted = 0
        self._line = 1
        self._ended = False

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        while opener := self._peek():
            if opener == "[":
                yield from self._array(may_stay_open=True)
            elif opener == "{":
                yield from self._object()
            else:
                raise self._error(f"{opener!r} follows the end of the trace. Remove it.")

    def _object(self) -> Iterator[tuple[int, Any]]:
        line, members, had_events = self._line_here(), {}, False
        self._at += 1
        while self._peek() != "}":
            key = self._value()
            if not isinstance(key, str) or self._peek() != ":":
                raise self._error("this is not valid JSON: expected a quoted key and a colon.")
            self._at += 1
            if self._peek() == "[" and key.casefold() == "traceevents":
                had_events = True
                yield from self._array(may_stay_open=False)
            else:
                members[key] = self._value()
        self._at += 1
        if "ph" in members and not had_events:
            yield line, members
        elif not had_events:
            fix = "Export it with prof.export_chrome_trace(path)."
            if "rocprofiler-sdk-tool" in members:
                fix = "Have rocprofv3 write CSV, with --output-format csv."
            problem = f'this JSON has no "traceEvents" array, so it is no Chrome trace. {fix}'
            raise self._source.error(problem, line)

    def _array(self, *, may_stay_open: bool) -> Iterator[tuple[int, Any]]:
        self._at += 1
        while (opener := self._peek()) != "]":
            if not opener and may_stay_open:
                return
            yield self._line_here(), self._value()
        self._at += 1

    def _peek(self) -> str:
        """Move to the next value and return its first character, or "" at the end."""
        while True:
            end = GAP.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._ended or end + _AHEAD <= len(self._buffer):
                self._at = end
                return self._buffer[end : end + 1]
            self._read_more()

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos >= len(self._buffer) - 12 or error.msg.startswith("Unterminated")
                if cut and not self._ended:
                    self._read_more()
                    continue
                if error.msg.startswith(("Invalid \\escape", "Invalid \\uXXXX")) and self._mend():
                    continue
                self._at = error.pos
                if cut:
                    raise self._error("the JSON is cut short. Export or copy it again.") from None
                raise self._error(f"this is not valid JSON: {error.msg}.") from None
            except RecursionError:
                raise self._too_deep() from None
            except (ValueError, ArithmeticError):
                raise self._error("a number here is too large to read.") from None
            buffer, at, self._at = self._buffer, self._at, end
            if end - at > 2 * MOST_NESTING:
                openers = buffer.count("[", at, end) + buffer.count("{", at, end)
                if openers > MOST_NESTING and _is_too_deep(value):
                    raise self._too_deep()
            return value

    def _mend(self) -> bool:
        """Double the backslashes that escape nothing, as in PyTorch's paths on Windows."""
        end = len(self._buffer) - (0 if self._ended else 6)  # an escape may be cut off there
        mended = _BACKSLASH.sub(
            lambda found: found[0] if found[1] or self._at + found.start() >= end else "\\\\",
            self._buffer[self._at :],
        )
        changed = len(mended) > len(self._buffer) - self._at
        self._buffer = self._buffer[: self._at] + mended
        return changed

    def _read_more(self) -> None:
        pending = len(self._buffer) - self._at
        if pending > LONGEST_VALUE:
            raise self._error(f"one value or gap here is longer than {LONGEST_VALUE:,} characters.")
        self._line_here()
        more = self._text.read(max(16 * _AHEAD, pending))  # doubling keeps retries linear
        self._buffer, self._ended = self._buffer[self._at :] + more, not more
        self._at = self._counted = 0

    def _line_here(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _error(self, problem: str) -> InputError:
        return self._source.error(problem, self._line_here())

    def _too_deep(self) -> InputError:
        return self._error(f"the JSON is nested deeper than the limit of {MOST_NESTING} levels.")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    return any(isinstance(item, dict | list) for item in level)
