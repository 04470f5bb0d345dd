import asyncio
import enum
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

import gpasim
from gpasim import Gpu, faults, ms, open_context, us
from gpasim._faces import impl_of
from gpasim.kernel.subjects import Subject
from gpasim.report.chart import Flag, Span, packed
from gpasim.report.layout import chart_of
from gpasim.report.page import page_of
from gpasim.report.parting import partings
from gpasim.report.results import tables_of
from gpasim.timeline.caption import Caption
from gpasim.world.entity import Entity
from tests.helpers import CARD, new_session, sampled_list, work_list
from tests.report.runs import SCENARIOS, deadlock, example, frame, frames, nothing, sessions

EXAMPLES = sorted(
    path.relative_to(SCENARIOS).with_suffix("").as_posix() for path in SCENARIOS.rglob("*.py")
)


def chart(scenario, **options):
    return chart_of(gpasim.run(scenario, check=False, **options))


def lanes(picture):
    return {lane.name: lane for group in picture.groups for lane in group.lanes}


def timed(spans):
    return [(span.label, span.start / 1000, span.end / 1000) for span in spans]


def of_kind(picture, kind):
    return [span for span in picture.spans() if span.kind == kind]


def links(picture, kind):
    return [
        (
            a.source.text if isinstance(a.source, Flag) else a.source.name,
            a.time / 1000,
            a.target.name,
        )
        for a in picture.arrows
        if a.kind == kind
    ]


def test_a_queue_shows_its_waits_submissions_lists_and_commands():
    wait, view = lanes(chart(frame))["graphics"].tracks[0].spans
    assert timed([wait, view]) == [
        ("main view waits for fence 'culled'", 40, 100),
        ("main view", 100, 1000),
    ]
    assert timed(view.children) == [("scene", 100, 900), ("post", 900, 1000)]
    assert timed(view.children[0].children) == [("shadows", 100, 300), ("lighting", 300, 900)]


def test_samples_passes_and_session_states_have_lanes():
    found = {name: timed(lane.tracks[0].spans) for name, lane in lanes(chart(frame)).items()}
    assert found["samples"] == [("sample 0", 100, 300), ("sample 1", 300, 900)]
    assert found["passes"] == [("timing pass 0: PENDING", 40, 900)]
    assert found["sessions"] == [
        ("timing: NOT_STARTED", 0, 40),
        ("timing: STARTED", 40, 40),
        ("timing: ENDED_PENDING_RESULTS", 40, 900),
    ]


def test_arrows_lead_from_submit_and_from_the_signal():
    picture = chart(frame)
    assert sorted(links(picture, "submit")) == [("frame", 0, "culling"), ("frame", 40, "main view")]
    assert links(picture, "fence") == [("culling", 100, "main view")]


def test_a_fence_arrow_comes_from_the_value_that_was_waited_for():
    async def scenario():
        gpu = Gpu(CARD)
        fence = gpu.fence(name="uploaded")
        for round_ in "ab":
            for value in (2, 4, 6):
                await gpu.copy.submit(signal=fence.at(value), name=f"copy {round_}{value}")
            for value in (2, 3):
                await gpu.graphics.submit(wait=fence.at(value), name=f"draw {round_}{value}")
            fence.reset()
        late = gpu.graphics.submit(wait=fence.at(9), name="late")
        await asyncio.sleep(5 * us)
        fence.signal(9)
        await gpu.compute.submit(wait=late, name="after")

    picture = chart(scenario)
    assert links(picture, "fence") == [
        ("copy a2", 0, "draw a2"),
        ("copy a4", 0, "draw a3"),
        ("copy b2", 0, "draw b2"),
        ("copy b4", 0, "draw b3"),
        ("uploaded", 5, "late"),
    ]
    assert links(picture, "wait") == [("late", 5, "after")]


def test_work_that_never_ran_is_shown_with_the_hang():
    picture = chart(deadlock)
    assert timed(of_kind(picture, "wait")) == [("draw waits for fence 'uploaded' at 3", 0, 50)]
    (stuck,) = lanes(picture)["graphics, never ran"].tracks[0].spans
    assert (stuck.name, stuck.endless) == ("draw", True)
    (failure,) = picture.alarms
    assert (failure.category, failure.time) == ("failure", 50_000)
    assert "which nothing that was submitted signals" in failure.text


def test_a_lost_device_cuts_short_only_what_was_running():
    picture = chart(frame, faults=faults.DeviceLoss(at=500 * us))
    commands = [(span.name, span.end, span.unfinished) for span in of_kind(picture, "command")]
    assert commands == [
        ("shadows", 300_000, False),
        ("lighting", 500_000, True),
        ("cull", 100_000, False),
    ]
    assert [flag.category for flag in picture.alarms] == ["fault", "failure"]


def test_a_change_of_clocks_does_not_split_a_command():
    async def scenario():
        gpu = Gpu(CARD)
        running = gpu.graphics.submit(work_list(gpu, 100, 100))
        await asyncio.sleep(50 * us)
        with open_context(gpu, clock_mode="min_engine"):
            await running

    picture = chart(scenario)
    first, second = of_kind(picture, "command")
    assert (first.start, first.end, second.end) == (0, second.start, picture.end)
    assert first.end > 100_000


def test_a_reset_or_deletion_ends_what_a_session_had_under_way():
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu)
        sampled_list(session, 0)
        await asyncio.sleep(10 * us)
        session.abort()
        session.reset()
        await asyncio.sleep(10 * us)
        session.delete()
        await asyncio.sleep(1 * ms)

    picture = chart(scenario)
    assert [(span.end, span.unfinished) for span in of_kind(picture, "pass")] == [(10_000, False)]
    assert of_kind(picture, "session")[-1].end == 20_000


def test_a_race_joins_its_two_commands():
    picture = chart_of(example("hazards/data_race", allow_hazards=True))
    (race,) = [arrow for arrow in picture.arrows if arrow.kind == "race"]
    assert (race.source.name, race.target.name) == ("simulate", "sparks")
    assert {span for span in picture.spans() if span.tone == "bad"} == {race.source, race.target}


@pytest.mark.parametrize(("pause", "kind"), [(1 * ms, "command"), (0, "submission")])
def test_a_race_of_the_host_leads_from_its_line_to_the_work_even_if_that_never_ran(pause, kind):
    async def scenario():
        gpu = Gpu(CARD, latency=10 * us)
        data = gpu.buffer(name="data", size=16)
        gpu.copy.submit(gpu.command_list().add(gpasim.Copy(16), writes=data))
        await asyncio.sleep(pause)
        data[:4].read()

    (race,) = [arrow for arrow in chart(scenario).arrows if arrow.kind == "race"]
    assert race.source.text == "task 'scenario' reads bytes [0:4] of buffer 'data'"
    assert (race.time, race.target.kind) == (round(pause * 1e9), kind)
    assert "test_chart.py" in race.source.site


def test_a_hazard_carries_its_steps_and_its_fix():
    run = example("hazards/queue_overlap", allow_hazards=True)
    (flag,), (hazard,) = chart_of(run).alarms, run.hazards
    for part in (hazard.message, hazard.fix, *map(str, hazard.steps)):
        assert part in flag.text


@pytest.mark.parametrize("others", [[], [OSError("capture")]])
def test_a_failure_names_members_and_causes_and_leads_with_a_lone_member(others):
    async def scenario():
        raise ExceptionGroup("tools", [KeyError("overlay"), *others]) from OSError("disk")

    text = chart(scenario).alarms[0].text
    assert text.startswith("ExceptionGroup: tools" if others else "KeyError: 'overlay'")
    assert text.count("KeyError: 'overlay'") == 1
    assert "Caused by OSError: disk" in text
    assert "Replay it" in text


def test_an_unknown_kind_of_subject_gets_a_lane():
    Mood = enum.Enum("Mood", "WAITING SCANNING COMPLETE")  # noqa: N806

    async def scenario():
        gpu = Gpu(CARD)
        thing = Entity(
            impl_of(gpu).world, Subject("display", "main", impl_of(gpu).subject), Mood.WAITING
        )
        for state in (Mood.SCANNING, Mood.COMPLETE):
            await asyncio.sleep(3 * us)
            thing.enter(state)

    spans = lanes(chart(scenario))["displays"].tracks[0].spans
    assert timed(spans) == [("main: WAITING", 0, 3), ("main: SCANNING", 3, 6)]


def test_sessions_in_turn_share_their_tracks_and_their_table():
    run = gpasim.run(lambda: sessions(50, samples=2))
    tracks = {name: len(lane.tracks) for name, lane in lanes(chart_of(run)).items()}
    assert [tracks[name] for name in ("tasks", "sessions", "passes", "samples")] == [51, 1, 2, 1]
    (table,) = tables_of(run)
    assert [column.basis for column in table.columns] == ["", "", "", "simulated clock", "modelled"]
    assert (len(table.rows), table.rows[-1]) == (100, ["session-50", 1, "draw 1", 12_000, 100])


def test_a_stream_becomes_plots_that_span_its_capture():
    run = example("streaming_capture")
    picture, (_, result) = chart_of(run), run.results[0]
    (capture,) = of_kind(picture, "capture")
    assert [plot.name for plot in picture.plots] == list(result)
    for plot in picture.plots:
        ((edges, values),) = plot.series
        assert (edges[0], edges[-1]) == (capture.start, capture.end)
        assert values == result[plot.name].tolist()


def test_a_thread_trace_shows_when_the_device_recorded_and_what():
    run = example("thread_trace")
    spans = of_kind(chart_of(run), "trace on device")
    assert [(span.state, span.tone) for span in spans] == [
        ("BEGIN", "busy"),
        ("PAUSE", "wait"),
        ("BEGIN", "busy"),
    ]
    assert {work: waves for _, work, waves in tables_of(run)[0].rows} == run.results[0][1].waves


def test_a_bounded_timeline_shows_its_end_as_the_whole_one_does():
    whole, bounded = (chart(lambda: frames(20), keep=keep) for keep in (None, 60))
    assert 0 < bounded.start < bounded.end == whole.end

    def later(picture):
        spans = (span for span in picture.spans() if span.name != "sleeps")
        return timed(span for span in spans if span.start > bounded.start)

    assert later(bounded) == later(whole) != []
    assert timed(of_kind(bounded, "task")) == [("<lambda>", bounded.start / 1000, whole.end / 1000)]


def test_a_run_of_no_length_has_one_lane():
    picture = chart(nothing)
    assert (list(lanes(picture)), picture.end) == (["nothing"], 0)


def check_nesting(spans, start, end):
    edges = [start, *(edge for span in spans for edge in (span.start, span.end)), end]
    assert edges == sorted(edges), timed(spans)
    for span in spans:
        check_nesting(span.children, span.start, span.end)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_nests_in_every_kind_of_run(name):
    rough = [faults.Jitter(50 * us), faults.QueueStall(80 * us), faults.ClockChange(at=150 * us)]
    for options in (
        {},
        {"seed": 1, "faults": rough},
        {"seed": 2, "faults": faults.DeviceLoss(at=130 * us), "keep": 12},
        {"faults": faults.GpuHang(at=70 * us), "keep": 1},
    ):
        run = example(name, limits=gpasim.Limits(time=1), **options)
        picture = chart_of(run)
        for group in picture.groups:
            for track in (track for lane in group.lanes for track in lane.tracks):
                assert track.spans or track.flags
                check_nesting(track.spans, picture.start, picture.end)
        for arrow in picture.arrows:
            late = arrow.kind in ("wake", "cycle", "present")
            assert arrow.time <= (arrow.target.end if late else arrow.target.start)
        assert any(flag.category == "failure" for flag in picture.alarms) == bool(run.error)
        assert page_of(run, None, Caption()).startswith("<!DOCTYPE html>")


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 10))))
def test_packing_takes_as_few_tracks_as_overlap_at_once(lives):
    subject = Subject("task", "any")
    spans = [Span(start, start + length, "", "task", subject) for start, length in lives]
    tracks = packed([span] for span in spans)
    assert len(tracks) == max(sum(s.start <= t < s.end for s in spans) for t in range(40))
    assert sum(len(track.spans) for track in tracks) == len(spans)
    assert all(a.end <= b.start for track in tracks for a, b in pairwise(track.spans))


def race(first, second):
    async def worker(micros):
        await asyncio.sleep(micros * us)

    async def scenario():
        a, b = (asyncio.create_task(worker(t), name=n) for n, t in (("a", first), ("b", second)))
        await a
        await b

    return gpasim.run(scenario)


def test_equal_runs_never_part():
    assert partings(race(1, 2), race(1, 2)) == []


def test_runs_part_at_the_step_that_moved():
    (parting,) = partings(race(30, 20), race(10, 20))
    assert parting.time == 10_000
    assert parting.steps == ((30_000, "task 'a' DONE"), (10_000, "task 'a' DONE"))


def test_a_delay_that_keeps_the_order_is_the_only_parting():
    stalled = gpasim.run(frame, faults=faults.QueueStall(90 * us, queue="graphics", at=50 * us))
    (parting,) = partings(stalled, gpasim.run(frame))
    assert [ticks for ticks, _ in parting.steps] == [50_000, None]
    assert "QueueStall" in parting.steps[0][1]


def test_a_later_change_of_order_is_found_too():
    def run(delay):
        async def scenario():
            asyncio.create_task(asyncio.sleep(50 * us), name="timer")
            for text, micros in (("early", delay), ("late", 30)):
                await asyncio.sleep(micros * us)
                gpasim.note(text)

        return gpasim.run(scenario)

    first, second = partings(run(25), run(10))
    assert (first.time, second.time) == (10_000, 40_000)
    assert [text for _, text in second.steps] == ["task 'timer' DONE", "task 'scenario' note: late"]
