"""The layer's table, to which the other modules here add their calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, TypeVar, get_type_hints

from gpasim.native.ipc.table import CallTable
from gpasim.native.system.thread import Thread
from gpasim.native.vulkan.objects import Objects

F = TypeVar("F", bound=Callable[..., Any])

TABLE: Final = CallTable("vulkan", 2)


def objects(thread: Thread) -> Objects:
    """Return the Vulkan objects of a thread's process."""
    return thread.process.component(Objects)


def serves(names: str, *, batched: bool = True) -> Callable[[F], F]:
    """Declare a handler as each of the calls in `names`, so that reports name the right one."""

    def declare(handler: F) -> F:
        _, *parameters, (_, returns) = get_type_hints(handler, include_extras=True).items()
        returns = None if returns is type(None) else returns
        for name in names.split():
            TABLE.add(name, handler, dict(parameters), returns, batched=batched)
        return handler

    return declare
