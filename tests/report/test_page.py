"""Uses the page in Chromium."""

import asyncio
import re
import shlex
import sys

import pytest
from playwright.sync_api import expect

import gpasim
from gpasim import faults, us
from gpasim.cli import main
from tests.reference import REFERENCE
from tests.report import runs
from tests.report.browser import PAINTED, details, in_view, pixel, place, press, search, title
from tests.report.runs import HOSTILE, deadlock, example, frame, named


def test_each_side_of_a_data_race_links_to_the_other(show):
    page = show(example("hazards/data_race", allow_hazards=True))
    search(page, "cascades")
    expect(page.locator("#details")).not_to_contain_text("races with")
    search(page, "sparks")
    page.locator("#details").get_by_role("button", name="simulate").click()
    expect(title(page)).to_have_text("commandsimulate")
    expect(page.locator("#details")).to_contain_text("races withsparks")


def test_search_zoom_and_read_a_span(show):
    page = show(gpasim.run(frame))
    expect(page.locator("#range")).to_have_text("0 ns \N{EN DASH} 1 ms")
    press(page, "/ L I G H T Enter f")
    expect(page.locator("#matches")).to_have_text("1 of 2")  # the command, and its sample
    expect(title(page)).to_have_text("commandlighting")
    expect(page.locator("#details")).to_contain_text("duration600 usfrom300 us to 900 us")
    search(page, "shadows")
    press(page, "f")
    expect(page.locator("#range")).to_have_text("50 us \N{EN DASH} 350 us")
    press(page, "+")
    assert in_view(page) == [100, 300]
    press(page, "d")
    assert in_view(page) == [125, 325]
    search(page, "no such thing")
    expect(page.locator("#matches")).to_have_text("0 matches")


def test_spans_are_drawn_where_the_pointer_finds_them(show):
    page = show(gpasim.run(frame))
    busy, idle = place(page, "compute", 90), place(page, "compute", 130)
    assert pixel(page, *idle) == [255, 255, 255] != pixel(page, *busy)
    page.mouse.move(*place(page, "graphics", 950, row=2))
    expect(page.locator("#tooltip")).to_contain_text("commandbloomduration100 us")
    page.mouse.move(*idle)
    expect(page.locator("#tooltip")).to_be_hidden()
    page.mouse.click(*place(page, "graphics", 500))
    expect(page.locator("#details")).to_contain_text("queued for60 us")
    page.get_by_role("button", name="culling").click()
    expect(title(page)).to_have_text("submissionculling")


def test_the_wheel_zooms_at_the_pointer_and_dragging_pans(show):
    page = show(gpasim.run(frame))
    x, y = place(page, "graphics", 300)
    page.mouse.move(x, y)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.evaluate(PAINTED)
    start, end = in_view(page)
    assert end - start < 700
    assert place(page, "graphics", 300)[0] == pytest.approx(x, abs=1)
    page.mouse.down()
    page.mouse.move(x - 100, y)
    page.mouse.up()
    assert place(page, "graphics", 300)[0] == pytest.approx(x - 100, abs=1)


def test_the_keyboard_alone_walks_rows_and_arrows(show):
    page = show(gpasim.run(frame))
    for keys, selected in [
        ("ArrowDown", "taskframe"),
        ("ArrowDown", "host waittask frame sleeps"),
        ("ArrowDown End", "submissionmain view"),
        ("ArrowDown ArrowRight", "listpost"),
        ("ArrowDown Home", "commandshadows"),
        ("ArrowUp ArrowUp [", "submissionculling"),
        ("]", "submissionmain view"),
    ]:
        press(page, keys)
        expect(title(page)).to_have_text(selected)
    press(page, "?")
    expect(page.get_by_role("dialog")).to_contain_text("follow an arrow")
    press(page, "Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_group_folds_and_a_search_unfolds_it(show):
    page = show(gpasim.run(frame))
    x, y = place(page, "graphics", 0)
    before = place(page, "samples", 0)[1]
    page.mouse.click(x, y - 22)
    assert place(page, "samples", 0)[1] < before - 100
    search(page, "bloom")
    assert place(page, "samples", 0)[1] == before


def test_the_theme_follows_the_system_until_it_is_switched(show, tab):
    tab.emulate_media(color_scheme="dark")
    try:
        page = show(gpasim.run(frame))
        empty = place(page, "compute", 130)
        assert max(pixel(page, *empty)) < 40
        press(page, "t")
        assert pixel(page, *empty) == [255, 255, 255]
    finally:
        tab.emulate_media(color_scheme="light")


def test_results_sort_and_say_what_is_modelled(show):
    page = show(gpasim.run(lambda: runs.sessions(9, samples=24)))
    results = page.locator("#results")
    expect(results.locator("th").nth(4)).to_have_text("GPUBusypercentage · modelled")
    expect(results.locator("tbody tr")).to_have_count(200)
    for first in ("44,000", "5,000"):
        results.get_by_role("button", name="GPUTime").click()
        expect(results.locator("td").nth(3)).to_have_text(first)
    results.get_by_role("button", name="200 of 216 rows").click()
    expect(results.locator("td").nth(-2)).to_have_text("44,000")
    results.get_by_role("button", name="session-9").last.click()
    expect(page.locator("#details")).to_contain_text("sample 17workdraw 17duration44 us")
    expect(page.locator("#details")).to_contain_text("session session-9")


def test_a_failure_opens_with_its_text_and_faults_are_listed(show):
    page = show(gpasim.run(deadlock, faults=faults.QueueStall(5 * us, at=10 * us), check=False))
    expect(page.locator(".verdict")).to_have_text("failed with Hang at 50 us")
    expect(page.locator("#details")).to_contain_text("which nothing that was submitted signals")
    press(page, "e")
    expect(title(page)).to_have_text("faultQueueStall: stalled for 5 us")
    press(page, "2")
    page.locator("#events").get_by_text("Hang: At 50 us").click()
    expect(title(page)).to_contain_text("failureHang")


def test_a_plot_reads_out_under_the_pointer(show):
    page = show(example("streaming_capture"))
    for micros, value in ((500, "100 %"), (1100, "0 %")):
        x, y = place(page, "GPUBusy", micros, row=1)
        assert (pixel(page, x + 3, y) == [255, 255, 255]) == (value == "0 %")
        page.mouse.move(x, y)
        expect(page.locator("#tooltip")).to_contain_text(f"value{value} (modelled)")


def test_two_runs_open_where_they_part(show):
    lost = gpasim.run(frame, faults=faults.DeviceLoss(at=800 * us), check=False)
    page = show(lost, beside=gpasim.run(frame))
    start, end = in_view(page)
    assert 700 < start < 800 < end
    expect(page.locator("#banner")).to_contain_text("The runs partA800 us: gpu")
    expect(page.locator(".verdict").last).to_have_text("B: passed in 1 ms")
    search(page, "lighting")
    expect(page.locator("#details")).to_contain_text("Run A (failed)duration500 us, cut short")
    press(page, "n")
    expect(page.locator("#details")).to_contain_text("Run B (passed)duration600 us")
    show(gpasim.run(frame), beside=gpasim.run(frame))
    expect(page.locator("#banner")).to_have_text("The two timelines are the same.")


@pytest.mark.parametrize("name", HOSTILE, ids=range(len(HOSTILE)))
def test_names_stay_text(show, name):
    page = show(named(name), beside=named(name + "2"))
    search(page, "command")
    page.mouse.move(
        *page.evaluate("[600, canvas.offsetParent.offsetTop + boxOf(view.selected).top + 9]")
    )
    expect(page.locator("#tooltip")).to_contain_text("duration100 us")
    codes = "(node) => [...node.lastChild.data].map((letter) => letter.codePointAt(0))"
    assert title(page).evaluate(codes) == list(map(ord, name))
    assert page.title().endswith("gpasim")
    assert page.locator("img, script").count() == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: gpasim.run(runs.nothing),
        lambda: gpasim.run(lambda: asyncio.sleep(1e9)),
        lambda: gpasim.run(frame, keep=1),
        lambda: gpasim.run(lambda: runs.sessions(40, samples=1)),
        lambda: example("thread_trace"),
    ],
)
def test_every_key_is_safe_on_odd_runs(show, make):
    page = show(make())
    script = """() => {
        for (const key of [SHORTCUTS, MOVES, SHORTCUTS].flatMap(Object.keys)) {
            for (const shiftKey of [false, true]) {
                const event = new KeyboardEvent("keydown", { key, shiftKey, bubbles: true });
                canvas.dispatchEvent(event);
                byId("help").close();
                paint();
            }
        }
        for (let times = 0; times < 40; times++) zoom(8, LAST), paint();
    }"""
    page.evaluate(script)
    start, end = in_view(page)
    assert start < end


def test_a_crowded_lane_is_squeezed_until_it_is_opened(show):
    page = show(gpasim.run(lambda: runs.sessions(60, samples=1)))
    top = place(page, "tasks", 0)[1]
    assert place(page, "graphics", 0)[1] - top < 130
    page.mouse.click(40, top)
    assert place(page, "graphics", 0)[1] - top > 61 * 18


def test_a_hundred_thousand_spans_take_few_strokes_at_any_zoom(show):
    page = show(gpasim.run(runs.frames))
    assert page.evaluate("RUNS[0].spans.start.length") > 100_000
    search(page, "draw")
    expect(page.locator("#matches")).to_have_text("1 of 98,000")
    script = """() => {
        let strokes;
        pen.fillRect = pen.fill = pen.fillText = () => strokes++;
        showAll();
        return Array.from({ length: 20 }, () => ((strokes = 0), paint(), zoom(2), strokes));
    }"""
    assert 100 < max(page.evaluate(script)) < 4000


def test_a_notebook_shows_the_page_in_a_frame(show):
    page = show(f"<meta charset=utf-8>{gpasim.run(frame)._repr_html_()}")
    inner = page.frame_locator("iframe")
    inner.locator("#search").fill("bloom")
    expect(inner.locator("#matches")).to_have_text("1 match")


@pytest.mark.parametrize("name", ["lock_order", "three_orderings"])
def test_a_stress_page_marks_every_departure_and_parts_at_the_first(show, name):
    failure = runs.stress_failure(name)
    told = re.findall(r"([\d.]+ .s) \* (.*?)(?:, due at the same instant)?$", failure.story, re.M)
    assert len(told) == failure.departures > 0
    page = show(failure)
    expect(page.locator("#banner p").first).to_contain_text("The runs partA{}: {}".format(*told[0]))
    marks = "alarmsInView(RUNS[0]).filter(({ id }) => RUNS[0].kindOf(id) === 'departure').length"
    assert page.evaluate(marks) == len(told)
    for time, text in told:
        press(page, "e")
        expect(title(page)).to_have_text(f"departure{text}")
        expect(details(page)).to_contain_text(f"at{time}")


def test_the_head_names_file_and_failure_and_its_command_replays_the_run(
    show, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("sys.path", sys.path[:])
    file, path = runs.SCENARIOS / "bugs" / "lock_order.py", tmp_path / "made.html"
    assert main(["stress", str(file), "--runs", "30", "--html", str(path)]) == 1
    page = show(path.read_text("utf-8"))
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"{file} Hang: At ")
    page.get_by_role("button", name="Copy replay").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    assert f"    {command}\n" in capsys.readouterr().out
    assert main(shlex.split(command)[1:]) == 1
    assert "wait for each other in a cycle" in capsys.readouterr().out


def test_a_row_of_results_leads_to_its_own_sample_and_back(show):
    page = show(gpasim.run(runs.namesakes))
    rows = page.locator("#results tbody tr")
    for at, (work, micros) in enumerate([("first", 10), ("again", 20), ("twin", 30)]):
        press(page, "3")
        expect(rows.nth(at)).to_contain_text(f"timing ({at + 1})0{work}")
        rows.nth(at).click()
        press(page, "1")
        expect(details(page)).to_contain_text(f"work{work}duration{micros} us")
        details(page).get_by_role("button", name="its row under Results").click()
        expect(page.locator("#results [aria-current]")).to_contain_text(work)


def test_a_sample_has_its_work_its_counters_and_a_link_to_a_row_far_down(show):
    page = show(gpasim.run(lambda: runs.sessions(20, samples=24)))
    search(page, "sample 23")
    press(page, "Shift+N")
    expect(details(page)).to_contain_text("workdraw 23")
    expect(details(page)).to_contain_text("GPUTime6,000 nanosecondssimulated clock")
    expect(details(page)).to_contain_text("GPUBusy100 %modelled")
    details(page).get_by_role("button", name="its row under Results").click()
    row = page.locator("#results [aria-current]")
    expect(row).to_have_text("session-2023draw 236,000100")
    expect(row.locator("td").first).to_be_in_viewport()


def test_a_sample_whose_results_were_not_read_still_names_its_work(show):
    page = show(gpasim.run(frame, faults=faults.DeviceLoss(at=800 * us), check=False))
    search(page, "sample 0")
    expect(details(page)).to_contain_text("workshadows")
    expect(details(page)).to_contain_text("resultsnot read")


def test_measured_counters_stand_beside_modelled_ones_each_marked(show):
    page = show(gpasim.run(runs.captured))
    expect(page.locator("#results th")).to_have_text(
        [
            "session",
            "sample",
            "work",
            "GPUBusypercentage · modelled",
            "GPUBusymeasured",
            "<b>measured",
        ]
    )
    expect(page.locator("#results td.number")).to_have_text(
        ["0", "100", "37.5", "", "1", "100", "", "2,048"]
    )
    search(page, "sample 0")
    expect(details(page)).to_contain_text("GPUBusy100 %modelledGPUBusy37.5measured")
    expect(details(page)).not_to_contain_text("<b>")


def test_an_exceptions_mark_has_its_line_and_the_task_that_raised_it(show):
    page = show(gpasim.run(runs.second_worker_raises, check=False))
    expect(title(page)).to_have_text("failureValueError: no frame")
    expect(details(page)).to_contain_text(re.compile(r'runs.py:\d+: raise ValueError\("no frame"'))
    expect(details(page)).to_contain_text("raised bytask 'decoder'")
    assert page.evaluate("selectedLane().name") == "decoder"


@pytest.mark.parametrize("real", [False, True])
def test_long_kernel_names_leave_the_numbers_in_view(show, real):
    file = REFERENCE / "workloads" / "pytorch-mi250-training.json.gz"
    if real and not file.exists():
        pytest.skip("the reference captures are absent")
    work = gpasim.load_workload(file) if real else [runs.work("void at::native<" * 60, 5)]
    page = show(gpasim.run(lambda: runs.profiled(work, "GPUTime", "GPUBusy")), size=(900, 700))
    for cell in page.locator("#results tbody tr").first.locator("td").all():
        expect(cell).to_be_in_viewport(ratio=1)
    longest = "Math.max(...[...document.querySelectorAll('td')].map((cell) => cell.title.length))"
    assert page.evaluate(longest) > 200


def test_a_plot_reads_out_by_keyboard(show):
    run = example("streaming_capture")
    values = run.results[0][1]["GPUBusy"].tolist()
    page = show(run)
    for _ in range(40):
        press(page, "ArrowDown")
        if page.evaluate("selectedLane().name") == "GPUBusy":
            break
    expect(title(page)).to_have_text("counterGPUBusy")
    for keys, at in [("Home", 0), ("ArrowRight Shift+ArrowRight", 11), ("End", len(values) - 1)]:
        press(page, keys)
        expect(details(page)).to_contain_text(f"value{values[at]:.5g} % (modelled)")
        expect(details(page)).to_contain_text(f"interval{at + 1} of {len(values)}")
    press(page, "f")
    start, end = in_view(page)
    assert run.elapsed * 0.9e6 < start < end


def test_f_zooms_to_the_newer_of_a_range_and_a_selection(show):
    page = show(gpasim.run(frame))

    def measure():
        press(page, "0")
        page.keyboard.down("Shift")
        page.mouse.move(*place(page, "compute", 600))
        page.mouse.down()
        page.mouse.move(*place(page, "compute", 800))
        page.mouse.up()
        page.keyboard.up("Shift")

    measure()
    search(page, "shadows")
    press(page, "f")
    assert in_view(page) == [50, 350]
    measure()
    press(page, "f")
    assert in_view(page) == pytest.approx([550, 850], abs=3)
    press(page, "ArrowRight f")
    assert in_view(page)[0] < 300 < 900 < in_view(page)[1]


def test_a_small_window_has_room_for_the_lanes(show):
    page = show(runs.stress_failure("lock_order"), size=(900, 700))
    panes = "view.panes.map((pane) => [pane.height, pane.content])"
    (a, a_needs), (b, b_needs) = page.evaluate(panes)
    assert a == a_needs
    assert a + b > 350
    assert b > 0.85 * b_needs
    for control in page.locator("#bar button:visible, #search, #copy, #command, .verdict").all():
        expect(control).to_be_in_viewport(ratio=1)
    press(page, "v")
    assert [height for height, _ in page.evaluate(panes)] == [a, 0]


def test_a_host_lane_says_what_its_task_waits_for_and_who_woke_it(show):
    page = show(gpasim.run(runs.handover))
    page.mouse.click(*place(page, "consumer", 20, row=0.4))
    expect(title(page)).to_have_text("host waittask consumer waits for an item from a queue")
    expect(details(page)).to_contain_text("await items.get()woken bytask 'producer'")
    press(page, "[")
    expect(title(page)).to_have_text("taskproducer")
    page.mouse.click(*place(page, "producer", 20, row=0.4))
    expect(title(page)).to_have_text("host waittask producer waits for submission 'upload'")
    details(page).get_by_role("button", name="upload").click()
    expect(title(page)).to_have_text("submissionupload")


def test_a_deadlock_is_drawn_past_the_end_and_can_be_walked_round(show):
    page = show(runs.stress_failure("lock_order"))
    details(page).get_by_role("button", name="task render waits for a lock").click()
    expect(details(page)).to_contain_text(re.compile("for everline.*async with profiler_lock"))
    x, y, width, height = page.evaluate("visibleBox(view.selected)")
    assert width > 200
    top = page.evaluate("canvas.getBoundingClientRect().top")
    assert pixel(page, x + width - 12, top + y + height / 2) == [210, 50, 60]
    for name in ("read back", "render"):
        press(page, "]")
        expect(title(page)).to_contain_text(f"task {name} waits for a lock held by")


def test_a_data_races_failure_links_to_both_accesses(show):
    page = show(example("hazards/data_race"))
    details(page).get_by_role("button", name="sparks", exact=True).click()
    expect(details(page)).to_contain_text("reads bytes [0:65536] of buffer 'particles'recorded at")


def test_a_hazards_steps_are_marked_on_the_tasks_that_took_them(show):
    run = example("hazards/early_poll")
    page = show(run)
    for step in run.hazards[0].steps:
        press(page, "Escape Shift+E")
        details(page).get_by_role("button", name=step.what).click()
        expect(details(page)).to_contain_text(step.site.code)
        assert page.evaluate("selectedLane().name") == step.task


def test_a_late_wake_up_is_marked_on_the_task_that_is_late(show):
    page = show(gpasim.run(runs.handover, faults=faults.Jitter(20 * us, at=0)))
    press(page, "e")
    name = page.evaluate("selectedLane().name")
    expect(title(page)).to_contain_text(f"task {name}: Jitter: it will wake 20 us late")


def test_a_native_deadlock_names_threads_calls_and_lines(native_page):
    page = native_page("deadlock")
    expect(page.locator("#command")).to_contain_text("gpasim exec --replay")
    expect(details(page)).not_to_contain_text("task 'render'")
    details(page).get_by_role("button", name="thread render waits for a mutex held by").click()
    expect(title(page)).to_contain_text("held by thread 'read_back', in pthread_mutex_lock")
    expect(details(page)).to_contain_text("in render: pthread_mutex_lock(&profiler_lock);")
    press(page, "ArrowLeft")
    expect(title(page)).to_have_text("host waitthread render sleeps, in usleep")
    assert '"task"' not in page.content()


def test_a_native_crash_is_marked_on_its_thread_and_has_the_programs_output(native_page):
    page = native_page("crash", "--runs", "1")
    assert page.evaluate("selectedLane().name") == "worker"
    expect(details(page)).to_contain_text("in worker: return (void *)(long)*shared;")
    expect(details(page)).not_to_contain_text("raised by")
    page.get_by_role("tab", name="Output").click()
    expect(page.locator("#output pre").first).to_have_text("dropping the scene")


def test_a_thread_deadlock_that_takes_no_time_shows_its_lost_turn_and_its_locks(show):
    page = show(gpasim.stress(runs.thread_deadlock, runs=30).failures[0])
    expect(page.locator("#banner")).to_contain_text(re.compile("A0 ns: thread '.*' loses its turn"))
    details(page).get_by_role("button", name="thread render waits for lock").click()
    expect(title(page)).to_contain_text("lock 'profiler_lock', held by thread 'read_back' since")
    assert page.evaluate("visibleBox(view.selected)")[2] > 500
    press(page, "]")
    expect(title(page)).to_contain_text("thread read_back waits for lock 'queue_lock'")
    assert page.evaluate("RUNS[0].itemsOf(RUNS[0].rowOf(view.selected.id)).length") == 1
    press(page, "e")
    expect(details(page)).to_contain_text(re.compile(r"loses its turnline.*runs.py:\d+: with "))


def test_the_departures_of_one_instant_are_listed_in_their_order(show):
    run = gpasim.run(runs.thread_deadlock, seed=3, check=False)
    marks = [entry for entry in run.timeline if getattr(entry.what, "category", "") == "turn"]
    told = [f"{entry.subject} {entry.what.text}" for entry in marks]
    assert len(set(told)) > 2
    cells = show(run).locator("#events td:nth-child(3)").all_text_contents()
    assert [text for text in cells if text in told] == told
