"""Starts `gpasim exec` with less work, for a test suite starts it once for each test."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Final, get_args, get_type_hints

_THREADS: Final = "OPENBLAS_NUM_THREADS"


def plain_options(command: Any, words: Sequence[str]) -> dict[str, Any] | None:
    """Return the arguments for a typer command's function, if `words` are plainly right.

    With None, typer is to read them. Its checks are slow to import, and have the messages.
    """
    options = {name: each for each in command.params for name in each.opts if name[0] == "-"}
    kinds = get_type_hints(command.callback.__wrapped__)
    values: dict[str, Any] = {}
    rest = list(words)
    while rest and rest[0].startswith("-"):
        if (word := rest.pop(0)) == "--":
            break
        name, has_value, value = word.partition("=")
        if (option := options.get(name)) is None:
            return None
        if (kind := kinds[option.name]) is bool:
            if has_value:
                return None
            values[option.name] = True
            continue
        if not (has_value or rest):
            return None
        value = value if has_value else rest.pop(0)
        if str in get_args(kind):
            values[option.name] = value
        elif list[str] in get_args(kind):
            values.setdefault(option.name, []).append(value)
        elif int in get_args(kind) and _is_count(value):
            values[option.name] = int(value)
        else:
            return None
    return {**values, "argv": rest} if rest else None


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 20 and int(text) > 0


@contextlib.contextmanager
def cheap_imports() -> Iterator[None]:
    """Import with no search for garbage, of which there is none, and no idle threads in numpy."""
    if "numpy" in sys.modules:  # it is no fresh process
        yield
        return
    with contextlib.ExitStack() as stack:
        if _THREADS not in os.environ:
            os.environ[_THREADS] = "1"
            stack.callback(os.environ.pop, _THREADS)  # the program must not inherit it
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield
        gc.freeze()
