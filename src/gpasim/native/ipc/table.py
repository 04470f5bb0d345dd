"""Declares the calls that C makes to the simulator. A handler's annotations are its signature."""

from __future__ import annotations

import inspect
import struct
from collections.abc import Callable
from typing import Annotated, Any, Final, NamedTuple, TypeAlias, TypeVar, get_type_hints

from gpasim.native.ipc.wire import Output

F = TypeVar("F", bound=Callable[..., Any])

MOST_CALLS: Final = 1000
"""Of one table."""


class Form(NamedTuple):
    """How a value of one type crosses the wire. `{0}` stands for the parameter's name."""

    declared: str
    word: str
    """The C expression for its 64 bits. For an array, that is its size in bytes."""
    code: str = "Q"
    """How `struct` reads the word."""
    decode: Callable[[bytes], object] | None = None
    """For an array, makes the handler's argument from its bytes."""


def _text(data: bytes) -> str | None:
    return data[:-1].decode(errors="surrogateescape") if data else None


def _array(element: str, code: str) -> Form:
    declared = f"const {element} *{{0}}, size_t {{0}}_count"
    size = f"{{0}} ? {{0}}_count * {struct.calcsize(code)} : 0"
    return Form(declared, size, decode=lambda data: tuple(memoryview(data).cast(code)))  # type: ignore[call-overload]


_OUTPUT: Final = Form("void *{0}", "(uintptr_t){0}")

Int: TypeAlias = Annotated[int, Form("int64_t {0}", "(uint64_t){0}", "q")]
UInt: TypeAlias = Annotated[int, Form("uint64_t {0}", "{0}")]
Bool: TypeAlias = Annotated[bool, Form("bool {0}", "{0} ? UINT64_MAX : 0", "?7x")]
Float: TypeAlias = Annotated[float, Form("double {0}", "gpasim_bits({0})", "d")]
Handle: TypeAlias = Annotated[int, Form("const void *{0}", "(uintptr_t){0}")]
"""Any pointer, as a number. Null is 0."""
Text: TypeAlias = Annotated[
    str | None, Form("const char *{0}", "{0} ? strlen({0}) + 1 : 0", decode=_text)
]
Bytes: TypeAlias = Annotated[
    bytes, Form("const void *{0}, size_t {0}_size", "{0} ? {0}_size : 0", decode=bytes)
]
"""In C a pointer and a size. Null is empty, as it is for the arrays below."""
UInt32s: TypeAlias = Annotated[tuple[int, ...], _array("uint32_t", "I")]
UInt64s: TypeAlias = Annotated[tuple[int, ...], _array("uint64_t", "Q")]
Handles: TypeAlias = Annotated[tuple[int, ...], _array("void", "Q")]
Out: TypeAlias = Annotated[Output | None, _OUTPUT]
"""A pointer to write through. Null is None."""


class Call:
    """One row of a table."""

    def __init__(
        self,
        number: int,
        name: str,
        handler: Callable[..., Any],
        parameters: dict[str, Any],
        returns: Any,
        batched: bool,
        is_quiet: bool,
    ) -> None:
        self.number = number
        self.is_quiet = is_quiet or name.startswith("_")
        self.name = name
        self.title = name.partition("_")[0]
        """How reports name it."""
        self.handler = handler
        self.batched = batched
        self.waits = inspect.iscoroutinefunction(handler)
        self.parameters: dict[str, Form] = {
            each: kind.__metadata__[0] for each, kind in parameters.items()
        }
        self.returns: Form | None = returns.__metadata__[0] if returns else None
        forms = list(self.parameters.values())
        self._words = struct.Struct("=" + "".join(form.code for form in forms))
        self._arrays = [(at, form.decode) for at, form in enumerate(forms) if form.decode]
        self._outputs = [at for at, form in enumerate(forms) if form is _OUTPUT]
        if batched and (self.waits or self.returns or self._outputs):
            raise TypeError(f"{name} is batched, so it can neither wait nor give anything back.")

    def arguments(self, data: bytes, start: int, effects: bytearray) -> list[Any]:
        """Return the handler's arguments, which lie in `data` from `start` on."""
        values = list(self._words.unpack_from(data, start))
        start += self._words.size
        for at, decode in self._arrays:
            end = start + values[at]
            values[at], start = decode(data[start:end]), end
        for at in self._outputs:
            values[at] = Output(values[at], effects) if values[at] else None
        return values


class CallTable:
    """The calls of one library. No two tables may have one `number`.

    Quiet calls are not the program's: they cost no turn or time, and no report lists them. A call
    is quiet if its table is, or if its name starts with an underscore.
    """

    def __init__(self, name: str, number: int, *, is_quiet: bool = False) -> None:
        self.name = name
        self._is_quiet = is_quiet
        self.calls: list[Call] = []
        self._first = number * MOST_CALLS

    def call(self, handler: F) -> F:
        """Declare `handler(thread, ...)`, plain or async. The thread can lose its turn here."""
        return self._declare(handler, batched=False)

    def batched(self, handler: F) -> F:
        """Declare a plain handler that only records. It runs before the thread's next `call`."""
        return self._declare(handler, batched=True)

    def add(
        self,
        name: str,
        handler: Callable[..., Any],
        parameters: dict[str, Any],
        returns: Any = None,
        *,
        batched: bool = False,
    ) -> None:
        """Declare a call whose signature is data, such as `{"index": UInt, "name": Out}`."""
        number = self._first + len(self.calls)
        self.calls.append(Call(number, name, handler, parameters, returns, batched, self._is_quiet))

    def _declare(self, handler: F, *, batched: bool) -> F:
        hints = get_type_hints(handler, include_extras=True)
        returns = hints.pop("return")
        parameters = dict(list(hints.items())[1:])
        returns = None if returns is type(None) else returns
        self.add(handler.__name__, handler, parameters, returns, batched=batched)
        return handler
