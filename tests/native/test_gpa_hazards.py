"""A C program frees the memory for its results while the GPU has yet to write to it."""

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
