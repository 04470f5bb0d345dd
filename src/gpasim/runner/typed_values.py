"""Times, faults and work as they are typed in a shell. Nothing here evaluates code."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from gpasim import faults
from gpasim.errors import InputError, did_you_mean
from gpasim.kernel.units import LONGEST

_SECONDS: Final = {
    "ns": 1e-9,
    "us": 1e-6,
    "\N{MICRO SIGN}s": 1e-6,
    "\N{GREEK SMALL LETTER MU}s": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "m": 60.0,
    "min": 60.0,
    "h": 3600.0,
}
_NUMBER: Final = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_UNIT: Final = "|".join(_SECONDS)
_TIME: Final = re.compile(rf"({_NUMBER})\s*\*?\s*({_UNIT})?")
_TEXT_OR_TIME: Final = re.compile(rf"""("[^"]*"|'[^']*')|(?<![\w.])({_NUMBER})\s*({_UNIT})\b""")
_LONGEST_CALL: Final = 2000


def parse_time(text: str, option: str, *, needs_unit: bool = False) -> float:
    """Return the seconds in text such as "250us". A bare number is seconds, if it is allowed."""
    match = _TIME.fullmatch(text.strip())
    seconds = float(match[1]) * _SECONDS[match[2] or "s"] if match else -1
    if match is None or seconds > LONGEST:
        raise InputError(f"{option} takes a time from 0 up, such as 250us or 2s, not {text!r}.")
    if needs_unit and seconds and not match[2]:
        raise InputError(f"{option} {text} has no unit. Add ns, us, ms or s, as in {text}us.")
    return seconds


def split_names(values: Iterable[str]) -> list[str]:
    """Return the names in options that may be repeated, or hold several with commas between."""
    return [name for value in values for name in re.split(r"[,\s]+", value) if name]


def parse_faults(texts: Iterable[str], option: str) -> tuple[faults.Fault, ...]:
    """Return the faults that texts such as "timing" or "Jitter(1ms)" stand for. "none" is none."""
    kinds = {
        name: getattr(faults, name) for name in faults.__all__ if name not in ("Fault", "inject")
    }
    return tuple(
        parse_call(text, option, kinds, "Jitter(up_to=1ms)") for text in texts if text != "none"
    )


def parse_call(
    text: str, option: str, kinds: Mapping[str, Callable[..., Any]], example: str
) -> Any:
    """Return one of `kinds`, made from text such as "Jitter(up_to=1ms)" or "DeviceLoss"."""
    source = _TEXT_OR_TIME.sub(lambda m: m[1] or f"({m[2]}*{m[3]})", text.strip()[:_LONGEST_CALL])
    try:
        if len(text) > _LONGEST_CALL:
            raise InputError(f"The limit is {_LONGEST_CALL:,} characters.")
        return _made(ast.parse(source, mode="eval").body, kinds)
    except (InputError, TypeError) as error:
        problem = str(error)
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        problem = f"Write a name and plain values, as in {option} '{example}'."
    raise InputError(f"{option} {text[:200]!r}: {problem}")


def _made(node: ast.expr, kinds: Mapping[str, Callable[..., Any]]) -> Any:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name):
        raise SyntaxError
    name = call.func.id
    kind = {key.casefold(): kind for key, kind in kinds.items()}.get(name.casefold())
    if kind is None:
        hint = did_you_mean(name, kinds) or f" Use one of {', '.join(kinds)}."
        raise InputError(f"There is no {name!r}.{hint}")
    arguments = [_value(argument, kinds) for argument in call.args]
    keywords = {str(keyword.arg): _value(keyword.value, kinds) for keyword in call.keywords}
    signature = inspect.signature(kind)
    try:
        signature.bind_partial(*arguments, **keywords)
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        takes = f"{kind.__name__} takes {', '.join(signature.parameters)}"
        raise InputError(f"{str(error).capitalize()}. {takes}.") from None
    return kind(*arguments, **keywords)


def _value(node: ast.expr, kinds: Mapping[str, Callable[..., Any]]) -> Any:
    match node:
        case ast.Call():
            return _made(node, kinds)
        case ast.Name(id=name):  # a shell eats quotes, so a bare word stands for itself
            return float(name) if name in ("nan", "inf") else name
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(_value(item, kinds) for item in items)
        case ast.UnaryOp(op=ast.USub()):
            return -_number(node.operand)
        case ast.BinOp(op=ast.Mult()):
            return _number(node.left) * _number(node.right)
    return ast.literal_eval(node)


def _number(node: ast.expr) -> float:
    if isinstance(node, ast.Name) and node.id in _SECONDS:
        return _SECONDS[node.id]
    value = _value(node, {})
    if not isinstance(value, int | float):
        raise SyntaxError
    return value
