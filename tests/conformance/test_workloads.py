"""Real captures load with the totals that their files state, and profile to the same."""

import collections
import gzip
import json
import math
import re
from decimal import Decimal

import pytest

import gpasim
from tests.reference import REFERENCE, reference_files

TICK = 10  # nanoseconds, at 100 MHz
FILES = reference_files("workloads")


def stated_totals(path):
    """Return the work, nanoseconds and queues that the reference's own table gives a file."""
    table = (REFERENCE / "README.md").read_text(encoding="utf-8")
    row = re.search(rf"\| {re.escape(path.name)} \| ([\d,]+) \| ([\d,]+) \| (\d+) \|", table)
    if row is None:
        pytest.skip(f"the reference states no totals for {path.name}")
    return tuple(int(figure.replace(",", "")) for figure in row.groups())


@pytest.mark.parametrize("path", FILES)
def test_totals(path):
    workload = gpasim.load_workload(path)
    found = (len(workload), round(workload.busy_time * 1e9), len(workload.queues))
    assert found == stated_totals(path)


@pytest.mark.parametrize("path", FILES)
def test_each_sample_reads_its_duration_back(path):
    workload = gpasim.load_workload(path)

    async def scenario():
        return await gpasim.profile(gpasim.Gpu("RX 6800 XT"), workload, ["GPUTime", "CSBusy"])

    times = gpasim.run(scenario).value.to_numpy()[:, 0]
    assert list(times) == pytest.approx([work.duration * 1e9 for work in workload], abs=TICK)
    assert times.sum() == pytest.approx(workload.busy_time * 1e9, abs=TICK)


@pytest.mark.parametrize("path", FILES)
def test_it_plays_for_at_least_as_long_as_it_was_captured(path):
    workload = gpasim.load_workload(path)
    captured = max((piece.start or 0) + piece.work.duration for piece in workload.pieces)

    async def scenario():
        await workload.play(gpasim.Gpu("RX 6800 XT"))

    assert captured - 1e-9 <= gpasim.run(scenario).elapsed <= captured + workload.busy_time


@pytest.mark.parametrize("path", reference_files("workloads", "*.json.gz"))
def test_every_event_of_a_trace_is_work_or_is_reported(path):
    events = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]
    workload = gpasim.load_workload(path)
    assert len(workload) + sum(entry.count for entry in workload.skipped) == len(events)


CAPTURES = reference_files("captures", "*.[cj]s*") + reference_files("captures/small")


def count(size):
    return math.prod(size) if isinstance(size, tuple) else size or 0


@pytest.mark.parametrize("path", [each for each in CAPTURES if each.id != "expected.json"])
def test_each_profilers_file_gives_what_it_holds(path):
    stated = json.loads((path.parent / "expected.json").read_text(encoding="utf-8"))
    if (expected := stated.get(path.name)) is None:
        pytest.skip(f"the reference states no totals for {path.name}")
    if words := expected.get("refused"):
        with pytest.raises(gpasim.InputError, match=f"(?i){'|'.join(map(re.escape, words))}"):
            gpasim.load_workload(path)
        return
    workload = gpasim.load_workload(path)
    dispatches = [work for work in workload if isinstance(work, gpasim.Dispatch)]
    kinds = collections.Counter(type(work).__name__ for work in workload)
    sizes = {work.wave_size for work in dispatches if count(work.group_size) > 32}
    found = {
        "pieces": len(workload),
        "busy_ns": round(workload.busy_time * 1e9),
        "queues": len(workload.queues),
        "kinds": {kind: kinds[kind] for kind in expected.get("kinds", ())},
        "groups": sum(count(work.groups) for work in dispatches),
        "copy_bytes": sum(work.bytes or 0 for work in workload if isinstance(work, gpasim.Copy)),
        "wave_size": sizes.pop() if len(sizes) == 1 else sizes,
        "measured": {
            name: pytest.approx(sum(piece.measured[name] for piece in workload.pieces), rel=1e-12)
            for name in expected.get("measured", ())
        },
    }
    del expected["why"]
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize("path", reference_files("captures", "nvprof-unified-memory.csv"))
def test_unified_memory_moves_are_copies_and_its_page_faults_no_work(path):
    workload = gpasim.load_workload(path)
    assert [(type(work), work.bytes) for work in workload] == [(gpasim.Copy, 65536)]
    assert workload.queues == ("copy",)
    assert any("page faults" in entry.reason for entry in workload.skipped)
