"""A C program frees what the library or the GPU has yet to use."""

import pytest

from tests.native.gpa_clients import client
from tests.native.programs import run_program


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize(
    "call", ["GpaDeleteSession(session)", "GpaResetSession(session)", "GpaCloseContext(context)"]
)
def test_freeing_a_session_in_flight_is_a_hazard(compiled, call, waits):
    body = f"""
        load("libGPUPerfAPIVK.so");
        open_session();
        DO(GpaEnableCounterByName(session, "GPUTime"));
        DO(GpaBeginSession(session));
        submit(sampled(new_commands(0), 0, 7));
        DO(GpaEndSession(session));
        {"CHECK(!vkQueueWaitIdle(queue));" * waits}
        DO({call});
    """
    run = run_program(client(compiled, 4, f"int main(void) {{ {body} }}"), allow_hazards=True)
    run.value.check()
    assert [hazard.name for hazard in run.hazards] == ["deleted-in-flight"] * (not waits)
    assert all(call in hazard.steps[-1].site.code for hazard in run.hazards)


@pytest.mark.parametrize(
    ("ending", "is_hazard"),
    [
        ("vkDestroyDevice(vk.device, NULL); DO(GpaCloseContext(context));", True),
        ("vkDestroyDevice(vk.device, NULL); start_vulkan(); DO(GpaCloseContext(context));", True),
        ("DO(GpaCloseContext(context)); vkDestroyDevice(vk.device, NULL);", False),
        ("vkDestroyDevice(vk.device, NULL); DO(GpaDestroy());", False),
    ],
)
def test_closing_a_context_after_its_device_is_a_hazard(compiled, ending, is_hazard):
    body = f'load("libGPUPerfAPIVK.so"); open_session(); DO(GpaDeleteSession(session));\n{ending}'
    run = run_program(client(compiled, 4, f"int main(void) {{ {body} }}"), allow_hazards=True)
    run.value.check()
    assert [hazard.name for hazard in run.hazards] == ["context-outlives-device"] * is_hazard
    assert all(ending in step.site.code for hazard in run.hazards for step in hazard.steps)
