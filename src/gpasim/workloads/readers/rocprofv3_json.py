"""The JSON of rocprofv3: for each process, lists of records and the tables that name them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, Final

from gpasim.workloads._amd import settle_wave_sizes
from gpasim.workloads._builder import Builder, Found, Size, groups_of
from gpasim.workloads._export import Export
from gpasim.workloads._json import Json, inside, text_of, whole_of
from gpasim.workloads._numbers import plain_number
from gpasim.workloads._source import quoted
from gpasim.workloads.workload import Workload

_TOOL: Final = "rocprofiler-sdk-tool"
_GPU: Final = 2  # an agent's type
_ADVICE: Final = (
    "Capture with rocprofv3 --kernel-trace, and either --output-format json or --output-format csv."
)


def recognises(export: Export) -> bool:
    """Tell by the first key."""
    return export.is_json and bool(re.search(rf'\{{\s*"{_TOOL}"\s*:', export.opening))


def read(export: Export) -> Workload:
    """Return the kernels, with their counters, and the copies."""
    builder = Builder(export.source)
    if export.unit not in (None, "ns"):
        builder.note("rocprofv3 counts in nanoseconds, so the unit given was not used")
    processes: list[tuple[str, list[Found]]] = []
    with export.source.open() as text:
        json = Json(export.source, text)
        for _ in _processes(json):
            process, first = _Process(builder, json), len(builder.found)
            process.read()
            if work := builder.found[first:]:
                processes.append((process.pid or str(len(processes)), work))
    for pid, work in processes if len(processes) > 1 else ():  # each numbers its own queues
        for found in work:
            found.queue = f"process {pid} {found.queue}"
    settle_wave_sizes(builder.found)
    return builder.finish("rocprofv3-json", _ADVICE)


def _processes(json: Json) -> Iterator[object]:
    """Move to each process in turn."""
    while json.peek():
        if json.peek() != "{":
            raise json.error(f"{json.peek()!r} follows the end of the JSON. Remove it.")
        for key in json.members():
            if key != _TOOL:
                json.skip()
            else:
                yield from json.items() if json.peek() == "[" else [None]


class _Process:
    """One process. Its members may come in any order, so ids are resolved at its end."""

    def __init__(self, builder: Builder, json: Json) -> None:
        self.pid = ""
        self._builder = builder
        self._json = json
        self._gpus: dict[str, str] = {}
        self._kernel_names: dict[str, str] = {}
        self._counter_names: dict[str, str] = {}
        self._operations: list[Any] = []
        self._kernels: list[tuple[str, Found]] = []
        """Each with its dispatch id. Until the end, the name is the kernel's id."""
        self._copies: list[tuple[int | None, int | None, str, Found]] = []
        """Each with its kind, operation and source."""
        self._counted: list[tuple[int, str, Found | None, dict[str, float]]] = []
        """The line, dispatch id, dispatch and values by id of each record of counters."""

    def read(self) -> None:
        """Read the process that is next, and give its work to the builder."""
        lists: dict[tuple[str, ...], Callable[[int, Any], None]] = {
            ("agents",): self._agent,
            ("counters",): self._counter,
            ("kernel_symbols",): self._symbol,
            ("strings", "buffer_records"): self._kind,
            ("buffer_records", "kernel_dispatch"): self._kernel,
            ("buffer_records", "memory_copy"): self._copy,
            ("callback_records", "counter_collection"): self._collection,
        }
        json = self._json
        for path in self._paths():
            if path == ("metadata", "pid"):
                self.pid = text_of(json.value())
            elif json.peek() == "[" and path in lists:
                for line in json.items():
                    lists[path](line, json.value())
            elif json.peek() == "[" and path[0] in ("buffer_records", "callback_records"):
                for line in json.items():
                    json.skip()
                    self._builder.skip(f"{quoted(path[-1])} records, not GPU work", line)
            else:
                json.skip()
        self._attach_counters()
        self._resolve()

    def _paths(self) -> Iterator[tuple[str, ...]]:
        """Move to each member, or to each member of a member that is an object."""
        json = self._json
        if json.peek() != "{":
            raise json.error(f"a process is a JSON object, and this is {quoted(json.value())}.")
        for key in json.members():
            if json.peek() == "{":
                yield from ((key, inner) for inner in json.members())
            else:
                yield (key,)

    def _agent(self, _: int, agent: Any) -> None:
        if whole_of(inside(agent, "type")) == _GPU:
            handle = _handle(agent, "id")
            self._gpus[handle] = text_of(inside(agent, "node_id")) or handle

    def _counter(self, _: int, counter: Any) -> None:
        self._counter_names[_handle(counter, "id")] = text_of(inside(counter, "name"))

    def _symbol(self, _: int, symbol: Any) -> None:
        names = (
            text_of(inside(symbol, f"{k}kernel_name")) for k in ("formatted_", "demangled_", "")
        )
        self._kernel_names[_handle(symbol, "kernel_id")] = next(filter(None, names), "")

    def _kind(self, _: int, kind: Any) -> None:
        names = inside(kind, "operations")
        self._operations.append(dict(enumerate(map(text_of, names))) if type(names) is list else {})

    def _kernel(self, line: int, record: Any) -> None:
        if found := self._dispatch(line, record):
            self._builder.add(found)
            self._kernels.append((_handle(record, "dispatch_info", "dispatch_id"), found))

    def _copy(self, line: int, record: Any) -> None:
        start, duration = self._times(line, record)
        if self._builder.is_timed(duration, line, "GPU work"):
            size = Size(bytes=whole_of(inside(record, "bytes")))
            target = _handle(record, "dst_agent_id")
            self._builder.add(
                found := Found(line, "copy", "", duration, start, "copy", target, size)
            )
            kind, operation = (whole_of(inside(record, key)) for key in ("kind", "operation"))
            self._copies.append((kind, operation, _handle(record, "src_agent_id"), found))

    def _collection(self, line: int, record: Any) -> None:
        values: dict[str, float] = {}
        readings = inside(record, "records")
        for reading in readings if isinstance(readings, list) else ():
            if (value := plain_number(inside(reading, "value"))) is None:
                self._builder.note("A counter's value that is not a number was left out", line)
            else:  # a reading for each instance, which rocprofv3 adds up for its CSV too
                counter = _handle(reading, "counter_id")
                values[counter] = values.get(counter, 0) + value
        data = inside(record, "dispatch_data")
        start, duration = self._times(line, data)
        is_timed = duration is not None and duration >= 0 and (start or duration)
        found = self._dispatch(line, data) if is_timed else None
        self._counted.append((line, _handle(data, "dispatch_info", "dispatch_id"), found, values))

    def _dispatch(self, line: int, record: Any) -> Found | None:
        start, duration = self._times(line, record)
        if not self._builder.is_timed(duration, line, "GPU work"):
            return None
        info = inside(record, "dispatch_info")
        items, threads = _axes(inside(info, "grid_size")), _axes(inside(info, "workgroup_size"))
        groups = items and threads and groups_of(items, threads)
        if items and not groups:
            self._builder.note("A grid without a usable workgroup size was not used", line)
        return Found(
            line,
            "dispatch",
            _handle(info, "kernel_id"),
            duration,
            start,
            queue=f"queue {_handle(info, 'queue_id') or 0}",
            device=_handle(info, "agent_id"),
            size=Size(groups, threads),
        )

    def _times(self, line: int, record: Any) -> tuple[int | None, int | None]:
        times = []
        for key in ("start_timestamp", "end_timestamp"):
            times.append(time := whole_of(given := inside(record, key)))
            if time is None and text_of(given):
                problem = f'"{key}" is {quoted(given)}. It must be whole nanoseconds.'
                raise self._builder.source.error(problem, line)
        start, end = times
        return start, None if start is None or end is None else end - start

    def _attach_counters(self) -> None:
        """Give counters to their dispatch. One that was not traced as well has its times here."""
        traced = dict(self._kernels)
        for line, dispatch, own, values in self._counted:
            if (found := traced.get(dispatch) if dispatch else None) is None:
                if (found := own) is None:
                    self._builder.skip("counters of dispatches that have no times", line)
                    continue
                self._builder.add(found)
                self._kernels.append((dispatch, found))
                traced[dispatch] = found
            named = {self._counter_names.get(k) or f"counter {k}": v for k, v in values.items()}
            found.measured = named | dict(found.measured or {})

    def _resolve(self) -> None:
        for _, found in self._kernels:
            found.name = self._kernel_names.get(found.name) or f"kernel {found.name}".strip()
            found.device = self._gpus.get(found.device, found.device)
        operations = dict(enumerate(self._operations))
        for kind, operation, source, found in self._copies:
            found.name = operations.get(kind or 0, {}).get(operation, "")
            found.device = self._gpus.get(found.device) or self._gpus.get(source, "")


def _handle(record: Any, *keys: str) -> str:
    """Return an id, which may stand alone or as the "handle" of an object."""
    value = inside(record, *keys)
    return text_of(value.get("handle") if isinstance(value, dict) else value)


def _axes(size: Any) -> tuple[int, ...] | None:
    axes = tuple(count for axis in "xyz" if (count := whole_of(inside(size, axis))) is not None)
    return axes if len(axes) == 3 else None
