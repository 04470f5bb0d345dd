"""What many tests share."""

import functools
import inspect

import pytest

import gpasim
from gpasim import Dispatch, GpaError, us

CARD = "RX 6800 XT"


def simulated(test=None, **options):
    """Run an async test through `gpasim.run`, so that the core's tests need no plugin."""
    if test is None:
        return functools.partial(simulated, **options)

    def wrapper(**fixtures):
        gpasim.run(functools.partial(test, **fixtures), **options)

    wrapper.__name__ = test.__name__
    wrapper.__signature__ = inspect.signature(test)
    return wrapper


def fails_with(status, match=None):
    return pytest.raises(GpaError, match=match, check=lambda error: error.status is status)


def work_list(gpu, *micros, name=None):
    """Return a list with one dispatch for each of these durations in microseconds."""
    return gpu.command_list(name=name).add(Dispatch(duration=each * us) for each in micros)


def sampled_list(session, index, *work, sample=0, name=None):
    """Return a list for one pass, with one sample around `work`, or around 100 us of it."""
    commands = session.context.gpu.command_list(name=name)
    with session.record(index, commands) as recorder, recorder.sample(sample):
        commands.add(work or Dispatch(duration=100 * us))
    return commands


def new_session(gpu, *counters):
    """Return a session that has begun, on a new context."""
    session = gpasim.open_context(gpu).create_session()
    session.enable(*counters or ["GPUTime"])
    session.begin()
    return session


def states(thing):
    """Return the history as (state name, microseconds) pairs."""
    return [(step.state.name, round(step.time / us, 3)) for step in thing.history]
