"""What the page shows must not mislead. Each test looks at it in Chromium."""

import asyncio
import random
import re

import pytest
from playwright.sync_api import expect

import gpasim
from gpasim import Copy, Gpu, ms, open_context, us
from gpasim.cli import main
from tests.helpers import CARD
from tests.report import runs
from tests.report.browser import PAINTED, details, in_view, pixel, place, press, search, title
from tests.report.runs import example, work

RED = [0xD2, 0x32, 0x3C]


def lanes(page):
    return page.evaluate("RUNS[0].groups.flatMap((g) => g.lanes).map((lane) => lane.name)")


def selected_lane(page):
    return page.evaluate("selectedLane().name")


def selected_colour(page):
    script = """() => {
        const [x, y, width, height] = visibleBox(view.selected);
        return [x + width - 14, canvas.getBoundingClientRect().top + y + 2];
    }"""
    return pixel(page, *page.evaluate(script))


def follow(page, name):
    details(page).get_by_role("button", name=name).first.click()


async def stream(gpu, micros, memory=None):
    with open_context(gpu, api="dx12") as context:
        session = context.create_session("streaming")
        session.enable("CSBusy")
        session.spm_interval = 20_000
        if memory:
            session.spm_memory_limit = memory
        with session.running():
            commands = gpu.command_list()
            session.begin_spm(commands)
            commands.add(work("blur", micros))
            session.end_spm(commands)
            gpu.graphics.submit(commands)
        return (await session.wait_spm()).truncated


def test_a_scenario_that_is_not_deterministic_has_a_page_that_fails(show):
    async def scenario():
        await asyncio.sleep(random.random())

    page = show(gpasim.stress(scenario, runs=20).failures[0])
    expect(page.locator(".verdict")).to_have_text([re.compile("failed with NotDeterministic")])
    expect(title(page)).to_contain_text("NotDeterministic")


def test_a_failure_that_does_not_come_again_gets_no_green_page(tmp_path):
    broken = [True]

    async def scenario():
        assert not broken

    failure = gpasim.stress(scenario, runs=3).failures[0]
    broken.clear()
    with pytest.raises(gpasim.UsageError, match="does not repeat"):
        failure.save_html(tmp_path / "page.html")


def test_each_gpu_has_its_own_plot(show):
    async def scenario():
        await asyncio.gather(stream(Gpu(CARD), 50), stream(Gpu(CARD), 100))

    page = show(gpasim.run(scenario))
    plots = page.evaluate("RUNS[0].plots.map((plot) => [plot.name, intervalsOf(plot).length])")
    assert [count for _, count in plots] == [5, 10]
    assert len({name for name, _ in plots}) == 2


def test_a_truncated_stream_is_marked_where_it_ends(show):
    run = gpasim.run(lambda: stream(Gpu(CARD), 1000, memory=40 * 32))
    assert run.value is True
    page = show(run)
    assert pixel(page, *place(page, "CSBusy", 200)) == [0xB4, 0x55, 0]
    page.mouse.move(*place(page, "CSBusy", 700))
    expect(page.locator("#tooltip")).to_contain_text("truncatedits memory was full at 200 us")


def test_a_native_thread_that_is_late_before_it_is_named_has_one_name(native_page, capsys):
    page = native_page("named_late", "--runs", "200", "--max-failures", "1")
    story = capsys.readouterr().out
    assert re.search(r"\* thread 'recorder' wakes", story)
    assert "work#" not in story
    press(page, "Escape e")
    assert selected_lane(page) == "recorder"
    assert "work#" not in page.locator("#events").text_content()


def test_the_late_one_of_three_namesakes_has_the_mark(show):
    async def scenario():
        order = []

        async def client(number):
            await asyncio.sleep((number + 1) * ms)
            order.append(number)

        await asyncio.gather(*(asyncio.create_task(client(n), name="client") for n in range(3)))
        assert order != [0, 2, 1]

    page = show(gpasim.prove(scenario, late=1).failures[0])
    press(page, "Escape e")
    assert page.evaluate("RUNS[0].groups[0].lanes.indexOf(selectedLane())") == 2
    assert "run" not in lanes(page)


def test_all_work_that_overlaps_a_sample_is_named_coloured_and_linked(show):
    async def scenario():
        gpu = Gpu(CARD)
        upload = gpu.command_list(name="upload").add(Copy(name="textures", duration=200 * us))
        uploaded = gpu.copy.submit(upload)
        gpu.compute.submit(gpu.command_list(name="async").add(work("cloth", 300)), wait=uploaded)
        with open_context(gpu):
            await gpasim.profile(gpu, work("lighting", 900), ["CSWavefrontsLaunched"])

    page = show(gpasim.run(scenario, check=False))
    expect(title(page)).to_contain_text(re.compile(r"\(textures\).*\(cloth\)"))
    for name in "textures", "cloth":
        press(page, "Escape Shift+E")
        follow(page, name)
        expect(details(page)).to_contain_text("ran duringsample 0")
        assert selected_colour(page) == RED


def test_submissions_that_wait_for_each_other_are_two_red_linked_waits(show):
    async def scenario():
        gpu = Gpu(CARD)
        lit, culled = gpu.fence(name="lit"), gpu.fence(name="culled")
        gpu.compute.submit(wait=lit, signal=culled, name="cull")
        await gpu.graphics.submit(wait=culled, signal=lit, name="light")

    page = show(gpasim.run(scenario, check=False))
    follow(page, "cull waits for fence 'lit'")
    for other in "light waits for fence 'culled'", "cull waits for fence 'lit'":
        assert selected_colour(page) == RED
        assert page.evaluate("visibleBox(view.selected)")[2] > 500
        press(page, "]")
        expect(title(page)).to_have_text(f"wait{other}")


def test_the_row_of_a_copied_or_continued_sample_leads_to_all_of_its_work(show):
    page = show(example("sample_across_lists"))
    for row, times in (1, [1000, 1040]), (2, [1040, 1080]), (0, [0, 1000]):
        page.locator("#results tbody tr").nth(row).click()
        assert page.evaluate("selectedTimes()") == [1000 * time for time in times]
        assert in_view(page)[0] < times[0] < times[1] < in_view(page)[1]
    press(page, "1")
    expect(details(page).get_by_text("goes on in")).to_have_count(2)


def test_search_finds_what_the_lanes_show_and_exact_matches_first(show):
    page = show(example("multi_pass_frame"))
    search(page, "lighting")
    expect(title(page)).to_have_text("commandlighting")
    assert page.evaluate("search.found.some(({ id }) => RUNS[0].kindOf(id) === 'sample')")
    search(page, "sample 2: lighting")
    expect(title(page)).to_have_text("samplesample 2")
    search(page, "graphics")
    assert selected_lane(page) == "graphics"
    search(page := show(example("streaming_capture")), "psbusy")
    expect(title(page)).to_have_text("counterPSBusy")


def test_a_stress_page_opens_with_the_failure_and_its_departures_in_view(show):
    page = show(runs.stress_failure("starved_reader"))
    assert page.evaluate("RUNS[0].alarmTimes.every((t) => t >= view.from && t <= view.to)")
    assert page.evaluate("RUNS[0].kindOf(view.selected.id)") == "failure"


def test_the_keys_open_details_zoom_to_an_interval_and_move_among_tabs(show):
    page = show(example("streaming_capture"))
    expect(page.locator("#results")).to_be_visible()
    press(page, "ArrowDown")
    expect(details(page)).to_be_visible()
    search(page, "PSBusy")
    press(page, "Shift+ArrowRight " * 3 + " +" * 8)
    start, end = page.evaluate("selectedTimes()")
    assert in_view(page)[0] * 1000 < start < end < in_view(page)[1] * 1000
    page.get_by_role("tab", name="Details").focus()
    press(page, "ArrowRight")
    expect(page.get_by_role("tab", name="Events")).to_be_focused()
    expect(page.locator("#events")).to_be_visible()


def test_a_row_that_gets_the_focus_is_not_under_the_heading(show):
    page = show(gpasim.run(lambda: runs.profiled([work("a", 1)] * 60, "GPUTime")))
    page.locator("#results tbody button").last.focus()
    for _ in range(30):
        press(page, "Shift+Tab")
        head = page.locator("#results th").first.bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= head["y"] + head["height"] - 1


def test_a_long_name_takes_the_room_that_there_is(show):
    run = gpasim.run(lambda: runs.profiled([work("void at::native<" * 60, 5)], "GPUTime"))
    page = show(run, size=(1600, 800))
    assert page.locator("#results td").nth(2).bounding_box()["width"] > 1000
    expect(page.locator("#results td").last).to_be_in_viewport(ratio=1)


def test_a_wide_table_keeps_its_row_names_and_details_has_every_counter(show):
    names = [counter.name for counter in gpasim.counters_for(CARD)][:40]
    page = show(gpasim.run(lambda: runs.profiled([work("blur", 5)], *names)))
    expect(page.locator("#results")).to_contain_text("come from different passes")
    page.locator("#results td").last.scroll_into_view_if_needed()
    expect(page.locator("#results td", has_text="blur")).to_be_in_viewport(ratio=1)
    search(page, "sample 0")
    assert set(names) <= set(details(page).locator("dt").all_text_contents())


def test_a_render_loop_shows_queued_frames_fence_values_and_what_each_present_shows(show):
    page = show(example("frames_in_flight"))
    assert "graphics, queued" in lanes(page)
    search(page, "frame 2 behind")
    expect(details(page)).to_contain_text("statebehind frame 1")
    search(page, "finished = 3")
    expect(details(page)).to_contain_text("at33.003 ms")
    search(page, "frame 2: present-3")
    expect(details(page)).to_contain_text("showsframe 2")
    press(page, "Escape 0")
    page.evaluate(PAINTED)
    has_red = """([r, g, b]) => {
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
        return data.some((_, at) => data[at] === r && data[at + 1] === g && data[at + 2] === b);
    }"""
    assert not page.evaluate(has_red, RED)
    page = show(gpasim.run(runs.second_worker_raises, check=False))
    assert page.evaluate(has_red, RED)


def test_the_page_and_the_terminal_agree_on_where_numbers_come_from(show, tmp_path, capsys):
    capture, html = tmp_path / "capture.csv", tmp_path / "page.html"
    capture.write_text("name,duration_us\nblur,5\n")
    counters = "GPUTime,ExecutionDuration,GPUBusy"
    assert main(["profile", str(capture), "-c", counters, "--html", str(html)]) == 0
    told = " ".join(capsys.readouterr().out.split())
    assert "From the file: GPUTime and ExecutionDuration. Modelled, not measured: GPUBusy." in told
    headings = show(html.read_text("utf-8")).locator("#results th small").all_text_contents()
    assert [text.split(" · ")[1] for text in headings[3:]] == ["from file", "from file", "modelled"]


def test_the_toolbar_fits_a_narrow_window(show):
    page = show(gpasim.run(runs.frame), size=(380, 700))
    for control in page.locator("#bar :is(button, input):visible").all():
        expect(control).to_be_in_viewport(ratio=1)


def test_a_search_removes_the_pages_of_the_last_one_and_no_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def search_with(*lines):
        body = "\n    ".join(
            ["gpu = gpasim.Gpu('RX 6800 XT')", "await asyncio.sleep(0.001)", *lines]
        )
        (tmp_path / "app.py").write_text(
            f"import asyncio, gpasim\nasync def scenario():\n    {body}\n"
        )
        main(["stress", "app.py", "--runs", "40", "--html", "page.html"])
        return sorted(path.name for path in tmp_path.glob("*.html"))

    assert search_with("assert gpasim.now() < 0.002", "assert False") == [
        "page-2.html",
        "page.html",
    ]
    (tmp_path / "page-3.html").write_bytes((tmp_path / "page.html").read_bytes())  # a kept copy
    assert search_with("assert False") == ["page-3.html", "page.html"]
    assert search_with() == ["page-3.html"]
