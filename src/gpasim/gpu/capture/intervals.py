"""Cuts what a probe saw into the equal intervals of a streaming capture."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpasim.gpu.capture.ragged import unrolled
from gpasim.gpu.execution.probe import Probe
from gpasim.gpu.model.exposure import Exposure

_FUZZ = 1e-6  # of an interval: float error must not add a sliver of one at the end


class Stream(NamedTuple):
    """Consecutive intervals, of which only the last can be short."""

    exposure: Exposure
    start: int
    """When the first interval began, in ticks."""
    ends: NDArray[np.float64]
    """When each interval ended, in ticks after `start`."""
    truncated: bool


def stream_of(probe: Probe, interval: int, most: int) -> Stream:
    """Return the first `most` intervals of `interval` engine cycles. Later ones cost nothing."""
    start = probe.intervals[0].start if probe.intervals else 0
    ticks, cycles, busy = [0], [0.0], [0.0]
    for seen in probe.intervals:
        if seen.end > seen.start:
            span = (seen.end - seen.start) * seen.engine_hz / 1e9
            ticks.append(seen.end - start)
            cycles.append(cycles[-1] + span)
            busy.append(busy[-1] + (span if seen.pieces else 0.0))
    needed = max(math.ceil(cycles[-1] / interval - _FUZZ), 1 if probe.intervals else 0)
    count, truncated = min(needed, most), needed > most
    edges = np.arange(count + 1, dtype=np.float64) * interval
    if not truncated:
        edges[-1] = cycles[-1]

    bursts = list(probe.bursts())
    begins = np.interp([burst.start - start for burst in bursts], ticks, cycles)
    ends = np.interp([burst.end - start for burst in bursts], ticks, cycles)
    shares = np.array([burst.done_after - burst.done_before for burst in bursts])
    firsts = np.minimum(begins // interval, count if truncated else count - 1)
    stops = np.minimum(np.maximum(np.ceil(ends / interval), firsts + 1), count)
    which, step = unrolled((stops - firsts).astype(np.int64))
    window = firsts.astype(np.intp)[which] + step
    ran = np.minimum(ends[which], edges[window + 1]) - np.maximum(begins[which], edges[window])
    whole = (ends - begins)[which]
    fraction = shares[which] * np.divide(ran, whole, out=np.ones_like(ran), where=whole > 0)
    costs = np.array([burst.cost for burst in bursts], object)[which].tolist()
    busy_cycles = np.diff(np.interp(edges, cycles, busy))
    exposure = Exposure(np.diff(edges), busy_cycles, costs, window, fraction, ran)
    return Stream(exposure, start, np.interp(edges[1:], cycles, ticks), truncated)
