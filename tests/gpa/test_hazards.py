"""Each hazard is found and explained, and a correct program gets no report."""

import asyncio
import itertools
import re
import runpy
from pathlib import Path

import anyio
import pytest
from hypothesis import given, strategies as st

import gpasim
from gpasim import (
    Barrier,
    Dispatch,
    Draw,
    Gpu,
    HazardError,
    Shader,
    Status,
    VulkanDevice,
    faults,
    ns,
    open_context,
    profile,
    us,
)
from gpasim.checks.hazards import FIXES
from tests.helpers import CARD, fails_with, new_session, sampled_list, work_list

ROOT = Path(__file__).resolve().parents[2]
NATIVE = (
    *("missing-barrier", "used-in-flight", "invalid-signal", "unsynchronized-object"),
    *("validation", "context-outlives-device"),
)
EACH_HAZARD = pytest.mark.parametrize("name", [name for name in FIXES if name not in NATIVE])
SEEDS = [None, *range(12)]
TWO_PASSES = ("GPUTime", "GPUBusy")
A, B, C = (Dispatch(name=name, groups=64 * n) for n, name in enumerate("abc", 1))


def path_of(name):
    return ROOT / "scenarios" / "hazards" / f"{name.replace('-', '_')}.py"


def example(name, which):
    return runpy.run_path(str(path_of(name)))[which]


def hazards_of(scenario, **options):
    return gpasim.run(scenario, allow_hazards=True, **options).hazards


def the_hazard(scenario, name, **options):
    (hazard,) = hazards_of(scenario, **options)
    assert hazard.name == name
    return hazard


def assert_clean(scenario):
    for seed in SEEDS:
        assert gpasim.run(scenario, seed=seed).hazards == ()


def submit(session, index, *work, sample=0):
    return session.context.gpu.graphics.submit(sampled_list(session, index, *work, sample=sample))


def lines_of(hazard):
    return [step.site.code for step in hazard.steps]


# The examples


@EACH_HAZARD
def test_the_example_trips_its_hazard_alone_and_its_twin_none(name):
    scenario = example(name, "scenario")
    for seed in SEEDS:
        assert {hazard.name for hazard in hazards_of(scenario, seed=seed)} == {name}
    assert_clean(example(name, "fixed"))


@EACH_HAZARD
def test_the_report_has_name_time_tasks_lines_and_fix(name):
    with pytest.raises(HazardError) as raised:
        gpasim.run(example(name, "scenario"))
    hazard, report = raised.value.hazards[0], str(raised.value)
    assert re.match(rf"{name} at [\d.,]+ [num]?s: ", report)
    assert len(hazard.steps) >= 2
    for step in hazard.steps:
        assert step.time <= hazard.time
        assert Path(step.site.file) == path_of(name)
        assert f"task {step.task!r} {step.what}" in report
        assert f"{path_of(name).name}:{step.site.line}: {step.site.code.rstrip(':')}" in report
    assert f"Fix: {FIXES[name]}" in report
    assert f"allow_hazards={[name]}" in report


@EACH_HAZARD
def test_allowing_a_hazard_allows_that_one_only(name):
    scenario = example(name, "scenario")
    allowed = gpasim.run(scenario, allow_hazards=[name])
    assert any(str(entry.what).startswith(f"hazard: {name}") for entry in allowed.timeline)
    with pytest.raises(HazardError):
        gpasim.run(scenario, allow_hazards=[other for other in FIXES if other != name])


@EACH_HAZARD
def test_the_manual_has_a_section_and_names_the_example(name):
    page = (ROOT / "docs" / "hazards.md").read_text(encoding="utf-8")
    assert f"\n## {name}\n" in page
    assert f"scenarios/hazards/{path_of(name).name}" in page


@pytest.mark.parametrize("name", NATIVE)
def test_the_manual_has_a_section_on_each_native_hazard(name):
    assert name in FIXES
    assert f"\n## {name}\n" in (ROOT / "docs" / "hazards.md").read_text(encoding="utf-8")


def outcomes(name):
    return [gpasim.run(example(name, f), allow_hazards=True).value for f in ("scenario", "fixed")]


def test_after_a_hazard_the_library_behaves_as_documented():
    assert outcomes("deleted-while-active") == [Status.OTHER_SESSION_ACTIVE, Status.OK]
    assert outcomes("early-poll") == [Status.FAILED, 400_000]
    assert outcomes("counters-changed-after-end") == [{"GPUTime": 300_000}] * 2
    assert outcomes("queue-overlap") == [4096 + 1024, 1024]
    shared, alone = outcomes("shared-planner")
    assert shared == alone
    assert shared["GPUTime"] == 250_000
    drifting, pinned = outcomes("unstable-clocks")
    assert (len(set(drifting)), set(pinned)) == (3, {500_000})
    mixed, frozen = outcomes("diverged-passes")
    assert mixed["CSThreadGroupsLaunched"] == frozen["CSThreadGroupsLaunched"]  # of frame 0
    assert mixed["GPUTime"] > 1.2 * frozen["GPUTime"]  # of frame 1


# shared-planner


def interleavings(first, second):
    for places in itertools.combinations(range(len(first) + len(second)), len(first)):
        one, other = iter(first), iter(second)
        yield [next(one if i in places else other) for i in range(len(first) + len(second))]


@pytest.mark.parametrize("asks", [(True, True), (True, False), (False, False)])
def test_shared_planner_is_reported_in_exactly_the_orders_that_overwrite_a_plan(asks):
    scripts = [
        [(name, op) for op in ["count"] * ask + ["begin", "end"]]
        for name, ask in zip("xy", asks, strict=True)
    ]
    for order in interleavings(*scripts):
        if [op for _, op in order if op != "count"] != ["begin", "end"] * 2:
            continue  # the second begin would be refused

        async def scenario(order=order):
            context = open_context(Gpu(CARD))
            sessions = {name: context.create_session(name=name) for name in "xy"}
            sessions["x"].enable("GPUTime")
            sessions["y"].enable("GPUBusy")
            for name, op in order:
                session = sessions[name]
                _ = session.pass_count if op == "count" else getattr(session, op)()

        plans = {script[0][0]: order.index(script[0]) for script in scripts}
        victims = [
            name
            for name, other in ("xy", "yx")
            if plans[name] < plans[other] < order.index((name, "end"))
        ]
        found = [
            re.search(r"before session '(.)' ended", h.message)[1] for h in hazards_of(scenario)
        ]
        assert found == victims, order


def test_the_shared_planner_report_names_both_tasks():
    hazard = the_hazard(example("shared-planner", "scenario"), "shared-planner")
    assert [step.task for step in hazard.steps] == ["hud", "capture", "hud"]
    assert lines_of(hazard)[:2] == ["passes = session.pass_count"] * 2


def test_planning_that_cannot_hurt_a_running_session_is_no_hazard():
    async def scenario():
        gpu = Gpu(CARD)
        context = open_context(gpu)
        done = context.create_session()
        done.enable("GPUTime")
        with done.running():
            submit(done, 0)
        session = context.create_session()
        session.enable("GPUBusy")
        with session.running():
            assert done.pass_count == 1  # remembered, not worked out
            assert len(context.counters.plan(TWO_PASSES)) == 2
            context.create_session().enable(*TWO_PASSES)
            elsewhere = open_context(gpu, "dx12").create_session()
            elsewhere.enable(*TWO_PASSES)
            assert elsewhere.pass_count == 2
            submit(session, 0)
        await done.wait_results()
        await session.wait_results()

    assert_clean(scenario)


def test_many_tasks_that_reset_and_reuse_sessions_under_a_lock_get_no_report():
    async def tool(context, lock, counters):
        session = context.create_session()
        for frame in range(3):
            session.enable(*counters)
            async with lock:
                with session.running():
                    for index in range(session.pass_count):
                        submit(session, index, Dispatch(groups=100 + frame))
                        await session.wait_pass(index)
            await session.wait_results()
            session.reset()
        session.delete()

    async def scenario():
        context, lock = open_context(Gpu(CARD)), asyncio.Lock()
        choices = (["GPUTime"], TWO_PASSES, ["GPUBusy", "CSWavefrontsLaunched"])
        await asyncio.gather(*(tool(context, lock, counters) for counters in choices))

    assert_clean(scenario)


# deleted-while-active


@pytest.mark.parametrize("before", ["failed end", "reset"])
def test_a_session_that_still_holds_the_context_is_active(before):
    async def scenario():
        session = new_session(Gpu(CARD), *TWO_PASSES)
        if before == "reset":
            session.reset()
        else:
            with fails_with(Status.NOT_ENOUGH_PASSES):
                session.end()
        session.delete()

    the_hazard(scenario, "deleted-while-active")


def test_cancelling_closing_and_deleting_others_are_no_hazard():
    async def scenario():
        context = open_context(Gpu(CARD))
        session = context.create_session()
        session.enable(*TWO_PASSES)
        with anyio.move_on_after(10 * us) as scope, session.running():
            await submit(session, 0)
        assert scope.cancelled_caught
        await context.gpu.graphics
        session.delete()
        active = context.create_session()
        active.enable("GPUTime")
        active.begin()
        context.create_session().delete()
        context.close()

    assert_clean(scenario)


# early-poll


def test_a_poll_of_a_pass_with_no_list_yet_loses_all_of_it():
    async def scenario():
        session = new_session(Gpu(CARD), *TWO_PASSES)
        submit(session, 1)
        assert session.is_pass_complete(0)
        submit(session, 0)

    assert "sample 0 was added to pass 0" in the_hazard(scenario, "early-poll").message


def test_a_part_continued_after_the_poll_is_left_out_and_the_report_says_so():
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu)
        await submit(session, 0)
        session.is_pass_complete(0)
        commands = gpu.command_list()
        with session.record(0, commands) as recorder:
            recorder.continue_sample(0)
            commands.add(Dispatch(duration=50 * us))
            recorder.end_sample()
        session.end()
        await gpu.graphics.submit(commands)
        assert (await session.wait_result(0))["GPUTime"] == 100_000

    assert "leaves this part out" in the_hazard(scenario, "early-poll").message


def test_polls_that_latch_nothing_or_are_followed_by_no_sample_are_no_hazard():
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, *TWO_PASSES)
        for index in range(2):
            submit(session, index)
            assert not session.is_pass_complete(index)
            await session.wait_pass(index)
            submit(session, index, sample=1)
            while not session.is_pass_complete(index):
                await asyncio.sleep(30 * us)
            session.record(index, gpu.command_list()).end()
        session.end()
        assert list(await session.wait_results()) == [0, 1]

    assert_clean(scenario)


# counters-changed-after-end


def changing(change, *, read_first=False):
    async def scenario():
        session = new_session(Gpu(CARD), *TWO_PASSES)
        submit(session, 0)
        submit(session, 1)
        session.end()
        if read_first:
            await session.wait_results()
        change(session)
        assert (await session.wait_results()).counters == TWO_PASSES

    return scenario


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize(
    ("change", "now"),
    [
        (lambda s: s.disable_all(), "nothing"),
        (lambda s: s.disable("GPUBusy"), "GPUTime"),
        (lambda s: s.enable("TexUnitBusy"), "GPUTime, GPUBusy and TexUnitBusy"),
        (lambda s: (s.disable("GPUTime"), s.enable("GPUTime")), "GPUBusy and GPUTime"),
    ],
)
def test_any_change_before_a_read_is_reported(change, now, read_first):
    hazard = the_hazard(changing(change, read_first=read_first), "counters-changed-after-end")
    assert f"recorded GPUTime and GPUBusy, but had {now} enabled" in hazard.message


def test_a_change_that_is_undone_refused_or_after_the_last_read_is_no_hazard():
    def undone_and_refused(session):
        session.disable_all()
        session.enable(*TWO_PASSES)
        with fails_with(Status.COUNTER_NOT_FOUND):
            session.enable("TexUnitBusy", "NoSuchCounter")

    async def after_the_read():
        session = new_session(Gpu(CARD))
        submit(session, 0)
        session.end()
        await session.wait_results()
        session.disable_all()
        session.reset()
        session.enable("GPUBusy")
        with session.running():
            submit(session, 0)
        await session.wait_results()

    assert_clean(changing(undone_and_refused))
    assert_clean(after_the_read)


def test_changing_the_counters_of_a_stream_is_reported_too():
    async def scenario():
        gpu = Gpu(CARD)
        session = open_context(gpu, "dx12").create_session("streaming")
        session.enable(0)
        commands = gpu.command_list()
        with session.running():
            session.begin_spm(commands)
            session.end_spm(commands.add(A))
        gpu.graphics.submit(commands)
        session.disable_all()
        await session.wait_spm()

    the_hazard(scenario, "counters-changed-after-end")


# diverged-passes


def record_split(session, index, *lists):
    """Record sample 0 over one list for each of `lists`, and submit them."""
    gpu = session.context.gpu
    for number, work in enumerate(lists):
        commands = gpu.command_list(name=f"list {index}.{number}")
        with session.record(index, commands) as recorder:
            (recorder.continue_sample if number else recorder.begin_sample)(0)
            commands.add(work)
            if number == len(lists) - 1:
                recorder.end_sample()
        gpu.graphics.submit(commands)


def two_passes(first, second):
    async def scenario():
        session = new_session(Gpu(CARD), *TWO_PASSES)
        record_split(session, 0, *first)
        record_split(session, 1, *second)
        session.end()

    return scenario


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (
            [A],
            [B],
            "command 0, the dispatch 'a', has groups=64 in pass 0, but groups=128 in pass 1",
        ),
        ([A, B], [B, A], "command 0, the dispatch 'a', has groups=64"),
        ([A, Barrier()], [A, Draw()], "command 1 is a barrier in pass 0 and a draw in pass 1"),
        (
            [A, C],
            [A, B, C],
            "2 commands in pass 0 and 3 in pass 1. "
            "The first to differ is command 1, the dispatch 'b' in pass 1",
        ),
        ([A], [], "1 command in pass 0 and 0 in pass 1"),
        (
            [Draw(duration=us)],
            [Draw(duration=2 * us)],
            "duration=1 us in pass 0, but duration=2 us",
        ),
        (
            [Draw(pixel_shader=Shader(valu=10))],
            [Draw(pixel_shader=Shader(valu=20))],
            "has pixel_shader.valu=10.0 in pass 0, but pixel_shader.valu=20.0",
        ),
    ],
)
def test_the_report_says_how_passes_diverge_even_if_nothing_is_read(first, second, said):
    assert said in the_hazard(two_passes([first], [second]), "diverged-passes").message


def test_the_report_points_at_the_parts_that_diverge():
    hazard = the_hazard(two_passes([[A], [B], [A]], [[A, C], [A]]), "diverged-passes")
    assert [step.what.split(" on ")[-1] for step in hazard.steps] == [
        "list 'list 0.1'",
        "list 'list 1.0'",
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([[A, B, C]], [[A], [], [B, C]]),
        ([[Draw(name="frame 0")]], [[Draw(name="frame 1")]]),
        ([[Dispatch(duration=3 * 100 * ns)]], [[Dispatch(duration=3e-7)]]),
        ([[Dispatch(groups=8)]], [[Dispatch(groups=(8, 1, 1))]]),
    ],
)
def test_the_same_work_split_named_or_spelled_otherwise_has_not_diverged(first, second):
    assert_clean(two_passes(first, second))


def test_work_outside_samples_and_the_order_of_samples_may_differ():
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, *TWO_PASSES)
        for index, order in enumerate(([0, 1], [1, 0])):
            for sample in order:
                commands = sampled_list(session, index, (A, B)[sample], sample=sample)
                gpu.graphics.submit(commands.add([C] * index))
        session.end()
        await session.wait_results()

    assert_clean(scenario)


def test_divergence_in_the_last_of_many_passes_is_found():
    async def scenario():
        context = open_context(Gpu(CARD))
        session = context.create_session()
        session.enable(context.counters)
        with session.running():
            for index in range(session.pass_count):
                submit(session, index, B if index == session.pass_count - 1 else A)
        return session.pass_count

    run = gpasim.run(scenario, allow_hazards=True)
    assert run.value > 2
    assert f"groups=128 in pass {run.value - 1}." in run.hazards[0].message


def test_divergence_in_a_sample_added_after_the_end_is_found():
    async def scenario():
        session = new_session(Gpu(CARD), *TWO_PASSES)
        submit(session, 0)
        submit(session, 1)
        session.end()
        submit(session, 0, A, sample=1)
        submit(session, 1, B, sample=1)
        await session.wait_results()

    assert "sample 1 of" in the_hazard(scenario, "diverged-passes").message


@pytest.mark.parametrize(
    ("before", "after", "diverges"), [([], [B], False), ([], [C], True), ([B], [B], True)]
)
def test_a_sample_still_being_recorded_at_the_end_is_judged_when_whole(before, after, diverges):
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, *TWO_PASSES)
        record_split(session, 0, [A, B])
        record_split(session, 1, [A])
        assert not session.is_pass_complete(1)  # a latch that lets the session end regardless
        commands = gpu.command_list()
        with session.record(1, commands) as recorder:
            recorder.continue_sample(0)
            commands.add(before)
            session.end()
            commands.add(after)
            recorder.end_sample()
        gpu.graphics.submit(commands)
        await session.wait_results()

    assert [hazard.name for hazard in hazards_of(scenario)] == ["diverged-passes"] * diverges


def test_passes_that_are_submitted_after_the_end_diverge_when_they_run():
    async def scenario():
        session = new_session(Gpu(CARD), *TWO_PASSES)
        lists = [sampled_list(session, index, work) for index, work in enumerate((A, B))]
        session.end()
        await session.context.gpu.graphics.submit(*lists)

    the_hazard(scenario, "diverged-passes")


def test_an_error_that_cuts_the_last_pass_short_is_not_hidden_behind_a_hazard():
    async def scenario():
        gpu = Gpu(CARD)
        session = open_context(gpu).create_session()
        session.enable(*TWO_PASSES)
        with session.running():
            await submit(session, 0, A, B)
            commands = gpu.command_list()
            with session.record(1, commands) as recorder, recorder.sample(0):
                commands.add(A)
                raise LookupError("no mesh")

    with pytest.raises(LookupError, match="no mesh"):
        gpasim.run(scenario)


@pytest.mark.parametrize(("copies", "diverges"), [([2, 1], False), ([1, 2], True)])
def test_of_a_secondary_list_only_the_copies_are_compared(copies, diverges):
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, *TWO_PASSES)
        for index, (works, ids) in enumerate([([A, B], [1, 2]), ([B, A], copies)]):
            bundle, primary = gpu.command_list(secondary=True), gpu.command_list()
            with session.record(index, bundle) as inner:
                for number, work in enumerate(works):
                    with inner.sample(100 + number):
                        bundle.add(work)
            with session.record(index, primary) as outer:
                primary.execute(bundle)
                outer.copy_samples(inner, ids)
            gpu.graphics.submit(primary)
        session.end()
        await session.wait_results()

    assert [hazard.name for hazard in hazards_of(scenario)] == ["diverged-passes"] * diverges


def test_a_list_that_is_reset_for_each_pass_keeps_what_each_recorded():
    def reusing(works):
        async def scenario():
            gpu = Gpu(CARD)
            session, commands = new_session(gpu, *TWO_PASSES), gpu.command_list()
            for index, work in enumerate(works):
                with session.record(index, commands) as recorder, recorder.sample(0):
                    commands.add(work)
                await gpu.graphics.submit(commands)
                commands.reset()
            session.end()
            await session.wait_results()

        return scenario

    assert_clean(reusing([A, A]))
    the_hazard(reusing([A, B]), "diverged-passes")


# queue-overlap


@given(
    before=st.integers(0, 3),
    inside=st.integers(1, 3),
    other_start=st.integers(0, 7),
    other_length=st.integers(1, 3),
    seed=st.none() | st.integers(0, 1000),
)
def test_overlap_is_reported_exactly_when_it_spoils_the_count(
    before, inside, other_start, other_length, seed
):
    async def scenario():
        gpu = Gpu(CARD, latency_spread=0)  # so that queues meet at one instant, in any order
        session = new_session(gpu, "CSThreadGroupsLaunched")
        commands = work_list(gpu, 100 * before)
        with session.record(0, commands) as recorder, recorder.sample(0):
            commands.add(Dispatch(groups=1000, duration=100 * inside * us))
        session.end()
        gpu.graphics.submit(commands.add(Dispatch(duration=100 * us)))
        await asyncio.sleep(100 * other_start * us)
        other = Dispatch(groups=10**6, duration=100 * other_length * us)
        await gpu.compute.submit(gpu.command_list().add(other))
        return (await session.wait_result(0))["CSThreadGroupsLaunched"]

    run = gpasim.run(scenario, seed=seed, allow_hazards=True)
    assert [hazard.name for hazard in run.hazards] == ["queue-overlap"] * (run.value != 1000)


def test_queues_that_hand_over_at_one_instant_do_not_overlap():
    async def scenario():
        gpu = Gpu(CARD, latency_spread=0)
        session = new_session(gpu, "GPUBusy")
        # Two lists share the card first, so that the handover falls on a rounded time.
        crowd = [queue.submit(work_list(gpu, 33.333)) for queue in (gpu.graphics, gpu.compute)]
        fence = gpu.fence()
        for turn in range(6):
            queue = (gpu.graphics, gpu.compute)[turn % 2]
            commands = sampled_list(session, 0, Dispatch(duration=77.777 * us), sample=turn)
            queue.submit(
                commands, wait=fence.at(turn) if turn else crowd, signal=fence.at(turn + 1)
            )
        session.end()
        await session.wait_results()

    assert_clean(scenario)


def test_other_work_beside_a_timing_in_a_gap_or_on_another_gpu_is_no_overlap():
    async def scenario():
        gpu, other = Gpu(CARD), Gpu(CARD)
        gpu.compute.submit(work_list(gpu, 50))
        await profile(gpu, Dispatch(duration=500 * us), "GPUTime")
        other.graphics.submit(work_list(other, 5000))
        session = new_session(gpu, "GPUBusy")
        head, tail = gpu.command_list(), gpu.command_list()
        with session.record(0, head) as recorder:
            recorder.begin_sample(0)
            head.add(A)
        with session.record(0, tail) as recorder:
            recorder.continue_sample(0)
            tail.add(B)
            recorder.end_sample()
        session.end()
        between = gpu.compute.submit(work_list(gpu, 50), wait=gpu.graphics.submit(head))
        gpu.graphics.submit(tail, wait=between)
        await session.wait_results()

    assert_clean(scenario)


def test_a_short_copy_from_another_task_deep_inside_a_sample_is_found():
    async def upload(gpu):
        await asyncio.sleep(400 * us)
        gpu.copy.submit(gpu.command_list(name="texture").add(gpasim.Copy(duration=1 * ns)))

    async def scenario():
        gpu = Gpu(CARD)
        asyncio.create_task(upload(gpu), name="streamer")
        await profile(gpu, Dispatch(duration=900 * us), "GPUBusy")

    hazard = the_hazard(scenario, "queue-overlap")
    assert "submission 'texture' (copy) ran on queue 'copy' from 400 us" in hazard.message
    assert (hazard.steps[-1].task, hazard.steps[-1].time) == ("streamer", pytest.approx(400 * us))


def test_an_overlap_gives_the_start_of_work_that_began_before_the_sample():
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, "CSThreadGroupsLaunched")
        await asyncio.sleep(30 * us)
        gpu.compute.submit(gpu.command_list(name="physics").add(Dispatch(duration=500 * us)))
        await asyncio.sleep(70 * us)
        await submit(session, 0)

    message = the_hazard(scenario, "queue-overlap").message
    assert "submission 'physics' (dispatch) ran on queue 'compute' from 30 us" in message


# unstable-clocks


def timed_while(*changes, counter="GPUTime"):
    """Return a scenario that samples from 100 to 200 us, while another context sets modes."""

    async def scenario():
        gpu = Gpu(CARD, latency_spread=0)
        session, other = new_session(gpu, counter), open_context(gpu, "dx12")

        async def meddle():
            for micros, mode in changes:
                if wait := round(micros - gpasim.now() / us):
                    await asyncio.sleep(wait * us)
                other.set_clock_mode(mode)

        task = asyncio.create_task(meddle(), name="overlay")
        await asyncio.sleep(100 * us)
        submit(session, 0)
        session.end()
        result = await session.wait_result(0)
        await task
        return result[counter]

    return scenario


@given(
    changes=st.lists(
        st.tuples(
            st.sampled_from([0, 50, 100, 130, 160, 250]),
            st.sampled_from(["none", "profiling"]),
        ),
        max_size=4,
    ),
    seed=st.none() | st.integers(0, 1000),
)
def test_unpinned_clocks_are_reported_exactly_when_they_change_the_time(changes, seed):
    changes.sort(key=lambda change: change[0])
    run = gpasim.run(timed_while(*changes), seed=seed, allow_hazards=True)
    assert [hazard.name for hazard in run.hazards] == ["unstable-clocks"] * (run.value != 100_000)


def test_clocks_unpinned_for_a_moment_mid_sample_are_blamed_on_who_did_it():
    scenario = timed_while((20, "none"), (40, "profiling"), (130, "none"), (140, "profiling"))
    cause = the_hazard(scenario, "unstable-clocks").steps[-1]
    assert (cause.task, cause.time) == ("overlay", pytest.approx(130 * us))
    assert cause.site.code == "other.set_clock_mode(mode)"


def test_a_move_between_pinned_modes_matters_only_mid_sample():
    hazard = the_hazard(timed_while((150, "peak")), "unstable-clocks")
    assert "went from 'profiling' to 'peak'" in hazard.message
    assert_clean(timed_while((100, "peak")))


def test_clocks_that_change_as_the_sample_ends_or_under_a_count_are_no_hazard():
    assert_clean(timed_while((200, "none")))
    assert_clean(timed_while((50, "none"), (100, "profiling")))
    assert_clean(timed_while((150, "none"), (150, "profiling")))
    assert_clean(timed_while((50, "none"), counter="CSWavefrontsLaunched"))


@pytest.mark.parametrize(
    ("opening", "cause"),
    [
        (lambda gpu: open_context(gpu, clock_mode="none"), "with the clock mode 'none'"),
        (lambda gpu: open_context(VulkanDevice(gpu, fail="set_clock_mode")), "the driver failed"),
    ],
)
def test_clocks_that_were_never_pinned_are_blamed_on_the_open(opening, cause):
    async def scenario():
        gpu = Gpu(CARD)
        open_context(gpu, "dx12").close()
        await profile(opening(gpu), [A, B, C], "GPUTime")

    assert cause in the_hazard(scenario, "unstable-clocks").steps[0].what


def test_another_process_that_unpins_the_clocks_is_named():
    fault = faults.ClockChange(at=150 * us)
    hazard = the_hazard(timed_while(), "unstable-clocks", faults=[fault])
    assert hazard.steps[-1].task == "another process"


# Samples that nobody can read


@pytest.mark.parametrize("fate", ["read", "aborted"])
def test_a_sample_that_runs_when_it_can_no_longer_be_read_meets_no_hazard(fate):
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, *TWO_PASSES)
        lists = [sampled_list(session, index) for index in range(2)]
        if fate == "aborted":
            session.record(1, gpu.command_list())
            assert session.abort() is not Status.OK
        else:
            session.end()
            await gpu.graphics.submit(*lists)
            await session.wait_results()
        session.context.set_clock_mode("none")
        gpu.compute.submit(work_list(gpu, 1000))
        await gpu.graphics.submit(*lists)

    assert_clean(scenario)
