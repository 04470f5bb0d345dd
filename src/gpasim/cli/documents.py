"""Any value as strict JSON, and files that a command was asked to write."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final

import attrs
import numpy as np

from gpasim.cli.results import result_json
from gpasim.errors import InputError

_DEEPEST: Final = 40


def plain(value: Any, inside: tuple[int, ...] = ()) -> Any:
    """Return `value` in JSON's own types. NaN and infinity are null, and the unknown is a repr."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype != np.longdouble:
        value = value.tolist()
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return value if value.bit_length() < 4096 else hex(value)
    if value is None or isinstance(value, str):
        return value
    if id(value) in inside or len(inside) > _DEEPEST:
        return "..."
    inside += (id(value),)
    value = result_json(value) or _fields(value) or value
    if isinstance(value, Mapping):
        return {str(plain(key, inside)): plain(item, inside) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, inside) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, inside) for item in value), key=str)
    return safe_repr(value)


def _fields(value: Any) -> dict[str, Any] | None:
    if attrs.has(type(value)):
        names = list(attrs.fields_dict(type(value)))
    elif dataclasses.is_dataclass(type(value)):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        return None
    return {name: getattr(value, name, None) for name in names if not name.startswith("_")}


def safe_repr(value: object) -> str:
    """Return the repr of a user's value, even if making it fails."""
    try:
        return repr(value)
    except Exception as error:
        return f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"


def check_outputs(source: str | None, outputs: Mapping[str, str | None]) -> None:
    """Refuse, before any slow work, a file that cannot be written or would replace another."""
    taken = {} if source is None else {Path(source).resolve(): "the input"}
    for option, file in outputs.items():
        if file is None:
            continue
        try:
            path = Path(file).resolve()
            if path.is_dir():
                raise InputError(f"{option} takes the name of a file, and {file!r} is a folder.")
            if not path.parent.is_dir():
                raise InputError(f"{option} {file}: there is no folder {Path(file).parent}.")
        except OSError as error:
            raise InputError(f"{option} {file}: {error.strerror}.") from None
        if path in taken:
            raise InputError(f"{option} {file} would overwrite {taken[path]}. Choose another name.")
        taken[path] = f"the file of {option}"


def save(file: str, write: Callable[[str], object]) -> None:
    """Call `write(file)`, and turn a failure into one message."""
    try:
        write(file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
