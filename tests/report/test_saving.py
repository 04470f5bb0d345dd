import subprocess
import sys

import pytest

import gpasim
from gpasim.report import payload
from tests.report.runs import HOSTILE, deadlock, example, frame, frames, named


def test_the_repr_is_one_short_line():
    assert repr(gpasim.run(frame)) == "<Run of 'frame': passed in 1 ms>"
    failed = gpasim.run(deadlock, seed=7, check=False)
    assert repr(failed) == "<Run of 'deadlock': failed with Hang at 50 us, seed 7>"


@pytest.mark.parametrize("method", ["save_html", "save_trace"])
def test_equal_runs_give_equal_files(method, tmp_path):
    for name in "ab":
        getattr(gpasim.run(frame, seed=5), method)(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("method", ["save_html", "save_trace"])
def test_a_missing_folder_is_named(method, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        getattr(gpasim.run(frame), method)(tmp_path / "nowhere" / "run")


def test_beside_takes_only_a_run_and_leaves_the_old_page(tmp_path):
    (path := tmp_path / "run.html").write_text("old")
    with pytest.raises(gpasim.InputError, match="beside= takes another Run"):
        gpasim.run(frame).save_html(path, beside=frame)
    assert path.read_text() == "old"


def test_an_error_that_cannot_be_printed_still_gets_its_page(tmp_path):
    class Mute(Exception):
        def __str__(self):
            raise RuntimeError

    async def scenario():
        raise Mute

    gpasim.run(scenario, check=False).save_html(tmp_path / "run.html")
    assert "Mute: (its message cannot be printed)" in (tmp_path / "run.html").read_text("utf-8")


def test_a_notebook_gets_text_for_a_large_run():
    shown = gpasim.run(lambda: frames(210))._repr_html_()
    assert "<iframe" not in shown
    assert "graphics" in shown
    assert len(shown) < 5000


@pytest.mark.parametrize("name", HOSTILE, ids=range(len(HOSTILE)))
def test_a_notebook_can_store_any_name(name):
    shown = named(name)._repr_html_()
    assert shown.count("<") == len(["div", "p", "strong", "iframe"]) * 2
    assert shown.replace("\n", "").isprintable()


def test_running_loads_nothing_of_the_reports():
    code = (
        "import asyncio, sys, gpasim; gpasim.run(lambda: asyncio.sleep(1));"
        "print([name for name in ('gpasim.report', 'jinja2', 'rich') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_long_stream_is_thinned_to_its_peaks(monkeypatch):
    monkeypatch.setattr(payload, "_MOST_INTERVALS", 100)
    run = example("streaming_capture")
    waves = run.results[0][1]["CSWavefrontsLaunched"].tolist()
    plot = next(p for p in payload.payload_of(run)["plots"] if p["name"] == "CSWavefrontsLaunched")
    ((steps, values),), merged = plot["series"], plot["merged"]
    assert values == [max(waves[at : at + merged]) for at in range(0, len(waves), merged)]
    assert len(steps) - 1 == len(values) <= 100
    assert sum(steps) == round(run.elapsed * 1e9)
