"""Lets a thread lose its turn at a call into gpasim or into its loop."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from gpasim._faces import Face
from gpasim.kernel.threads.callers import Caller, caller_of, entry_from_user
from gpasim.kernel.threads.spins import switch_point
from gpasim.kernel.threads.thread import here
from gpasim.kernel.threads.threads import Threads

T = TypeVar("T")


def hand_to_loop(threads: Threads, call_soon: Callable[[], T]) -> T:
    """Do `call_soon` for `call_soon_threadsafe`.

    Callbacks keep their order, so where the loop would wake late, it is the caller that is held up.
    """
    if threads.current is threads.main:
        return call_soon()
    if threads.ending:
        threads.current.exit()  # no task is left to hear of it
    threads.may_lose_turn(when="before it calls the loop")
    threads.maybe_late()
    handle = call_soon()
    threads.may_lose_turn(when="after it has called the loop")
    return handle


def entering_gpasim(threads: Threads, frame: FrameType) -> None:
    """Offer the turn if `frame` is the start of a call of the user's. The rest is in one piece."""
    entry, me = entry_from_user(frame, Caller.GPASIM), threads.current
    if entry is not None and entry is not me.last_call and entry.f_back is not None:
        me.last_call = entry
        switch_point(threads, entry.f_back)


def watching_faces(slot: Any) -> property:
    """Return what sees every method of every face, by its looks at the `slot` behind the face."""

    def look(face: Face[Any]) -> object:
        impl = slot.__get__(face)
        if (threads := here.threads) is not None:
            if threads.alive:
                entering_gpasim(threads, sys._getframe(1))
            for touched in threads.kernel.instruments.touched:
                touched(impl, sys._getframe(1))
        return impl

    return property(look, slot.__set__)


def leaving_gpasim() -> None:
    """Offer the turn at the end of a call of the user's that has not done so yet."""
    if (threads := here.threads) is not None and threads.alive:
        users = (entry := sys._getframe(1)).f_back
        while users and users.f_globals.get("__name__") == "collections.abc":  # as in `results.get`
            users = users.f_back
        if users and entry is not threads.current.last_call and caller_of(users) is Caller.USER:
            threads.may_lose_turn(users, after_call=True)
