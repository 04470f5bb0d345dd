"""JSON as profilers write it, read a value at a time, so that memory does not grow with the file.

Chrome's format allows an array that never closes, and profilers write NaN, raw control characters
and stray backslashes, all of which the streaming libraries refuse. So the frame is read here, and
each value in it by the standard decoder.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Final, TextIO

import numpy as np

from gpasim.errors import InputError
from gpasim.workloads._numbers import parse_count
from gpasim.workloads._source import Source

MOST_NESTING: Final = 200
"""Arrays and objects inside each other, within one event."""
LONGEST_VALUE: Final = 2**26
"""Characters in one event."""
MOST_ITEMS: Final = 2_000_000
"""Members and items, at any depth, in one event. Each takes up to 200 bytes once it is decoded."""

_CHUNK: Final = 2**20
_AHEAD: Final = 2**16
_ITEMS_AS_ONE: Final = 10  # so many take about as long as a small event
# The engine keeps state for each repeat of a group, so the repeats are bounded.
_GAP: Final = re.compile(r"[\s\ufeff]*(?:(?://[^\n]*\n|/\*[^*]*\*/)[\s\ufeff]*){0,999}")
_COMMENT_ENDS: Final = {"//": "\n", "/*": "*/"}
_PAIR: Final = "\ud800"  # stands in for an escaped backslash: no decoder gives a lone surrogate
_STRAY: Final = re.compile(r'\\(?!["/bfnrt]|u[0-9a-fA-F]{4})')
_DECODER: Final = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, strict=False)


class Json:
    """A place in a file's JSON. Space and comments are passed over, and so is a trailing comma."""

    def __init__(self, source: Source, text: TextIO) -> None:
        self._source = source
        self._text = text
        self._buffer = self._held = ""
        self._at = self._counted = self._values = 0
        self._line = 1
        self._ended = False

    @property
    def line(self) -> int:
        """The line of this place."""
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def peek(self) -> str:
        """Move to the next value and return its first character, or "" at the end."""
        while True:
            if not self._ended and self._at + _AHEAD > len(self._buffer):
                self._refill(self._read())
            start, self._at = self._at, _GAP.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._ended or self._at + _AHEAD <= len(self._buffer):
                first = self._buffer[self._at : self._at + 1]
                if first != "/" or (start == self._at and not self._pass_comment()):
                    return first

    def ahead(self) -> str:
        """Return the text from the next value on, as far as it has been read."""
        self.peek()
        return self._buffer[self._at :]

    def members(self) -> Iterator[str]:
        """Yield the keys of the object that is next. The caller reads or skips each value."""
        self._at += 1
        while self.peek() != "}":
            key = self.value()
            if not isinstance(key, str) or self.peek() != ":":
                raise self.error("this is not valid JSON: expected a quoted key and a colon.")
            self._at += 1
            self.peek()
            yield key
            self._pass_comma("}")
        self._at += 1

    def items(self, *, may_stay_open: bool = False) -> Iterator[int]:
        """Yield the line of each item of the array that is next. The caller reads or skips it."""
        self._at += 1
        while (opener := self.peek()) != "]":
            if not opener and may_stay_open:
                return
            yield self.line
            self._pass_comma("]")
        self._at += 1

    def value(self) -> Any:
        """Return the value that is next."""
        return self._take(keep=True)

    def skip(self) -> None:
        """Pass over the value that is next, however large it is."""
        self._take(keep=False)

    def error(self, problem: str) -> InputError:
        """Return the error for a problem at this place."""
        return self._source.error(problem, self.line)

    def _pass_comma(self, closer: str) -> None:
        if (following := self.peek()) == ",":
            self._at += 1
        elif following not in (closer, ""):
            raise self.error(f"this is not valid JSON: expected a comma or {closer!r}.")

    def _take(self, *, keep: bool, whole: bool = False) -> Any:
        self._values += 1
        self._source.check_repeats(self._values, self._line)
        try:
            value, end = _DECODER.raw_decode(self._buffer, self._at)
        except json.JSONDecodeError as error:
            cut = error.pos >= len(self._buffer) - 12 or error.msg.startswith("Unterminated")
            if not cut or whole or self._ended:
                self._at = error.pos
                problem = f"this is not valid JSON: {error.msg}."
                raise (self._cut_short() if cut else self.error(problem)) from None
        except RecursionError:
            raise self._too_deep() from None
        except (ValueError, ArithmeticError):
            raise self.error("a number here is too large to read.") from None
        else:
            buffer, at = self._buffer, self._at
            if end - at > 2 * MOST_NESTING:
                self._values += buffer.count(",", at, end) // _ITEMS_AS_ONE
                openers = buffer.count("[", at, end) + buffer.count("{", at, end)
                if openers > MOST_NESTING and not whole:
                    self._check(_Extent.of(buffer[at:end]), keep)
            self._at = end
            return value
        self._reach_end(keep)
        return self._take(keep=True, whole=True) if keep else None

    def _reach_end(self, keep: bool) -> None:
        """Read on to the end of a long value, and check its size before any of it is decoded."""
        extent, chunks = _Extent(), []
        chunk = self._buffer[self._at :]
        while (end := extent.add(chunk)) is None:
            self._check(extent, keep)
            if self._ended:
                raise self._cut_short()
            if keep:
                chunks.append(chunk := self._read())
            else:
                self._at = len(self._buffer)
                self._refill(chunk := self._read())
        self._check(extent, keep)
        if keep:
            self._refill("".join(chunks))
        else:
            self._at += end

    def _check(self, extent: _Extent, keep: bool) -> None:
        if extent.deepest > MOST_NESTING:
            raise self._too_deep()
        if keep and extent.length > LONGEST_VALUE:
            raise self.error(f"one value here is longer than {LONGEST_VALUE:,} characters.")
        if keep and extent.items > MOST_ITEMS:
            raise self.error(f"one value here holds more than the limit of {MOST_ITEMS:,} items.")

    def _pass_comment(self) -> bool:
        """Move past the comment that begins here, if one does."""
        for opener, closer in _COMMENT_ENDS.items():
            if self._buffer.startswith(opener, self._at):
                self._at += len(opener)
                while (end := self._buffer.find(closer, self._at)) < 0 and not self._ended:
                    self._at = max(self._at, len(self._buffer) - 1)
                    self._refill(self._read())
                if end < 0 and closer != "\n":
                    raise self.error("a comment opens and never closes.")
                self._at = len(self._buffer) if end < 0 else end + len(closer)
                self._values += 1
                self._source.check_repeats(self._values, self._line)
                return True
        return False

    def _read(self) -> str:
        """Return more text, with the backslashes that escape nothing doubled.

        PyTorch writes such paths on Windows.
        """
        more = self._text.read(_CHUNK)
        self._ended = len(more) < _CHUNK
        more, self._held = self._held + more, ""
        if "\\" not in more:
            return more
        more = more.replace("\\\\", _PAIR)
        if not self._ended and (last := more.rfind("\\", -5)) >= 0:  # the escape may go on
            more, self._held = more[:last], more[last:].replace(_PAIR, "\\\\")
        return _STRAY.sub(_PAIR, more).replace(_PAIR, "\\\\")

    def _refill(self, more: str) -> None:
        self._line = self.line
        self._buffer = self._buffer[self._at :] + more
        self._at = self._counted = 0

    def _cut_short(self) -> InputError:
        return self.error("the JSON is cut short. Export or copy it again.")

    def _too_deep(self) -> InputError:
        return self.error(f"the JSON is nested deeper than the limit of {MOST_NESTING} levels.")


class _Extent:
    """The size of one string, array or object, from its quotes, brackets and commas alone."""

    def __init__(self) -> None:
        self.length = self.items = self.deepest = 0
        self._depth = self._quotes = 0

    @classmethod
    def of(cls, text: str) -> _Extent:
        (extent := cls()).add(text)
        return extent

    def add(self, text: str) -> int | None:
        """Take the next stretch of text, and return where in it the value ends, if it does."""
        if not text:
            return None
        plain = text.replace("\\\\", "  ").replace('\\"', "  ").encode("ascii", "replace")
        codes = np.frombuffer(plain, np.uint8)
        quotes = self._quotes + np.cumsum(codes == ord('"'), dtype=np.int32)
        outside = quotes % 2 == 0
        opens = outside & ((codes == ord("[")) | (codes == ord("{")))
        closes = outside & ((codes == ord("]")) | (codes == ord("}")))
        depths = self._depth + np.cumsum(opens.view(np.int8) - closes, dtype=np.int32)
        ends = np.flatnonzero(outside & (depths == 0))
        end = int(ends[0]) + 1 if len(ends) else len(text)
        self.length += end
        self.items += int(np.count_nonzero((opens | (outside & (codes == ord(","))))[:end]))
        self.deepest = max(self.deepest, int(depths[:end].max()))
        self._depth, self._quotes = int(depths[-1]), int(quotes[-1]) % 2
        return end if len(ends) else None


def text_of(value: object) -> str:
    """Return a name or an id as text. 7, 7.0 and "7" are the same."""
    if type(value) is Decimal and (whole := parse_count(str(value))) is not None:
        return str(whole)
    return "" if value is None else str(value).strip()


def whole_of(value: object) -> int | None:
    """Return a whole number, which may be written as a string, or None if there is none."""
    if type(value) is int:
        return value if value.bit_length() < 200 else None  # as for one in a string
    return parse_count(text_of(value))


def inside(value: object, *keys: str) -> Any:
    """Return what nested objects hold under `keys`, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
