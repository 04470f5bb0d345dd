"""Results: plain values that outlive their session."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, NoReturn, overload

import numpy as np
from numpy.typing import NDArray

from gpasim._output import csv_text, write_atomically
from gpasim.counters.counter import Counter
from gpasim.errors import GpaError, InputError, Status, did_you_mean
from gpasim.gpa.tables import data_frame, keys_only

if TYPE_CHECKING:
    import pandas

MODELLED: Final = "modelled"
MEASURED: Final = "measured"
SIMULATED: Final = "simulated clock"
FROM_FILE: Final = "from file"

_PER_SECOND: Final = {"nanoseconds": 1e9, "milliseconds": 1e3}


class NotInResults(GpaError, KeyError):
    """The results have no such counter or sample."""

    __str__ = GpaError.__str__  # KeyError would put the message in quotes


def heading(name: str, unit: str, basis: str) -> str:
    """Return a heading for a CSV file with units, as in "GPUBusy (percentage; modelled)"."""
    return f"{name} ({unit}; {basis})"


class Columns:
    """The counters of a set of results, in the order of enabling.

    Those that are `clocked` read nothing but timestamps. `notes` warn of what is easily misread.
    """

    def __init__(
        self, counters: Sequence[Counter], clocked: Container[str] = (), notes: Sequence[str] = ()
    ) -> None:
        self.notes = notes
        self.names = tuple(counter.name for counter in counters)
        self.units = tuple(counter.unit for counter in counters)
        self.bases = tuple(SIMULATED if name in clocked else MODELLED for name in self.names)
        self.whole = tuple(counter.is_hardware for counter in counters)
        self._index = {name.casefold(): index for index, name in enumerate(self.names)}
        for index, counter in enumerate(counters):
            if counter.is_hardware:
                self._index[str(counter.event).casefold()] = index

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.casefold() in self._index

    def index(self, name: object) -> int:
        """Return the position of a counter, whose name may be in any case."""
        index = self._index.get(name.casefold()) if isinstance(name, str) else None
        if index is None:
            hint = did_you_mean(str(name), self.names) or " Enable it before the session begins."
            raise NotInResults(Status.NOT_ENABLED, f"The results have no counter {name!r}.{hint}")
        return index

    def headings(self, with_units: bool) -> list[str]:
        """Return the names for a CSV file, if wanted with their units and bases."""
        return list(map(heading, self.names, self.units, self.bases) if with_units else self.names)

    def attributes(self) -> dict[str, dict[str, str]]:
        """Return each counter's unit and basis, for the `attrs` of a table of pandas."""
        return {
            "units": dict(zip(self.names, self.units, strict=True)),
            "basis": dict(zip(self.names, self.bases, strict=True)),
        }


class SampleResult(Mapping[str, float]):
    """One sample's value for each counter, in the order of enabling. Names ignore case."""

    __slots__ = ("_columns", "_values")

    def __init__(self, columns: Columns, values: NDArray[np.float64]) -> None:
        self._columns = columns
        self._values = values

    def __getitem__(self, name: str) -> float:
        index = self._columns.index(name)
        value = float(self._values[index])
        return int(value) if self._columns.whole[index] else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns.names)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise keys_only(self, "pandas.Series(result), results.to_pandas() for all samples,")

    def seconds(self, counter: str = "GPUTime") -> float:
        """Return a time in seconds, whichever unit the card reports it in."""
        unit = self._columns.units[self._columns.index(counter)]
        if unit not in _PER_SECOND:
            raise InputError(f"{counter} is not a time: its unit is {unit}. Use [{counter!r}].")
        return round(self[counter] / _PER_SECOND[unit], 12)

    def to_numpy(self) -> NDArray[np.float64]:
        """Return the values as a new array."""
        return self._values.copy()

    def to_csv(self, path: str | os.PathLike[str] | None = None, *, units: bool = False) -> str:
        """Return a row of names and a row of values, and write them to `path` if given."""
        return saved(csv_text([self._columns.headings(units), self.values()]), path)


class Results(Mapping[int, SampleResult]):
    """Each sample's result, by sample id, in the order of recording.

    `results["GPUTime"]` is short for `results.total["GPUTime"]`.
    """

    def __init__(
        self,
        columns: Columns,
        ids: Sequence[int],
        values: NDArray[np.float64],
        total: NDArray[np.float64],
        labels: Sequence[str],
    ) -> None:
        self._columns = columns
        self._rows = {sample_id: row for row, sample_id in enumerate(ids)}
        self._values = values
        self._total = total
        self._labels = labels

    @property
    def counters(self) -> tuple[str, ...]:
        """The counters' names, in the order of enabling."""
        return self._columns.names

    @property
    def units(self) -> Mapping[str, str]:
        """Each counter's unit, such as "nanoseconds" or "percentage"."""
        return dict(zip(self._columns.names, self._columns.units, strict=True))

    @property
    def total(self) -> SampleResult:
        """Each counter over all samples together, from their summed events: a rate stays a rate."""
        return SampleResult(self._columns, self._total)

    def seconds(self, counter: str = "GPUTime") -> float:
        """Return a time over all samples in seconds, whichever unit the card reports it in."""
        return self.total.seconds(counter)

    @overload
    def __getitem__(self, key: int) -> SampleResult: ...
    @overload
    def __getitem__(self, key: str) -> float: ...
    def __getitem__(self, key: int | str) -> Any:
        if isinstance(key, str):
            return self.total[key]
        if key not in self._rows:
            ids = ", ".join(map(str, list(self._rows)[:8])) + (", ..." if len(self) > 8 else "")
            problem = f"The results have no sample {key!r}. They have: {ids or 'none'}."
            raise NotInResults(Status.SAMPLE_NOT_FOUND, problem)
        return SampleResult(self._columns, self._values[self._rows[key]])

    def __contains__(self, key: object) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        if self._values.size > 60:
            return f"<Results of {len(self):,} samples and {len(self.counters):,} counters>"
        return f"Results({dict(self)!r})"

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise keys_only(self, "its to_pandas()")

    def to_numpy(self) -> NDArray[np.float64]:
        """Return a new array with a row for each sample and a column for each counter."""
        return self._values.copy()

    def to_pandas(self) -> pandas.DataFrame:
        """Return a table with a row for each sample, indexed by sample id.

        Its columns are `name`, the name of the work in the sample or "", and then the counters.
        Its `attrs` have each counter's "units" and "basis".
        """
        columns: dict[str, object] = {
            "sample": np.array(list(self), np.int64),
            "name": np.array(self._labels, object),
        }
        for at, name in enumerate(self.counters):
            columns[name] = self._values[:, at].astype(
                np.int64 if self._columns.whole[at] else float
            )
        return data_frame(columns, self._columns.attributes()).set_index("sample")

    def to_csv(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        names: bool = False,
        units: bool = False,
    ) -> str:
        """Return a header and a row for each sample, and write them to `path` if given.

        `names` adds the column `name`, with the name of the work in each sample. `units` adds
        each counter's unit to its heading, and whether it is modelled.
        """
        rows: list[list[object]] = [["sample", *self._columns.headings(units)]]
        rows += ([sample_id, *result.values()] for sample_id, result in self.items())
        if names:
            for row, label in zip(rows, ["name", *self._labels], strict=True):
                row.insert(1, label)
        return saved(csv_text(rows), path)


def labels_of(results: Results) -> Sequence[str]:
    """Return for each sample the name of the work in it, or "" if none has one."""
    return results._labels


def bases_of(results: Results, from_file: Container[str] = ()) -> list[str]:
    """Return where each counter's values come from, given those that read back a file's times."""
    own = zip(results.counters, results._columns.bases, strict=True)
    return [FROM_FILE if name in from_file else basis for name, basis in own]


def notes_of(results: Results) -> Sequence[str]:
    """Return a sentence for each thing about them that is easily misread."""
    return results._columns.notes


def saved(text: str, path: str | os.PathLike[str] | None) -> str:
    """Return `text`, and write it to `path` if one is given."""
    if path is not None:
        write_atomically(path, text)
    return text
