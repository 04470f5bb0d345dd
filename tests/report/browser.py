"""What a user does on the page, and what they see there."""

from playwright.sync_api import expect

expect.set_options(timeout=15_000)
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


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


def details(page):
    return page.locator("#details")
