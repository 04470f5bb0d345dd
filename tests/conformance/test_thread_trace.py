"""Replays the recorded answers of AMD's OpenCL runtime through the C-style calls."""

import functools
import struct

import attrs
import pytest

import gpasim
from gpasim import Gpu, find_card, opencl
from gpasim.opencl import flat
from tests.helpers import CARD
from tests.reference import read_cases, reference_files

COMMANDS = {"begin": 0, "end": 1, "pause": 2, "resume": 3}
UNWRITTEN = 0xAA


class Replay:
    def __init__(self, engines):
        card = attrs.evolve(find_card(CARD), shader_engines=engines, shader_arrays=2 * engines)
        self.gpu = Gpu(card)
        self.context = opencl.Context(self.gpu)
        self.trace = flat.clCreateThreadTraceAMD(self.gpu)
        self.queues = {"null": None}

    def queue(self, step):
        kind = step.get("queue", "own")
        if kind not in self.queues:
            other = kind == "other_device"
            context = opencl.Context(Gpu(self.gpu.card)) if other else self.context
            self.queues[kind] = context.create_queue(on_device=kind == "on_device")
        return self.queues[kind]

    def event(self, kind):
        if kind == "null":
            return None
        event = (self.context if kind == "ok" else opencl.Context(self.gpu)).create_user_event()
        event.complete()
        return event

    def wait_list(self, step):
        wait = step.get("wait")
        if wait in (None, "count_without_list"):
            return int(wait is not None), None
        if wait == "list_without_count":
            return 0, [self.event("ok")]
        return len(wait), [self.event(kind) for kind in wait]

    def buffers(self, step):
        size = step.get("buffer_size", 30_000)
        kinds = step.get("buffers", ["ok"] * self.trace.shader_engines)
        if kinds is None:
            return None, self.trace.shader_engines, size
        make = functools.partial(self.context.create_buffer, size or 1)
        made = [None if kind == "null" else make(allocatable=kind == "ok") for kind in kinds]
        return made, len(made), size

    def info(self, trace, step):
        room, size = step["out_size"], flat.Out()
        output = None if room is None else bytearray([UNWRITTEN]) * room
        status = flat.clGetThreadTraceInfoAMD(trace, step["info"], room or 0, output, size)
        value = step.get("value")
        if value is None:
            assert set(output or ()) <= {UNWRITTEN}
        else:
            layout, values = (f"={len(value)}I", value) if step["info"] == 2 else ("=Q", [value])
            assert output == struct.pack(layout, *values).ljust(room, b"\0")
        assert size.value == step.get("size_ret", size.value)
        return status

    async def take(self, step):
        op, trace = step["op"], None if step.get("trace") == "null" else self.trace
        if op == "finish":
            for queue in self.queues.values():
                if queue is not None and not queue.on_device:
                    await queue.finish()
            return flat.CL_SUCCESS
        if op == "create":
            status = flat.Out()
            device = None if step.get("device") == "null" else self.gpu
            made = flat.clCreateThreadTraceAMD(device, status)
            assert (made is not None) == (status.value == flat.CL_SUCCESS)
            return status.value
        if op == "retain":
            return flat.clRetainThreadTraceAMD(trace)
        if op == "release":
            return flat.clReleaseThreadTraceAMD(trace)
        if op == "set_param":
            return flat.clSetThreadTraceParamAMD(trace, step["param"], step["value"])
        if op == "info":
            return self.info(trace, step)
        route, wait = (self.queue(step), trace), self.wait_list(step)
        if op == "bind":
            return flat.clEnqueueBindThreadTraceBufferAMD(*route, *self.buffers(step), *wait)
        number = step["command"] if op == "command" else COMMANDS[op]
        return flat.clEnqueueThreadTraceCommandAMD(*route, number, *wait)


async def replay(case):
    program = Replay(case["shader_engines"])
    for index, step in enumerate(case["steps"]):
        status = await program.take(step)
        answer = status.name, program.trace.state.name.lower()
        assert answer == (step["status"], step["state"]), f"{case['id']}, step {index}: {step}"
    if "config" in case:
        assert attrs.asdict(program.trace.parameters) == case["config"], case["id"]


@pytest.mark.parametrize("path", reference_files("thread-trace"))
def test_every_case_gets_the_recorded_answers(path):
    cases = read_cases(path)
    assert cases
    for case in cases:
        # The cases say nothing of hazards, and some spread one trace over two queues.
        gpasim.run(functools.partial(replay, case), allow_hazards=["trace-order"])
