"""Lets `--pdb` ask a simulation that has failed for its time and its objects' states."""

from __future__ import annotations

import contextlib
import traceback
from contextlib import AbstractContextManager

import pytest

from gpasim.compat.asyncio_ import as_running
from gpasim.pytest_plugin.item import SimulatedTest
from gpasim.runner.run import attempt


def in_failed_simulation(
    node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object]
) -> AbstractContextManager[None]:
    """Return a block inside the test's simulation, or inside that of a `run` in the test."""
    if isinstance(node, SimulatedTest) and node.trial is not None:
        return as_running(node.trial.loop)
    for frame, _ in traceback.walk_tb(call.excinfo.tb if call.excinfo else None):
        if frame.f_code is attempt.__code__:
            return as_running(frame.f_locals["loop"])
    return contextlib.nullcontext()
