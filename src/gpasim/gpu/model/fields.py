"""Checked fields for the work types. Each refuses a bad value by name, with the fix."""

from __future__ import annotations

import functools
import inspect
import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import attrs

from gpasim.errors import InputError, did_you_mean
from gpasim.gpu.model.memo import REMEMBERED

if TYPE_CHECKING:
    Field = attrs.Attribute[Any]


_Class = TypeVar("_Class", bound=type)
_PLAIN = frozenset({int, float, str, bool, type(None)})
_IMMUTABLE: set[type] = set()


class Interned(type):
    """Gives the same immutable value again for the same plain arguments.

    Scenarios make work by the million, and mostly what they made a frame ago. So it is checked
    once, and costed once.
    """

    def __call__(cls, /, *positional: object, **given: object) -> Any:
        try:
            known = None if positional else _interned(cls, **given)
        except TypeError:  # a value has no hash, or a name is wrong
            known = None
        return super().__call__(*positional, **given) if known is None else known


@functools.lru_cache(maxsize=REMEMBERED, typed=True)
def _interned(kind: type, /, **given: object) -> object:
    # The cache tells True from 1, but not inside a tuple or a mapping. A subclass may be mutable.
    is_plain = all(type(each) in _PLAIN or attrs.has(type(each)) for each in given.values())
    return type.__call__(kind, **given) if is_plain and kind in _IMMUTABLE else None


def sparse(kind: _Class) -> _Class:
    """Make a frozen attrs class of checked fields store only the few that are given.

    The defaults become class attributes.
    """
    fields: dict[str, Any] = attrs.fields_dict(kind)
    checks = {name: (field.converter.converter, field) for name, field in fields.items()}
    set_every_field = vars(kind)["__init__"]

    def check_all(given: dict[str, object]) -> dict[str, object]:
        for name, value in given.items():
            if name not in checks:
                raise TypeError(
                    f"{kind.__name__} has no field {name!r}.{did_you_mean(name, checks)}"
                )
            check, field = checks[name]
            given[name] = check(value, field)
        return given

    @functools.wraps(set_every_field)
    def set_given_fields(self: object, /, *positional: object, **given: object) -> None:
        if positional:
            set_every_field(self, *positional, **given)
        else:
            vars(self).update(check_all(given))

    for name, field in fields.items():
        setattr(kind, name, field.default)
        set_every_field.__annotations__[name] = field.type  # for help(), which else shows Any
    kind.__init__ = set_given_fields  # type: ignore[misc]
    kind.__signature__ = inspect.signature(functools.partial(set_every_field, None))  # type: ignore[attr-defined]
    _IMMUTABLE.add(kind)
    return kind


def checked(default: object, check: Callable[[Any, Field], object], kw_only: bool = True) -> Any:
    """Return a field whose value is whatever `check(value, field)` returns."""
    converter = attrs.Converter(check, takes_field=True)
    return attrs.field(default=default, converter=converter, kw_only=kw_only)


def number(default: float | None, low: float, high: float, what: str = "a number") -> Any:
    """Return a field for a real number from `low` to `high`, stored as a float."""

    def check(value: Any, field: Field) -> object:
        if value is default or (type(value) is float and low <= value <= high):
            return value
        if _is(value, numbers.Real) and low <= value <= high:
            return float(value)
        refuse(field.name, value, f"{what} from {low:,.0f} to {high:,.0f}")

    return checked(default, check)


def share(default: float) -> Any:
    """Return a field for a fraction."""
    return number(default, 0.0, 1.0, "a fraction (0.25 for 25%)")


def count(default: int | None, low: int, high: int, kw_only: bool = True) -> Any:
    """Return a field for a whole number from `low` to `high`."""

    def check(value: Any, field: Field) -> object:
        if value is default or (type(value) is int and low <= value <= high):
            return value
        return whole(field.name, value, low, high)

    return checked(default, check, kw_only)


def extent(default: int | None, low: int, high: int) -> Any:
    """Return a field for a count that may also be given as (x, y, z)."""

    def check(value: Any, field: Field) -> object:
        if value is default or (type(value) is int and low <= value <= high):
            return value
        if not isinstance(value, tuple | list):
            return whole(field.name, value, low, high)
        if not 1 <= len(value) <= 3:
            refuse(field.name, value, "a whole number or (x, y, z)")
        axes = tuple(whole(f"each axis of {field.name}", axis, low, high) for axis in value)
        whole(f"x * y * z of {field.name}", math.prod(axes), low, high)
        return axes

    return checked(default, check)


def choice(default: object, *others: object) -> Any:
    """Return a field for one of a few values."""
    allowed = (default, *others)

    def check(value: Any, field: Field) -> object:
        if value is default:
            return value
        if isinstance(value, str) or _is(value, numbers.Integral):
            for option in allowed:
                if option == value:
                    return option
        refuse(field.name, value, f"one of {', '.join(map(repr, allowed))}")

    return checked(default, check)


def flag(default: bool) -> Any:
    """Return a field for True or False."""

    def check(value: Any, field: Field) -> object:
        if type(value).__name__ != "bool":  # by name, which numpy's bool shares
            refuse(field.name, value, "True or False")
        return bool(value)

    return checked(default, check)


def optional(kind: type, what: str) -> Any:
    """Return a field for None or an instance of `kind`."""

    def check(value: Any, field: Field) -> object:
        if value is None or isinstance(value, kind):
            return value
        refuse(field.name, value, f"{what} or None")

    return checked(None, check)


def whole(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int. A float such as 1e6 is accepted if it has no fraction."""
    if not (_is(value, numbers.Real) and low <= value <= high and value == int(value)):
        refuse(name, value, f"a whole number from {low:,} to {high:,}")
    return int(value)


def refuse(name: str, value: object, wanted: str) -> NoReturn:
    """Raise the InputError that says what `name` should have been."""
    # Python refuses to print an int of thousands of digits.
    huge = isinstance(value, int) and value.bit_length() > 128
    shown = "a number that large" if huge else repr(value)
    shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
    raise InputError(f"{name} cannot be {shown}. Give {wanted}.")


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
