"""Uses the page in Chromium. Every test also fails on a console error or a network request."""

import asyncio

import pytest
from playwright.sync_api import expect, sync_playwright

import gpasim
from gpasim import faults, us
from tests.report import runs
from tests.report.runs import CHROMIUM, HOSTILE, QUIET_FLAGS, deadlock, example, frame, named

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

expect.set_options(timeout=15_000)
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


# Playwright keeps an event loop running while it is open, so it must not outlive this module.
@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)
        yield browser.new_page(viewport={"width": 1200, "height": 800})
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    path = tmp_path / "run.html"
    seen = []
    listeners = {
        "console": lambda message: seen.append(message.text),
        "pageerror": lambda error: seen.append(error.stack),
        "request": lambda request: request.url == path.as_uri() or seen.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(what, **options):
        if isinstance(what, str):
            path.write_text(what, "utf-8")
        else:
            what.save_html(path, **options)
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.evaluate(PAINTED)
    tab.mouse.move(0, 0)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert seen == []


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def search(page, text):
    page.locator("#search").fill(text)
    page.locator("#search").press("Enter")


def place(page, lane, micros, row=0):
    """Return where a time on a lane is, in the window."""
    return page.evaluate(
        """([name, ticks, row]) => {
            const lane = RUNS[0].groups.flatMap((g) => g.lanes).find((l) => l.name === name);
            const top = canvas.getBoundingClientRect().top + view.panes[0].top;
            return [xOf(ticks), top + lane.y + 10 + ROW * row];
        }""",
        [lane, micros * 1000, row],
    )


def pixel(page, x, y):
    page.evaluate(PAINTED)
    script = """([x, y]) => {
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -Math.round(x), Math.round(canvas.getBoundingClientRect().top - y));
        return [...copy.getImageData(0, 0, 1, 1).data];
    }"""
    return page.evaluate(script, [x, y])[:3]


def in_view(page):
    return [ticks / 1000 for ticks in page.evaluate("[view.from, view.to]")]


def title(page):
    return page.locator("#details h2")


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
    expect(page.locator("#matches")).to_have_text("1 of 1")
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
    expect(page.locator("#details")).to_contain_text("sample 17duration44 us")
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
