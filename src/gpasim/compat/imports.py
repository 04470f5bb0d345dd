"""The private workings of `import`. Checked on CPython 3.11 to 3.14."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import FrameType
from typing import Any, Final

from gpasim.compat.patches import Patch
from gpasim.compat.versions import require

require(importlib, "_bootstrap._ModuleLock.owner _bootstrap._ModuleLockManager.__exit__")

_MACHINERY: Final = vars(vars(importlib)["_bootstrap"])


def is_import(frame: FrameType) -> bool:
    """Tell whether `frame` is one of those between an `import` and the module that it runs."""
    return frame.f_globals is _MACHINERY


def awaited_import(frame: FrameType) -> tuple[str, int] | None:
    """Return the module and the thread that is loading it, if `frame` is about to wait for that."""
    if not is_import(frame) or frame.f_code.co_qualname != "_ModuleLock.acquire":
        return None
    lock = frame.f_locals["self"]
    return lock.name, lock.owner


def after_each_import(act: Callable[[], object]) -> Patch:
    """Have the importer call `act` once a module is loaded. No traceback gets a frame from it."""

    def wrap(real: Callable[..., None]) -> object:
        def leave(*args: Any) -> None:
            real(*args)
            act()

        return leave

    return Patch(_MACHINERY["_ModuleLockManager"], "__exit__", wrap)
