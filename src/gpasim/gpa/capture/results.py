"""The result of a streaming capture, and how it is worked out."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Final, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpasim._output import csv_text
from gpasim._words import counted
from gpasim.checks.truncation import Truncatable
from gpasim.counters.plan import Plan
from gpasim.gpa.apis.driver import Driver
from gpasim.gpa.results import Columns, saved
from gpasim.gpa.tables import data_frame, keys_only
from gpasim.gpu.capture.intervals import stream_of
from gpasim.gpu.execution.probe import Probe
from gpasim.gpu.model.events import count_events
from gpasim.kernel.units import TICKS_PER_SECOND

if TYPE_CHECKING:
    import pandas

MOST_BYTES: Final = 64 * 2**20
"""The most that one stream holds, whatever its limit: each byte takes many to work out."""

_LINE, _TIMESTAMP, _COUNT = 32, 8, 2  # bytes


class StreamingResult(Truncatable, Mapping[str, NDArray[np.float64]]):
    """For each counter, a read-only array with its value in each interval. Names ignore case."""

    def __init__(
        self,
        columns: Columns,
        values: NDArray[np.float64],
        times: NDArray[np.float64],
        timestamps: NDArray[np.uint64],
        nbytes: int,
        truncated: bool,
    ) -> None:
        self._columns = columns
        self._values = values
        self._times = times
        self._timestamps = timestamps
        self._nbytes = nbytes
        self._truncated = truncated
        for array in (values, times, timestamps):
            array.flags.writeable = False

    @property
    def timestamps(self) -> NDArray[np.uint64]:
        """What the GPU's timestamp counter read at the end of each interval."""
        self._use()
        return self._timestamps

    @property
    def times(self) -> NDArray[np.float64]:
        """The end of each interval, in simulated seconds. The last interval can be short."""
        self._use()
        return self._times

    @property
    def truncated(self) -> bool:
        """Whether the memory ran out, so that the series end before the capture did.

        If so, to use them and never read this is the hazard `truncated-capture`.
        """
        self._notice()
        return self._truncated

    @property
    def nbytes(self) -> int:
        """How much of the memory limit the capture used."""
        return self._nbytes

    @property
    def units(self) -> Mapping[str, str]:
        """Each counter's unit, such as "cycles" or "percentage"."""
        return dict(zip(self._columns.names, self._columns.units, strict=True))

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        series: NDArray[np.float64] = self._values[self._columns.index(name)]
        self._use()
        return series

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns.names)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:  # Mapping's would ask an array for its truth
        if not isinstance(other, StreamingResult):
            return NotImplemented
        return (
            (tuple(self), self._truncated) == (tuple(other), other._truncated)
            and np.array_equal(self._times, other._times)
            and np.array_equal(self._values, other._values)
        )

    def __repr__(self) -> str:
        size = f"{counted(len(self._times), 'interval')} of {counted(len(self), 'counter')}"
        return f"<StreamingResult: {size}{', truncated' * self._truncated}>"

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise keys_only(self, "its to_pandas()")

    def to_numpy(self) -> NDArray[np.float64]:
        """Return a new array with a row for each interval and a column for each counter."""
        self._use()
        return self._values.T.copy()

    def to_pandas(self) -> pandas.DataFrame:
        """Return a table with a row for each interval: `time`, `timestamp`, then the counters."""
        columns = {"time": self._times, "timestamp": self._timestamps, **self}
        return data_frame(columns, self._columns.attributes())

    def to_csv(self, path: str | os.PathLike[str] | None = None, *, units: bool = False) -> str:
        """Return a header and a row for each interval, and write them to `path` if given."""
        columns = [self.times.tolist(), self._timestamps.tolist(), *self._values.tolist()]
        headings = [
            "time (seconds)" if units else "time",
            "timestamp",
            *self._columns.headings(units),
        ]
        return saved(csv_text([headings, *zip(*columns, strict=True)]), path)


def interval_bytes(plan: Plan) -> int:
    """Return the memory that one interval takes: a timestamp and each event, in whole lines."""
    return -(-(_TIMESTAMP + _COUNT * len(plan[0].events)) // _LINE) * _LINE


def read_stream(
    driver: Driver, plan: Plan, interval: int, memory_limit: int, probe: Probe
) -> StreamingResult:
    """Return the series of the counters of a one-pass `plan` over what `probe` saw."""
    events, size = plan[0].events, interval_bytes(plan)
    stream = stream_of(probe, interval, min(memory_limit, MOST_BYTES) // size)
    values = np.zeros((len(plan.counters), len(stream.ends)))
    if len(stream.ends):
        counts = count_events(driver.device.card, events, stream.exposure, series=True)
        for row, counter in enumerate(plan.counters):
            inputs = counts[[position for _, position in plan.sources(counter)]]
            values[row] = counter.compute(inputs, driver.timestamp_hz)
    # The start is kept apart, since floats lose nanoseconds late in a long run.
    stamps, ticks = driver.timestamp_rate
    first, rest = divmod(stream.start * stamps, ticks)
    timestamps = ((stream.ends.round(3) * stamps + rest) // ticks).astype(np.uint64)
    timestamps += np.uint64(first)
    times = (stream.ends + stream.start) / TICKS_PER_SECOND
    nbytes = size * len(times)
    return StreamingResult(
        Columns(plan.counters), values, times, timestamps, nbytes, stream.truncated
    )
