"""Measures the page with 100,000 spans: `./dev python -m tests.report.frame_times`.

The figures are CPU time, which other load on the machine disturbs less than it does the clock.
A frame includes rasterising, in software, because reading a pixel back forces it.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import gpasim
from tests.report.runs import CHROMIUM, QUIET_FLAGS, frames, sessions

MOVES = 80 * ["zoom(1.15)"] + 40 * ["pan((view.to - view.from) / 10)"] + 80 * ["zoom(1 / 1.15)"]


def measure(browser, path):
    page = browser.new_page(viewport={"width": 1360, "height": 860})
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent():
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(one["value"] for one in metrics if one["name"] == "ThreadTime")

    def cost(script):
        before = spent()
        page.evaluate(f"() => {{ {script}; paint(); pen.getImageData(0, 0, 1, 1); }}")
        return spent() - before

    page.goto(path.as_uri())
    print(f"  {page.evaluate('RUNS[0].spans.start.length'):,} spans open in {spent():.0f} ms")
    page.evaluate("repaint = () => {}; 0")  # or each move would be painted twice
    for text in ("", "draw"):
        searching = cost(f"find({text!r})")
        median, slow, worst = np.percentile([cost(move) for move in MOVES], [50, 95, 100])
        print(
            f"  search {text!r} {searching:.0f} ms, {page.evaluate('search.found.length'):,} hits; "
            f"frames: median {median:.1f} ms, 95% {slow:.1f} ms, worst {worst:.1f} ms"
        )
    page.close()


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)
        for scenario in (frames, sessions):
            run, path = gpasim.run(scenario), Path(folder, "run.html")
            before = time.process_time()
            run.save_html(path)
            took = time.process_time() - before
            print(f"{run.name}: {path.stat().st_size / 1e6:.1f} MB written in {took:.1f} s")
            measure(browser, path)


if __name__ == "__main__":
    main()
