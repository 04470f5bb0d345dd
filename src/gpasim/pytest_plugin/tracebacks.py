"""Makes a failure's traceback show the user's lines, and only those."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import Final

import pytest

from gpasim.checks.hazards import HazardError
from gpasim.compat import pytest_
from gpasim.errors import GpasimError
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.source import Site, is_users

_FRAMEWORKS: Final = (*pytest_.PACKAGES, "_hypothesis_pytestplugin")


def keep_users_frames(error: BaseException, test: pytest.Item) -> None:
    """Drop library frames from `error` and its causes.

    One of ours that has no frame of the user's points at a line that it names, or else at `test`.
    """
    for each in _family(error):
        kept = None
        for entry in reversed(list(_entries(each.__traceback__))):
            if _is_users(entry.tb_frame):
                kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        if kept is None and isinstance(each, GpasimError):
            path, index = test.reportinfo()[:2]
            kept = _pointing_at(_site_named_by(each) or Site(str(path), max(index or 0, 0) + 1))
        if kept is not None or each is not error:
            each.__traceback__ = kept


def _family(error: BaseException) -> list[BaseException]:
    found = [error]
    seen = {id(error)}
    for each in found:  # grows
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for relative in (each.__cause__, each.__context__, *members):
            if relative is not None and id(relative) not in seen:
                seen.add(id(relative))
                found.append(relative)
    return found


def _entries(traceback: TracebackType | None) -> Iterator[TracebackType]:
    while traceback is not None:
        yield traceback
        traceback = traceback.tb_next


def _is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return is_users(frame) and package not in _FRAMEWORKS


def _site_named_by(error: BaseException) -> Site | None:
    if isinstance(error, HazardError):
        sites = [step.site for step in reversed(error.hazards[0].steps)]
    elif isinstance(error, Hang):
        sites = [waiter.site for waiter in error.waiters]
    else:
        return None
    return next(filter(None, sites), None)


def _pointing_at(site: Site) -> TracebackType | None:
    """Return a traceback for a line whose frame is gone: hazards are raised after the fact."""
    name, first_line = _function_around(site)
    source = "\n" * (site.line - first_line) + "raise LookupError"
    code = compile(source, site.file, "exec").replace(co_name=name, co_firstlineno=first_line)
    try:
        exec(code, {})
    except LookupError as raised:
        entry = [*_entries(raised.__traceback__)][-1]
    # With no instruction, there are no columns to underline.
    return TracebackType(None, entry.tb_frame, -1, site.line)


def _function_around(site: Site) -> tuple[str, int]:
    try:
        tree = ast.parse("".join(linecache.getlines(site.file)))
    except SyntaxError:  # the file was edited since it was imported
        return "<unknown>", site.line
    around = [
        (node.name, node.lineno)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and node.lineno <= site.line <= (node.end_lineno or node.lineno)
    ]
    return around[-1] if around else ("<module>", site.line)
