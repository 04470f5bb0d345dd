"""Programs recorded against the real GPUPerfAPI, played through the public API."""

import pytest

import gpasim
from gpasim import Dispatch, GpaError, Gpu, ns, open_context
from tests.reference import read_cases, reference_files


class Player:
    def __init__(self, gpu, context):
        self.gpu, self.context = gpu, context
        self.sessions, self.lists, self.recorders = {}, {}, {}

    async def play(self, step):
        """Return the step's status and its value."""
        try:
            value = self.call(step)
            if step["op"] in ("run", "result"):
                value = await value
        except GpaError as error:
            return error.status.name, None
        return ("RESULT_NOT_READY" if value is False else "OK"), value

    def call(self, step):
        session = self.sessions.get(step.get("session"))
        commands, recorder = self.lists.get(step.get("list")), self.recorders.get(step.get("list"))
        return {
            "create": lambda: self.create(step["session"]),
            "delete": lambda: session.delete(),
            "begin": lambda: session.begin(),
            "end": lambda: session.end(),
            "enable": lambda: session.enable(step["counter"]),
            "disable": lambda: session.disable(step["counter"]),
            "disable_all": lambda: session.disable_all(),
            "pass_count": lambda: session.pass_count,
            "enabled_count": lambda: len(session.enabled),
            "session_complete": lambda: session.is_complete(),
            "pass_complete": lambda: session.is_pass_complete(step["pass"]),
            "sample_count": lambda: session.sample_count,
            "result_size": lambda: session.result_size(step["sample"]),
            "result": lambda: session.wait_result(step["sample"]),
            "begin_list": lambda: self.begin_list(session, step),
            "end_list": lambda: recorder.end(),
            "begin_sample": lambda: recorder.begin_sample(step["sample"]),
            "end_sample": lambda: recorder.end_sample(),
            "continue_sample": lambda: recorder.continue_sample(step["sample"]),
            "copy_samples": lambda: recorder.copy_samples(
                self.recorders[step["from"]], step["samples"]
            ),
            "work": lambda: commands.add(Dispatch(duration=step["ns"] * ns)),
            "execute": lambda: commands.execute(self.lists[step["from"]]),
            "run": lambda: self.gpu.graphics.submit(commands),
        }[step["op"]]()

    def create(self, name):
        self.sessions[name] = self.context.create_session(name=name)

    def begin_list(self, session, step):
        name = step["list"]
        if name not in self.lists:
            self.lists[name] = self.gpu.command_list(step.get("secondary", False), name=name)
        self.recorders[name] = session.record(step["pass"], self.lists[name])


def scenario_of(case):
    async def scenario():
        gpu = Gpu("RX 6800 XT")
        with open_context(gpu, api="vulkan") as context:
            player = Player(gpu, context)
            for number, step in enumerate(case["steps"]):
                where = f"{case['id']}, step {number}: {step}"
                status, value = await player.play(step)
                assert status == step.get("status", "OK"), where
                if "value" in step:
                    assert value == step["value"], where
                if "gpu_time_ns" in step:
                    assert value["GPUTime"] == pytest.approx(step["gpu_time_ns"], rel=1e-9), where

    return scenario


@pytest.mark.parametrize("path", reference_files("sessions"))
def test_every_recorded_program_gets_the_real_answers(path):
    cases = read_cases(path)
    assert cases
    for number, case in enumerate(cases):
        # The answers do not depend on the schedule, so every other case gets a seed.
        run = gpasim.run(scenario_of(case), seed=number if number % 2 else None, allow_hazards=True)
        # Programs that meet this hazard have no recorded answers.
        assert "shared-planner" not in [hazard.name for hazard in run.hazards], case["id"]
