"""A thousand sessions over eight queues, with faults."""

import asyncio
import collections
import itertools

import pytest

import gpasim
from gpasim import GpaError, Gpu, SessionState, faults, ms, us
from gpasim.runner.run import attempt
from gpasim.runner.simulation import Simulation
from tests.helpers import CARD, sampled_list

SESSIONS, QUEUES = 1000, 8
PASSING = [
    faults.Jitter(up_to=40 * us, chance=0.3),
    faults.QueueStall(2 * ms, chance=0.02),
    faults.LateResults(by=1 * ms, chance=0.05),
    faults.AllocationFailure(chance=0.03),
    faults.ClockChange(chance=0.01),
]
LIFE = list(SessionState)


@pytest.mark.parametrize(
    "fatal",
    [[], [faults.DeviceLoss(at=50 * ms)], [faults.GpuHang(20 * ms, at=50 * ms)]],
    ids=["survives", "lost", "hung"],
)
def test_they_end_with_no_task_left_and_every_session_in_a_lawful_state(fatal):
    sessions, endings = [], {}

    async def profile(session, queue, turn):
        async with turn:
            session.enable("GPUTime")
            with session.running():
                queue.submit(sampled_list(session, 0))
        assert (await session.wait_results(timeout=2 * ms))[0]["GPUTime"] > 0

    async def client(context, queue, turn):
        for number in range(SESSIONS // QUEUES):
            sessions.append(session := context.create_session())
            try:
                async with asyncio.timeout(150 * us if number % 10 == 9 else None):
                    await profile(session, queue, turn)
                endings[session] = "read"
            except GpaError as error:
                endings[session] = type(error).__name__
            except TimeoutError:
                endings[session] = "cancelled"

    async def scenario():
        gpu, turn = Gpu(CARD), asyncio.Lock()
        context = gpasim.open_context(gpu)
        queues = [gpu.create_queue("compute") for _ in range(QUEUES)]
        await asyncio.gather(*(client(context, queue, turn) for queue in queues))
        await asyncio.gather(*(queue.wait() for queue in queues), return_exceptions=True)
        await asyncio.sleep(0)
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert context.active_session is None
        assert {queue.state.name for queue in queues} == {"IDLE"}

    simulation = Simulation(seed=1, faults=PASSING + fatal, allow_hazards=["unstable-clocks"])
    run = attempt(scenario, simulation)
    if run.error is not None:
        raise run.error
    assert not asyncio.all_tasks(simulation.loop)
    assert len(sessions) == len(endings) == SESSIONS
    for session in sessions:
        steps = [LIFE.index(step.state) for step in session.history]
        assert all(later == earlier + 1 for earlier, later in itertools.pairwise(steps))
        assert (session.state is SessionState.RESULT_COLLECTED) == (endings[session] == "read")
    last = {e.subject: e.what.name for e in run.timeline if not hasattr(e.what, "category")}
    for kind in ("submission", "sample"):
        assert {last[subject] for subject in last if subject.kind == kind} <= {
            "COMPLETE",
            "ABORTED",
        }
    seen = collections.Counter(endings.values())
    assert set(seen) == {
        "read",
        "cancelled",
        "GpaError",
        "GpaTimeout",
        *["DeviceLost"][: len(fatal)],
    }
    assert min(seen.values()) >= 5
