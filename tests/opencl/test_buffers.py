"""A trace's buffers are read too early, or written twice at once."""

import pytest

import gpasim
from gpasim.opencl import ThreadTrace
from tests.helpers import simulated
from tests.opencl.bench import Bench, refused


@pytest.mark.parametrize("earlier_trace", [False, True])
@simulated
async def test_a_buffer_cannot_be_read_while_its_trace_is_on_its_way(earlier_trace):
    bench = Bench()
    if earlier_trace:
        await bench.play("begin old end")[-1]
    ended = bench.play("begin work more end")[-1]
    with refused("CL_INVALID_OPERATION", "about to write"):
        bench.buffers[0].read()
    await ended
    assert len(bench.buffers[0].read()) == len(bench.trace.read()[0]) > 0


@pytest.mark.parametrize("next_trace", ["is held back", "has other buffers"])
@simulated
async def test_a_buffer_can_be_read_while_the_next_trace_cannot_reach_it(next_trace):
    bench = Bench()
    await bench.play("begin old end")[-1]
    old = bench.trace.read()[0]
    if next_trace == "is held back":
        bench.queue.marker(wait=bench.context.create_user_event())
    else:
        bench.trace.bind(bench.queue, bench.new_buffers(2**20))
    bench.play("begin work end")
    assert bench.buffers[0].read() is old


@pytest.mark.parametrize(
    ("sharing", "said"),
    [("engines", ["two shader engines"]), ("traces", ["trace on device"]), ("in turn", [])],
)
def test_a_buffer_with_two_writers_at_once_is_a_race(sharing, said):
    async def scenario():
        bench = Bench()
        if sharing == "engines":
            bench.trace.bind(bench.queue, bench.buffers[:1] * len(bench.buffers))
        bench.play("begin work end" if sharing != "traces" else "begin work")
        other = ThreadTrace(bench.gpu)
        other.bind(bench.queue, bench.buffers)
        await other.begin(bench.queue)

    hazards = gpasim.run(scenario, allow_hazards=["data-race"]).hazards
    assert all(each.message.startswith(words) for each, words in zip(hazards, said, strict=True))
