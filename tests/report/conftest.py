"""A page in Chromium. Every test that shows one fails on a console error or a network request."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from gpasim.cli import main
from tests.report.browser import PAINTED
from tests.report.runs import CHROMIUM, QUIET_FLAGS


# Playwright keeps an event loop running while it is open, so it must not outlive its module.
@pytest.fixture(scope="module")
def tab():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)
        yield browser.new_page(permissions=["clipboard-read", "clipboard-write"])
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

    def show(what, size=(1200, 800), **options):
        if isinstance(what, str):
            path.write_text(what, "utf-8")
        else:
            what.save_html(path, **options)
        tab.set_viewport_size({"width": size[0], "height": size[1]})
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.evaluate(PAINTED)
    tab.mouse.move(0, 0)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert seen == []


@pytest.fixture
def native_page(show, tmp_path):
    if sys.platform != "linux" or shutil.which("cc") is None:
        pytest.skip("native programs need Linux and a C compiler")

    def native_page(name, *options):
        program, path = tmp_path / name, tmp_path / "made.html"
        source = Path(__file__).with_name(f"{name}.c")
        subprocess.run(["cc", "-g", "-pthread", "-o", program, source], check=True)
        assert main(["exec", *options, "--html", str(path), "--", str(program)]) == 1
        return show(path.read_text("utf-8"))

    return native_page
