"""A workload as a value, and on a GPU."""

import pickle

import pytest

import gpasim
from gpasim import Gpu, InputError, QueueState, ms

TABLE = """name,kind,queue,start_ms,duration_ms
a,draw,graphics,100,1
b,draw,graphics,101,1
c,dispatch,stream 7,103,2
d,copy,copy,106,1
e,draw,compute,108,1
"""


@pytest.fixture
def workload(load):
    return load(TABLE)


def play(workload, **options):
    """Return the kind of each queue that ran, and when it began to, in milliseconds."""

    async def scenario():
        await workload.play(gpu := Gpu("RX 6800 XT"), **options)
        return [
            (queue.name, queue.kind, round(step.time / ms, 6))
            for queue in gpu.queues
            for step in queue.history
            if step.state is QueueState.RUNNING
        ]

    return gpasim.run(scenario)


def test_it_is_an_immutable_sequence(workload):
    assert (len(workload), workload.busy_time, workload[-1].name) == (5, 0.006, "e")
    assert (workload[1:3].busy_time, workload[1:3].queues) == (0.003, ("graphics", "stream 7"))
    assert repr(workload) == "<Workload: 5 pieces on 4 queues, busy for 6 ms>"
    with pytest.raises(AttributeError):
        workload.pieces = ()


def test_it_pickles_also_after_it_has_run(workload):
    play(workload)
    copy = pickle.loads(pickle.dumps(workload))
    assert (copy, hash(copy), copy.busy_time) == (workload, hash(workload), 0.006)


def test_a_command_list_takes_it_whole(workload):
    async def scenario():
        gpu = Gpu("RX 6800 XT")
        await gpu.graphics.submit(gpu.command_list().add(workload))

    assert gpasim.run(scenario).elapsed == workload.busy_time


def test_it_plays_on_queues_that_can_run_it_at_the_captured_times(workload):
    run = play(workload)
    assert run.value == [
        ("graphics", "graphics", 0),
        ("copy", "copy", 6),
        ("stream 7", "compute", 3),
        ("compute", "graphics", 8),
    ]
    assert run.elapsed == 0.009


def test_without_pacing_every_queue_starts_at_once(workload):
    assert [start for _, _, start in play(workload, paced=False).value] == [0] * 4


def test_a_slice_starts_at_once(workload):
    assert [play(part).elapsed for part in (workload[3:], workload[:0])] == [0.003, 0]


def test_playing_again_uses_the_same_queues(workload):
    async def scenario():
        await workload.play(gpu := Gpu("RX 6800 XT"))
        queues = gpu.queues
        await workload.play(gpu)
        assert gpu.queues == queues

    gpasim.run(scenario)


def test_it_can_be_stressed(workload):
    async def scenario():
        await workload.play(Gpu("RX 6800 XT"))

    report = gpasim.stress(scenario, runs=20)
    assert (report.failures, report.distinct > 1) == ((), True)


def test_play_needs_a_gpu(workload):
    with pytest.raises(InputError, match="takes a Gpu"):
        gpasim.run(lambda: workload.play("RX 6800 XT"))
