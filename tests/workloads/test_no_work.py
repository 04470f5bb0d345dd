"""Rows that are no GPU work, and files that list none, must not become work by default."""

import json

import pytest

from gpasim import Barrier, Copy, Dispatch, InputError

EVENT = json.dumps({"ph": "X", "cat": "kernel", "name": "gemm", "ts": 1, "dur": 2})


def test_calls_on_the_host_in_a_trace_of_nvprof(load):
    workload = load(
        "Start,Duration,Grid X,Block X,Registers Per Thread,Size,Stream,Name\n"
        "ms,us,,,,MB,,\n1,90,,,,,,cudaMalloc\n2,5,4,64,8,,7,scan\n3,9,,,,,7,[Range start] load\n"
    )
    assert [work.name for work in workload] == ["scan"]
    assert workload.skipped[-1].lines == (3, 5)


def test_other_kinds_of_record_in_a_table_of_rocprofv3(load):
    workload = load(
        "Kind,Kernel_Name,Start_Timestamp,End_Timestamp\n"
        "KERNEL_DISPATCH,gemm,0,10\nHIP_RUNTIME_API,hipMalloc,10,90\nMEMORY_ALLOCATION,,90,95\n"
    )
    assert [work.name for work in workload] == ["gemm"]
    assert len(workload.skipped) == 2


def test_operations_of_hip_that_are_no_kernels(load):
    events = [{"ph": "M", "name": "process_name", "pid": 6, "args": {"name": "GPU0"}}]
    for at, name in enumerate(["FillBuffer", "Marker", "CopyKernel"]):
        events.append({"ph": "X", "pid": 6, "tid": 0, "name": name, "ts": at, "dur": 1})
    assert list(map(type, load(json.dumps(events)))) == [Copy, Barrier, Dispatch]


def test_rows_of_the_host_in_a_hand_made_table(load):
    workload = load("name,kind,queue,ms\ncull,,CPU,2\nvsync,wait,,9\nscene,draw,,3\n")
    assert [work.name for work in workload] == ["scene"]
    assert workload.skipped[0].lines == (2, 3)


@pytest.mark.parametrize("options", [{}, {"duration_column": "Mean(ns)"}])
def test_a_summary_of_rocprof_compute_is_refused_as_one(load, options):
    with pytest.raises(InputError, match=r"a summary of rocprof-compute's.*pmc_perf\.csv"):
        load("Kernel_Name,Count,Sum(ns),Mean(ns),Median(ns),Pct\ngemm,2,60,30,30,100\n", **options)


@pytest.mark.parametrize(
    "content",
    [
        "==7== NVPROF is profiling process 7, command: ./app\n==7== Profiling result:\n",
        "  Start  Duration   Grid Size   Block Size  Name\n1ms 2us (4 1 1) (64 1 1) f(int, int)\n",
        "Type,Time(%),Time,Calls,Avg,Min,Max,Name\n,%,ms,,ms,ms,ms,\nAPI calls,9,2,1,2,2,2,free\n",
    ],
)
def test_the_plain_text_and_the_summary_of_nvprof_name_the_options_to_use(load, content):
    with pytest.raises(InputError, match="nvprof --print-gpu-trace --csv"):
        load(content)


@pytest.mark.parametrize("content", [f"[,,{EVENT}]", f"[{EVENT} {EVENT}]", f"[{EVENT},,{EVENT}]"])
def test_commas_in_json_are_where_they_belong(load, content):
    with pytest.raises(InputError, match="not valid JSON"):
        load(content)


def test_json_in_a_fence_of_markdown_is_refused(load):
    with pytest.raises(InputError, match="in a fence of Markdown"):
        load(f"```json\n[{EVENT}]\n```\n")
