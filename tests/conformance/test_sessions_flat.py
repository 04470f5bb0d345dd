"""Programs recorded against the real GPUPerfAPI, played through the C-style functions."""

import numpy as np
import pytest

import gpasim
from gpasim import Dispatch, Gpu, Status, ns
from gpasim.gpa import flat
from gpasim.gpa.flat import Out
from tests.reference import read_cases, reference_files

# Each op's function, and the step's fields that are its inputs. Outputs follow them.
CALLS = {
    "delete": (flat.GpaDeleteSession, "session"),
    "begin": (flat.GpaBeginSession, "session"),
    "end": (flat.GpaEndSession, "session"),
    "enable": (flat.GpaEnableCounterByName, "session", "counter"),
    "disable": (flat.GpaDisableCounterByName, "session", "counter"),
    "disable_all": (flat.GpaDisableAllCounters, "session"),
    "session_complete": (flat.GpaIsSessionComplete, "session"),
    "pass_complete": (flat.GpaIsPassComplete, "session", "pass"),
    "end_list": (flat.GpaEndCommandList, "list"),
    "begin_sample": (flat.GpaBeginSample, "sample", "list"),
    "end_sample": (flat.GpaEndSample, "list"),
    "continue_sample": (flat.GpaContinueSampleOnCommandList, "sample", "list"),
}
QUERIES = {
    "pass_count": (flat.GpaGetPassCount, "session"),
    "enabled_count": (flat.GpaGetNumEnabledCounters, "session"),
    "sample_count": (flat.GpaGetSampleCount, "session"),
    "result_size": (flat.GpaGetSampleResultSize, "session", "sample"),
}


class Player:
    def __init__(self, gpu, context):
        self.gpu, self.context = gpu, context
        self.ids, self.lists = {}, {}

    async def play(self, step):
        """Return the step's status and its value."""
        op, out = step["op"], Out()
        if op in CALLS or op in QUERIES:
            function, *fields = CALLS.get(op) or QUERIES[op]
            inputs = [self.ids[step[f]] if f in ("session", "list") else step[f] for f in fields]
            status = function(*inputs, out) if op in QUERIES else function(*inputs)
        else:
            status = await getattr(self, op)(step, out)
        return status, out.value

    async def create(self, step, out):
        status = flat.GpaCreateSession(self.context, flat.kGpaSessionSampleTypeDiscreteCounter, out)
        self.ids[step["session"]] = out.value
        return status

    async def begin_list(self, step, out):
        name, secondary = step["list"], step.get("secondary", False)
        if name not in self.lists:
            self.lists[name] = self.gpu.command_list(secondary, name=name)
        kind = flat.kGpaCommandListSecondary if secondary else flat.kGpaCommandListPrimary
        session = self.ids[step["session"]]
        status = flat.GpaBeginCommandList(session, step["pass"], self.lists[name], kind, out)
        self.ids[name] = out.value or self.ids.get(name)
        return status

    async def copy_samples(self, step, out):
        source, target, ids = self.ids[step["from"]], self.ids[step["list"]], step["samples"]
        return flat.GpaCopySecondarySamples(source, target, len(ids), ids)

    async def result(self, step, out):
        session, values = self.ids[step["session"]], np.zeros(256)
        status = await flat.GpaGetSampleResult(session, step["sample"], values.nbytes, values)
        if "gpu_time_ns" in step:
            out.value = values[session.enabled.index("GPUTime")]
        return status

    async def work(self, step, out):
        self.lists[step["list"]].add(Dispatch(duration=step["ns"] * ns))
        return Status.OK

    async def execute(self, step, out):
        self.lists[step["list"]].execute(self.lists[step["from"]])
        return Status.OK

    async def run(self, step, out):
        await self.gpu.graphics.submit(self.lists[step["list"]])
        return Status.OK


def scenario_of(case):
    async def scenario():
        gpu, context = Gpu("RX 6800 XT"), Out()
        assert flat.GpaInitialize(flat.kGpaInitializeDefaultBit) is Status.OK
        assert flat.GpaOpenContext(gpu, flat.kGpaOpenContextDefaultBit, context) is Status.OK
        player = Player(gpu, context.value)
        for number, step in enumerate(case["steps"]):
            status, value = await player.play(step)
            where = case["id"], number, step
            assert status.name == step.get("status", "OK"), where
            if "value" in step:
                assert value == step["value"], where
            if "gpu_time_ns" in step:
                assert value == pytest.approx(step["gpu_time_ns"], rel=1e-9), where
        assert flat.GpaCloseContext(context.value) is Status.OK
        assert flat.GpaDestroy() is Status.OK

    return scenario


@pytest.mark.parametrize("path", reference_files("sessions"))
def test_every_recorded_program_gets_the_real_statuses(path):
    cases = read_cases(path)
    assert cases
    for case in cases:
        gpasim.run(scenario_of(case), allow_hazards=True)
