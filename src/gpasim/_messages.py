"""Messages that can be put in other terms: those of a C program, or of a shell."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self, TypeAlias

Wording: TypeAlias = Mapping[str, str]
"""For each code, the template that takes the place of the usual one."""


class Message(str):
    """Its text, which is for Python's users, with a `code` and the `fields` that it is made of.

    A field is a plain value, or another message.
    """

    __slots__ = ("_template", "code", "fields")

    _template: str
    code: str
    fields: dict[str, Any]

    def __new__(cls, code: str, template: str, /, **fields: object) -> Self:
        plain = {name: _plain(value) for name, value in fields.items()}
        message = super().__new__(cls, template.format_map(plain))
        message.code, message._template, message.fields = code, template, plain
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return (self.code, self._template), self.fields


def worded(text: str, wording: Wording) -> str:
    """Return a message in other terms. Any other text stays as it is."""
    if not isinstance(text, Message):
        return text
    fields = {name: worded(value, wording) for name, value in text.fields.items()}
    return wording.get(text.code, text._template).format_map(fields)


def setting(name: str, values: str = "") -> Message:
    """Return the words for something that is an argument in Python, and an option in a shell."""
    option = f"--{name.replace('_', '-')} {values}".rstrip()
    return Message("setting", "{option} ({name}= in Python)", option=option, name=name)


def _plain(value: object) -> object:
    return value if isinstance(value, str | int | float | tuple | None) else str(value)
