"""The events that a simulation announces. Whatever watches a run listens to these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, TypeAlias, TypeVar

from gpasim.compat.handles import Handle, TimerHandle
from gpasim.kernel.subjects import Actor, Row, Subject
from gpasim.kernel.waits import Wait, WaitRow

Listener = TypeVar("Listener")
Listeners: TypeAlias = tuple[Listener, ...]


class Instruments:
    """The listeners of each event, oldest first.

    To listen, add to a tuple. One that is being gone through never changes, so listeners can come
    and go at any time. An event that nobody listens to costs one empty loop.
    """

    __slots__ = (
        "accessed",
        "acquired",
        "decided",
        "entered",
        "noted",
        "polled",
        "ran",
        "released",
        "resumed",
        "running",
        "settled",
        "started",
        "stepped",
        "stopped",
        "submitted",
        "timed",
        "touched",
        "wait_began",
        "wait_ended",
    )

    def __init__(self) -> None:
        self.entered: Listeners[Callable[[Row], object]] = ()
        """An object entered a state."""
        self.noted: Listeners[Callable[[Row], object]] = ()
        """A mark was made, or a task began or ended. A run that is stuck can do so for ever."""
        self.settled: Listeners[Callable[[], object]] = ()
        """Follows either of those, once all who waited for it have been woken."""
        self.wait_began: Listeners[Callable[[Wait], object]] = ()
        self.wait_ended: Listeners[Callable[[WaitRow], object]] = ()
        self.submitted: Listeners[Callable[[Subject], object]] = ()
        """Work was handed to a queue."""
        self.started: Listeners[Callable[[Any], object]] = ()
        """A queue starts on that work, of which these are the contents."""
        self.ran: Listeners[Callable[[Subject, Any], object]] = ()
        """A part of that work has run, of which this is the record."""
        self.stopped: Listeners[Callable[[Subject, Any], object]] = ()
        """A queue was aborted, with the contents of the work that could still have run."""
        self.accessed: Listeners[Callable[[Any], object]] = ()
        """The host used a buffer."""
        self.released: Listeners[Callable[[Any, Any], object]] = ()
        """From now on an object shows that whoever is acting has got to this place in its work."""
        self.acquired: Listeners[Callable[[Any], object]] = ()
        """Whoever is acting has seen what such an object shows, by a wait or by a poll."""
        self.polled: Listeners[Callable[[], object]] = ()
        """Whoever is acting has looked at how far something has got."""
        self.stepped: Listeners[Callable[[], object]] = ()
        """The loop has gone round a few dozen times more."""
        self.running: Listeners[Callable[[Handle], object]] = ()
        """The loop is about to run this callback or timer."""
        self.resumed: Listeners[Callable[[], object]] = ()
        """Whoever is acting has got the turn, on a new thread or on one that was blocked."""
        self.decided: Listeners[Callable[[Any, Sequence[Actor]], object]] = ()
        """This decision was taken about these actors."""
        self.timed: Listeners[Callable[[TimerHandle, object, bool], object]] = ()
        """A timer was set for a time that the program gave, or with False, for a delay."""
        self.touched: Listeners[Callable[[Any, FrameType], object]] = ()
        """This frame has reached behind a face, to this object. See `faces_watched`."""


def without(listeners: Listeners[Listener], gone: Listener) -> Listeners[Listener]:
    """Return `listeners` less one."""
    return tuple(listener for listener in listeners if listener != gone)
